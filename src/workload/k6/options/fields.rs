//! Reads options as k6 does: keys in any letter case, and numbers and times in either spelling.

use std::time::Duration;

use serde_json::{Map, Value};

pub type Tags = Vec<(String, String)>;

/// An option that is wrong.
#[derive(Debug)]
pub struct Mistake {
    /// A word by which to find its line.
    pub key: String,
    pub message: String,
}

impl Mistake {
    pub fn new(key: &str, why: impl std::fmt::Display) -> Self {
        Self { key: key.into(), message: format!("{key}: {why}") }
    }
}

/// The keys of an object that have yet to be read. A null counts as absent.
#[derive(Clone, Default)]
pub struct Fields(pub Map<String, Value>);

impl Fields {
    pub fn of(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(map) => Ok(Self(map.into_iter().filter(|it| !it.1.is_null()).collect())),
            _ => Err("give an object".into()),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.keys().any(|theirs| theirs.eq_ignore_ascii_case(key))
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let spelled = self.0.keys().find(|theirs| theirs.eq_ignore_ascii_case(key))?.clone();
        self.0.remove(&spelled)
    }

    pub fn take<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(Value) -> Result<T, String>,
    ) -> Result<Option<T>, Mistake> {
        self.remove(key).map(read).transpose().map_err(|why| Mistake::new(key, why))
    }

    pub fn require<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(Value) -> Result<T, String>,
    ) -> Result<T, Mistake> {
        self.take(key, read)?.ok_or_else(|| Mistake::new(key, "it is missing"))
    }
}

pub fn count(value: Value) -> Result<u64, String> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let whole = number.filter(|it| (0.0..9e15).contains(it) && it.fract() == 0.0);
    whole.map(|it| it as u64).ok_or_else(|| "give a whole number that is not negative".into())
}

pub fn switch(value: Value) -> Result<bool, String> {
    match text(value)?.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("give true or false".into()),
    }
}

pub fn text(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Object(_) => Err("give a string".into()),
        other => Ok(other.to_string()),
    }
}

/// An array, or text with commas.
pub fn list(value: Value) -> Result<Vec<String>, String> {
    match value {
        Value::Array(items) => items.into_iter().map(text).collect(),
        other => Ok(text(other)?.split(',').map(|item| item.trim().into()).collect()),
    }
}

pub fn tags(value: Value) -> Result<Tags, String> {
    Fields::of(value)?.0.into_iter().map(|(name, value)| Ok((name, text(value)?))).collect()
}

pub fn duration(value: Value) -> Result<Duration, String> {
    parse_duration(&text(value)?)
}

/// Milliseconds, or numbers with units as in `1m30.5s`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const UNITS: [(&str, f64); 8] = [
        ("ns", 1e-9),
        ("us", 1e-6),
        ("µs", 1e-6),
        ("ms", 1e-3),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("d", 86400.0),
    ];
    const LONGEST: f64 = 1e9;
    let with_units = || {
        let (mut rest, mut seconds) = (Some(text).filter(|it| !it.is_empty())?, 0.0);
        while !rest.is_empty() {
            let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
            let (unit, length) = UNITS.iter().find(|(unit, _)| after.starts_with(unit))?;
            seconds += number.parse::<f64>().ok()? * length;
            rest = &after[unit.len()..];
        }
        Some(seconds)
    };
    let seconds = text.parse::<f64>().ok().map(|millis| millis / 1e3).or_else(with_units);
    let time = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok().filter(|_| it < LONGEST));
    time.ok_or_else(|| "give a time such as 30s, 1m30s or 500ms".into())
}
