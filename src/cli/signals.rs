//! Ctrl-C, SIGTERM and a closed terminal. While there is a report to be had, the first one asks
//! for it. At any other time, and the second time, the program ends at once.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::Exit;
use crate::Stop;
use crate::net::is_signal_ignored;

/// `timeout` and some shells signal a process and then its group, which is one request, not two.
const ECHO: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Signals {
    pub stop: Stop,
    graceful: Arc<AtomicBool>,
    first: Arc<OnceLock<(u8, Instant)>>,
}

impl Signals {
    pub fn install() -> Result<Self> {
        let signals = Self::default();
        let (stop, graceful, first) =
            (signals.stop.clone(), signals.graceful.clone(), signals.first.clone());
        // While it is ignored, as some parents leave it, no child's exit status can be had.
        if is_signal_ignored(SIGCHLD) {
            signal_hook::flag::register(SIGCHLD, Arc::new(AtomicBool::default()))
                .context("cannot handle signals")?;
        }
        // A handler would undo `nohup`.
        let hang_up = Some(SIGHUP).filter(|signal| !is_signal_ignored(*signal));
        let mut incoming =
            signal_hook::iterator::Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up))
                .context("cannot handle signals")?;
        let listen = move || {
            for signal in incoming.forever() {
                // A closing terminal signals twice: through its shell, and when that has ended.
                if signal == SIGHUP && first.get().is_some() {
                    continue;
                }
                let (_, since) = first.get_or_init(|| (signal as u8, Instant::now()));
                if !graceful.load(SeqCst) || since.elapsed() > ECHO {
                    signal_hook::low_level::exit(128 + signal);
                }
                stop.request();
            }
        };
        std::thread::Builder::new()
            .name("throng-signals".into())
            .spawn(listen)
            .context("cannot handle signals")?;
        Ok(signals)
    }

    /// Whether the next signal only requests [`stop`](Self::stop).
    pub fn set_graceful(&self, graceful: bool) {
        self.graceful.store(graceful, SeqCst);
    }

    /// How to end, if a signal came.
    pub fn exit(&self) -> Option<Exit> {
        self.first.get().map(|(signal, _)| Exit::Signal(*signal))
    }
}
