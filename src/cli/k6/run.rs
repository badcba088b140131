//! `throng run`: a k6 script, with k6's summary and exit codes.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stderr, stdout};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::flags::{OwnFlags, ScriptFlags, SummaryFlags};
use crate::cli::output_file::OutputFile;
use crate::cli::outputs::{OutputFlags, Outputs};
use crate::cli::signals::Signals;
use crate::cli::values::as_paths;
use crate::cli::{Exit, say};
use crate::plan::{Client, Plan};
use crate::render::{self, TextOptions, jsonl::RunTag, printable, progress::Heading};
use crate::results::{Document, MetricResult, RequirementCheck, RunResult};
use crate::run::{Event, ScriptRunner, Stop, plan_without_target, run_on};
use crate::watch::Tree;
use crate::workload::k6::{Failure, Reason, Scenario, Test, assign_users};

#[derive(clap::Args)]
#[group(id = "k6")]
pub struct Args {
    #[command(flatten)]
    script: ScriptFlags,
    #[command(flatten)]
    summary: SummaryFlags,
    #[command(flatten)]
    own: OwnFlags,
}

/// What `js/summary.js` gives.
#[derive(Deserialize)]
struct Texts {
    text: String,
    export: String,
    /// The texts of `handleSummary`, each by its file, or by `stdout` or `stderr`.
    custom: Option<BTreeMap<String, Option<String>>>,
}

pub fn main(Args { script, summary: flags, own }: Args) -> Result<Exit> {
    let path = script.script.clone();
    let mut inputs = script.inputs()?;
    inputs.no_thresholds = flags.no_thresholds;
    let mut script = ScriptRunner::load(&path, inputs)?;
    script.test.notes().for_each(|note| script.test.script.warn(note));
    if ["HTTP_PROXY", "HTTPS_PROXY"]
        .iter()
        .flat_map(|it| [it.to_string(), it.to_lowercase()])
        .any(|it| std::env::var_os(it).is_some_and(|it| !it.is_empty()))
    {
        script.test.script.warn(
            "k6 would use the proxy of HTTP_PROXY or HTTPS_PROXY; throng connects directly".into(),
        );
    }
    let mut plan = plan_for(&script.test, &own);
    plan.validate().map_err(|error| Reason::Options.because(error))?;
    own.watched.iter().try_for_each(Tree::check)?;
    let files = script.test.files();
    let mut outputs =
        OutputFlags::of(flags.json, flags.out.clone()).open_for_run(&as_paths(&files))?;
    let export = flags.summary_export.as_ref().filter(|path| path.is_file() || !path.exists());
    export.map(|path| OutputFile::check(path, &as_paths(&files))).transpose()?;
    let mut traces =
        own.tracing.open(&mut plan, &as_paths(&[files, flags.out.clone()].concat()))?;

    let (live, signals) = (flags.live.start(&mut outputs)?, Signals::install()?);
    if !flags.quiet {
        outputs.banner(&heading(&script.test, &plan));
    }
    let outcome =
        run_on(&mut live.following(&mut script), &plan, &own.watched, &signals.stop, |event| {
            traces.observe(event);
            if let Event::Starting = event {
                signals.set_graceful(true);
                if !flags.quiet {
                    live.begin(RunTag::OnlyRun, Heading::of_run((&plan).into()));
                }
            }
        });
    drop(live);
    let failure = script.failure.clone();
    let verdicts = verdicts(&script);
    let crossed =
        Vec::from_iter(verdicts.iter().filter(|it| !it.passed).map(|it| it.requirement.clone()));
    let summarised = summarise(&mut script, &plan, &flags, &mut outputs);
    let outcome = outcome.map_err(anyhow::Error::from).and_then(|finished| {
        // As in the summary, the script's own figures include its setup and teardown.
        let (checks, metrics) =
            (script.metrics.checks.clone(), MetricResult::all(&script.metrics, script.seconds));
        let result = RunResult { checks, metrics, ..finished.result.clone() };
        if own.details {
            outputs.banner(&render::figures(
                &result,
                TextOptions { details: true, ..Default::default() },
            )?);
        }
        report(result, verdicts, &mut outputs).and(traces.finish(&finished))?;
        Ok(finished.conclude()?)
    });
    let crossed =
        (!crossed.is_empty()).then(|| format!("thresholds were crossed: {}", crossed.join(", ")));
    let failure = failure
        .or(signals.exit().map(|_| Reason::Signal.because("a signal ended the test early")))
        .or(script.test.script.marked_failed.get().map(|why| Reason::MarkedFailed.because(why)))
        .or(crossed.map(|why| Reason::Thresholds.because(why)));
    match failure {
        Some(failure) => {
            summarised.err().into_iter().for_each(|error| say(&format!("warning: {error:#}\n")));
            Err(Failure::into(failure))
        }
        None => outcome.and(summarised).map(|()| Exit::Done),
    }
}

fn plan_for(test: &Test, own: &OwnFlags) -> Plan {
    /// The users end the run themselves. This keeps the engine's deadline out of their way.
    const MARGIN: Duration = Duration::from_secs(1);
    let scenarios = &test.options.scenarios;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut plan = plan_without_target();
    plan.label = Some(test.script.name());
    plan.connections = assign_users(scenarios).len().max(1);
    plan.duration = scenarios.iter().map(|scenario| scenario.end() + MARGIN).max();
    (plan.threads, plan.tls) = (own.threads.unwrap_or(cores), own.tls.clone());
    plan.client = match (own.http1, own.http2) {
        (true, _) => Client::Tuned,
        (_, true) => Client::Http2,
        _ => Client::Negotiating,
    };
    plan
}

fn heading(test: &Test, plan: &Plan) -> String {
    let line = |it: &Scenario| {
        let length = humantime::format_duration(it.length);
        printable(&format!(
            "  {}: {}, up to {} VUs for up to {length}",
            it.name, it.executor, it.users
        )) + "\n"
    };
    let scenarios = String::from_iter(test.options.scenarios.iter().map(line));
    format!(
        "Running {} with up to {} VUs\n{scenarios}",
        printable(&test.script.name()),
        plan.connections
    )
}

fn verdicts(script: &ScriptRunner) -> Vec<RequirementCheck> {
    let verdicts = script.test.options.thresholds.iter().map(|threshold| {
        let (figure, passed) = threshold.judge(&script.metrics, script.seconds);
        let requirement = format!("{} {}", threshold.series, threshold.source);
        RequirementCheck { requirement, measured: Some(figure), passed, ..Default::default() }
    });
    verdicts.collect()
}

/// Says throng's own warnings, and writes its result where that was asked for.
fn report(
    mut result: RunResult,
    verdicts: Vec<RequirementCheck>,
    outputs: &mut Outputs,
) -> Result<()> {
    result.requirements.clear();
    say(&render::notes(&result));
    result.requirements = verdicts;
    outputs.write_without_text(&Document::Run(Box::new(result)))
}

fn summarise(
    script: &mut ScriptRunner,
    plan: &Plan,
    flags: &SummaryFlags,
    outputs: &mut Outputs,
) -> Result<()> {
    if flags.no_summary || flags.summary_mode == "disabled" {
        return Ok(());
    }
    let settings = json!({
        "mode": flags.summary_mode,
        "colors": !flags.no_color && console::colors_enabled(),
        "stdoutIsTerminal": stdout().is_terminal(),
        "stderrIsTerminal": stderr().is_terminal(),
    });
    let is_custom = script.test.exports("handleSummary");
    let mut texts = |is_custom| -> Result<Texts> {
        let job = script.test.summary(&script.metrics, script.seconds, settings.clone(), is_custom);
        let json = script.run_job(plan, job, &Stop::default())?.unwrap_or_default();
        serde_json::from_str(&json).context("it must return an object with a string for each file")
    };
    // As in k6, a summary of the script's that fails gives way to the usual one.
    let Texts { text, export, custom } = texts(is_custom).or_else(|error| {
        say(&format!("warning: handleSummary failed: {}\n", printable(&format!("{error:#}"))));
        texts(false)
    })?;
    let is_usual = custom.is_none();
    let texts = custom.unwrap_or([("stdout".into(), Some(text))].into());
    for (place, text) in texts.iter().filter_map(|(place, text)| Some((place, text.as_ref()?))) {
        match place.as_str() {
            "stdout" if !flags.json => outputs.print(text)?,
            "stdout" | "stderr" => say(text),
            // k6 too says so and goes on, with the exit code of the test.
            path => {
                save(path.as_ref(), text).unwrap_or_else(|it| say(&format!("warning: {it:#}\n")))
            }
        }
    }
    if let Some(load) = script.load.as_ref().filter(|_| is_usual && !flags.quiet) {
        let [complete, cut] =
            [&load.counts.completed, &load.counts.interrupted].map(|it| it.load(Relaxed));
        outputs.banner(&format!("{complete} complete and {cut} interrupted iterations\n"));
    }
    flags.summary_export.iter().try_for_each(|path| save(path, &export))
}

fn save(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text)
        .with_context(|| printable(&format!("cannot write {}", path.display())))
}
