//! Finds known secrets in text, however a server has escaped them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use regex::bytes::Regex;

/// Shorter values, such as small ids, recur by chance.
const SHORTEST: usize = 6;
/// A credential that is shorter than that still counts where it is a whole word.
const SHORTEST_WORD: usize = 3;
/// Error messages cut long values short, so this much of a secret's start counts as the secret.
const LONG_START: usize = 16;
/// Text may have been escaped this often, as is a URL within JSON within a page.
const MOST_ESCAPES: usize = 3;

#[derive(Clone, Default)]
pub struct Secrets {
    by_start: HashMap<[u8; SHORTEST], HashSet<Vec<u8>>>,
    words: HashSet<Vec<u8>>,
}

impl Secrets {
    /// `is_credential` says that the value is surely one, however short it is.
    pub fn add(&mut self, value: &[u8], is_credential: bool) {
        for Unescaped { bytes, .. } in unescapings(value.trim_ascii()) {
            if is_credential && (SHORTEST_WORD..SHORTEST).contains(&bytes.len()) {
                self.words.insert(bytes);
            } else {
                self.insert(bytes);
            }
        }
        // Within longer base64, a value's first whole group may start at any of three bytes.
        for skipped in (0..3).filter(|_| value.len() >= SHORTEST) {
            let (rest, engines) =
                (&value[skipped..], [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD]);
            for encoded in engines.map(|engine| engine.encode(rest)) {
                self.insert(encoded.bytes().take(rest.len() * 4 / 3).map(folded).collect());
            }
        }
    }

    fn insert(&mut self, secret: Vec<u8>) {
        if let Some(start) = secret.first_chunk() {
            self.by_start.entry(*start).or_default().insert(secret);
        }
    }

    /// The places in `text` that hold a secret. They may overlap.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for Unescaped { bytes, offsets } in unescapings(text) {
            let mut end_of_last = 0;
            for at in 0..bytes.len() {
                let length = self.length_at(&bytes, at);
                if let Some(end) = length.map(|length| at + length).filter(|end| *end > end_of_last)
                {
                    places.push(offsets[at]..offsets[end]);
                    end_of_last = end;
                }
            }
        }
        places
    }

    fn length_at(&self, text: &[u8], at: usize) -> Option<usize> {
        let rest = &text[at..];
        let candidates = rest.first_chunk().and_then(|start| self.by_start.get(start));
        let long = candidates.into_iter().flatten().filter_map(|secret| {
            let same = secret.iter().zip(rest).take_while(|(ours, theirs)| ours == theirs).count();
            (same >= secret.len().min(LONG_START)).then_some(same)
        });
        let is_edge = |byte: Option<&u8>| !byte.is_some_and(u8::is_ascii_alphanumeric);
        let words = (SHORTEST_WORD..SHORTEST).filter(|length| {
            is_edge(text[..at].last())
                && is_edge(rest.get(*length))
                && rest.get(..*length).is_some_and(|word| self.words.contains(word))
        });
        long.chain(words).max()
    }
}

/// Text with some of its escapes undone.
struct Unescaped {
    bytes: Vec<u8>,
    /// Where each byte began in the first text, and where that text ends.
    offsets: Vec<usize>,
}

/// Letter case may change on the way, and a form writes a space as `+`.
fn folded(byte: u8) -> u8 {
    if byte == b'+' { b' ' } else { byte.to_ascii_lowercase() }
}

fn unescapings(text: &[u8]) -> impl Iterator<Item = Unescaped> {
    let bytes = text.iter().copied().map(folded).collect();
    let first = Unescaped { bytes, offsets: (0..=text.len()).collect() };
    std::iter::successors(Some(first), Unescaped::unescaped).take(1 + MOST_ESCAPES)
}

impl Unescaped {
    /// Undoes the escapes of URLs, JSON, Python and HTML once. It gives `None` if there are none.
    fn unescaped(&self) -> Option<Self> {
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
            let unicode = r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u[0-9a-f]{4}";
            let entity = r"&#x?[0-9a-f]{1,7};|&(?:amp|lt|gt|quot|apos);";
            let source = format!(r"(?:%|\\x)[0-9a-f]{{2}}|{unicode}|\\[nrt[:punct:]]|{entity}");
            Regex::new(&source).expect("the pattern is valid")
        });
        let (mut next, mut done) = (Self { bytes: Vec::new(), offsets: Vec::new() }, 0);
        for escape in ESCAPE.find_iter(&self.bytes) {
            let Some(plain) = str::from_utf8(escape.as_bytes()).ok().and_then(unescape) else {
                continue;
            };
            next.bytes.extend(&self.bytes[done..escape.start()]);
            next.offsets.extend(&self.offsets[done..escape.start()]);
            next.bytes.extend(plain.into_iter().map(folded));
            next.offsets.resize(next.bytes.len(), self.offsets[escape.start()]);
            done = escape.end();
        }
        (done > 0).then(|| {
            next.bytes.extend(&self.bytes[done..]);
            next.offsets.extend(&self.offsets[done..]);
            next
        })
    }
}

fn unescape(escape: &str) -> Option<Vec<u8>> {
    const NAMED: [(&str, u8); 5] =
        [("&amp;", b'&'), ("&lt;", b'<'), ("&gt;", b'>'), ("&quot;", b'"'), ("&apos;", b'\'')];
    if let Some(hex) = escape.strip_prefix('%').or(escape.strip_prefix("\\x")) {
        Some(vec![u8::from_str_radix(hex, 16).ok()?])
    } else if let Some(number) = escape.strip_prefix("&#") {
        let (digits, radix) = number.strip_prefix('x').map_or((number, 10), |hex| (hex, 16));
        let code = u32::from_str_radix(digits.trim_end_matches(';'), radix).ok()?;
        Some(char::from_u32(code)?.to_string().into())
    } else if let Some(sign) = escape.strip_prefix('\\') {
        let json = serde_json::from_str::<String>(&format!("\"{escape}\""));
        json.ok().or((sign.len() == 1).then(|| sign.into())).map(String::into_bytes)
    } else {
        NAMED.iter().find(|(name, _)| *name == escape).map(|(_, sign)| vec![*sign])
    }
}
