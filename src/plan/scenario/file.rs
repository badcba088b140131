//! A scenario as it is written.

use indexmap::IndexMap;
use serde::Deserialize;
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
    pub step: Vec<Spanned<StepFile>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [data.users] with its file")]
pub struct DataFile {
    pub file: Text,
    pub per: Option<Per>,
    pub order: Option<Order>,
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
    pub weight: Option<Spanned<f64>>,
    pub method: Option<Text>,
    pub path: Text,
    #[serde(default)]
    pub headers: Pairs<Value>,
    pub json: Option<Value>,
    pub form: Option<Pairs<Value>>,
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
    pub regex: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, expecting = "a table such as { status = 200 }")]
pub struct ExpectFile {
    pub status: Option<Spanned<Value>>,
    pub body_contains: Option<Text>,
    #[serde(default)]
    pub json: Pairs<Value>,
}
