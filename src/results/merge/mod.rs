//! The shards of one run, as one result. Counts and histograms add up; no figure is averaged.

mod figures;
mod intervals;
mod part;
mod warnings;

pub use part::MergeError;
use part::Part;

use super::{Merged, MergedShard, RunResult, ShardRecord};

/// Merges the shards of one run, each with the name that an error gives it, such as its file's.
///
/// Rates are taken over the time from the first shard's start to the last one's end. With
/// `partial`, shards may be missing or have ended early, and the result says so. The result
/// has no verdicts on requirements.
pub fn merge(shards: &[(String, RunResult)], partial: bool) -> Result<RunResult, MergeError> {
    let parts = place(shards)?;
    let count = parts[0].shard.count;
    let is_here = |index: &u64| parts.binary_search_by_key(index, |part| part.shard.index).is_ok();
    let missing: Vec<u64> = (0..count).filter(|index| !is_here(index)).collect();
    let ended_early = parts.iter().find(|part| part.ended_early());
    match ended_early {
        _ if partial => {}
        _ if !missing.is_empty() => return Err(MergeError::Missing { missing, count }),
        Some(part) => return Err(MergeError::EndedEarly(part.shard.index, part.name.into())),
        None => {}
    }

    let whole = figures::add_up(&parts)?;
    Ok(RunResult {
        intervals: intervals::add_up(&parts)?,
        warnings: warnings::gather(&parts, &missing, whole.elapsed_s),
        merged: Some(Merged {
            count,
            partial: !missing.is_empty() || ended_early.is_some(),
            missing,
            shards: parts.iter().map(summarise).collect(),
        }),
        ..whole
    })
}

/// Checks that the shards are of one run, and sorts them by index. It gives at least one.
fn place(shards: &[(String, RunResult)]) -> Result<Vec<Part<'_>>, MergeError> {
    let mut parts = Vec::with_capacity(shards.len());
    for (name, run) in shards {
        let is_valid = |shard: &&ShardRecord| {
            crate::plan::Shard::new(shard.index, shard.count).is_ok()
                && shard.interval_latency_ns.len() == run.intervals.len()
        };
        let shard = run.shard.as_ref().filter(is_valid);
        let shard = shard.ok_or_else(|| MergeError::NotAShard(name.clone()))?;
        parts.push(Part { name, run, shard, start_s: shard.started_unix_s });
    }
    let first = parts.first().ok_or(MergeError::Empty)?;
    if let Some(other) = parts.iter().find(|part| !part.shard.is_of_same_run(first.shard)) {
        return Err(MergeError::DifferentRuns(first.name.into(), other.name.into()));
    }
    parts.sort_by_key(|part| part.shard.index);
    if let Some([a, b]) = parts.array_windows().find(|[a, b]| a.shard.index == b.shard.index) {
        return Err(MergeError::Twice(a.shard.index, a.name.into(), b.name.into()));
    }
    let earliest = parts.iter().map(|part| part.start_s).fold(f64::INFINITY, f64::min);
    parts.iter_mut().for_each(|part| part.start_s -= earliest);
    Ok(parts)
}

fn summarise(Part { run, shard, start_s, .. }: &Part) -> MergedShard {
    MergedShard {
        index: shard.index,
        host: shard.host.clone(),
        start_s: *start_s,
        elapsed_s: run.elapsed_s,
        late_s: shard.late_s,
        completed: run.requests.completed,
        ok: run.requests.ok,
        p99_ms: run.latency_ms.p99,
        warnings: run.warnings.clone(),
    }
}
