//! An access log of nginx or Apache, in the common or the combined format.

use std::sync::LazyLock;

use http::Method;
use regex::bytes::Regex;

use crate::plan::Escape;

/// A log may begin with a line that was cut, or with what the server said when it started.
const LINES_TO_DETECT: usize = 100;

/// The client and the user, the time in brackets, and the quote that opens the request. No line of
/// a list has these without a URL before them.
static START: LazyLock<Regex> = LazyLock::new(|| {
    let source = r#"(?-u)^(?:[^\s/{#][^\s/]*\s+)+\[[0-9]{1,2}/[^/\]]+/[0-9]{4}[^\]]*\]\s+""#;
    Regex::new(source).expect("the pattern is valid")
});

pub fn is_among<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    lines.take(LINES_TO_DETECT).any(|line| START.is_match(line.as_bytes()))
}

/// Appends the path of a line's GET or HEAD request to `paths`. Any other line gives `None`, and so
/// does a request for a whole URL, which took the server for a proxy.
pub fn request(line: &str, paths: &mut Vec<u8>) -> Option<Method> {
    let (method, rest) = line[START.find(line.as_bytes())?.end()..].split_once(' ')?;
    let method = [Method::GET, Method::HEAD].into_iter().find(|known| known == method)?;
    let (path, rest) = rest.split_once(' ')?;
    let path = match rest.strip_prefix("HTTP/") {
        Some(version) if version.contains('"') => path,
        // HTTP/0.9 has no version.
        _ => path.strip_suffix('"')?,
    };
    let is_sound = path.starts_with('/') && !path.contains(char::REPLACEMENT_CHARACTER);
    is_sound.then(|| Escape::Path.write(&unescaped(path), paths))?;
    Some(method)
}

/// Both servers write unusual bytes as `\xHH`. Apache has `\"`, `\\` and `\t` too.
fn unescaped(path: &str) -> Vec<u8> {
    let (mut plain, mut rest) = (Vec::new(), path);
    while let Some((before, after)) = rest.split_once('\\') {
        let hex =
            after.strip_prefix('x').and_then(|hex| u8::from_str_radix(hex.get(..2)?, 16).ok());
        let (byte, length) = match (hex, after.bytes().next()) {
            (Some(byte), _) => (byte, 3),
            (_, Some(sign @ (b'"' | b'\\'))) => (sign, 1),
            (_, Some(b't')) => (b'\t', 1),
            _ => (b'\\', 0),
        };
        plain.extend(before.bytes().chain([byte]));
        rest = &after[length..];
    }
    plain.extend(rest.bytes());
    plain
}
