//! What only the order of a row's runs shows: an outage, a trend, or work that another target left.

use super::pooled::Pooled;
use super::samples::{self, Figure, Pairs};
use super::statistics;
use super::warnings::warnings;
use crate::plan::Plan;
use crate::results::{RunResult, Sample, Warning, WarningCode};

/// An outage that no single run holds. It is judged as in a run of the default length.
pub fn outage(samples: &[Sample], sum: &RunResult) -> Option<Warning> {
    /// The server is taken to be out between two runs as well, for at most this long.
    const LONGEST_GAP_S: f64 = 1.0;
    let gap = |[before, after]: [&Sample; 2]| {
        let [from, to] = [before, after].map(|it| humantime::parse_rfc3339(&it.started_at).ok());
        let apart = to?.duration_since(from?).ok()?.as_secs_f64();
        Some((apart - before.elapsed_s).clamp(0.0, LONGEST_GAP_S))
    };
    let (mut longest_s, mut so_far) = (0.0_f64, 0.0);
    for (place, sample) in samples.iter().enumerate() {
        let before = place.checked_sub(1).map(|place| &samples[place]);
        let after_empty = before.filter(|before| before.ok == 0);
        // A run with ok requests adds its own silence, at the start or the end of such a stretch.
        so_far += match after_empty {
            _ if sample.ok > 0 => sample.longest_outage_s,
            Some(before) => sample.elapsed_s + gap([before, sample]).unwrap_or(0.0),
            None => sample.elapsed_s,
        };
        if sample.ok == 0 || after_empty.is_some() {
            longest_s = longest_s.max(so_far);
        }
        if sample.ok > 0 {
            so_far = sample.longest_outage_s;
        }
    }
    let message = format!(
        "for {longest_s:.1}s, over several runs, requests were waiting or failing and none was ok; \
         see the server's log"
    );
    as_outage(longest_s, sum, message)
}

/// A warning with `message`, if a run like this one would have an outage after so long a silence.
pub fn as_outage(silent_s: f64, like: &RunResult, message: String) -> Option<Warning> {
    let mut run = RunResult { stalls: like.stalls, ..RunResult::default() };
    run.elapsed_s = like.elapsed_s.min(Plan::DEFAULT_DURATION.as_secs_f64());
    run.stalls.longest_outage_ms = Some(silent_s * 1000.0);
    let outage = warnings(&run).into_iter().find(|warning| warning.code == WarningCode::Outage);
    outage.map(|warning| Warning { message, ..warning })
}

fn speed_of(row: &Pooled) -> (Figure, &'static str) {
    if row.is_paced() { (Figure::P50, "p50") } else { (Figure::Throughput, "ok/s") }
}

/// A lasting change in the row's speed. The machine's noise can hide one that shows against `base`.
pub fn trend(row: &Pooled, base: Option<&Pooled>) -> Option<Warning> {
    const STRETCHES: usize = 8;
    const LEAST_CHANGE: f64 = 1.05;
    let (figure, name) = speed_of(row);
    let change = |values: Vec<f64>| {
        let factor = (values.len() == STRETCHES).then(|| statistics::trend(&values))??;
        (factor.max(1.0 / factor) >= LEAST_CHANGE).then_some(factor)
    };
    if row.samples.len() < STRETCHES {
        return None;
    }
    let own = change(samples::stretches(&Vec::from_iter(&row.samples), STRETCHES, figure));
    let (factor, against) = match own {
        Some(factor) => (factor, ""),
        None => {
            let pairs = row.pairs(base.filter(|base| !base.has(WarningCode::Trend))?)?;
            (change(pairs.stretches(STRETCHES, figure))?, " against the baseline's")
        }
    };
    let message = format!(
        "its {name} {} by {:.0}%{against} from the first rounds to the last, so its figures depend \
         on how long it is run; warm it for longer first, or give the target a reset command",
        if factor > 1.0 { "rose" } else { "fell" },
        100.0 * (factor - 1.0).abs()
    );
    Some(Warning::new(WarningCode::Trend, message))
}

/// Short runs go in one order in even rounds and in the reverse in odd ones, so a row follows
/// another target in each. Its speed in the two differs if one of those leaves work behind.
pub fn carry_over(row: &Pooled) -> Option<Warning> {
    const LEAST_PAIRS: usize = 4;
    const LEAST_EFFECT: f64 = 0.03;
    let neighbours = row.samples.array_windows();
    let pairs: Pairs = (neighbours.filter(|[a, b]| a.round % 2 == 0 && b.round == a.round + 1))
        .map(|[even, odd]| (even, odd))
        .collect();
    if !row.has_short_runs() || pairs.count() < LEAST_PAIRS {
        return None;
    }
    let (figure, name) = speed_of(row);
    let ratio = pairs.ratio(figure);
    let (effect, margin) = (ratio.value?.ln().abs(), (ratio.high? / ratio.value?).ln());
    let message = format!(
        "its {name} differs by {:.0}% with the target that ran before it, so one leaves work \
         behind; give longer runs with -d",
        100.0 * effect.exp_m1()
    );
    (effect > LEAST_EFFECT.max(margin * statistics::verdict_caution(pairs.count())))
        .then(|| Warning::new(WarningCode::CarryOver, message))
}
