//! How a worker's one timer reaches a user task, in place of a timer for each request.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Poll, Waker};

use crate::net::Moment;

#[derive(Default)]
pub struct Canceller {
    /// When the requests that the task has in flight were sent.
    pub sent: Cell<Option<Moment>>,
    /// When to give them up, if not after the plan's timeout.
    pub give_up_at: Cell<Option<Moment>>,
    is_cancelled: Cell<bool>,
    waker: OnceCell<Waker>,
}

impl Canceller {
    /// Ties it to the calling task.
    pub async fn attach(&self) {
        poll_fn(|cx| Poll::Ready(self.waker.set(cx.waker().clone())))
            .await
            .expect("it has one task");
    }

    /// Makes the task give up what it is waiting for.
    pub fn cancel(&self) {
        self.is_cancelled.set(true);
        self.wake();
    }

    /// Makes the task look whether its wait is over.
    pub fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }

    /// The requests in flight have ended, and with them any cancel that was meant for them.
    #[inline]
    pub fn reset(&self) {
        self.sent.set(None);
        self.is_cancelled.set(false);
    }

    #[inline]
    pub fn unless_cancelled<F: Future>(
        &self,
        mut work: Pin<&mut F>,
    ) -> impl Future<Output = Option<F::Output>> {
        poll_fn(move |cx| match work.as_mut().poll(cx) {
            Poll::Pending if self.is_cancelled.get() => Poll::Ready(None),
            outcome => outcome.map(Some),
        })
    }
}
