//! Whether two points asked the same question and got the same kind of answer. Each public
//! function says in words how they differ, if they do.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::pooled::Pooled;
use crate::results::{Difference, Record};

/// A point's level holds these, and the threads follow from it.
const LEVEL: [&str; 3] = ["connections", "rate", "threads"];
/// Figures are per second, so runs of other lengths can still be repeats.
pub const LENGTH: [&str; 3] = ["duration", "requests", "warmup"];
/// How a server is reached is part of a target, and targets are meant to differ.
const ROUTE: [&str; 12] = [
    "http2",
    "client",
    "streams",
    "unix_socket",
    "connect_to",
    "proxy",
    "bind",
    "insecure",
    "cacert",
    "cert",
    "key",
    "tool",
];

/// What both runs recorded and do not share, such as `method: GET against POST`.
fn differences(ours: &Record, theirs: &Record, ignored: &[&str]) -> Option<String> {
    let mut all = match (ours, theirs) {
        (Record::Whole(ours), Record::Whole(theirs)) => ours.plan.differences(&theirs.plan),
        _ => Vec::new(),
    };
    let flags = |run: &Record| match run {
        Record::Partial(run) if ours.tool() == theirs.tool() => {
            run.plan.request_flags.as_ref().map(|flags| format!("\"{flags}\""))
        }
        _ => None,
    };
    for (key, values) in [
        ("tool", [ours, theirs].map(|run| Some(run.tool().to_string()))),
        ("path", [ours, theirs].map(Record::path)),
        ("flags", [ours, theirs].map(flags)),
    ] {
        if let [Some(ours), Some(theirs)] = values {
            all.extend((ours != theirs).then(|| Difference { key: key.into(), ours, theirs }));
        }
    }
    all.retain(|Difference { key, .. }| !LEVEL.iter().chain(ignored).any(|ignored| ignored == key));
    (!all.is_empty()).then(|| Vec::from_iter(all.iter().map(ToString::to_string)).join("; "))
}

/// The settings that keep two runs of one name from being repeats.
pub fn repeats_differ(ours: &Record, theirs: &Record) -> Option<String> {
    differences(ours, theirs, &LENGTH)
}

pub fn settings(row: &Pooled, base: &Pooled) -> Option<String> {
    let (ours, theirs) = (row.point.level, base.point.level);
    let is_known = ours.connections.and(theirs.connections).is_some();
    if ours != theirs && is_known || row.is_paced() != base.is_paced() {
        return Some("its load level is not the baseline's; run both at the same one".into());
    }
    let [ours, theirs] =
        [row, base].map(|side| side.records().find(|run| run.ok_per_sec().is_some()));
    let is_chosen = row.runs.iter().chain(&base.runs).any(|run| run.has_chosen_length());
    let ignored = [&ROUTE[..], if is_chosen { &LENGTH } else { &[] }].concat();
    let differences = differences(ours?, theirs?, &ignored)?;
    Some(format!("its settings are not the baseline's ({differences}); run both alike"))
}

/// The replies to one kind of request.
#[derive(Default)]
struct Replies {
    /// Those with a status below 400.
    by_status: BTreeMap<u16, f64>,
    ok: f64,
    ended: f64,
}

impl Replies {
    /// Those of the whole run under no name, or else those of each step. A failing step changes the
    /// mix of the whole, and so does a faster server where some steps are taken once.
    fn by_step<'a>(side: &Pooled<'a>) -> IndexMap<&'a str, Self> {
        let mut all: IndexMap<&str, Self> = IndexMap::new();
        let mut add = |step, status: &BTreeMap<u16, u64>, ok: u64, errors: u64| {
            let replies = all.entry(step).or_default();
            replies.ok += ok as f64;
            replies.ended += ok as f64 + errors as f64;
            for (status, count) in status.range(..400) {
                *replies.by_status.entry(*status).or_default() += *count as f64;
            }
        };
        for record in side.records() {
            let steps = record.whole().map(|run| &run.steps).filter(|steps| !steps.is_empty());
            for (name, step) in steps.into_iter().flatten() {
                add(name, &step.status, step.requests.ok, step.requests.errors());
            }
            if let (None, Some(status), Some((errors, ended))) =
                (steps, record.status(), record.errors())
            {
                add("", status, ended.saturating_sub(errors), errors);
            }
        }
        all
    }

    /// The ok replies that are known to be redirects, or known not to be.
    fn surely(&self, redirects: bool) -> f64 {
        let count = |(_, count): (&u16, &f64)| *count;
        let rejected = (self.by_status.values().sum::<f64>() - self.ok).max(0.0);
        let statuses = if redirects { 300..400 } else { 0..300 };
        (self.by_status.range(statuses).map(count).sum::<f64>() - rejected).max(0.0)
    }

    /// Whether it redirects where `other` gives content. An error may stand for either kind.
    fn redirects_more_than(&self, other: &Self) -> bool {
        /// How far a random mix of requests moves the shares, besides the error of counting.
        const DRIFT: f64 = 0.1;
        let (redirects, content) = (self.surely(true), other.surely(false));
        let overlap = redirects / self.ended + content / other.ended - 1.0;
        redirects > 0.0 && content > 0.0 && (redirects, content) == (self.ok, other.ok)
            || overlap > DRIFT + self.ended.min(other.ended).powf(-0.5)
    }

    /// Such as `301`, or `200 (60%) and 301 (40%)`.
    fn describe(&self) -> String {
        let all: f64 = self.by_status.values().sum();
        let each = self.by_status.iter().map(|(status, count)| match self.by_status.len() {
            1 => status.to_string(),
            _ => format!("{status} ({:.0}%)", 100.0 * count / all),
        });
        each.collect::<Vec<_>>().join(" and ")
    }
}

pub fn statuses(row: &Pooled, base: &Pooled) -> Option<String> {
    let theirs = Replies::by_step(base);
    Replies::by_step(row).iter().find_map(|(step, ours)| {
        let theirs = theirs.get(step)?;
        (ours.redirects_more_than(theirs) || theirs.redirects_more_than(ours)).then(|| {
            format!(
                "it answers {}{} where {} answers {}; give both a URL that serves the same thing",
                if step.is_empty() { String::new() } else { format!("the step {step} with ") },
                ours.describe(),
                base.point.target,
                theirs.describe()
            )
        })
    })
}

pub fn sizes(row: &Pooled, base: &Pooled) -> Option<String> {
    const FACTOR: f64 = 3.0;
    /// Headers alone differ by less.
    const LEAST_BYTES: f64 = 512.0;
    /// With more errors, the mean is no longer the size of an ok reply.
    const MOST_ERRORS: f64 = 0.1;
    let size = |side: &Pooled| {
        let runs = || side.records().filter_map(Record::whole);
        let replies: f64 = runs().map(|run| run.requests.completed as f64).sum();
        let bytes: f64 = runs().map(|run| run.bytes.read as f64).sum();
        (replies > 0.0 && side.point.error_share? < MOST_ERRORS).then_some(bytes / replies)
    };
    let (ours, theirs) = (size(row)?, size(base)?);
    (ours.max(theirs) >= FACTOR * ours.min(theirs) && (ours - theirs).abs() >= LEAST_BYTES).then(|| {
        format!(
            "its replies average {ours:.0} bytes and {}'s {theirs:.0}; check that both serve the same thing",
            base.point.target
        )
    })
}
