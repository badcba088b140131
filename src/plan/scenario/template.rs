//! Text with `{{ placeholders }}`, each of which knows how its value is escaped.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_encode, percent_encode_byte};

use crate::plan::Header;
use crate::plan::redact::suggests_credential;

const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
const COOKIE: &AsciiSet = &CONTROLS.add(b';');
const LONGEST_RANDOM_TEXT: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Template(pub Vec<Piece>);

#[derive(Clone)]
pub enum Piece {
    Text(Vec<u8>),
    Placeholder(Placeholder, Escape),
}

/// Where a placeholder's value comes from.
#[derive(Clone)]
pub enum Placeholder {
    Variable(usize),
    Column {
        data: usize,
        column: usize,
    },
    /// Read when the scenario was loaded.
    Environment(Vec<u8>),
    User,
    Iteration,
    Unique,
    Uuid,
    Random(i64, i64),
    RandomText(usize),
}

/// How a value is made safe for where it lands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Escape {
    None,
    /// One segment of a path, or one value of a query or a form.
    Component,
    /// A path that keeps its `/`, `?` and `%`, and cannot end the request line.
    Path,
    Header,
    /// One cookie's value.
    Cookie,
    /// A name or a file's name in a multipart body, as browsers write it.
    PartName,
    /// Within a JSON string.
    JsonText,
    /// A JSON number, `true` or `false` if it is one, and a string otherwise.
    JsonNumber,
}

impl Escape {
    /// After `name=` in `Cookie`, a value is one cookie's. Alone, it is the whole header.
    pub fn for_header(header: &Header) -> Self {
        if header.is("cookie") && header.value().contains('=') {
            Self::Cookie
        } else {
            Self::Header
        }
    }

    pub fn write(self, value: &[u8], out: &mut Vec<u8>) {
        let mut encode = |value, set| {
            percent_encode(value, set).for_each(|part| out.extend_from_slice(part.as_bytes()))
        };
        match self {
            Self::None => out.extend_from_slice(value),
            Self::Component => encode(value, COMPONENT),
            Self::Path => encode(value, PATH),
            Self::Cookie => encode(value, COOKIE),
            Self::PartName => value.iter().for_each(|byte| match byte {
                b'"' | b'\r' | b'\n' => out.extend(percent_encode_byte(*byte).bytes()),
                other => out.push(*other),
            }),
            Self::Header if value.iter().any(|byte| byte.is_ascii_control() && *byte != b'\t') => {
                encode(value, CONTROLS)
            }
            Self::Header => out.extend_from_slice(value),
            Self::JsonNumber
                if matches!(value, b"true" | b"false")
                    || serde_json::from_slice::<serde_json::Number>(value).is_ok() =>
            {
                out.extend_from_slice(value)
            }
            Self::JsonNumber | Self::JsonText => {
                let start = out.len();
                serde_json::to_writer(&mut *out, &String::from_utf8_lossy(value))
                    .expect("a vector takes every write");
                if self == Self::JsonText {
                    out.pop();
                    out.remove(start);
                }
            }
        }
    }
}

/// A placeholder that cannot be compiled.
pub struct BadPlaceholder {
    /// As written, to find its line by.
    pub written: String,
    pub problem: String,
}

/// Finds a variable or a column by name.
pub type Resolver<'a> = &'a dyn Fn(&str) -> Result<Placeholder, String>;

impl Template {
    pub fn of_text(text: &str, escape: Escape) -> Self {
        let mut template = Self::default();
        template.push_text(text, escape);
        template
    }

    /// Its text, if that is the same for every user. Nothing in it is escaped.
    pub fn constant(&self) -> Option<Vec<u8>> {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) | Piece::Placeholder(Placeholder::Environment(text), _) => {
                Some(&text[..])
            }
            Piece::Placeholder(..) => None,
        });
        Some(pieces.collect::<Option<Vec<_>>>()?.concat())
    }

    pub fn push_text(&mut self, text: &str, escape: Escape) {
        if !matches!(self.0.last(), Some(Piece::Text(_))) {
            self.0.push(Piece::Text(Vec::new()));
        }
        if let Some(Piece::Text(last)) = self.0.last_mut() {
            escape.write(text.as_bytes(), last);
        }
    }

    /// Appends `text`. What the user wrote is escaped as `written`, placeholders' values as `filled`.
    pub fn push(
        &mut self,
        mut text: &str,
        written: Escape,
        filled: Escape,
        names: Resolver,
    ) -> Result<(), BadPlaceholder> {
        while let Some((before, rest)) = text.split_once("{{") {
            self.push_text(before, written);
            let Some((inside, after)) = rest.split_once("}}") else {
                let problem =
                    "{{ has no }}: close it, or write {{ '{{' }} for the braces themselves".into();
                let line = rest.split(['"', '\\', '\n']).next().unwrap_or_default();
                return Err(BadPlaceholder { written: format!("{{{{{line}"), problem });
            };
            text = after;
            match inside.trim().strip_prefix('\'').and_then(|quoted| quoted.strip_suffix('\'')) {
                Some(literal) => self.push_text(literal, written),
                None => self.push_placeholder(inside, written, filled, names)?,
            }
        }
        self.push_text(text, written);
        Ok(())
    }

    /// Appends a JSON string, or a number if all of `text` is one placeholder with `| number`.
    pub fn push_json_string(&mut self, text: &str, names: Resolver) -> Result<(), BadPlaceholder> {
        let whole = text
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"))
            .filter(|inside| !inside.contains("}}"));
        if let Some(inside) = whole.filter(|inside| split_filter(inside).1 == Some("number")) {
            return self.push_placeholder(inside, Escape::None, Escape::JsonNumber, names);
        }
        self.push_text("\"", Escape::None);
        self.push(text, Escape::JsonText, Escape::JsonText, names)?;
        self.push_text("\"", Escape::None);
        Ok(())
    }

    fn push_placeholder(
        &mut self,
        inside: &str,
        written: Escape,
        escape: Escape,
        names: Resolver,
    ) -> Result<(), BadPlaceholder> {
        let bad = |problem| BadPlaceholder { written: format!("{{{{{inside}}}}}"), problem };
        let (name, filter) = split_filter(inside);
        let escape =
            match (filter, escape) {
                (None, _) | (Some("number"), Escape::JsonNumber) => escape,
                (Some("path"), Escape::Component) if written == Escape::Path => Escape::Path,
                _ => return Err(bad(
                    "the filters are '| path' in a path, and '| number' as a whole value in json"
                        .into(),
                )),
            };
        self.0.push(Piece::Placeholder(placeholder(name, names).map_err(bad)?, escape));
        Ok(())
    }

    /// In JSON that was written out by hand, a placeholder outside any string becomes one value.
    pub fn quote_bare_json_values(&mut self) {
        let mut in_string = false;
        for piece in &mut self.0 {
            match piece {
                Piece::Text(text) => {
                    let mut bytes = text.iter();
                    while let Some(byte) = bytes.next() {
                        in_string ^= *byte == b'"';
                        if *byte == b'\\' {
                            bytes.next();
                        }
                    }
                }
                Piece::Placeholder(_, escape @ Escape::JsonText) if !in_string => {
                    *escape = Escape::JsonNumber
                }
                Piece::Placeholder(..) => {}
            }
        }
    }

    /// A path that starts with a `| path` value, as a server's links and `Location` headers do.
    pub fn is_link(&self) -> bool {
        matches!(&self.0[..], [Piece::Text(text), Piece::Placeholder(_, Escape::Path), ..] if text.is_empty())
    }

    /// A JSON string that is one placeholder and nothing else.
    pub fn is_one_json_value(&self) -> bool {
        matches!(&self.0[..], [Piece::Text(a), Piece::Placeholder(..), Piece::Text(b)] if a == b"\"" && b == a)
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Placeholder(placeholder, _) => Some(placeholder),
            Piece::Text(_) => None,
        })
    }

    /// In a path, the variables that are the value of a query parameter such as `token`.
    pub fn variables_in_credentials(&self) -> impl Iterator<Item = usize> {
        self.0.windows(2).filter_map(|pair| match pair {
            [Piece::Text(before), Piece::Placeholder(Placeholder::Variable(index), _)] => {
                let name = before.rsplit(|byte| b"?&".contains(byte)).next()?.strip_suffix(b"=")?;
                suggests_credential(&String::from_utf8_lossy(name)).then_some(*index)
            }
            _ => None,
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.placeholders().filter_map(|placeholder| match placeholder {
            Placeholder::Variable(index) => Some(*index),
            _ => None,
        })
    }
}

fn split_filter(inside: &str) -> (&str, Option<&str>) {
    inside
        .split_once('|')
        .map_or((inside.trim(), None), |(name, filter)| (name.trim(), Some(filter.trim())))
}

pub const BUILT_IN: [&str; 7] =
    ["user", "iteration", "unique", "uuid", "random", "random_text", "env"];

fn placeholder(name: &str, names: Resolver) -> Result<Placeholder, String> {
    let arguments =
        |function: &str| name.strip_prefix(function)?.trim().strip_prefix('(')?.strip_suffix(')');
    if let Some(length) = arguments("random_text") {
        let length = length.trim().parse().ok().filter(|length| *length <= LONGEST_RANDOM_TEXT);
        return length
            .map(Placeholder::RandomText)
            .ok_or("give random_text a length up to 1048576, such as random_text(12)".into());
    }
    if let Some(bounds) = arguments("random") {
        let bounds = bounds
            .split_once(',')
            .and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
        let placeholder = bounds
            .filter(|(low, high)| low <= high)
            .map(|(low, high)| Placeholder::Random(low, high));
        return placeholder.ok_or(
            "give random two whole numbers, the lower first, such as random(1, 100)".into(),
        );
    }
    match name {
        "user" => Ok(Placeholder::User),
        "iteration" => Ok(Placeholder::Iteration),
        "unique" => Ok(Placeholder::Unique),
        "uuid" => Ok(Placeholder::Uuid),
        _ => names(name),
    }
}

/// Names in a sentence.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    names.into_iter().take(MOST).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_breaks_out_of_its_place() {
        let mut random = fastrand::Rng::with_seed(3);
        let nasty = [
            "\r\n", "\"", "\\", "&", "=", " ", "/", "?", "#", "%", "\0", "é", "1", "e5", "}",
            "\u{7f}",
        ];
        for _ in 0..2000 {
            let value: String =
                (0..random.usize(0..6)).map(|_| random.choice(nasty).unwrap()).collect();
            let escaped = |escape: Escape| {
                let mut out = Vec::new();
                escape.write(value.as_bytes(), &mut out);
                String::from_utf8(out).unwrap()
            };
            assert_eq!(
                serde_json::from_str::<String>(&format!("\"{}\"", escaped(Escape::JsonText)))
                    .unwrap(),
                value
            );
            let number: serde_json::Value =
                serde_json::from_str(&escaped(Escape::JsonNumber)).unwrap();
            assert!(number.is_number() || number == value.as_str());
            let form = format!("a={}", escaped(Escape::Component));
            assert_eq!(
                url::form_urlencoded::parse(form.as_bytes()).collect::<Vec<_>>(),
                [("a".into(), value.as_str().into())]
            );
            assert!(escaped(Escape::Path).bytes().all(|byte| byte.is_ascii_graphic()));
            assert!(http::HeaderValue::from_bytes(escaped(Escape::Header).as_bytes()).is_ok());
        }
    }
}
