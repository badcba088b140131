//! A script that has been loaded and checked, with its options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::{Failure, Reason};
use super::options::{Fields, Mistake, Options};
use super::samples::Samples;
use super::script::{Log, Script};
use super::sources::{Fetch, Sources};
use super::stage::{Job, Stage, Worker};
use super::user::ScriptUser;
use crate::metrics::ScriptMetrics;
use crate::plan::Plan;

/// What a script is loaded with.
#[derive(Default)]
pub struct Inputs {
    /// The script, if it is not to be read from its file.
    pub text: Option<String>,
    pub system_environment: BTreeMap<String, String>,
    /// The values of `-e`.
    pub given_environment: Vec<(String, String)>,
    /// The options that the script's go over, and those that go over the script's.
    pub defaults: Fields,
    pub overrides: Vec<Fields>,
    pub no_thresholds: bool,
    pub log: Log,
}

/// This process's variables that a script can be given.
pub fn system_environment() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(as_text).collect()
}

#[derive(Deserialize)]
struct Exports {
    options: Option<Value>,
    functions: Vec<String>,
}

pub struct Test {
    pub script: Arc<Script>,
    pub options: Arc<Options>,
    /// The options as the script exports them.
    pub own_options: Fields,
    /// Every metric, without samples.
    pub declared: ScriptMetrics,
    functions: Vec<String>,
}

impl Test {
    /// Runs the script's top-level code, and refuses whatever would fail later.
    pub fn load(path: &Path, inputs: Inputs, fetch: Fetch) -> Result<Self, Failure> {
        let reason =
            if inputs.text.is_some() || path.exists() { Reason::Exception } else { Reason::Other };
        let sources = Sources::new(path, inputs.text, fetch).map_err(|why| reason.because(why))?;
        let Inputs { system_environment, given_environment, log, .. } = inputs;
        let script = Arc::new(Script::new(sources, system_environment, given_environment, log));
        let plan = Plan::new("localhost").expect("it is a host");
        let stage = Stage::new(&script, &Arc::default(), &plan, Job::Inspect);
        let worker = Worker::new(stage.clone(), Arc::new(Mutex::new(Samples::new(&[]))));
        ScriptUser::new(&worker, 0).run_alone();
        script.sources.close();
        stage.failure.get().cloned().map_or(Ok(()), Err)?;

        let refuse = |mistake| Reason::Options.because(located(&script, &mistake));
        let output = stage.output.get().map_or("", String::as_str);
        let Exports { options, functions } =
            serde_json::from_str(output).map_err(|why| refuse(Mistake::new("options", why)))?;
        let own_options = options.map(Fields::of).transpose();
        let own_options =
            own_options.map_err(|why| refuse(Mistake::new("options", why)))?.unwrap_or_default();
        let layers = [inputs.defaults, own_options.clone()].into_iter().chain(inputs.overrides);
        let mut options = Options::read(layers, inputs.no_thresholds).map_err(refuse)?;
        let declared = worker.samples().take();
        options.thresholds.iter().try_for_each(|it| it.check(&declared)).map_err(refuse)?;
        if let Some(scenario) =
            options.scenarios.iter().find(|it| !functions.contains(&it.function))
        {
            let why = "the script exports no such function";
            return Err(refuse(Mistake::new(&scenario.function, why)));
        }
        options.mask_series(|value| script.masked_name(value));
        let mut samples = Samples::new(&options.selections);
        for (name, metric) in &declared.metrics {
            samples
                .declare(name, metric.kind, metric.contains)
                .map_err(|why| Reason::Options.because(why))?;
        }
        Ok(Self {
            script,
            options: options.into(),
            own_options,
            declared: samples.take(),
            functions,
        })
    }

    /// What the user should know of options that have no effect.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.options.notes.iter().map(|note| located(&self.script, note))
    }

    pub fn exports(&self, function: &str) -> bool {
        self.functions.iter().any(|name| name == function)
    }

    /// The script, its modules and the files that it opens.
    pub fn files(&self) -> Vec<PathBuf> {
        self.script.sources.paths()
    }

    pub fn stage(&self, plan: &Plan, job: Job) -> Arc<Stage> {
        Stage::new(&self.script, &self.options, plan, job)
    }

    /// The job that makes the summary. `settings` are the `Settings` of `js/summary.js`.
    pub fn summary(
        &self,
        measured: &ScriptMetrics,
        seconds: f64,
        settings: Value,
        is_custom: bool,
    ) -> Job {
        let Options { selections, thresholds, trend_stats, time_unit, .. } = &*self.options;
        let stats = Vec::from_iter(trend_stats.iter().map(String::as_str));
        let is_selected =
            |name: &String| selections.iter().any(|it| [&it.series, &it.metric].contains(&name));
        let shown =
            measured.metrics.iter().filter(|(name, it)| it.samples > 0 || is_selected(name));
        let metrics = shown.map(|(name, metric)| {
            let values = metric.figures(&stats, seconds);
            (
                name.clone(),
                json!({ "type": metric.kind, "contains": metric.contains, "values": values }),
            )
        });
        let verdicts = thresholds.iter().map(|it| {
            let (figure, ok) = it.judge(measured, seconds);
            json!({ "series": it.series, "source": it.source, "figure": figure, "ok": ok })
        });
        let masked = selections.iter().filter(|it| it.written != it.series);
        let masked_names = Vec::from_iter(masked.map(|it| [&it.written, &it.series]));
        let input = json!({
            "metrics": serde_json::Map::from_iter(metrics),
            "checks": measured.checks,
            "thresholds": Vec::from_iter(verdicts),
            "maskedNames": masked_names,
            "trendStats": trend_stats,
            "timeUnit": time_unit,
            "durationMs": seconds * 1e3,
            "settings": settings,
        });
        Job::Summary { input: input.to_string(), is_custom }
    }
}

fn located(script: &Script, Mistake { key, message }: &Mistake) -> String {
    format!("{}: {}", script.sources.place_of(&script.sources.main, key), script.masked(message))
}
