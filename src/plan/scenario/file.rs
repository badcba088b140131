//! A scenario as it is written.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use toml::{Spanned, Value};

pub type Text = Spanned<String>;
/// Keys keep their place in the file, which a value in a dotted table does not have.
pub type Pairs<T> = IndexMap<Text, T>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScenarioFile {
    #[serde(default)]
    pub data: Pairs<DataFile>,
    #[serde(default)]
    pub vars: Pairs<Value>,
    #[serde(default)]
    pub headers: Pairs<Value>,
    #[serde(default)]
    pub step: Vec<Spanned<StepFile>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [data.users] with its file")]
pub struct DataFile {
    pub file: Text,
    pub per: Option<Per>,
    pub order: Option<Order>,
    pub columns: Option<Spanned<Value>>,
    pub separator: Option<Text>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    User,
    Iteration,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Sequential,
    Random,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [[step]]")]
pub struct StepFile {
    pub name: Option<Text>,
    #[serde(default)]
    pub once: bool,
    pub renew_on: Option<Spanned<Value>>,
    pub weight: Option<Spanned<f64>>,
    pub method: Option<Text>,
    pub path: Option<Text>,
    pub url: Option<Text>,
    #[serde(default)]
    pub headers: Pairs<Value>,
    pub json: Option<Value>,
    pub form: Option<Pairs<Value>>,
    pub multipart: Option<Pairs<Parts>>,
    pub body: Option<Text>,
    pub body_file: Option<Text>,
    #[serde(default)]
    pub follow_redirects: bool,
    #[serde(default)]
    pub extract: Pairs<ExtractFile>,
    #[serde(default)]
    pub expect: ExpectFile,
    pub think: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { json = \"/token\" }")]
pub struct ExtractFile {
    pub json: Option<String>,
    pub header: Option<String>,
    pub cookie: Option<String>,
    pub regex: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, expecting = "a table such as { status = 200 }")]
pub struct ExpectFile {
    pub status: Option<Spanned<Value>>,
    pub body_contains: Option<Text>,
    pub body_lacks: Option<Text>,
    #[serde(default)]
    pub json: Pairs<Value>,
}

/// The parts of one name in `multipart`: a plain value, a table, or a list of those.
pub struct Parts(pub Vec<PartFile>);

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields)]
pub struct PartFile {
    pub value: Option<Value>,
    pub file: Option<Text>,
    pub filename: Option<Text>,
    #[serde(rename = "type")]
    pub content_type: Option<Text>,
}

/// An untagged enum would lose the places of the names of files.
impl<'de> Deserialize<'de> for Parts {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(Self(Vec::new()))
    }
}

impl Parts {
    fn of<E>(value: impl Into<Value>) -> Result<Self, E> {
        Ok(Self(vec![PartFile { value: Some(value.into()), ..PartFile::default() }]))
    }
}

impl<'de> Visitor<'de> for Parts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, or a table such as { file = \"photo.jpg\" }")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Self::of(text)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Self::of(number)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Self::of(number)
    }

    fn visit_bool<E>(self, is_on: bool) -> Result<Self, E> {
        Self::of(is_on)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self, A::Error> {
        Ok(Self(vec![PartFile::deserialize(MapAccessDeserializer::new(table))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        let all = Vec::<Self>::deserialize(SeqAccessDeserializer::new(items))?;
        Ok(Self(all.into_iter().flat_map(|parts| parts.0).collect()))
    }
}
