//! The seconds so far, as counters and histograms in Prometheus's text format.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::jsonl::RunTag;
use crate::metrics::{Distribution, Snapshot, Summaries, Tally, Timing};

/// The buckets of a histogram end at these times in nanoseconds, and at 10, 100 and so on times
/// them, up to 70 s.
const FIRST_DECADE: [u64; 6] = [100_000, 150_000, 200_000, 300_000, 500_000, 700_000];
const DECADES: u32 = 6;

/// Each family has its name, its type and its help text.
type Family<'a> = (&'a str, &'a str, &'a str);
const REQUESTS: Family = (
    "requests_total",
    "counter",
    "Requests that ended, by status. A failed one has the status none.",
);
const OK: Family = ("ok_requests_total", "counter", "Requests whose response passed.");
const ERRORS: Family =
    ("errors_total", "counter", "Requests that failed or were not ok, by cause.");
const BYTES: Family = ("bytes_total", "counter", "HTTP bytes with headers, inside TLS.");
const CONNECTIONS: Family =
    ("connections_opened_total", "counter", "Connections that were opened.");
const USERS: Family = ("users", "gauge", "Connections or users at work in the last second.");

/// Label names with their values, each as `name="value"`.
#[derive(Clone, Default)]
struct Labels(Vec<String>);

impl Labels {
    fn of(tag: &RunTag) -> Self {
        let none = Self::default();
        match tag {
            RunTag::OnlyRun => none,
            RunTag::Study { target, case, level, .. } => (none.with("target", target))
                .with("case", case)
                .with("connections", level.connections)
                .with("rate", level.rate.map(|rate| rate.to_string())),
            RunTag::Search { target, case, rate, .. } => {
                none.with("target", target).with("case", case).with("rate", rate.to_string())
            }
        }
    }

    /// A value is spelled as in the JSON result, and null gives no label.
    fn with(&self, name: &str, value: impl Serialize) -> Self {
        let text = match serde_json::json!(value) {
            serde_json::Value::Null => return self.clone(),
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        Self([&self.0[..], &[format!("{name}=\"{escaped}\"")]].concat())
    }
}

fn bounds() -> impl Iterator<Item = u64> {
    (0..DECADES).flat_map(|decade| FIRST_DECADE.map(|it| it * 10u64.pow(decade)))
}

/// Samples, as a histogram of Prometheus counts them.
struct Buckets {
    /// How many do not exceed each of the bounds.
    below: Vec<u64>,
    count: u64,
    sum_s: f64,
}

impl Buckets {
    fn of(samples: &Distribution) -> Self {
        let (mut values, count) = (samples.values().peekable(), samples.count());
        let below = bounds().scan(0, |below, bound| {
            while let Some((_, more)) = values.next_if(|(value, _)| *value <= bound) {
                *below += more;
            }
            Some(*below)
        });
        let sum_s = count as f64 * samples.mean().unwrap_or(0.0) / 1e9;
        Self { below: below.collect(), count, sum_s }
    }

    fn remove(&mut self, part: &Self) {
        (self.count, self.sum_s) = (self.count - part.count, (self.sum_s - part.sum_s).max(0.0));
        // A sample at a bound may be rounded to either side of it, and counts must never fall.
        let mut least = 0;
        for (ours, theirs) in self.below.iter_mut().zip(&part.below) {
            least = ours.saturating_sub(*theirs).clamp(least, self.count);
            *ours = least;
        }
    }
}

/// It holds each family's comment lines, and under them each series with its value.
#[derive(Default)]
pub struct Metrics(IndexMap<String, IndexMap<String, f64>>);

impl Metrics {
    pub fn add(&mut self, tag: &RunTag, second: &Snapshot) {
        let run = Labels::of(tag);
        let steps = Vec::from_iter(
            second
                .step_names
                .iter()
                .enumerate()
                .map(|(index, name)| (run.with("step", name), second.steps.get(&index))),
        );
        if steps.is_empty() {
            self.add_counts(&run, &second.tally);
        }
        for (step, tally) in &steps {
            self.add_counts(step, tally.unwrap_or(&Tally::default()));
        }
        for (timing, title, _) in Summaries::default().all() {
            let name = format!("{timing:?}_seconds").to_lowercase();
            let family = (&*name, "histogram", &*format!("{title}, in seconds."));
            let by_step = steps.iter().filter_map(|(step, tally)| Some((step, (*tally)?)));
            // Steps have only some of the timings.
            let mut parts =
                Vec::from_iter(by_step.filter(|(_, it)| it.timings[timing].count() > 0));
            if parts.is_empty() {
                parts.push((&run, &second.tally));
            }
            for (labels, tally) in parts {
                match timing {
                    Timing::Latency => self.add_latencies(family, labels, tally),
                    _ => self.add_samples(family, labels, &Buckets::of(&tally.timings[timing])),
                }
            }
        }
        for (direction, count) in [("read", second.bytes.read), ("written", second.bytes.written)] {
            *self.series(BYTES, "", &run.with("direction", direction)) += count as f64;
        }
        *self.series(CONNECTIONS, "", &run) += second.connections.opened as f64;
        // The runs before this one have no users left.
        self.family(USERS).clear();
        *self.series(USERS, "", &run) = second.users() as f64;
    }

    fn add_counts(&mut self, labels: &Labels, tally: &Tally) {
        let mut count = |family, labels: Labels, count: u64| {
            *self.series(family, "", &labels) += count as f64;
        };
        count(OK, labels.clone(), tally.requests.ok);
        count(REQUESTS, labels.with("status", "none"), tally.requests.failed);
        tally.status.iter().for_each(|(code, n)| count(REQUESTS, labels.with("status", code), *n));
        tally
            .errors
            .causes
            .iter()
            .for_each(|(why, n)| count(ERRORS, labels.with("cause", why), *n));
        tally.not_ok.iter().for_each(|(why, n)| count(ERRORS, labels.with("cause", why), *n));
    }

    fn add_latencies(&mut self, family: Family, labels: &Labels, tally: &Tally) {
        let mut usual = Buckets::of(&tally.timings[Timing::Latency]);
        for (status, samples) in &tally.unusual_latencies {
            let status = if *status == 0 { "none".into() } else { status.to_string() };
            let samples = Buckets::of(samples);
            self.add_samples(family, &labels.with("status", status), &samples);
            usual.remove(&samples);
        }
        self.add_samples(family, &labels.with("status", Tally::USUAL_STATUS), &usual);
    }

    fn add_samples(&mut self, family: Family, labels: &Labels, samples: &Buckets) {
        if samples.count == 0 {
            return;
        }
        for (bound, below) in bounds().zip(&samples.below) {
            let bucket = labels.with("le", (bound as f64 / 1e9).to_string());
            *self.series(family, "_bucket", &bucket) += *below as f64;
        }
        *self.series(family, "_bucket", &labels.with("le", "+Inf")) += samples.count as f64;
        *self.series(family, "_sum", labels) += samples.sum_s;
        *self.series(family, "_count", labels) += samples.count as f64;
    }

    fn family(&mut self, (name, kind, help): Family) -> &mut IndexMap<String, f64> {
        let comments = format!("# HELP throng_{name} {help}\n# TYPE throng_{name} {kind}");
        self.0.entry(comments).or_default()
    }

    fn series(&mut self, family: Family, suffix: &str, labels: &Labels) -> &mut f64 {
        let mut series = format!("throng_{}{suffix}", family.0);
        if !labels.0.is_empty() {
            series += &format!("{{{}}}", labels.0.join(","));
        }
        self.family(family).entry(series).or_default()
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(comments, series)| {
            writeln!(f, "{comments}")?;
            series.iter().try_for_each(|(name, value)| writeln!(f, "{name} {value}"))
        })
    }
}
