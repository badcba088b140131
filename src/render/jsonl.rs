//! One line of JSON for each interval, the same while a run goes on and from its file.

use serde::Serialize;

use crate::metrics::Snapshot;
use crate::results::{
    Document, Interval, Level, RunResult, SearchResult, StudyRun, TargetSearch, json_line,
};

/// Which of a result's runs an interval belongs to.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(untagged)]
pub enum Origin {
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

impl Origin {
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
    origin: Option<&'a Origin>,
    requests_per_sec: Option<f64>,
    ok_per_sec: Option<f64>,
    #[serde(flatten)]
    interval: &'a Interval,
}

fn line(origin: &Origin, interval: &Interval) -> String {
    let line = Line {
        origin: Some(origin).filter(|origin| !matches!(origin, Origin::OnlyRun)),
        requests_per_sec: super::units::per_second(interval.completed, interval.duration_s),
        ok_per_sec: super::units::per_second(interval.ok, interval.duration_s),
        interval,
    };
    json_line(&line)
}

pub fn live_line(origin: &Origin, second: &Snapshot) -> String {
    line(origin, &second.into())
}

pub fn saved_lines(origin: &Origin, run: &RunResult) -> impl Iterator<Item = String> {
    run.intervals.iter().map(|interval| line(origin, interval))
}

pub fn study_lines(runs: &[StudyRun]) -> String {
    let lines = |(run, saved): (usize, &StudyRun)| {
        let (target, case) = (saved.target.clone(), saved.case.clone());
        let origin = Origin::Study { run, target, case, level: saved.record.level() };
        Some(String::from_iter(saved_lines(&origin, saved.record.whole()?)))
    };
    runs.iter().enumerate().filter_map(lines).collect()
}

/// Any result as a line of JSON for each second of each run.
pub fn json_lines(document: &Document) -> String {
    let lines = |origin: Origin, run: &RunResult| String::from_iter(saved_lines(&origin, run));
    let steps = |of: Option<&TargetSearch>, search: &SearchResult| -> String {
        (search.steps.iter().zip(&search.runs).enumerate())
            .map(|(run, (step, result))| lines(Origin::of_step(of, run, step.rate), result))
            .collect()
    };
    match document {
        Document::Run(run) => lines(Origin::OnlyRun, run),
        Document::Study(study) => study_lines(&study.runs),
        Document::Search(search) => steps(None, search),
        Document::Searches(all) => {
            all.searches.iter().map(|row| steps(Some(row), &row.search)).collect()
        }
    }
}
