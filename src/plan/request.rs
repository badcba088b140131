//! The request as the user described it.

use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use serde::{Serialize, Serializer};

use super::secret::serialize_masked;
use super::{PlanError, Secret, as_text, redact_header, redact_random};

/// The method and the headers.
#[derive(Debug, Clone, Default, clap::Args, Serialize)]
#[command(next_help_heading = "Request")]
#[non_exhaustive]
pub struct RequestSpec {
    /// 'Name: value', repeatable. Only Host is sent otherwise
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    #[serde(rename = "header")]
    pub headers: Vec<Header>,
    /// The method. By default GET, or POST with a body
    #[arg(short, long, value_parser = parse_method)]
    #[serde(serialize_with = "as_text::displayed")]
    pub method: Option<Method>,
    /// Ask for replies in gzip, br or zstd
    #[arg(long)]
    pub compressed: bool,
    /// One connection per request
    #[arg(long, help_heading = "Protocol")]
    pub no_keepalive: bool,
    /// The body that the plan's source gives, once it is loaded.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) body: Option<Secret<Bytes>>,
}

impl RequestSpec {
    /// The largest body, in bytes.
    pub const MAX_BODY: usize = 1 << 30;

    /// The method that gets sent.
    pub fn method(&self) -> Method {
        let default = if self.body.is_some() { Method::POST } else { Method::GET };
        self.method.clone().unwrap_or(default)
    }

    /// The body that gets sent.
    pub(crate) fn body(&self) -> Option<&Bytes> {
        self.body.as_ref().map(Secret::expose)
    }

    /// The value that gets sent for a header, if the user gave one.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().rfind(|header| header.is(name)).map(Header::value)
    }

    /// Whether each request asks the server to close its connection.
    pub(crate) fn closes(&self) -> bool {
        let value = self.header("connection").unwrap_or_default();
        self.no_keepalive || Header::asks_to_close(b"connection", value.as_bytes())
    }

    pub(super) fn validate(&self) -> Result<(), PlanError> {
        if self.method() == Method::CONNECT {
            return Err(PlanError::new(
                "-m CONNECT opens a tunnel and gets no reply to time: use --proxy",
            ));
        }
        if self.header("transfer-encoding").is_some() {
            return Err(PlanError::new(
                "-H Transfer-Encoding would contradict the Content-Length that throng sends: drop it",
            ));
        }
        if self.body().is_some_and(|body| body.len() > Self::MAX_BODY) {
            return Err(PlanError::new("the body is over 1 GiB: send a smaller one"));
        }
        Ok(())
    }
}

/// Parses a method. Standard ones may be typed in any letter case.
pub fn parse_method(text: &str) -> Result<Method, PlanError> {
    const STANDARD: [&str; 9] =
        ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"];
    let standard = STANDARD.into_iter().find(|name| name.eq_ignore_ascii_case(text));
    Method::from_str(standard.unwrap_or(text))
        .map_err(|_| PlanError::new("give one word, such as GET or POST"))
}

/// One request header, with its name's letter case kept.
#[derive(Clone, PartialEq, Eq)]
pub struct Header {
    name: String,
    value: Secret<String>,
}

impl Header {
    /// Whether a header with this name and value asks the server to close the connection.
    #[inline]
    pub(crate) fn asks_to_close(name: &[u8], value: &[u8]) -> bool {
        let mut options = value.split(|byte| *byte == b',');
        name.eq_ignore_ascii_case(b"connection")
            && options.any(|option| option.trim_ascii().eq_ignore_ascii_case(b"close"))
    }

    /// Checks a name and a value. An error never repeats the value.
    pub fn new(name: &str, value: &str) -> Result<Self, PlanError> {
        if HeaderName::from_str(name).is_err() {
            return Err(PlanError::new(
                "a header's name is empty or holds a space or a separator: write it as 'Name: value'",
            ));
        }
        if HeaderValue::from_bytes(value.as_bytes()).is_err() {
            return Err(PlanError::new(format!(
                "the value of header {name} holds a line break (CR or LF) or another control character: remove it"
            )));
        }
        Ok(Self { name: name.to_owned(), value: value.trim_matches([' ', '\t']).to_owned().into() })
    }

    /// The name as typed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value. It may be a secret: print the header itself, which masks it.
    pub fn value(&self) -> &str {
        self.value.expose()
    }

    /// Whether the header has this name, in any letter case.
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

impl FromStr for Header {
    type Err = PlanError;

    fn from_str(line: &str) -> Result<Self, PlanError> {
        let (name, value) = line
            .split_once(':')
            .ok_or_else(|| PlanError::new("a header has no colon: write it as 'Name: value'"))?;
        Self::new(name, value)
    }
}

/// `Name: value`, with the value masked unless it is known to be harmless.
impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A key with a colon, given in the place of a whole header, begins in the name.
        write!(f, "{}: {}", redact_random(&self.name), redact_header(&self.name, self.value()))
    }
}

impl Serialize for Header {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_masked(self, &format!("{}: {}", self.name, self.value()), serializer)
    }
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
