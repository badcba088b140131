//! Digests that show when a run's files or body were edited, and reveal no secret.
//!
//! Whoever holds a plain hash can test guesses at what went into it, whatever salt or cost it has.
//! So the whole contents go only into a MAC, whose key stays with the user. Runs under different
//! keys, such as shards on several machines, are compared by a plain hash of the files' outline,
//! which leaves out every value that could be a secret.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aws_lc_rs::{digest, hmac, rand};
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text_file::{read_bytes, read_text};
use super::{RequestSpec, Target, redact_query};

/// A longer file has no outline: a large list would delay the run.
const LARGEST_OUTLINED: u64 = 16 << 20;

/// Digests of a run's script and its arguments, scenario, data files, URL list and body.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Contents {
    /// A hash of the script's code, the scenario's keys, and the methods and masked paths.
    pub outline: String,
    /// Names the key of `keyed`, which is in the user's state folder. Null if there is none.
    pub key_id: Option<String>,
    /// An HMAC of all the contents under that key.
    pub keyed: Option<String>,
}

impl Contents {
    pub(super) fn of<'a>(
        outline: &str,
        values: impl Iterator<Item = &'a [u8]>,
        files: &[&Path],
    ) -> Self {
        let key = users_key();
        let keyed = key.as_ref().map(|key| {
            let mut all = hmac::Context::with_key(key);
            let mut add = |part: &[u8]| all.update(hmac::sign(key, part).as_ref());
            values.for_each(&mut add);
            // A pipe can be read only once, and that is for the run.
            for path in files.iter().filter(|path| path.is_file()) {
                add(&read_bytes(path, RequestSpec::MAX_BODY as u64).unwrap_or_default());
            }
            short_hex(all.sign().as_ref())
        });
        let outline = digest::digest(&digest::SHA256, outline.as_bytes());
        let key_id = key.map(|key| short_hex(hmac::sign(&key, b"key id").as_ref()));
        Self { outline: short_hex(outline.as_ref()), key_id, keyed }
    }

    pub(crate) fn differ_from(&self, other: &Self) -> bool {
        self.outline != other.outline || (self.key_id == other.key_id && self.keyed != other.keyed)
    }
}

pub(crate) fn short_hex(hash: &[u8]) -> String {
    hash[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The folder for what throng keeps between commands. It is made if it is not there.
pub(crate) fn state_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("throng");
    std::fs::create_dir_all(&folder).ok().map(|()| folder)
}

fn users_key() -> Option<hmac::Key> {
    let (folder, mut fresh) = (state_folder()?, [0; 32]);
    let path = folder.join("digest.key");
    if !path.exists() {
        // Only its owner can read such a file. Of shards that start together, the first one wins.
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        rand::fill(&mut fresh).ok()?;
        file.write_all(&fresh).ok()?;
        let _ = file.persist_noclobber(&path);
    }
    let key = std::fs::read(path).ok().filter(|key| key.len() == fresh.len())?;
    Some(hmac::Key::new(hmac::HMAC_SHA256, &key))
}

pub(super) fn outline([script, scenario, urls]: [&Option<PathBuf>; 3]) -> String {
    let text = |path: &Option<PathBuf>| {
        let file = path.as_deref().filter(|path| path.is_file());
        file.and_then(|path| read_text(path, LARGEST_OUTLINED).ok()).unwrap_or_default()
    };
    let scenario = toml::from_str(&text(scenario)).map(toml::Value::Table);
    let urls = text(urls).split_whitespace().map(public).collect();
    let scenario = scenario.map(|root| scenario_outline(&root)).unwrap_or_default();
    [script_outline(&text(script)), scenario, urls].concat()
}

/// What a result would show of a value if it were the run's method or URL. Else nothing.
fn public(value: &str) -> String {
    let path = value.split(['?', ';', '#', ' ', '\\']).next().unwrap_or_default();
    match value {
        "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE" | "OPTIONS" => value.into(),
        _ if path.starts_with('/') && !path.contains('@') => redact_query(path),
        _ if path.contains("://") => {
            path.parse::<Target>().map(|url| redact_query(&url.path())).unwrap_or_default()
        }
        _ => String::new(),
    }
}

/// Lua without its comments, spacing, numbers and the strings that are not public.
fn script_outline(code: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        // Long brackets of a higher level take the rest of the file with them.
        let long = r"\[\[.*?\]\]|\[=\[.*?\]=\]|\[==\[.*?\]==\]|\[=*\[.*";
        let quoted = r#""((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'"#;
        let source = format!(r"(?s)(?:--)?(?:{long})|--[^\n]*|{quoted}|\b[0-9][\w.]*|\s+");
        Regex::new(&source).expect("the pattern is valid")
    });
    let kept =
        |token: &Captures| public(token.get(1).or(token.get(2)).map_or("", |it| it.as_str()));
    TOKEN.replace_all(code, kept).into()
}

fn scenario_outline(value: &toml::Value) -> String {
    let entry = |(key, value): (&String, &toml::Value)| match key.as_str() {
        "weight" | "think" | "once" => format!("{key}={value},"),
        _ => format!("{key}={},", scenario_outline(value)),
    };
    match value {
        toml::Value::Table(table) => table.iter().map(entry).collect(),
        toml::Value::Array(items) => items.iter().map(scenario_outline).collect(),
        other => public(other.as_str().unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_changes_with_the_code_and_with_no_secret() {
        let script = |secret: &str| {
            script_outline(&format!(
                "-- {secret}\n--[[ a\n{secret} ]]\nwrk.headers.A = 'it\\'s {secret}'\npin = {secret}\n\
                 wrk.body = [==[ ]] {secret}]==]\nwrk.path = \"/in?as={secret}\"\n\
                 url = 'http://ann:{secret}@h/a'\nx = [===[ ]==] {secret} ]===]"
            ))
        };
        assert_eq!(script("1234"), script("98765"));
        assert_eq!(script("1"), "wrk.headers.A=pin=wrk.body=wrk.path=/inurl=/ax=");

        let scenario = |path: &str, secret: &str| {
            let text =
                format!("vars.pin = {secret}\n[[step]]\npath = '{path}'\nform.a = '{secret}'");
            scenario_outline(&toml::Value::Table(toml::from_str(&text).unwrap()))
        };
        assert_eq!(scenario("/a", "1234"), scenario("/a", "98765"));
        assert_ne!(scenario("/a", "1234"), scenario("/b", "1234"));
    }
}
