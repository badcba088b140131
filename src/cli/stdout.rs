//! The stdout that the program began with, whose reader may be slow or gone.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context, Result};

pub struct Stdout {
    file: File,
    /// This is asked at the start, since a closed terminal no longer answers.
    is_terminal: bool,
}

impl Stdout {
    pub fn open() -> Result<Self> {
        let file: File =
            io::stdout().as_fd().try_clone_to_owned().context("cannot use stdout")?.into();
        Ok(Self { is_terminal: file.is_terminal(), file })
    }

    pub fn print(&self, bytes: &[u8]) -> Result<()> {
        match BlockingWriter(&self.file).write_all(bytes) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            // The terminal has closed.
            Err(error) if self.is_terminal && error.raw_os_error() == Some(libc::EIO) => Ok(()),
            outcome => outcome.context("cannot write to stdout"),
        }
    }
}

/// Waits for a full pipe that a parent left non-blocking. The flag is shared, so it stays.
struct BlockingWriter<'a>(&'a File);

impl Write for BlockingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                outcome => return outcome,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
