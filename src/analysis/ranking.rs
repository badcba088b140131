//! The order of a study's targets, in one case or over several, as far as the runs show it.

use super::comparison::{bound, speed, throughput};
use super::pooled::Pooled;
use super::{group_by, has};
use crate::results::{Bound, Point, Ratio, Speed, StudyResult, Verdict, WarningCode};

pub struct Ranking<'a> {
    /// The ranked targets, the fastest first.
    pub places: Vec<Place<'a>>,
    pub unranked: Vec<Unranked<'a>>,
    /// Whether every case had one fixed rate for all, so that latency ranks them.
    pub is_paced: bool,
}

pub struct Place<'a> {
    pub target: &'a str,
    /// The row that stands for it in each case: its peak, or its highest fixed rate.
    pub rows: Vec<&'a Point>,
    /// Its speed over that of each of `places`: the geometric mean of the cases' ratios.
    pub against: Vec<Ratio>,
    /// One more than the targets that clearly beat it.
    pub best: usize,
    /// The number of targets, less those that it clearly beats.
    pub worst: usize,
}

pub struct Unranked<'a> {
    pub target: &'a str,
    /// The first case that it cannot be ranked in.
    pub case: &'a str,
    pub reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    NotRun,
    Unlike,
    Died,
    NoneOk,
}

impl<'a> Ranking<'a> {
    /// The target that clearly beats every other. One that is left alone has won nothing.
    pub fn winner(&self) -> Option<&Place<'a>> {
        self.places.first().filter(|first| first.worst == 1 && self.places.len() > 1)
    }

    /// The first, and those that it does not clearly beat.
    pub fn leaders(&self) -> Vec<&Place<'a>> {
        let margins = self.places.iter().take(1).flat_map(|first| &first.against);
        let places = self.places.iter().zip(margins);
        places.filter(|(_, margin)| !is_clear_win(margin)).map(|(place, _)| place).collect()
    }

    /// Whether several lead although there are intervals, and throng was no limit.
    pub fn is_tie(&self) -> bool {
        let holds_one = |ratio: Ratio| {
            ratio.bound.is_none() && ratio.low <= Some(1.0) && ratio.high >= Some(1.0)
        };
        let leaders = self.leaders();
        leaders.len() > 1 && leaders[1..].iter().all(|other| holds_one(other.against[0]))
    }

    pub fn position(&self, target: &str) -> Option<usize> {
        self.places.iter().position(|place| place.target == target)
    }
}

/// The cases that have more than one target.
pub fn contested_cases(study: &StudyResult) -> Vec<&str> {
    let cases = group_by(&study.targets, |summary| &summary.case);
    let contested = cases.iter().filter(|own| own.iter().any(|of| of.target != own[0].target));
    contested.map(|own| own[0].case.as_str()).collect()
}

/// A target has a place only if it has one in each of `cases`.
pub fn rank<'a>(study: &'a StudyResult, cases: &[&'a str]) -> Ranking<'a> {
    let summaries = study.targets.iter().filter(|summary| cases.contains(&summary.case.as_str()));
    let (mut entries, mut unranked) = (Vec::<Vec<&Point>>::new(), Vec::new());
    for own in group_by(summaries, |summary| &summary.target) {
        let target = own[0].target.as_str();
        let row = |case: &&'a str| {
            standing_row(study, target, case).map_err(|reason| Unranked { target, case, reason })
        };
        match cases.iter().map(row).collect() {
            Ok(rows) => entries.push(rows),
            Err(why) => unranked.push(why),
        }
    }
    let pooled: Vec<Vec<Pooled>> =
        (entries.iter().map(|rows| rows.iter().map(|row| Pooled::of(study, row)).collect()))
            .collect();
    let count = entries.len();
    let mut ratios = vec![vec![Ratio { value: Some(1.0), ..Ratio::default() }; count]; count];
    for (a, b) in (0..count).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let each: Vec<Ratio> = pooled[a].iter().zip(&pooled[b]).map(in_one_case).collect();
        ratios[a][b] = geometric_mean(&each);
        ratios[b][a] = inverse(ratios[a][b]);
    }
    // Where errors differ the ratios have no total order, so the pairs that each one leads count.
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|a| ratios[*a].iter().filter(|ratio| ratio.value <= Some(1.0)).count());
    let place = |a: &usize| Place {
        target: &entries[*a][0].target,
        rows: entries[*a].clone(),
        against: order.iter().map(|b| ratios[*a][*b]).collect(),
        best: 1 + ratios.iter().filter(|other| is_clear_win(&other[*a])).count(),
        worst: count - ratios[*a].iter().filter(|ratio| is_clear_win(ratio)).count(),
    };
    let is_paced = pooled.iter().all(|rows| rows.iter().zip(&pooled[0]).all(has_one_rate));
    Ranking { places: order.iter().map(place).collect(), unranked, is_paced }
}

/// The row that stands for each target that can be ranked in a case.
pub fn standing_rows<'a>(study: &'a StudyResult, case: &str) -> Vec<&'a Point> {
    let targets = group_by(&study.targets, |summary| &summary.target);
    targets.iter().filter_map(|own| standing_row(study, &own[0].target, case).ok()).collect()
}

fn standing_row<'a>(study: &'a StudyResult, target: &str, case: &str) -> Result<&'a Point, Reason> {
    let own = || study.points.iter().filter(|point| point.target == target && point.case == case);
    own().next().ok_or(Reason::NotRun)?;
    if own().any(|point| point.verdict == Verdict::Unlike) {
        return Err(Reason::Unlike);
    }
    let alive = || own().filter(|at| at.runs > 0 && !has(&at.warnings, WarningCode::TargetDied));
    let rate = |point: &Point| point.ok_per_sec.mean.unwrap_or_default();
    let peak = alive().rev().max_by(|a, b| rate(a).total_cmp(&rate(b))).ok_or(Reason::Died)?;
    let top_rate = alive().rfind(|point| point.level.rate.is_some() && rate(point) > 0.0);
    (rate(peak) > 0.0).then(|| top_rate.unwrap_or(peak)).ok_or(Reason::NoneOk)
}

fn has_one_rate((a, b): (&Pooled, &Pooled)) -> bool {
    let rate = |row: &Pooled| (row.point.level.rate, row.point.level.rate_end);
    a.is_paced() && b.is_paced() && rate(a) == rate(b)
}

fn in_one_case((row, other): (&Pooled, &Pooled)) -> Ratio {
    match speed(row, other) {
        // At different rates, neither latency nor throughput shows which one is faster.
        (Speed::P50, ..) if !has_one_rate((row, other)) => {
            Ratio { low: None, high: None, ..throughput(row, other) }
        }
        (_, ratio, _) => ratio,
    }
}

/// A target that throng held back may be faster than it seems, so nothing clearly beats it.
fn is_clear_win(ratio: &Ratio) -> bool {
    ratio.low > Some(1.0) && matches!(ratio.bound, None | Some(Bound::AtLeast))
}

/// Cases are measured apart, so on a log scale their errors add in quadrature.
fn geometric_mean(ratios: &[Ratio]) -> Ratio {
    let count = ratios.len() as f64;
    let logs: Option<f64> = ratios.iter().map(|ratio| Some(ratio.value?.ln())).sum();
    let value = logs.map(|sum| (sum / count).exp());
    let factor = |end: fn(&Ratio) -> Option<f64>| {
        let squares = ratios.iter().map(|ratio| Some((end(ratio)? / ratio.value?).ln().powi(2)));
        value.zip(squares.sum::<Option<f64>>().map(|sum| (sum.sqrt() / count).exp()))
    };
    let is_ever =
        |side| ratios.iter().any(|ratio| [Some(side), Some(Bound::Unknown)].contains(&ratio.bound));
    Ratio {
        value,
        low: factor(|ratio| ratio.low).map(|(value, factor)| value / factor),
        high: factor(|ratio| ratio.high).map(|(value, factor)| value * factor),
        bound: bound(is_ever(Bound::AtLeast), is_ever(Bound::AtMost)),
    }
}

fn inverse(ratio: Ratio) -> Ratio {
    let [value, low, high] = [ratio.value, ratio.high, ratio.low].map(|end| end.map(f64::recip));
    let bound = ratio.bound.map(|bound| match bound {
        Bound::AtLeast => Bound::AtMost,
        Bound::AtMost => Bound::AtLeast,
        Bound::Unknown => Bound::Unknown,
    });
    Ratio { value, low, high, bound }
}
