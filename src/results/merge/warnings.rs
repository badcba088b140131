//! The doubts about a merged run: its own, and those of its shards.

use std::collections::BTreeMap;

use super::part::Part;
use crate::results::shards::name_shards;
use crate::results::{Warning, WarningCode};

/// So many shards are quoted for one kind of warning. `merged.shards` has them all.
const MOST_QUOTED: usize = 8;

pub fn gather(parts: &[Part], missing: &[u64], elapsed_s: f64) -> Vec<Warning> {
    let mut warnings: Vec<Warning> =
        partial(parts, missing).into_iter().chain(apart(parts, elapsed_s)).collect();
    let mut by_code: BTreeMap<WarningCode, Vec<(&Part, &str)>> = BTreeMap::new();
    for part in parts {
        for warning in &part.run.warnings {
            by_code.entry(warning.code).or_default().push((part, &warning.message));
        }
    }
    for (code, said) in by_code {
        let (quoted, others) = said.split_at(said.len().min(MOST_QUOTED));
        warnings.extend(quoted.iter().map(|(Part { shard, .. }, message)| {
            Warning::new(code, format!("shard {} on {}: {message}", shard.index, shard.host))
        }));
        if !others.is_empty() {
            let others =
                name_shards(&Vec::from_iter(others.iter().map(|(part, _)| part.shard.index)));
            warnings
                .push(Warning::new(code, format!("{others} too; see merged.shards in the JSON")));
        }
    }
    warnings
}

fn partial(parts: &[Part], missing: &[u64]) -> Option<Warning> {
    let early = parts.iter().filter(|part| part.ended_early()).map(|part| part.shard.index);
    let gaps: Vec<String> = [(missing, "missing"), (&Vec::from_iter(early), "ended early")]
        .into_iter()
        .filter(|(shards, _)| !shards.is_empty())
        .map(|(shards, how)| format!("{} {how}", name_shards(shards)))
        .collect();
    (!gaps.is_empty()).then(|| {
        let (gaps, count) = (gaps.join("; "), parts[0].shard.count);
        let message = format!(
            "this is a part of a run of {count} shards ({gaps}), so its counts and rates are not the whole run's"
        );
        Warning::new(WarningCode::PartialResult, message)
    })
}

fn apart(parts: &[Part], elapsed_s: f64) -> Option<Warning> {
    const TOLERATED: f64 = 0.01;
    let last = parts.iter().max_by(|a, b| a.start_s.total_cmp(&b.start_s))?;
    let together_s = parts.iter().map(Part::end_s).fold(f64::INFINITY, f64::min) - last.start_s;
    (last.start_s > TOLERATED * elapsed_s).then(|| {
        let together = match together_s > 0.0 {
            true => format!("all ran together for only {together_s:.3}s"),
            false => "they never all ran together (a file may be left from an earlier run)".into(),
        };
        let message = format!(
            "shard {} began {:.3}s after the first, and {together}, so rates are taken over the {elapsed_s:.3}s \
             from the first start to the last end; give every shard the same --start-at, far enough ahead",
            last.shard.index, last.start_s
        );
        Warning::new(WarningCode::ShardsApart, message)
    })
}
