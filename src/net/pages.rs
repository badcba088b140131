//! Large bytes that the whole run sends, as a file in memory. The kernel sends a file's pages
//! without copying them.

use std::fs::File;
use std::io;
use std::ops::Range;

use bytes::Bytes;

#[derive(Debug)]
pub struct Pages {
    file: File,
    bytes: Bytes,
}

impl Pages {
    /// Below this, a copy costs less than passing pages.
    const WORTH_IT: usize = 128 * 1024;

    /// Gives `None` where copying is the better way, or the only one.
    pub fn holding(bytes: &Bytes) -> Option<Self> {
        let mut file = (bytes.len() >= Self::WORTH_IT).then(memory_file)??;
        io::Write::write_all(&mut file, bytes).ok()?;
        Some(Self { file, bytes: bytes.clone() })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether they were made from this very memory.
    #[inline]
    pub(super) fn hold(&self, bytes: &[u8]) -> bool {
        std::ptr::eq(&*self.bytes, bytes)
    }

    pub(super) fn send(&self, socket: &socket2::Socket, range: Range<usize>) -> io::Result<usize> {
        send_file(socket, &self.file, range)
    }
}

#[cfg(target_os = "linux")]
fn memory_file() -> Option<File> {
    rustix::fs::memfd_create("throng-request", rustix::fs::MemfdFlags::CLOEXEC).ok().map(File::from)
}

#[cfg(target_os = "linux")]
fn send_file(socket: &socket2::Socket, file: &File, range: Range<usize>) -> io::Result<usize> {
    Ok(rustix::fs::sendfile(socket, file, Some(&mut (range.start as u64)), range.len())?)
}

#[cfg(not(target_os = "linux"))]
fn memory_file() -> Option<File> {
    None
}

#[cfg(not(target_os = "linux"))]
fn send_file(_: &socket2::Socket, _: &File, _: Range<usize>) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}
