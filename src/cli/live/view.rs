//! The live view on a terminal, which may be slow or stopped.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::time::Duration;

use super::feed::Output;
use crate::metrics::Snapshot;
use crate::render::jsonl::RunTag;
use crate::render::progress::{Heading, Progress};
use crate::render::screen::Screen;

/// A terminal that is this many frames behind misses the next ones.
const FRAMES: usize = 4;
/// The result is saved after this long even if the terminal has not taken the erasing of the view.
const ERASE_TIMEOUT: Duration = Duration::from_secs(1);

struct View {
    progress: Progress,
    frames: SyncSender<Progress>,
    /// It follows `frames`, whose closing ends the drawing.
    _erased: Erased,
}

/// Dropping it waits until the drawing thread has ended.
struct Erased(Receiver<()>);

impl Drop for Erased {
    fn drop(&mut self) {
        let _ = self.0.recv_timeout(ERASE_TIMEOUT);
    }
}

/// There is no view without a terminal.
pub fn start() -> io::Result<Option<Box<dyn Output>>> {
    let Some(screen) = Screen::open() else { return Ok(None) };
    let ((frames, to_draw), (drawing, erased)) = (sync_channel::<Progress>(FRAMES), channel());
    std::thread::Builder::new().name("throng-view".into()).spawn(move || {
        to_draw.iter().for_each(|frame| screen.draw(|width| frame.lines(width)));
        drop((screen, drawing));
    })?;
    Ok(Some(Box::new(View { progress: Progress::default(), frames, _erased: Erased(erased) })))
}

impl Output for View {
    fn begin(&mut self, heading: &Heading) {
        self.progress.heading = heading.clone();
        // Through a pipe such as `| tee`, a run's banner comes late and would land on a first frame.
        if !heading.is_of_only_run() || io::stdout().is_terminal() {
            let _ = self.frames.try_send(self.progress.clone());
        }
    }

    fn second(&mut self, _: &RunTag, second: &Snapshot) {
        self.progress.add(&second.into());
        let _ = self.frames.try_send(self.progress.clone());
    }
}
