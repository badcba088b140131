//! TOML as people save and paste it, with errors that never repeat a value.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::format::StudyFile;

/// What is wrong, and at which byte.
pub struct Mistake {
    pub offset: usize,
    pub message: String,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Without CRLF, or no-break spaces outside strings. Lines keep their numbers.
pub fn clean(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#""""(?s:\\.|.)*?"""|'''(?s:.)*?'''|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*|([\u{a0}\u{202f}])"#,
        )
    });
    let text = text.replace("\r\n", "\n");
    let replace = |token: &Captures| token.get(1).map_or(&token[0], |_| " ").to_owned();
    TOKEN.replace_all(&text, replace).into_owned()
}

pub fn parse(text: &str) -> Result<StudyFile, Mistake> {
    let mut root = DeTable::parse(text)?;
    lower_keys(root.get_mut())?;
    for (_, list) in root.get_mut().iter_mut() {
        let DeValue::Array(items) = list.get_mut() else { continue };
        for item in items.iter_mut() {
            if let DeValue::Table(table) = item.get_mut() {
                lower_keys(table)?;
            }
        }
    }
    Ok(StudyFile::deserialize(toml::de::Deserializer::from(root))?)
}

fn lower_keys(table: &mut DeTable<'_>) -> Result<(), Mistake> {
    for (key, value) in std::mem::take(table) {
        let lower = Spanned::new(key.span(), key.get_ref().to_lowercase().into());
        if table.insert(lower, value).is_some() {
            let message = format!("{} is written in two letter cases: use one", key.get_ref());
            return Err(Mistake { offset: key.span().start, message });
        }
    }
    Ok(())
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        static VALUE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?s)^(invalid \w+: [a-z ]+) ["`].*["`],"#));
        let message = (VALUE.replace(error.message(), "$1,"))
            .replace("unknown field", "unknown key")
            .replace("missing field", "add the missing key")
            .replace("map, expected a sequence", "table, expected a list such as [[target]]");
        Self { offset: error.span().map_or(0, |span| span.start), message }
    }
}
