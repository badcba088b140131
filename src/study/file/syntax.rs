//! TOML in any letter case, with errors that never repeat a value.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::format::StudyFile;

/// What is wrong, and at which byte.
pub struct Mistake {
    pub offset: usize,
    pub message: String,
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
        static VALUE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)^(invalid \w+: [a-z ]+) ["`].*["`],"#).expect("the pattern is valid")
        });
        let message = (VALUE.replace(error.message(), "$1,"))
            .replace("unknown field", "unknown key")
            .replace("missing field", "add the missing key")
            .replace("map, expected a sequence", "table, expected a list such as [[target]]");
        Self { offset: error.span().map_or(0, |span| span.start), message }
    }
}
