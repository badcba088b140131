//! The keys of a study file. The comments on them are the schema's descriptions.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

/// A value that knows where it stands in the file.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct At<T>(pub Spanned<T>);

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}

impl<T> std::ops::Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get_ref()
    }
}

/// A number, or text as on the command line, such as "1k" or "500ms".
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or text in quotes")]
pub enum Scalar {
    Number(f64),
    Text(String),
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.trim().fmt(f),
        }
    }
}

/// One value or several.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, text in quotes, or a list of them")]
pub enum List {
    One(Scalar),
    Several(Vec<Scalar>),
}

impl List {
    pub fn items(&self) -> &[Scalar] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Several(items) => items,
        }
    }
}

pub type Headers = BTreeMap<String, At<String>>;

/// A throng study: targets x cases x load levels x repeats.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StudyFile {
    /// Load levels, as connections in total.
    pub connections: Option<At<List>>,
    /// Load levels, as requests a second in total.
    pub rate: Option<At<List>>,
    /// How long each run measures.
    pub duration: Option<At<Scalar>>,
    /// How many requests each run starts.
    pub requests: Option<At<Scalar>>,
    /// Load that is sent before each run and left out of its figures.
    pub warmup: Option<At<Scalar>>,
    /// When a request is given up.
    pub timeout: Option<At<Scalar>>,
    /// Worker threads.
    pub threads: Option<At<Scalar>>,
    /// Runs per point.
    pub repeats: Option<At<Scalar>>,
    /// Thresholds for every run, such as "p99<50ms".
    pub require: Option<At<List>>,
    /// The servers. The first is the baseline.
    #[serde(default)]
    pub target: Vec<TargetTable>,
    /// The kinds of request. Without any, each target's URL is requested.
    #[serde(default)]
    pub case: Vec<CaseTable>,
}

/// A server under study.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TargetTable {
    /// Its name in tables.
    pub name: At<String>,
    /// A case's path is added to it.
    pub url: At<String>,
    /// Added to every request.
    pub headers: Option<Headers>,
    /// A shell command that starts the server. It is awaited, watched and stopped.
    pub start: Option<At<String>>,
    /// How long the server may take to answer after start or reset.
    pub start_timeout: Option<At<Scalar>>,
    /// A shell command to run before each run.
    pub reset: Option<At<String>>,
    /// Per month.
    pub price: Option<At<Scalar>>,
    /// Names or ids of processes to watch.
    pub watch: Option<At<List>>,
}

/// One kind of request.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseTable {
    /// Its name in tables.
    pub name: At<String>,
    /// Added to the target's URL.
    pub path: Option<At<String>>,
    /// The default is GET, or POST with a body.
    pub method: Option<At<String>>,
    /// Added to the target's.
    pub headers: Option<Headers>,
    /// The body.
    pub body: Option<At<String>>,
    /// The body, from a file.
    pub body_file: Option<At<String>>,
    /// A wrk Lua script.
    pub script: Option<At<String>>,
    /// Passed to the script's init().
    pub script_args: Option<At<Vec<String>>>,
    /// A scenario file. The case's URL is its base.
    pub scenario: Option<At<String>>,
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schema_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/study.schema.json");
        let schema = schemars::schema_for!(super::StudyFile);
        let schema = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == schema, "run with UPDATE_SCHEMA=1");
    }
}
