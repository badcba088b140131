//! A request's URL, read as k6 reads it: the path is escaped, and nothing is normalised.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// A path that has only these signs, letters and digits is sent as it is.
const PATH_SIGNS: &[u8] = b"-_.~$&+,/:;=@!'()*[]%";
/// Any other path is escaped anew, all but these signs.
const ESCAPED: &AsciiSet = &{
    let (mut set, mut index) = (NON_ALPHANUMERIC.union(AsciiSet::EMPTY), 0);
    while PATH_SIGNS[index] != b'!' {
        set = set.remove(PATH_SIGNS[index]);
        index += 1;
    }
    set
};

pub struct Location {
    pub text: String,
    /// The places of `user:password@host:port`, and of the path and query.
    authority: Range<usize>,
    target: Range<usize>,
}

impl Location {
    /// A URL without a scheme is valid, and leads nowhere. Errors never repeat the URL.
    pub fn parse(mut text: String) -> Result<Self, &'static str> {
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            return Err("it has a control character");
        }
        let scheme = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
        if !text[scheme..].starts_with("://") {
            return Ok(Self { text, authority: 0..0, target: 0..0 });
        }
        let until = |text: &str, start: usize, ends: &[u8]| {
            start + text.bytes().skip(start).take_while(|byte| !ends.contains(byte)).count()
        };
        let authority = scheme + 3..until(&text, scheme + 3, b"/?#");
        let path = authority.end..until(&text, authority.end, b"?#");
        let is_escape =
            |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        if !text[path.clone()].split('%').skip(1).all(is_escape) {
            return Err("its path has a % without two hexadecimal digits");
        }
        if !text[path.clone()]
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || PATH_SIGNS.contains(&it))
        {
            let plain = Vec::from_iter(percent_decode_str(&text[path.clone()]));
            text.replace_range(path, &percent_encode(&plain, ESCAPED).to_string());
        }
        let target = authority.end..until(&text, authority.end, b"#");
        let location = Self { text, authority, target };
        let port = location.host().rsplit(']').next().and_then(|rest| rest.rsplit_once(':'));
        if location.host().contains([' ', '{', '}', '|', '\\', '^', '`']) {
            Err("its host has a character that no name has")
        } else if port.is_some_and(|(_, port)| !port.bytes().all(|byte| byte.is_ascii_digit())) {
            Err("its port is not a number")
        } else {
            Ok(location)
        }
    }

    /// All that comes before the path.
    pub fn origin(&self) -> &str {
        &self.text[..self.authority.end]
    }

    /// The host, with the port if the URL has one.
    pub fn host(&self) -> &str {
        self.text[self.authority.clone()].rsplit('@').next().unwrap_or_default()
    }

    /// The path and the query, in pieces.
    pub fn target(&self) -> [&[u8]; 2] {
        let target = self.text[self.target.clone()].as_bytes();
        [if target.starts_with(b"/") { b"" } else { b"/" }, target]
    }

    pub fn without_credentials(&self) -> Cow<'_, str> {
        match self.authority.len() - self.host().len() {
            0 => self.text.as_str().into(),
            length => {
                let (before, rest) = self.text.split_at(self.authority.start);
                format!("{before}{}", &rest[length..]).into()
            }
        }
    }
}
