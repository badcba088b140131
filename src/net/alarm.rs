//! A wake-up at a given moment, finer than a millisecond, for tokio's own driver.

#[cfg(target_os = "linux")]
pub use timer_file::Alarm;
#[cfg(not(target_os = "linux"))]
pub use timer_thread::Alarm;

#[cfg(target_os = "linux")]
mod timer_file {
    use std::io;
    use std::os::fd::OwnedFd;
    use std::rc::Rc;
    use std::time::Duration;

    use rustix::time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
        timerfd_settime,
    };
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    use crate::net::Moment;

    pub struct Alarm(AsyncFd<Rc<OwnedFd>>);

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
            let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
            Ok(Self(crate::net::kernel::register(timer, Interest::READABLE)?))
        }

        /// Replaces the earlier setting.
        pub fn set(&self, at: Moment) {
            let it_value =
                Duration::from_nanos(at.as_nanos()).try_into().expect("u64 nanoseconds fit");
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            timerfd_settime(&self.0, TimerfdTimerFlags::ABSTIME, &once).expect("the time is valid");
        }

        /// The file is never read: setting it clears it, and each expiry is a new edge.
        pub async fn expired(&self) {
            self.0.readable().await.expect("the runtime outlives its tasks").clear_ready();
        }
    }
}

#[cfg(any(test, not(target_os = "linux")))]
mod timer_thread {
    use std::io;
    use std::sync::Arc;
    use std::sync::mpsc::{self, RecvTimeoutError};

    use tokio::sync::Notify;

    use crate::net::Moment;

    pub struct Alarm {
        settings: mpsc::Sender<Moment>,
        expired: Arc<Notify>,
    }

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            let (settings, inbox) = mpsc::channel();
            let expired = Arc::new(Notify::new());
            let notifier = expired.clone();
            std::thread::Builder::new().name("throng-alarm".into()).spawn(move || {
                let mut at = Moment::NEVER;
                loop {
                    at = match inbox.recv_timeout(at.since(Moment::now())) {
                        Ok(setting) => setting,
                        Err(RecvTimeoutError::Disconnected) => return,
                        Err(RecvTimeoutError::Timeout) => {
                            notifier.notify_one();
                            Moment::NEVER
                        }
                    };
                }
            })?;
            Ok(Self { settings, expired })
        }

        /// Replaces the earlier setting.
        pub fn set(&self, at: Moment) {
            self.settings.send(at).expect("the thread runs until the alarm is dropped");
        }

        pub async fn expired(&self) {
            self.expired.notified().await;
        }
    }

    #[tokio::test]
    async fn it_rings_at_the_latest_setting() {
        use std::time::Duration;
        let alarm = Alarm::new().unwrap();
        let soon = Moment::now() + Duration::from_millis(5);
        alarm.set(soon + Duration::from_secs(3600));
        alarm.set(soon);
        alarm.expired().await;
        assert!(Moment::now() >= soon);
    }
}
