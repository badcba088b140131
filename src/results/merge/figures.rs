//! The figures of the whole run.

use super::part::{MergeError, Part};
use crate::metrics::Snapshot;
use crate::results::run::seconds;
use crate::results::{Generator, PlanSummary, RunResult, parallel};

pub fn add_up(parts: &[Part]) -> Result<RunResult, MergeError> {
    /// So many groups of shards are decoded side by side, one shard of each at a time.
    const GROUPS: usize = 16;
    let groups: Vec<&[Part]> = parts.chunks(parts.len().div_ceil(GROUPS)).collect();
    let mut total = Snapshot::default();
    for group in parallel::map(&groups, |group| snapshot_of(group)) {
        total.merge(&group?);
    }

    let runs = || parts.iter().map(|part| part.run);
    let first = parts.iter().min_by(|a, b| a.start_s.total_cmp(&b.start_s)).expect("there is one");
    let whole = &first.shard.whole_plan;
    let plan = PlanSummary {
        threads: runs().map(|run| run.plan.threads).sum(),
        seed: whole.seed.filter(|_| runs().all(|run| run.plan.seed == whole.seed)),
        ..whole.clone()
    };
    let io = first.run.generator.io.filter(|io| runs().all(|run| run.generator.io == Some(*io)));
    let steps: Vec<&str> = first.run.steps.keys().map(String::as_str).collect();
    Ok(RunResult {
        label: first.run.label.clone(),
        url: first.run.url.clone(),
        started_at: first.run.started_at.clone(),
        interrupted: runs().any(|run| run.interrupted),
        aborted: runs().any(|run| run.aborted),
        scheduled_s: runs().filter_map(|run| run.scheduled_s).reduce(f64::max),
        generator: Generator::new(io, &total),
        environment: first.run.environment.clone(),
        ..RunResult::from_snapshot(plan, &total, &steps)
    })
}

fn snapshot_of(parts: &[Part]) -> Result<Snapshot, MergeError> {
    let mut sum = Snapshot::default();
    for part in parts {
        sum.merge(&part.run.to_snapshot(seconds(part.start_s)).map_err(part.damaged())?);
    }
    Ok(sum)
}
