//! What the server does about one request: a list of steps.

use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub(super) enum Step {
    Send(Arc<[u8]>),
    Wait(Duration),
    /// Sends these bytes again and again, with this pause between.
    Repeat(Arc<[u8]>, Duration),
    Hang,
    Close,
    Reset,
}

#[derive(Clone, Default)]
#[must_use]
pub struct Response(pub(super) Vec<Step>);

impl Response {
    pub fn ok() -> Self {
        Self::status(200)
    }

    pub fn status(status: u16) -> Self {
        Self::new(status, &[], "hello")
    }

    /// `headers` are whole lines, such as `"Connection: close"`. The length is added.
    pub fn new(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Self {
        let (headers, body) = (headers.iter().flat_map(|line| [line, "\r\n"]), body.as_ref());
        let head = format!(
            "HTTP/1.1 {status} Test\r\n{}Content-Length: {}\r\n\r\n",
            headers.collect::<String>(),
            body.len()
        );
        Self::raw([head.as_bytes(), body].concat())
    }

    pub fn chunked(body: &[u8], chunk_size: usize) -> Self {
        let mut wire = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n".to_vec();
        for chunk in body.chunks(chunk_size).chain([&[][..]]) {
            wire.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        Self::raw(wire)
    }

    pub fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self::nothing().then_send(bytes)
    }

    /// To be followed by `then_hang`, `then_close` or `then_reset`.
    pub fn nothing() -> Self {
        Self::default()
    }

    /// Waits before the first step.
    pub fn after(mut self, delay: Duration) -> Self {
        self.0.insert(0, Step::Wait(delay));
        self
    }

    pub fn then_send(self, bytes: impl AsRef<[u8]>) -> Self {
        self.then(Step::Send(bytes.as_ref().into()))
    }

    pub fn then_wait(self, delay: Duration) -> Self {
        self.then(Step::Wait(delay))
    }

    pub fn then_repeat(self, bytes: impl AsRef<[u8]>, pause: Duration) -> Self {
        self.then(Step::Repeat(bytes.as_ref().into(), pause))
    }

    /// Stays silent until the client leaves.
    pub fn then_hang(self) -> Self {
        self.then(Step::Hang)
    }

    /// An orderly close: what the client still sends is read and dropped.
    pub fn then_close(self) -> Self {
        self.then(Step::Close)
    }

    pub fn then_reset(self) -> Self {
        self.then(Step::Reset)
    }

    pub fn followed_by(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }
}
