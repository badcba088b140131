//! Why a request failed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// wrk's four kinds of socket error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// No connection could be made.
    Connect,
    /// The request could not be sent.
    Write,
    /// No whole, well-formed reply came.
    Read,
    /// The request was given up.
    Timeout,
}

/// The finer cause of a failed request. Each belongs to one [`ErrorKind`].
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Nothing listens at the address.
    Refused,
    /// There is no route to the address.
    Unreachable,
    /// The generator has no free source port.
    OutOfPorts,
    /// The generator may open no more files.
    OutOfFiles,
    /// The generator's kernel has no memory for a socket.
    OutOfMemory,
    /// The TLS handshake failed.
    TlsHandshake,
    /// The proxy did not open a tunnel.
    ProxyRefused,
    /// The server does not speak HTTP/2.
    NoHttp2,
    /// Connecting failed in another way.
    ConnectFailed,
    /// The connection broke while the request was being sent.
    WriteFailed,
    /// HTTP/2 or hyper's client cannot express the request, which was not sent.
    Unsendable,
    /// The server closed the connection without answering.
    Closed,
    /// The server reset the connection.
    Reset,
    /// The reply ended early.
    CutShort,
    /// The reply is not valid HTTP.
    Malformed,
    /// The reply's head is past 256 KiB or 1000 fields.
    HeadTooLarge,
    /// The reply's body had to be kept and is past the limit for that.
    BodyTooLarge,
    /// HTTP/2: the stream was reset with REFUSED_STREAM.
    StreamRefused,
    /// HTTP/2: the stream was reset with CANCEL.
    StreamCancelled,
    /// HTTP/2: the stream was reset with INTERNAL_ERROR.
    StreamInternalError,
    /// HTTP/2: the stream was reset with PROTOCOL_ERROR.
    StreamProtocolError,
    /// HTTP/2: the stream was reset with ENHANCE_YOUR_CALM.
    StreamRateLimited,
    /// HTTP/2: the stream was reset with another code.
    StreamReset,
    /// HTTP/2: the server ended the connection with an error.
    GoAway,
    /// The server sent a TLS alert, or a record that does not decrypt.
    TlsAlert,
    /// Reading failed in another way.
    ReadFailed,
    /// No whole reply came within the timeout.
    TimedOut,
}

impl Cause {
    /// The kind that this cause is counted under.
    pub fn kind(self) -> ErrorKind {
        use Cause::*;
        match self {
            Refused | Unreachable | OutOfPorts | OutOfFiles | OutOfMemory | TlsHandshake
            | ProxyRefused | NoHttp2 | ConnectFailed => ErrorKind::Connect,
            WriteFailed | Unsendable => ErrorKind::Write,
            Closed | Reset | CutShort | Malformed | HeadTooLarge | BodyTooLarge | StreamRefused
            | StreamCancelled | StreamInternalError | StreamProtocolError | StreamRateLimited
            | StreamReset | GoAway | TlsAlert | ReadFailed => ErrorKind::Read,
            TimedOut => ErrorKind::Timeout,
        }
    }

    /// The cause in a few words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Refused => "connection refused",
            Self::Unreachable => "no route to the host",
            Self::OutOfPorts => "this machine is out of ports",
            Self::OutOfFiles => "this machine is out of open files",
            Self::OutOfMemory => "this machine is out of socket memory",
            Self::TlsHandshake => "TLS handshake failed",
            Self::ProxyRefused => "proxy refused the tunnel",
            Self::NoHttp2 => "server does not speak HTTP/2",
            Self::ConnectFailed => "connect failed",
            Self::WriteFailed => "connection broke while sending",
            Self::Unsendable => "not sent: its path or Host is not valid for this client",
            Self::Closed => "closed without a reply",
            Self::Reset => "connection reset",
            Self::CutShort => "reply cut short",
            Self::Malformed => "reply is not valid HTTP",
            Self::HeadTooLarge => "reply head over 256 KiB or 1000 fields",
            Self::BodyTooLarge => "reply body too large to keep",
            Self::StreamRefused => "stream reset: REFUSED_STREAM",
            Self::StreamCancelled => "stream reset: CANCEL",
            Self::StreamInternalError => "stream reset: INTERNAL_ERROR",
            Self::StreamProtocolError => "stream reset: PROTOCOL_ERROR",
            Self::StreamRateLimited => "stream reset: ENHANCE_YOUR_CALM",
            Self::StreamReset => "stream reset",
            Self::GoAway => "HTTP/2 connection ended by GOAWAY",
            Self::TlsAlert => "TLS alert, such as for a missing client certificate",
            Self::ReadFailed => "read failed",
            Self::TimedOut => "timed out",
        }
    }

    /// Whether the generator's own machine, and not the server, ran out of something.
    pub fn is_client_limit(self) -> bool {
        matches!(self, Self::OutOfPorts | Self::OutOfFiles | Self::OutOfMemory)
    }
}

/// Why a completed request is not ok.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    /// The status is 400 or more, or not the one that the step expects.
    Status,
    /// The body lacks the text that the step expects.
    BodyText,
    /// The body holds the text that the step forbids.
    ForbiddenText,
    /// The body lacks a JSON value that the step expects.
    JsonValue,
    /// The reply lacks a value that the step extracts.
    NothingToExtract,
    /// A redirect leads to a server outside the scenario, nowhere, or round in circles.
    Redirect,
    /// A gRPC reply's `grpc-status` is missing or is not 0.
    GrpcStatus,
    /// The step reads the body, which is compressed in a way that throng does not know.
    Compressed,
    /// The step reads the body, which is damaged or too large to decompress.
    Undecodable,
    /// A k6 script's check failed, or it threw, before its next request or pause.
    Check,
}

impl Rejection {
    /// The reason in a few words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Status => "wrong status",
            Self::BodyText => "expected text not in the body",
            Self::ForbiddenText => "forbidden text in the body",
            Self::JsonValue => "expected JSON value not in the body",
            Self::NothingToExtract => "value to extract not in the reply",
            Self::Redirect => "redirect to another server or an invalid URL, or over 20",
            Self::Compressed => "body to check has an unknown compression; accept only gzip",
            Self::Undecodable => "compressed body is damaged, or expands past 64 MiB",
            Self::Check => "the script's check failed, or it threw",
            Self::GrpcStatus => "grpc-status is not 0",
        }
    }
}
