//! One table of a study file: its own keys, and any setting of a run.

use std::fmt::Display;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// What is wrong, and at which byte.
pub struct Mistake {
    pub offset: usize,
    pub message: String,
}

/// A key, in lower case and with `_` for `-`, and its value. Errors never repeat the value.
pub struct Entry<'a> {
    pub key: String,
    pub offset: usize,
    pub value: &'a DeValue<'a>,
}

pub struct Table<'a> {
    pub written: &'a DeTable<'a>,
    pub offset: usize,
    pub entries: IndexMap<String, Entry<'a>>,
}

pub fn plain_key(key: &str) -> String {
    key.to_lowercase().replace('-', "_")
}

impl<'a> Table<'a> {
    pub fn new(table: &'a DeTable<'a>, offset: usize) -> Result<Self, Mistake> {
        let mut entries = IndexMap::new();
        for (key, value) in table {
            let (key, offset) = (plain_key(key.get_ref()), key.span().start);
            let entry = Entry { key: key.clone(), offset, value: value.get_ref() };
            if let Some(twin) = entries.insert(key, entry) {
                return Err(twin.mistake("it is written in two ways: use one"));
            }
        }
        Ok(Self { written: table, offset, entries })
    }

    /// Takes a key out, and parses its one value.
    pub fn one<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Mistake> {
        let parse = |entry: Entry| match entry.value {
            DeValue::Array(_) => Err(entry.mistake("give one value, not a list")),
            value => parse(entry.text(value)?.trim()).map_err(|why| entry.mistake(why)),
        };
        self.entries.shift_remove(key).map(parse).transpose()
    }

    pub fn required<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, Mistake> {
        let missing =
            Mistake { offset: self.offset, message: format!("add the missing key `{key}`") };
        self.one(key, parse)?.ok_or(missing)
    }

    /// Takes a key out, and parses each of its values.
    pub fn list<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>, Mistake> {
        let Some(entry) = self.entries.shift_remove(key) else { return Ok(Vec::new()) };
        entry.texts()?.iter().map(|text| parse(text).map_err(|why| entry.mistake(why))).collect()
    }

    /// Takes out the tables that start with `[[key]]`.
    pub fn tables(&mut self, key: &str) -> Result<Vec<Self>, Mistake> {
        let Some(entry) = self.entries.shift_remove(key) else { return Ok(Vec::new()) };
        let wrong = || entry.mistake(format!("start each with [[{key}]], in two brackets"));
        let table = |item: &'a Spanned<DeValue<'a>>| {
            Self::new(item.get_ref().as_table().ok_or_else(wrong)?, item.span().start)
        };
        entry.value.as_array().ok_or_else(wrong)?.iter().map(table).collect()
    }
}

impl Entry<'_> {
    pub fn mistake(&self, reason: impl Display) -> Mistake {
        Mistake { offset: self.offset, message: format!("{}: {reason}", self.key) }
    }

    /// Its value or its list of values, each as its flag would be given it.
    pub fn texts(&self) -> Result<Vec<String>, Mistake> {
        let is_exact = matches!(self.key.as_str(), "body" | "script_args");
        let text =
            |value| self.text(value).map(|text| if is_exact { text } else { text.trim().into() });
        match self.value {
            DeValue::Array(items) if items.is_empty() && !is_exact => {
                Err(self.mistake("the list is empty: fill it or remove it"))
            }
            DeValue::Array(items) => items.iter().map(|item| text(item.get_ref())).collect(),
            value => Ok(vec![text(value)?]),
        }
    }

    /// `{ Name = "value" }` as `Name: value`.
    pub fn header_lines(&self) -> Result<Vec<String>, Mistake> {
        let table = self.value.as_table();
        let table =
            table.ok_or_else(|| self.mistake("expected a map: give { Name = \"value\" }"))?;
        let lines = table.iter().map(|(name, value)| match value.get_ref().as_str() {
            Some(value) if !name.get_ref().contains(':') => {
                Ok(format!("{}: {value}", name.get_ref()))
            }
            _ => Err(self.mistake("expected a string under each name: give { Name = \"value\" }")),
        });
        lines.collect()
    }

    /// Its table as TOML on one line.
    pub fn inline_table(&self) -> Result<String, Mistake> {
        let value = Spanned::new(0..0, self.value.clone()).into_deserializer();
        let table = toml::Value::deserialize(value).ok().filter(toml::Value::is_table);
        let table = table.ok_or_else(|| self.mistake("give a table such as { status = 200 }"))?;
        Ok(table.to_string())
    }

    pub fn text(&self, value: &DeValue) -> Result<String, Mistake> {
        let text = match value {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Boolean(is_on) => Some(is_on.to_string()),
            DeValue::Integer(number) => {
                i128::from_str_radix(number.as_str(), number.radix()).ok().map(|it| it.to_string())
            }
            DeValue::Float(number) => number.as_str().parse::<f64>().ok().map(|it| it.to_string()),
            _ => None,
        };
        text.ok_or_else(|| self.mistake("give a number, true or false, or text in quotes"))
    }
}
