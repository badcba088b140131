//! The whole run, second by second. Each shard's seconds go to the nearest second of the run.

use std::collections::BTreeMap;

use super::part::{MergeError, Part};
use crate::metrics::{Distribution, Snapshot};
use crate::results::{Interval, parallel};

/// A shard, and the index of one of its intervals.
type Piece<'a> = (&'a Part<'a>, usize);

/// A second in which no shard ran has no interval.
pub fn add_up(parts: &[Part]) -> Result<Vec<Interval>, MergeError> {
    let mut seconds: BTreeMap<u64, Vec<Piece>> = BTreeMap::new();
    for part in parts {
        for (index, interval) in part.run.intervals.iter().enumerate() {
            let second = (part.start_s + interval.start_s).round() as u64;
            seconds.entry(second).or_default().push((part, index));
        }
    }
    let seconds = Vec::from_iter(seconds);
    parallel::map(&seconds, |(second, pieces)| one(*second, pieces)).into_iter().collect()
}

fn one(second: u64, pieces: &[Piece]) -> Result<Interval, MergeError> {
    let mut sum = Snapshot::default();
    let mut spans = Vec::with_capacity(pieces.len());
    for (part, index) in pieces {
        let interval = &part.run.intervals[*index];
        let latency = Distribution::decode(&part.shard.interval_latency_ns[*index]);
        sum.merge(&interval.to_snapshot(latency.map_err(part.damaged())?));
        spans.push((part.start_s + interval.start_s, interval.duration_s));
    }
    let users = pieces
        .iter()
        .map(|(part, index)| part.run.intervals[*index].users)
        .try_fold(0u64, |sum, users| sum.checked_add(users?));
    Ok(Interval {
        start_s: second as f64,
        duration_s: length(&spans),
        users,
        ..Interval::from(&sum)
    })
}

/// The time that the counts of `(start, length)` spans are taken over. Their rates add up only
/// if they all ran together for most of the shortest.
fn length(spans: &[(f64, f64)]) -> f64 {
    let extremes = |figure: fn(&(f64, f64)) -> f64| {
        let figures = spans.iter().map(figure);
        figures.fold((f64::INFINITY, 0.0_f64), |(low, high), x| (low.min(x), high.max(x)))
    };
    let (first_start, last_start) = extremes(|(start, _)| *start);
    let (first_end, last_end) = extremes(|(start, length)| start + length);
    let (shortest, longest) = extremes(|(_, length)| *length);
    if first_end - last_start >= shortest / 2.0 { longest } else { last_end - first_start }
}

#[test]
fn spans_that_follow_each_other_share_no_time() {
    assert_eq!(length(&[(3.0, 1.0), (3.25, 1.0), (3.0, 0.75)]), 1.0);
    assert_eq!(length(&[(0.0, 0.25), (0.25, 0.25)]), 0.5);
}
