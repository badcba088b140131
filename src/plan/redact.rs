//! What may be printed or saved of a request.

use percent_encoding::percent_decode_str;

/// Stands where a secret was.
pub const REDACTED: &str = "REDACTED";

const HARMLESS_HEADERS: [&str; 10] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "connection",
    "content-encoding",
    "content-type",
    "host",
    "range",
    "user-agent",
];

const CREDENTIAL_HINTS: [&str; 19] = [
    "csrf",
    "token",
    "key",
    "secret",
    "pass",
    "pwd",
    "auth",
    "sig",
    "sess",
    "credential",
    "jwt",
    "bearer",
    "code",
    "sid",
    "otp",
    "hmac",
    "ticket",
    "assertion",
    "cookie",
];

/// A header's value if its name is known to be harmless, and [`REDACTED`] otherwise.
pub fn redact_header<'a>(name: &str, value: &'a str) -> &'a str {
    if is_harmless_header(name) { value } else { REDACTED }
}

pub(super) fn is_harmless_header(name: &str) -> bool {
    HARMLESS_HEADERS.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// A path or URL without the query values whose names suggest a credential.
pub fn redact_query(path: &str) -> String {
    const SEPARATORS: [char; 3] = ['?', '&', ';'];
    let (head, parameters) = path.split_at(path.find(['?', ';']).unwrap_or(path.len()));
    let mut shown = head.to_owned();
    let mut in_secret = false;
    for piece in parameters.split_inclusive(SEPARATORS) {
        let pair = piece.trim_end_matches(SEPARATORS);
        let separator = &piece[pair.len()..];
        if !in_secret {
            match pair.split_once('=') {
                Some((name, value)) if suggests_credential(name) || holds_userinfo(value) => {
                    shown += &format!("{name}={REDACTED}");
                    in_secret = true;
                }
                _ => shown += pair,
            }
        }
        // Only `&` surely ends a value: a secret may itself hold `;` or `?`.
        in_secret &= separator != "&";
        if !in_secret {
            shown += separator;
        }
    }
    shown
}

/// Whether it is a URL with `user:password@`.
fn holds_userinfo(value: &str) -> bool {
    let value = percent_decode_str(value).decode_utf8_lossy();
    value
        .split_once("://")
        .is_some_and(|(_, rest)| rest.split('/').next().unwrap_or_default().contains('@'))
}

pub(super) fn suggests_credential(name: &str) -> bool {
    let name = percent_decode_str(name).decode_utf8_lossy().to_ascii_lowercase();
    name == "pw" || CREDENTIAL_HINTS.iter().any(|hint| name.contains(hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_a_query_and_the_rest_stays() {
        for (path, shown) in [
            ("/a?page=2&q", "/a?page=2&q"),
            ("/?to=https://u:s3@x/&a=b@c", "/?to=REDACTED&a=b@c"),
            ("/key=1", "/key=1"),
            ("/a?API_KEY=s3&page=2", "/a?API_KEY=REDACTED&page=2"),
            ("/a?to%6Ben=s3", "/a?to%6Ben=REDACTED"),
            ("/a?password=s;3?4&b=1", "/a?password=REDACTED&b=1"),
            ("/a;jsessionid=s3", "/a;jsessionid=REDACTED"),
            ("/a?next=/b?token=s3", "/a?next=/b?token=REDACTED"),
        ] {
            assert_eq!(redact_query(path), shown);
        }
    }
}
