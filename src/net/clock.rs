//! The monotonic clock, as a plain number: the request loop does arithmetic on it per request.

use std::num::NonZeroU64;
use std::ops::{Add, Sub};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// A reading of the monotonic clock. Arithmetic saturates. It is never zero, so that the many
/// `Option<Moment>`s of each connection take no extra room.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(NonZeroU64);

#[cfg(test)]
thread_local! {
    /// The simulated driver's clock, while that driver runs on this thread.
    pub(super) static SIMULATED_TIME: std::cell::Cell<Option<Moment>> = Default::default();
}

impl Moment {
    pub const NEVER: Self = Self(NonZeroU64::MAX);

    /// The time by the clock of this thread's driver.
    #[inline]
    pub fn now() -> Self {
        #[cfg(test)]
        if let Some(now) = SIMULATED_TIME.get() {
            return now;
        }
        let time = clock_gettime(ClockId::Monotonic);
        Self::from_nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    #[inline]
    pub fn from_nanos(nanos: u64) -> Self {
        Self(NonZeroU64::new(nanos).unwrap_or(NonZeroU64::MIN))
    }

    pub fn as_nanos(self) -> u64 {
        self.0.get()
    }

    #[inline]
    pub fn nanos_since(self, earlier: Self) -> u64 {
        self.0.get().saturating_sub(earlier.0.get())
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }
}

/// A moment that has not come.
impl Default for Moment {
    fn default() -> Self {
        Self::NEVER
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_nanos(self.0.get().saturating_sub(nanos(duration)))
    }
}
