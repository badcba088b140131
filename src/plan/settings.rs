//! Changes to a plan, as a command line, a study file or a shard's job gives them.

use std::error::Error;
use std::ffi::OsString;
use std::sync::LazyLock;

use clap::error::ContextKind;
use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::secret::serialize_exposed;
use super::{Flag, Plan, PlanError, Secret, Source};

/// To give one setting of a group is to drop the others of it that were given earlier.
const LENGTH: [&str; 2] = ["duration", "requests"];
const BODY: [&str; 3] = ["body", "body_file", "form"];
const WORKLOAD: [&str; 3] = ["script", "scenario", "urls"];

/// Some settings of a [`Plan`], each named as its long flag and written as that flag takes it.
#[derive(Debug, Clone, Default)]
pub struct Settings(IndexMap<String, Vec<Secret<OsString>>>);

impl Settings {
    /// Checks a setting and adds it, as in `set("http2", ["true"])` or `set("timeout", ["5s"])`.
    pub fn set(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item: Into<OsString>>,
    ) -> Result<(), PlanError> {
        let key = name.replace('-', "_");
        let flag = Flag::named(&key).ok_or_else(|| PlanError::new("a run has no such setting"))?;
        let mut changed = self.clone();
        let all = changed.0.entry(key).or_default();
        all.extend(values.into_iter().map(|value| Secret::from(value.into())));
        if all.len() != 1 && !flag.is_list() {
            return Err(PlanError::new("give one value"));
        }
        changed.parse().map(|_| *self = changed)
    }

    /// Lays the settings over the plan's own. Headers and requirements are added to its own.
    pub fn apply(&self, plan: &mut Plan) -> Result<(), PlanError> {
        if self.0.is_empty() {
            return Ok(());
        }
        if self.has_any(&LENGTH) {
            (plan.duration, plan.requests) = (None, None);
        }
        if self.has_any(&BODY) {
            (plan.source.body, plan.source.body_file, plan.source.form) = Default::default();
        }
        if self.has_any(&WORKLOAD) {
            let Source { body, body_file, form, expect, .. } = std::mem::take(&mut plan.source);
            plan.source = Source { body, body_file, form, expect, ..Source::default() };
        }
        let headers = std::mem::take(&mut plan.request.headers);
        let requirements = std::mem::take(&mut plan.requirements);
        plan.update_from_arg_matches(&self.parse()?).map_err(|error| refusal(&error))?;
        plan.request.headers.splice(..0, headers);
        plan.requirements.splice(..0, requirements);
        if self.has_any(&["connections"])
            && plan.peak_users().is_some_and(|it| it != plan.connections)
        {
            return Err(plan.error("--stage sets the connections: drop -c"));
        }
        Ok(())
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(crate) fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.0.contains_key(*key))
    }

    /// A setting's values, through the parser of its flag, which they have passed before.
    pub(crate) fn values<T, E>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Vec<T> {
        let values = self.0.get(key).into_iter().flatten();
        values.filter_map(|value| parse(value.expose().to_str()?).ok()).collect()
    }

    /// Drops what `flags` sets too, except for the request, which is what a case is about.
    pub(crate) fn yield_to(&mut self, flags: &Self) {
        self.0.retain(|key, _| {
            let heading = Flag::named(key).and_then(|flag| flag.0.get_help_heading());
            let rivals = if LENGTH.contains(&key.as_str()) { &LENGTH[..] } else { &[key.as_str()] };
            heading == Some("Request") || key == "require" || !flags.has_any(rivals)
        });
    }

    fn parse(&self) -> Result<ArgMatches, PlanError> {
        /// These flags have no defaults, so only what is given changes. Switches take a value, as
        /// in `--http2=false`.
        static CHANGES: LazyLock<Command> = LazyLock::new(|| {
            let command = Command::new("plan").no_binary_name(true).args_override_self(true);
            Plan::augment_args_for_update(command).mut_args(|arg| match arg.get_action() {
                ArgAction::SetTrue => arg.action(ArgAction::Set),
                _ => arg.default_value(None),
            })
        });
        let flags = self.0.iter().filter_map(|(key, values)| Some((Flag::named(key)?, values)));
        let words = flags.flat_map(|(flag, values)| {
            let start = OsString::from(format!("--{}=", flag.long()));
            values
                .iter()
                .map(move |value| [&*start, value.expose()].into_iter().collect::<OsString>())
        });
        CHANGES.clone().try_get_matches_from(words).map_err(|error| refusal(&error))
    }
}

/// Why clap refused a value, without the value, which may be a secret.
pub(crate) fn refusal(error: &clap::Error) -> PlanError {
    let context = |kind| error.get(kind).map(ToString::to_string).filter(|text| !text.is_empty());
    let rival = context(ContextKind::PriorArg).and(context(ContextKind::InvalidArg));
    PlanError::new(match (error.source(), context(ContextKind::ValidValue), rival) {
        (Some(reason), ..) => reason.to_string(),
        (_, Some(valid), _) => format!("give one of {valid}"),
        (.., Some(rival)) => {
            let key = rival.trim_start_matches('-').split(' ').next().unwrap_or_default();
            format!("it does not combine with `{}`: remove one", key.replace('-', "_"))
        }
        _ => "give it a value".into(),
    })
}

/// The values to give a flag for a setting that was saved as `value`.
pub(crate) fn flag_values(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(flag_values).collect(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

impl Plan {
    /// The settings by their keys, fit to be saved.
    pub(crate) fn masked_settings(&self) -> Map<String, Value> {
        into_map(serde_json::to_value(self))
    }

    /// The same with their secrets, for a shard.
    pub(crate) fn exposed_settings(&self) -> Map<String, Value> {
        into_map(serialize_exposed(self))
    }
}

fn into_map(plan: serde_json::Result<Value>) -> Map<String, Value> {
    plan.and_then(serde_json::from_value).expect("a plan is saved as a map of text and numbers")
}
