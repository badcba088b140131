//! What may be printed or saved of a request.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex, regex};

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
pub fn redact_header<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    match is_harmless_header(name) {
        true if name.eq_ignore_ascii_case("host") => value.into(),
        true => redact_random(value),
        false => REDACTED.into(),
    }
}

pub fn is_harmless_header(name: &str) -> bool {
    HARMLESS_HEADERS.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Text without its long random-looking words, such as keys, tokens and UUIDs.
pub fn redact_random(text: &str) -> Cow<'_, str> {
    /// Slashes cut base64 into pieces, nearly all of which hold a capital.
    static PIECES: LazyLock<Regex> = LazyLock::new(|| {
        let piece = "[a-z0-9+]*[A-Z][A-Za-z0-9+]*";
        Regex::new(&format!("{piece}(?:/+(?:[a-z0-9+]{{1,3}}/+)*{piece})+"))
            .expect("the pattern is valid")
    });
    let words = regex!("[A-Za-z0-9_+%-]{16,}");
    let masked = |regex: &Regex, text: &str, is_secret: fn(&str) -> bool| {
        let shown = |it: &Captures| if is_secret(&it[0]) { REDACTED } else { &it[0] }.to_owned();
        regex.replace_all(text, shown).into_owned()
    };
    masked(&PIECES, &masked(words, text, looks_random), looks_like_base64).into()
}

/// Whether it is random, and changes between capitals, small letters and digits as no names do.
fn looks_like_base64(text: &str) -> bool {
    let text = text.replace(REDACTED, "");
    let kind = |byte: &u8| (byte.is_ascii_lowercase(), byte.is_ascii_uppercase());
    let kinds = Vec::from_iter(text.as_bytes().iter().filter(|byte| **byte != b'/').map(kind));
    5 * kinds.chunk_by(PartialEq::eq).count() >= 2 * kinds.len()
        && kinds.contains(&(true, false))
        && looks_random(&text)
}

/// Whether a word has 16 or more letters and digits that do not read as names and numbers.
pub(super) fn looks_random(word: &str) -> bool {
    let runs = regex!("[A-Z]?[a-z]+|[A-Z]+|[0-9]+");
    let word = percent_decode_str(word).decode_utf8_lossy();
    let is_number = |piece: &&str| piece.starts_with(|c: char| c.is_ascii_digit());
    let pieces = |text| runs.find_iter(text).map(|piece| piece.as_str());
    let length = |of: fn(&str) -> bool| -> usize {
        pieces(&word).filter(|piece| of(piece)).map(str::len).sum()
    };
    let (all, readable) = (length(|_| true), length(is_readable));
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let parts = || word.split(|c: char| !c.is_ascii_alphanumeric());
    // A slug, such as top-10-css-tips, has short parts and a real word among them.
    let is_slug = parts().all(|part| part.len() < 10)
        && parts().any(|part| part.len() > 3 && pieces(part).count() == 1 && is_readable(part));
    let is_varied = |piece: &str| HashSet::<char>::from_iter(piece.chars()).len() > 5;
    let is_jumbled = (all - readable - digits >= 3 && readable * 3 < all * 2)
        || parts().any(|part| pieces(part).filter(is_number).count() >= 3)
        || pieces(&word).any(|piece| piece.len() >= 24 && is_varied(piece));
    all >= 16 && !is_slug && is_jumbled
}

/// Whether letters have enough vowels, and near enough to each other, to be a word.
fn is_readable(piece: &str) -> bool {
    let consonants = || piece.split(|c| "aeiouyAEIOUY".contains(c));
    let vowels = consonants().count() - 1;
    piece.len() >= 3 && vowels * 5 >= piece.len() && consonants().all(|run| run.len() < 5)
}

/// A path or URL without its random-looking words, or the query values whose names suggest a
/// credential.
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
                Some((name, value)) if suggests_credential(name) || holds_secret(value) => {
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
    redact_random(&shown).into_owned()
}

/// Whether it is a URL with `user:password@`, or base64, whose slashes cut it into short words.
fn holds_secret(value: &str) -> bool {
    let is_base64 = value.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/=".contains(&b));
    let value = percent_decode_str(value).decode_utf8_lossy();
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    authority.is_some_and(|it| it.contains('@')) || (is_base64 && looks_random(&value))
}

pub fn suggests_credential(name: &str) -> bool {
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

    #[test]
    fn random_words_are_masked_wherever_they_stand() {
        for (path, shown) in [
            ("/bot42:Zq7mK2xV9rT4wB8nL5cY1dH6/getMe", "/bot42:REDACTED/getMe"),
            ("/?appid=9f86d081884c7d659a2feaa0c55ad015&q=Oslo", "/?appid=REDACTED&q=Oslo"),
            ("/?Zq7mK2xV9rT4wB8nL5cY1dH6", "/?REDACTED"),
            ("/?k=wJalrXUtnFEMI/K7MDENG/bPxRfiCY==", "/?k=REDACTED"),
            ("/k/wJalrXUtnFEMI/K7MDENG/bPxRfiCY/list", "/k/REDACTED/list"),
            ("/ping/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278.json", "/ping/REDACTED.json"),
        ] {
            assert_eq!(redact_query(path), shown);
        }
        for path in [
            "/products/7?page=2",
            "/US/CA/SFO/LAX/JFK/NYC/DFW/docs/App/Http/Controllers/UserController",
            "/Products/Details/SKU12345/Reviews/v2/TopRated",
            "/blog/how-to-set-up-a-k8s-cluster-in-2024/top-10-css-tips-of-2024",
            "/getUserProfileById2/internationalization?at=20240115T103000Z&id=1234567890123456789",
            "/caf%C3%A9-cr%C3%A8me/%E6%97%A5%E6%9C%AC%E8%AA%9E?to=/api/v2/users/42/orders",
        ] {
            assert_eq!(redact_query(path), path);
        }
    }

    #[test]
    fn little_is_left_of_base64_in_a_path() {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let mut random = fastrand::Rng::with_seed(1);
        let keys = (0..2000).map(|_| BASE64_STANDARD.encode([(); 24].map(|()| random.u8(..))));
        let shown = keys.map(|key| redact_query(&format!("/{key}")).replace(REDACTED, ""));
        let missed = Vec::from_iter(shown.filter(|left| left.len() > 20));
        assert!(missed.len() <= 20, "{missed:?}");
    }

    #[test]
    fn nearly_all_generated_keys_look_random() {
        let mut random = fastrand::Rng::with_seed(1);
        for (alphabet, length) in [(62, 24), (16, 32), (36, 32)] {
            let mut draw =
                || if alphabet == 62 { random.alphanumeric() } else { random.digit(alphabet) };
            let keys = (0..1000).map(|_| String::from_iter((0..length).map(|_| draw())));
            let missed: Vec<String> = keys.filter(|key| !looks_random(key)).collect();
            assert!(missed.len() <= 10, "{missed:?}");
        }
    }
}
