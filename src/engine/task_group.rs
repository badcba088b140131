//! Runs the user tasks of one connection's streams as one tokio task. Waking and polling a task of
//! tokio's own takes several atomic exchanges, which was a fifth of an HTTP/2 request's cost.
//!
//! A waker has to be `Sync`, so the state is in atomics. Only the worker's thread wakes its tasks,
//! so they are only loaded and stored.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Wake, Waker};

/// The tasks that were woken, in that order.
struct Queue {
    /// A ring whose length is a power of two. It has room for every task.
    indexes: Box<[AtomicUsize]>,
    pushed: AtomicUsize,
    group: Waker,
    group_is_woken: AtomicBool,
}

impl Queue {
    #[inline]
    fn place(&self, position: usize) -> &AtomicUsize {
        &self.indexes[position & (self.indexes.len() - 1)]
    }
}

struct Signal {
    index: usize,
    is_queued: AtomicBool,
    queue: Arc<Queue>,
}

/// Sets `flag`, and says whether that changed it.
#[inline]
fn raise(flag: &AtomicBool) -> bool {
    let was_clear = !flag.load(Relaxed);
    flag.store(true, Relaxed);
    was_clear
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let queue = &*self.queue;
        if raise(&self.is_queued) {
            let position = queue.pushed.load(Relaxed);
            queue.place(position).store(self.index, Relaxed);
            queue.pushed.store(position + 1, Relaxed);
            if raise(&queue.group_is_woken) {
                queue.group.wake_by_ref();
            }
        }
    }
}

/// Runs `tasks` until all have ended. Each is dropped as it ends.
pub async fn run_together(tasks: Vec<impl Future<Output = ()>>) {
    let queue = Arc::new(Queue {
        indexes: (0..tasks.len().next_power_of_two()).map(|_| AtomicUsize::default()).collect(),
        pushed: AtomicUsize::default(),
        group: poll_fn(|cx| Poll::Ready(cx.waker().clone())).await,
        group_is_woken: AtomicBool::new(true),
    });
    let mut tasks = Vec::from_iter(tasks.into_iter().enumerate().map(|(index, task)| {
        let signal = Arc::new(Signal { index, is_queued: false.into(), queue: queue.clone() });
        signal.wake_by_ref();
        (Some(Box::pin(task)), Waker::from(signal.clone()), signal)
    }));
    let (mut running, mut polled) = (tasks.len(), 0);
    let group = poll_fn(|_| {
        // What is woken from here on waits for the group's next turn, so other tasks get theirs.
        queue.group_is_woken.store(false, Relaxed);
        let end = queue.pushed.load(Relaxed);
        for position in std::mem::replace(&mut polled, end)..end {
            let (task, waker, signal) = &mut tasks[queue.place(position).load(Relaxed)];
            signal.is_queued.store(false, Relaxed);
            let cx = &mut Context::from_waker(waker);
            running -= usize::from(task.take_if(|it| it.as_mut().poll(cx).is_ready()).is_some());
        }
        if running == 0 { Poll::Ready(()) } else { Poll::Pending }
    });
    // tokio's budget for one task would be shared by all of these.
    tokio::task::unconstrained(group).await;
}
