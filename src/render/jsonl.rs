//! One line of JSON for each interval, while a run goes on or from its file.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::{Duration, SystemTime};

use indexmap::IndexMap;
use serde::Serialize;

use super::units::per_second;
use crate::metrics::{Requests, Snapshot, Summary, Timing};
use crate::results::{
    Document, Interval, Level, RunResult, SearchResult, StudyRun, TargetSearch, json_line,
};

/// Which of a result's runs an interval belongs to.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(untagged)]
pub enum RunTag {
    #[default]
    OnlyRun,
    Study {
        /// An index into `runs`.
        run: usize,
        target: String,
        case: String,
        #[serde(flatten)]
        level: Level,
    },
    Search {
        run: usize,
        rate: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        target: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        case: Option<String>,
    },
}

impl RunTag {
    /// `of` is given where there are several searches.
    pub fn of_step(of: Option<&TargetSearch>, run: usize, rate: f64) -> Self {
        let (target, case) = of.map(|row| (row.target.clone(), row.case.clone())).unzip();
        Self::Search { run, rate, target, case }
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "interval")]
struct Line<'a> {
    #[serde(flatten)]
    tag: Option<&'a RunTag>,
    requests_per_sec: Option<f64>,
    ok_per_sec: Option<f64>,
    time: Option<String>,
    #[serde(flatten)]
    interval: &'a Interval,
    /// A result does not keep these, since they would make it many times as large.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    steps: IndexMap<&'a str, StepLine<'a>>,
}

#[derive(Serialize)]
struct StepLine<'a> {
    completed: u64,
    ok: u64,
    failed: u64,
    status: &'a BTreeMap<u16, u64>,
    latency_ms: Summary,
}

impl<'a> Line<'a> {
    /// The interval's `start_s` counts from `began`.
    fn new(tag: &'a RunTag, began: Option<SystemTime>, interval: &'a Interval) -> Self {
        let start = Duration::try_from_secs_f64(interval.start_s).ok();
        let time = began.zip(start).and_then(|(began, start)| began.checked_add(start));
        // A damaged file may give a time past the year 9999, which has no such form.
        let time = time.and_then(|time| {
            let mut text = String::new();
            write!(text, "{}", humantime::format_rfc3339_millis(time)).ok().map(|()| text)
        });
        Self {
            tag: Some(tag).filter(|tag| !matches!(tag, RunTag::OnlyRun)),
            requests_per_sec: per_second(interval.completed, interval.duration_s),
            ok_per_sec: per_second(interval.ok, interval.duration_s),
            time,
            interval,
            steps: IndexMap::new(),
        }
    }
}

pub fn live_line(tag: &RunTag, second: &Snapshot, has_steps: bool) -> String {
    let steps = second.steps.iter().filter(|_| has_steps).filter_map(|(index, tally)| {
        let Requests { completed, ok, failed, .. } = tally.requests;
        let latency_ms = tally.timings[Timing::Latency].summary();
        let figures = StepLine { completed, ok, failed, status: &tally.status, latency_ms };
        Some((second.step_names.get(*index)?.as_str(), figures))
    });
    json_line(&Line { steps: steps.collect(), ..Line::new(tag, second.began, &second.into()) })
}

pub fn saved_lines(tag: &RunTag, run: &RunResult) -> impl Iterator<Item = String> {
    lines_since(humantime::parse_rfc3339(&run.started_at).ok(), tag, run)
}

fn lines_since(
    began: Option<SystemTime>,
    tag: &RunTag,
    run: &RunResult,
) -> impl Iterator<Item = String> {
    run.intervals.iter().map(move |interval| json_line(&Line::new(tag, began, interval)))
}

pub fn study_lines(runs: &[StudyRun]) -> String {
    let lines = |(run, saved): (usize, &StudyRun)| {
        let (target, case) = (saved.target.clone(), saved.case.clone());
        let tag = RunTag::Study { run, target, case, level: saved.record.level() };
        Some(match saved.count() {
            1 => String::from_iter(saved_lines(&tag, saved.record.whole()?)),
            // The seconds of a sum of short runs did not follow each other.
            _ => String::from_iter(lines_since(None, &tag, saved.record.whole()?)),
        })
    };
    runs.iter().enumerate().filter_map(lines).collect()
}

/// Any result as a line of JSON for each second of each run.
pub fn json_lines(document: &Document) -> String {
    let lines = |tag: RunTag, run: &RunResult| String::from_iter(saved_lines(&tag, run));
    let steps = |of: Option<&TargetSearch>, search: &SearchResult| -> String {
        (search.steps.iter().zip(&search.runs).enumerate())
            .map(|(run, (step, result))| lines(RunTag::of_step(of, run, step.rate), result))
            .collect()
    };
    match document {
        Document::Run(run) => lines(RunTag::OnlyRun, run),
        Document::Study(study) => study_lines(&study.runs),
        Document::Search(search) => steps(None, search),
        Document::Searches(all) => {
            all.searches.iter().map(|row| steps(Some(row), &row.search)).collect()
        }
    }
}
