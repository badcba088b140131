//! A plan in the form in which it travels. It holds every secret, so it has no `Debug`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::bundle::Bundle;
use crate::plan::{Flag, Plan, PlanError, Settings, Workload, flag_values};
use crate::run::RunError;
use crate::run::ScriptRunner;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub version: String,
    pub plan: ShardPlan,
    pub bundle: Bundle,
}

/// The plan, with paths in the shard's folder. Requirements are for the merged result alone.
#[derive(Serialize, Deserialize)]
pub struct ShardPlan {
    /// Without it, the shard reports that it is ready and waits for an instruction.
    pub start_at: Option<SystemTime>,
    url: String,
    settings: Map<String, Value>,
    typed_flags: Option<Vec<String>>,
}

impl Order {
    /// Reads the plan's files, and the `files` that its script needs.
    pub fn new(plan: &Plan, files: &[PathBuf]) -> Result<Self, RunError> {
        let plan = plan.clone().load()?;
        let mut bundle = Bundle::default();
        files.iter().try_for_each(|path| bundle.add_in_place(path))?;
        let mut settings = plan.exposed_settings();
        for key in Flag::all().filter(|flag| flag.is_file()).map(Flag::key) {
            let place = match (key.as_str(), plan.scenario(), plan.request.body()) {
                ("scenario", Some(steps), _) => {
                    Some(bundle.add_scenario(steps, &plan.request.headers))
                }
                ("scenario", None, _) if let Workload::K6(path) = &plan.workload => {
                    let files = ScriptRunner::for_plan(path, &plan)?.test.files();
                    Some(bundle.add_tree(path, &files))
                }
                ("body_file", _, Some(body)) if plan.source.form.is_empty() => {
                    Some(bundle.add_bytes(body))
                }
                _ => settings[&key].as_str().map(|path| bundle.add_file(Path::new(path))),
            };
            settings[&key] = json!(place.transpose()?);
        }
        let mut carry = |path: &Path| match path.is_file() {
            true => bundle.add_file(path),
            false => Err(RunError::setup("-F cannot send a pipe to shards: save it as a file")),
        };
        let fields = plan.source.form.iter().map(|field| field.clone().relocated(&mut carry));
        settings["form"] = json!(fields.collect::<Result<Vec<_>, _>>()?);
        if let Some(socket) = &plan.route.unix_socket {
            let socket = std::path::absolute(socket).map_err(RunError::setup)?;
            settings["unix_socket"] = serde_json::to_value(socket).map_err(RunError::setup)?;
        }
        let (url, typed_flags) = (plan.target.unmasked(), plan.typed_flags);
        let plan = ShardPlan { start_at: None, url, settings, typed_flags };
        Ok(Self { version: VERSION.into(), plan, bundle })
    }
}

impl ShardPlan {
    /// Reads the files from the current folder.
    pub fn into_plan(self) -> Result<Plan, PlanError> {
        let Self { start_at, url, typed_flags, .. } = self;
        let mut settings = Settings::default();
        for (key, value) in self.settings.iter().filter(|(_, value)| !value.is_null()) {
            settings.set(key, flag_values(value))?;
        }
        let mut plan = Plan { start_at, typed_flags, ..Plan::new(&url)? };
        settings.apply(&mut plan)?;
        plan.load()
    }
}
