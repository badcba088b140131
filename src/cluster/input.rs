//! The lines that `throng cluster` sends to its shards: the order, and then instructions.
//!
//! They come on stdin. But Open MPI 4 copies stdin only to ranks on other machines, so those on
//! this one follow a private file with the same lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use tempfile::NamedTempFile;

/// This variable names the file. A shard that cannot open it is on another machine.
pub const COPY_VARIABLE: &str = "THRONG_CLUSTER_INPUT";

/// Creates the file, which only its owner can read. It is locked for as long as more lines may come.
pub fn create_copy() -> io::Result<NamedTempFile> {
    let copy = tempfile::Builder::new().prefix("throng-input-").rand_bytes(16).tempfile()?;
    copy.as_file().lock()?;
    Ok(copy)
}

fn open_copy() -> Option<BufReader<GrowingFile>> {
    let path = PathBuf::from(std::env::var_os(COPY_VARIABLE)?);
    Some(BufReader::new(GrowingFile { file: File::open(&path).ok()?, path }))
}

/// Reads the first line. Nothing follows it until the shard is ready, so no buffer takes more with it.
pub fn order() -> io::Result<String> {
    const ORDER_TIMEOUT: Duration = Duration::from_secs(30);
    let (sender, pieces) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut input: Box<dyn BufRead> = match open_copy() {
            Some(copy) => Box::new(copy),
            None => Box::new(io::stdin().lock()),
        };
        let mut line = String::new();
        // A large order may take long, so only its beginning has a deadline.
        let _ = sender.send(input.fill_buf().map(|_| String::new()));
        let _ = sender.send(input.read_line(&mut line).map(|_| line));
    });
    let silent =
        || io::Error::other("none came within 30s: the launcher must copy stdin to every shard");
    pieces.recv_timeout(ORDER_TIMEOUT).map_err(|_| silent())??;
    pieces.recv().map_err(io::Error::other)?
}

/// Reads the lines after the order. They end when `throng cluster` does.
pub fn instructions() -> Box<dyn Iterator<Item = io::Result<String>>> {
    let Some(copy) = open_copy() else { return Box::new(io::stdin().lines()) };
    // A launcher that does copy stdin here must not be held up by a full pipe.
    std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    Box::new(copy.lines().skip(1))
}

/// Reads a file as it grows.
struct GrowingFile {
    file: File,
    path: PathBuf,
}

impl Read for GrowingFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_abandoned = self.file.try_lock_shared().is_ok();
            match self.file.read(buffer)? {
                0 if is_abandoned => {
                    // Its writer was killed, and it holds secrets.
                    let _ = std::fs::remove_file(&self.path);
                    return Ok(0);
                }
                0 => std::thread::sleep(Duration::from_millis(10)),
                size => return Ok(size),
            }
        }
    }
}
