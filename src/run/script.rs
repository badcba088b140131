//! A k6 script as a runner: its setup, its load and its teardown are each a run of the engine.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::Duration;

use serde_json::json;

use super::control::{Event, RunError, Stop};
use super::runner::{Finished, Runner};
use crate::engine::{self, Measured};
use crate::metrics::ScriptMetrics;
use crate::plan::{Plan, redact_query, split_variables};
use crate::results::{RunResult, Warning, WarningCode};
use crate::workload::k6::{Failure, Fields, Inputs, Job, Stage, Test, system_environment};

/// A job of one user ends itself. This only stands in for a deadline.
const LONGEST_JOB: Duration = Duration::from_secs(24 * 3600);

pub struct ScriptRunner {
    pub test: Test,
    /// The stage of the load, once it has begun.
    pub load: Option<Arc<Stage>>,
    /// What all stages have measured, and the time that they took.
    pub metrics: ScriptMetrics,
    pub seconds: f64,
    /// What first went wrong in the script.
    pub failure: Option<Failure>,
}

impl ScriptRunner {
    pub fn load(path: &Path, inputs: Inputs) -> Result<Self, Failure> {
        let test = Test::load(path, inputs, fetch)?;
        Ok(Self { metrics: test.declared.clone(), test, load: None, seconds: 0.0, failure: None })
    }

    /// Loads a script whose default function is to run under the plan's own load.
    pub fn for_plan(path: &Path, plan: &Plan) -> Result<Self, RunError> {
        static NOTES: Once = Once::new();
        let base = ("BASE_URL".to_owned(), plan.target.unmasked().trim_end_matches('/').to_owned());
        let inputs = Inputs {
            system_environment: system_environment().into_iter().chain([base]).collect(),
            given_environment: split_variables(&plan.source.env),
            overrides: Vec::from_iter(Fields::of(json!({ "vus": 1, "iterations": 1 }))),
            ..Inputs::default()
        };
        let this = Self::load(path, inputs).map_err(|failure| RunError::Script(failure.message))?;
        let Test { script, own_options, .. } = &this.test;
        // A study loads the script for each of its runs.
        NOTES.call_once(|| {
            let keys = ["vus", "duration", "iterations", "stages", "scenarios", "thresholds"];
            let replaced = Vec::from_iter(keys.into_iter().filter(|key| own_options.has(key)));
            let (name, keys) = (script.name(), replaced.join(", "));
            let note = format!("{name}: its {keys} apply only under throng run; here the flags set the load, and --require the limits");
            let notes = this.test.notes().chain((!replaced.is_empty()).then_some(note));
            notes.for_each(|note| script.warn(note));
        });
        Ok(this)
    }

    fn run_stage(
        &mut self,
        plan: &Plan,
        job: Job,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<(Measured, Arc<Stage>), RunError> {
        let (mut plan, options) = (plan.seeded(), &self.test.options);
        plan.tls.insecure |= options.insecure && plan.tls.cacert.is_none();
        plan.route.bind.extend(&options.local_ips);
        let stage = self.test.stage(&plan, job);
        let workload = |_: &Plan| Ok(Box::new(stage.clone()) as _);
        let measured = engine::measure(&plan, workload, stop, observer);
        self.failure = self.failure.take().or(stage.failure.get().cloned());
        let measured = measured?;
        if !matches!(stage.job, Job::Summary { .. }) {
            self.metrics.merge(&measured.result.script_metrics());
            self.seconds += measured.result.elapsed_s;
        }
        Ok((measured, stage))
    }

    /// Has one user do a job, and gives its output.
    pub fn run_job(
        &mut self,
        plan: &Plan,
        job: Job,
        stop: &Stop,
    ) -> Result<Option<String>, RunError> {
        let plan = Plan {
            duration: Some(LONGEST_JOB),
            requests: None,
            tracing: Default::default(),
            ..plan.one_request()
        };
        let (measured, stage) = self.run_stage(&plan, job, stop, &mut |_| {})?;
        measured.error.map_or(Ok(stage.output.get().cloned()), Err)
    }

    /// What a comparison of servers must not miss.
    fn check_repeats(&self, stage: &Stage, result: &mut RunResult) -> Result<(), RunError> {
        let failed = result.checks.iter().filter(|check| check.fails > 0);
        if let Some(worst) = failed.clone().max_by_key(|check| check.fails) {
            let (count, name) = (failed.map(|check| check.fails).sum::<u64>(), &worst.name);
            let message = format!(
                "{count} of the script's checks failed, most often '{name}'; throng run lists them all"
            );
            result.warnings.push(Warning::new(WarningCode::FailedChecks, message));
        }
        match result.requests.started > 0 && !stage.reached_target.load(Relaxed) {
            false => Ok(()),
            true => Err(RunError::Script(format!(
                "{} sent no request to {}: start its URLs with __ENV.BASE_URL",
                self.test.script.name(),
                result.url
            ))),
        }
    }
}

impl Runner for ScriptRunner {
    fn measure(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        let (script, options) = (self.test.script.clone(), self.test.options.clone());
        if self.test.exports("setup") && !options.no_setup {
            let data = self.run_job(plan, Job::Setup, stop)?;
            data.into_iter().for_each(|json| script.keep_setup_data(json));
        }
        let job = if plan.has_target() { Job::Repeat } else { Job::Scenarios };
        let load = self.run_stage(plan, job, stop, observer);
        // What setup made is removed however the load ended, and after a first signal too.
        let torn_down = (self.test.exports("teardown") && !options.no_teardown)
            .then(|| self.run_job(plan, Job::Teardown, &Stop::default()));
        let (Measured { mut result, error, samples, .. }, stage) = load?;
        let mut error = error.or(torn_down.and_then(Result::err));
        if plan.has_target() {
            error = error.or(self.check_repeats(&stage, &mut result).err());
            error = error.or(script.marked_failed.get().cloned().map(RunError::Script));
        } else {
            result.url = stage.first_origin().unwrap_or_default();
        }
        self.load = Some(stage);
        Ok(Finished { error, samples, ..result.into() })
    }
}

/// A plan for a script that names its own servers.
pub fn plan_without_target() -> Plan {
    let plan = Plan::new("localhost").expect("it is a host");
    Plan { has_no_target: true, timeout: LONGEST_JOB, ..plan }
}

/// Gets a module from its URL, once for each process. A script of two lines does that, and so it
/// has k6's redirects, decompression and time limit.
fn fetch(url: &str) -> Result<String, String> {
    const CODE: &str = "import http from 'k6/http'; export default () => {};
        export function setup() { const it = http.get(__ENV.URL); return [it.status, it.error, it.body ?? ''] }";
    static FETCHED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let mut fetched = FETCHED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(text) = fetched.get(url) {
        return Ok(text.clone());
    }
    let mut inputs = Inputs { text: Some(CODE.into()), ..Inputs::default() };
    inputs.system_environment.insert("URL".into(), url.into());
    inputs.log.warnings = Box::new(std::io::sink());
    let mut script = ScriptRunner::load(Path::new("fetch.js"), inputs).map_err(|it| it.message)?;
    let output = script.run_job(&plan_without_target(), Job::Setup, &Stop::default());
    let output = output.map_err(|error| error.to_string())?.unwrap_or_default();
    let why = match serde_json::from_str(&output).map_err(|error| error.to_string())? {
        (200, _, text) => return Ok(fetched.entry(url.into()).or_insert(text).clone()),
        (0, error, _) => error,
        (status, ..) => format!("status {status}"),
    };
    Err(format!(
        "cannot fetch {}: {why}; check the URL, or import a copy of the file",
        redact_query(url)
    ))
}
