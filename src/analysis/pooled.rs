//! A point together with its runs, from which any of its figures can be worked out again.

use super::has;
use super::samples::{self, Figure, Pairs, UNPAIRED_BLOCKS};
use crate::results::{Point, Record, Sample, StudyResult, StudyRun, Tool, WarningCode};

/// A point, with the runs behind it.
pub struct Pooled<'a> {
    pub point: Point,
    pub runs: Vec<&'a StudyRun>,
    /// Each run that gave figures, by round. There are none unless all were made in rounds.
    pub samples: Vec<Sample>,
    /// Whether the rows that it is compared with shared its rounds.
    is_one_sweep: bool,
}

impl<'a> Pooled<'a> {
    pub fn new(point: Point, runs: Vec<&'a StudyRun>, is_one_sweep: bool) -> Self {
        let of_run = |run: &&StudyRun| {
            let (turn, whole) = (run.turn.as_ref()?, run.record.whole());
            let one = whole.filter(|run| turn.short_runs.is_empty() && run.ok_per_sec.is_some());
            let one = one.map(|run| Sample::of(run, turn.round));
            Some(Vec::from_iter(turn.short_runs.iter().cloned().chain(one)))
        };
        let samples: Option<Vec<_>> = runs.iter().map(of_run).collect();
        let mut samples = samples.unwrap_or_default().concat();
        samples.sort_by_key(|sample| sample.round);
        Self { point, runs, samples, is_one_sweep }
    }

    /// A point of the study, with its runs.
    pub fn of(study: &'a StudyResult, point: &Point) -> Self {
        let runs = study.runs.iter().filter(|run| {
            (&run.target, &run.case, run.record.level())
                == (&point.target, &point.case, point.level)
        });
        Self::new(point.clone(), runs.collect(), study.planned_runs.is_some())
    }

    pub fn records(&self) -> impl Iterator<Item = &'a Record> + Clone {
        self.runs.iter().map(|run| &run.record)
    }

    pub fn runs_made(&self) -> usize {
        self.runs.iter().map(|run| run.count()).sum()
    }

    pub fn has_short_runs(&self) -> bool {
        self.runs.iter().any(|run| !run.short_runs().is_empty())
    }

    /// The short runs of two load levels are not made side by side.
    pub fn is_paired_with(&self, other: &Self) -> bool {
        self.is_one_sweep
            && (self.point.level == other.point.level
                || !self.has_short_runs() && !other.has_short_runs())
    }

    /// The rounds that it shared with another row, if it shared any.
    pub fn pairs<'b>(&'b self, other: &'b Pooled<'b>) -> Option<Pairs<'b>> {
        let pairs = self.is_paired_with(other).then(|| Pairs::new(&self.samples, &other.samples));
        pairs.filter(|pairs| pairs.count() > 0)
    }

    /// A figure of each run that has it, for rows that shared no rounds. Short runs follow each
    /// other too closely to be independent, so long stretches of them stand for runs.
    pub fn repeats(&self, figure: Figure) -> Vec<f64> {
        if self.has_short_runs() {
            return samples::stretches(&Vec::from_iter(&self.samples), UNPAIRED_BLOCKS, figure);
        }
        let of_run = |run: &Record| match figure {
            Figure::Throughput => run.ok_per_sec(),
            Figure::Errors => (run.errors().filter(|(_, ended)| *ended > 0))
                .map(|(errors, ended)| errors as f64 / ended as f64),
            _ => figure.in_summary(run.latency_ms()).filter(|ms| *ms > 0.0).map(|ms| ms * 1e6),
        };
        self.records().filter_map(of_run).collect()
    }

    pub fn has(&self, code: WarningCode) -> bool {
        has(&self.point.warnings, code)
    }

    /// Whether the load had a fixed rate. wrk2's has one, which its report does not give.
    pub fn is_paced(&self) -> bool {
        self.point.level.rate.is_some() || self.records().any(|run| run.tool() == Tool::Wrk2)
    }

    pub fn kept_alive(&self) -> Option<bool> {
        self.records().filter_map(Record::kept_alive).min()
    }
}
