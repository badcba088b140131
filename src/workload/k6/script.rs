//! A script, and what all its users share from setup to summary.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use super::sources::{Sources, locked, shown};
use crate::message::Mask;
use crate::plan::{redact_random, suggests_credential};
use crate::render::printable;

/// After this many different warnings, the rest are left to the counts.
const MOST_WARNINGS: usize = 50;
const LONGEST_MESSAGE: usize = 2000;

/// Where a script's console and throng's warnings about it go.
pub struct Log {
    pub console: Box<dyn Write + Send>,
    pub warnings: Box<dyn Write + Send>,
    pub shows_debug: bool,
}

impl Default for Log {
    fn default() -> Self {
        let stderr = || Box::new(std::io::stderr());
        Self { console: stderr(), warnings: stderr(), shows_debug: false }
    }
}

pub struct Script {
    pub sources: Sources,
    /// `__ENV`.
    pub environment: BTreeMap<String, String>,
    /// What `setup` returned, as JSON.
    pub setup_data: OnceLock<String>,
    /// The elements of each `SharedArray`, as JSON.
    pub shared_arrays: Mutex<HashMap<String, Arc<Vec<Box<str>>>>>,
    /// The message of `exec.test.fail`.
    pub marked_failed: OnceLock<String>,
    secrets: Mutex<(Mask, Vec<Vec<u8>>)>,
    log: Mutex<Log>,
    warned: Mutex<HashSet<String>>,
}

impl Script {
    /// The values that were `given` are secrets, and so are the system's that look like one.
    pub fn new(
        sources: Sources,
        mut environment: BTreeMap<String, String>,
        given: Vec<(String, String)>,
        log: Log,
    ) -> Self {
        // `PWD` and `SSH_AUTH_SOCK` hold paths.
        let is_secret =
            |(name, value): &(String, String)| suggests_credential(name) && !value.starts_with('/');
        let system = environment.clone().into_iter().filter(is_secret);
        environment.extend(given.clone());
        let script = Self {
            sources,
            environment,
            setup_data: OnceLock::new(),
            shared_arrays: Mutex::default(),
            marked_failed: OnceLock::new(),
            secrets: Mutex::default(),
            log: log.into(),
            warned: Mutex::default(),
        };
        system.for_each(|(_, value)| script.learn("", &value.into()));
        given.into_iter().for_each(|(name, value)| script.learn(&name, &value.into()));
        script
    }

    /// Takes every string and number in `value` for a secret.
    fn learn(&self, name: &str, value: &Value) {
        let secret = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Array(items) => return items.iter().for_each(|item| self.learn(name, item)),
            Value::Object(all) => return all.iter().for_each(|(name, it)| self.learn(name, it)),
            _ => return,
        };
        let (mask, all) = &mut *locked(&self.secrets);
        mask.add(secret.as_bytes(), value.is_string() && suggests_credential(name));
        all.push(secret.into());
    }

    pub fn secrets(&self) -> Vec<Vec<u8>> {
        locked(&self.secrets).1.clone()
    }

    pub fn name(&self) -> String {
        shown(&self.sources.main)
    }

    pub fn keep_setup_data(&self, json: String) {
        self.learn("", &serde_json::from_str(&json).unwrap_or_default());
        self.setup_data.get_or_init(|| json);
    }

    /// Text that the script made, without secrets and fit for a terminal.
    pub fn masked(&self, text: &str) -> String {
        let start = &text[..text.floor_char_boundary(2 * LONGEST_MESSAGE)];
        let masked = locked(&self.secrets).0.text(start);
        printable(&redact_random(&masked[..masked.floor_char_boundary(LONGEST_MESSAGE)]))
    }

    /// The name of a check or a group. One that the script spells out holds no secret.
    pub fn masked_name(&self, name: &str) -> String {
        if self.sources.contain(name) { printable(name) } else { self.masked(name) }
    }

    /// Prints a warning once, however many users have it. It must be masked.
    pub fn warn(&self, message: String) {
        let mut warned = locked(&self.warned);
        if warned.len() < MOST_WARNINGS && !warned.contains(&message) {
            let is_last = warned.len() + 1 == MOST_WARNINGS;
            let rest = if is_last { "warning: no more of the script's are shown\n" } else { "" };
            let line = format!("warning: {message}\n{rest}");
            let _ = locked(&self.log).warnings.write_all(line.as_bytes());
            warned.insert(message);
        }
    }

    /// Whether a warning is worth making.
    pub fn takes_warnings(&self) -> bool {
        locked(&self.warned).len() < MOST_WARNINGS
    }

    /// Prints what the script itself asks to, which is not masked.
    pub fn console(&self, level: &str, text: &str) {
        let lines = Vec::from_iter(text.split('\n').map(|it| printable(&it.replace('\t', "  "))));
        let mut log = locked(&self.log);
        if level != "debug" || log.shows_debug {
            let _ = log.console.write_all(format!("{level}: {}\n", lines.join("\n")).as_bytes());
        }
    }
}
