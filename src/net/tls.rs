//! One TLS session over a socket of either driver. It reads straight from the driver's buffers.

use std::io::{self, BufRead, IoSlice, Write};
use std::task::{Context, Poll, Waker, ready};

use rustls::AlertDescription::{HandshakeFailure, InsufficientSecurity};
use rustls::{
    CipherSuite, ClientConnection, Error, HandshakeKind, NamedGroup, PeerIncompatible,
    ProtocolVersion,
};

use super::driver::{Received, Socket};
use super::reactor::AnySocket;
use super::tls_config::TlsClient;

/// What a handshake settled on.
#[derive(Debug, Clone, Copy)]
pub struct Negotiated {
    version: ProtocolVersion,
    suite: CipherSuite,
    group: Option<NamedGroup>,
    pub resumed: bool,
    pub http2: bool,
}

impl Negotiated {
    pub fn version(&self) -> String {
        format!("{:?}", self.version).replace('_', ".")
    }

    /// Returns the IANA name. rustls marks those of TLS 1.3 with a prefix of its own.
    pub fn cipher(&self) -> String {
        format!("{:?}", self.suite).replace("TLS13_", "TLS_")
    }

    /// Names the key exchange, such as `X25519`. A resumed TLS 1.2 session has none.
    pub fn group(&self) -> Option<String> {
        self.group.map(|group| format!("{group:?}"))
    }
}

pub struct Tls {
    session: ClientConnection,
    peer_closed: bool,
    /// An error is held back until the plaintext that came before it has been taken.
    failure: Option<io::Error>,
}

impl Tls {
    pub fn new(client: &TlsClient) -> io::Result<Self> {
        let session = ClientConnection::new(client.config.clone(), client.name.clone())
            .map_err(io::Error::other)?;
        Ok(Self { session, peer_closed: false, failure: None })
    }

    pub fn poll_handshake(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut AnySocket,
    ) -> Poll<io::Result<Negotiated>> {
        while self.session.is_handshaking() {
            ready!(self.poll_flush(cx, socket))?;
            let received =
                ready!(socket.poll_receive(cx, 0, &mut |bytes| self.decrypt(bytes, |_| {})))?;
            if let Some(failure) = self.failure.take() {
                // The alert tells the server why, if it can go out now.
                let _ = self.poll_flush(cx, socket);
                return Poll::Ready(Err(failure));
            }
            if received == Received::End || self.peer_closed && self.session.is_handshaking() {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
        }
        ready!(self.poll_flush(cx, socket))?;
        Poll::Ready(Ok(Negotiated {
            version: self.session.protocol_version().expect("the handshake is over"),
            suite: self.session.negotiated_cipher_suite().expect("the handshake is over").suite(),
            group: self.session.negotiated_key_exchange_group().map(|group| group.name()),
            resumed: self.session.handshake_kind() == Some(HandshakeKind::Resumed),
            http2: self.session.alpn_protocol() == Some(b"h2"),
        }))
    }

    /// The same alert refuses a missing client certificate, but only after a cipher was chosen.
    fn explain(&self, error: Error) -> io::Error {
        io::Error::other(match error {
            Error::AlertReceived(HandshakeFailure | InsufficientSecurity)
                if self.session.negotiated_cipher_suite().is_none() =>
            {
                PeerIncompatible::NoCipherSuitesInCommon.into()
            }
            other => other,
        })
    }

    /// Feeds rustls, calling `drain` whenever it may hold plaintext, of which it keeps little.
    fn decrypt(&mut self, mut bytes: &[u8], mut drain: impl FnMut(&mut ClientConnection)) {
        while !bytes.is_empty() && self.failure.is_none() && !self.peer_closed {
            let fed = self.session.read_tls(&mut bytes);
            match fed.and_then(|_| {
                self.session.process_new_packets().map_err(|error| self.explain(error))
            }) {
                Ok(state) => self.peer_closed = state.peer_has_closed(),
                Err(error) => self.failure = Some(error),
            }
            drain(&mut self.session);
        }
    }

    pub fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut AnySocket,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        let mut delivered = drain_plaintext(&mut self.session, consume);
        while !delivered {
            if let Some(failure) = self.failure.take() {
                return Poll::Ready(Err(failure));
            }
            if self.peer_closed {
                return Poll::Ready(Ok(Received::End));
            }
            // The tail of a request may be waiting. If it cannot be sent, reading will tell why.
            let _ = self.poll_flush(cx, socket);
            let mut decrypt = |bytes: &[u8]| {
                self.decrypt(bytes, |session| delivered |= drain_plaintext(session, consume));
            };
            // Like browsers, take a close without `close_notify` as the end: HTTP has its own lengths.
            self.peer_closed |= ready!(socket.poll_receive(cx, 0, &mut decrypt))? == Received::End;
        }
        Poll::Ready(Ok(Received::Data))
    }

    pub fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut AnySocket,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_flush(cx, socket))?;
        let length = self.session.writer().write_vectored(parts)?;
        match self.poll_flush(cx, socket) {
            Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
            _ => Poll::Ready(Ok(length)),
        }
    }

    pub fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut AnySocket,
    ) -> Poll<io::Result<()>> {
        while self.session.wants_write() {
            match self.session.write_tls(&mut Sender { cx, socket }) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Poll::Pending,
                outcome => outcome?,
            };
        }
        Poll::Ready(Ok(()))
    }

    /// Sends `close_notify` if the peer is still there and it can go out now.
    pub fn send_close_notify(&mut self, socket: &mut AnySocket) {
        if !self.peer_closed {
            self.session.send_close_notify();
            let _ = self.poll_flush(&mut Context::from_waker(Waker::noop()), socket);
        }
    }
}

/// Hands over all the plaintext, and says whether there was any.
fn drain_plaintext(session: &mut ClientConnection, consume: &mut impl FnMut(&[u8])) -> bool {
    let mut reader = session.reader();
    let mut any = false;
    while let Ok(chunk @ [_, ..]) = reader.fill_buf() {
        let length = chunk.len();
        consume(chunk);
        reader.consume(length);
        any = true;
    }
    any
}

/// A socket as the `Write` that rustls asks for.
struct Sender<'a, 'b> {
    cx: &'a mut Context<'b>,
    socket: &'a mut AnySocket,
}

impl Write for Sender<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        match self.socket.poll_send(self.cx, parts) {
            Poll::Ready(sent) => sent,
            Poll::Pending => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
