//! k6's commands, so that `alias k6=throng` works.

mod flags;
mod run;

use std::ffi::OsString;

use anyhow::{Result, bail};

use super::Exit;
use super::stdout::Stdout;
use crate::run::ScriptRunner;
use crate::workload::k6::K6_VERSION;
pub use flags::ScriptFlags;
pub use run::{Args, main};

/// k6's commands that throng lacks, and what to do in their place.
const REFUSED: [(&str, &str); 10] = [
    ("archive", "throng cluster --scenario carries a script's files by itself"),
    ("cloud", "throng cluster spreads a script over your own machines"),
    ("login", "throng has no cloud"),
    ("completion", "use throng completions"),
    ("new", "start from examples/api"),
    ("pause", "throng has no REST API"),
    ("resume", "throng has no REST API"),
    ("scale", "throng has no REST API"),
    ("stats", "use --prometheus on the run"),
    ("status", "use --prometheus on the run"),
];

/// The switches that k6 takes before its command too, and then its flags with values.
const GLOBAL_SWITCHES: [&str; 6] =
    ["-q", "--quiet", "-v", "--verbose", "--no-color", "--profiling-enabled"];
const GLOBAL_FLAGS: [&str; 6] =
    ["-a", "--address", "-c", "--config", "--log-format", "--log-output"];

/// Puts `run` before any of k6's flags, and refuses the commands that would be taken for a host.
pub fn arrange(words: &mut [OsString]) -> Result<()> {
    let mut at = 1;
    while let Some(word) = words.get(at).and_then(|word| word.to_str()) {
        let (name, has_value) = (word.split('=').next().unwrap_or_default(), word.contains('='));
        if GLOBAL_SWITCHES.contains(&name) || GLOBAL_FLAGS.contains(&name) {
            at += if has_value || GLOBAL_SWITCHES.contains(&name) { 1 } else { 2 };
        } else if let Some((_, fix)) =
            REFUSED.iter().find(|(command, _)| *command == word && at == 1)
        {
            bail!(
                "throng lacks k6's command {word}: {fix}. For a host of that name, write http://{word}"
            );
        } else {
            if word == "run" && at + 1 < words.len() {
                words[1..=at].rotate_right(1);
            }
            break;
        }
    }
    Ok(())
}

pub fn version() -> Result<Exit> {
    let version = env!("CARGO_PKG_VERSION");
    let line = format!("throng {version}, which runs the scripts of k6 v{K6_VERSION}\n");
    Stdout::open()?.print(line.as_bytes()).map(|()| Exit::Done)
}

/// Prints the options that the script exports.
pub fn inspect(flags: ScriptFlags) -> Result<Exit> {
    let path = flags.script.clone();
    let inputs = flags.inputs()?;
    let options =
        serde_json::to_string_pretty(&ScriptRunner::load(&path, inputs)?.test.own_options.0)?;
    Stdout::open()?.print(format!("{options}\n").as_bytes()).map(|()| Exit::Done)
}
