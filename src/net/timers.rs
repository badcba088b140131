//! One worker's timers. tokio's own tick in milliseconds, an error that pacing would bill to the
//! server.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use super::alarm::Alarm;
use super::clock::Moment;

type Key = (Moment, u64);

/// Sleeping tasks by deadline. The driver calls [`fire`](Self::fire).
#[derive(Default)]
pub struct Timers {
    sleepers: RefCell<BTreeMap<Key, Waker>>,
    serial: Cell<u64>,
    /// For a driver that cannot itself wait until [`earliest`](Self::earliest).
    alarm: Option<(Alarm, Cell<Moment>)>,
}

impl Timers {
    pub fn with_alarm(alarm: Alarm) -> Self {
        Self { alarm: Some((alarm, Cell::new(Moment::NEVER))), ..Self::default() }
    }

    pub fn sleep_until(&self, deadline: Moment) -> Sleep<'_> {
        Sleep { timers: self, deadline, key: None }
    }

    /// Runs `work`, and gives it up at `deadline`. This costs too much to do for every request.
    pub async fn until<T>(&self, deadline: Moment, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut sleep) = (pin!(work), pin!(self.sleep_until(deadline)));
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => sleep.as_mut().poll(cx).map(|()| None),
        })
        .await
    }

    pub fn earliest(&self) -> Moment {
        self.sleepers.borrow().first_key_value().map_or(Moment::NEVER, |(key, _)| key.0)
    }

    /// Wakes every task whose deadline is at or before `now`.
    pub fn fire(&self, now: Moment) {
        let mut sleepers = self.sleepers.borrow_mut();
        while let Some(first) = sleepers.first_entry().filter(|first| first.key().0 <= now) {
            first.remove().wake();
        }
    }

    /// Fires timers each time the alarm rings, for as long as the runtime lives.
    pub async fn follow_alarm(&self) {
        let Some((alarm, set_for)) = &self.alarm else { return };
        loop {
            alarm.expired().await;
            set_for.set(Moment::NEVER);
            self.fire(Moment::now());
            // The tasks just woken go first: they may want an earlier alarm, and setting one is slow.
            tokio::task::yield_now().await;
            self.arm_by(self.earliest());
        }
    }

    fn arm_by(&self, deadline: Moment) {
        if let Some((alarm, set_for)) = &self.alarm
            && deadline < set_for.get()
        {
            set_for.set(deadline);
            alarm.set(deadline);
        }
    }
}

/// Ends at or after its deadline.
pub struct Sleep<'a> {
    timers: &'a Timers,
    deadline: Moment,
    key: Option<Key>,
}

impl Future for Sleep<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { timers, deadline, .. } = *self;
        if Moment::now() >= deadline {
            return Poll::Ready(());
        }
        let key = *self
            .key
            .get_or_insert_with(|| (deadline, timers.serial.replace(timers.serial.get() + 1)));
        timers.sleepers.borrow_mut().insert(key, cx.waker().clone());
        timers.arm_by(deadline.min(timers.earliest()));
        Poll::Pending
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        if let Some(key) = &self.key {
            self.timers.sleepers.borrow_mut().remove(key);
        }
    }
}
