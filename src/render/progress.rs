//! The live view. It is drawn only on a terminal, once a second, and leaves nothing behind.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use console::{Color, Style};

use super::printable;
use super::sentences::place;
use super::units::{clock, grouped, millis, or_missing, per_second};
use crate::message::is_error_status;
use crate::results::{Interval, PlanSummary, Step, TargetSearch};
use crate::study::Slot;

/// The seconds that a sparkline shows.
const HISTORY: usize = 40;
/// The columns ahead of a sparkline.
const LABELS: usize = 23;

/// The view's first line.
#[derive(Clone, Default)]
pub struct Heading {
    /// From 0 to 1. A search does not know how far it is.
    done: Option<f64>,
    text: String,
    /// The heading of a command's only run follows its seconds.
    plan: Option<PlanSummary>,
}

impl Heading {
    pub fn of_run(plan: PlanSummary) -> Self {
        let text = if plan.warmup_s > 0.0 { "warming up" } else { "starting" };
        Self { done: Some(0.0), text: text.into(), plan: Some(plan) }
    }

    /// The heading that is shown until a study's first run.
    pub fn of_wait(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// `runs` is unknown in a sweep that adds rounds as it needs them.
    pub fn of_sweep(
        slot: Slot<'_>,
        done: usize,
        runs: Option<usize>,
        left: Option<Duration>,
    ) -> Self {
        let (of, at_most) =
            runs.map_or((String::new(), "at most "), |all| (format!(" of {all}"), ""));
        let left = left.map(|left| format!(", {at_most}{} left", clock(left))).unwrap_or_default();
        let place = printable(&place(&slot.target.name, &slot.case.name, slot.level()));
        let text = format!("run {}{of}{left}: {place}", done + 1);
        Self { done: runs.map(|all| done as f64 / all as f64), text, plan: None }
    }

    pub fn of_step(of: Option<&TargetSearch>, steps: &[Step], rate: f64) -> Self {
        let last = steps.last().map(|step| {
            format!(" ({} {})", grouped(step.rate), if step.passed { "passed" } else { "failed" })
        });
        let (step, rate, last) = (steps.len() + 1, grouped(rate), last.unwrap_or_default());
        let of = of.map(|row| printable(&super::searches::name(row)) + ", ").unwrap_or_default();
        Self { text: format!("{of}step {step}: trying {rate} a second{last}"), ..Self::default() }
    }

    pub fn is_of_only_run(&self) -> bool {
        self.plan.is_some()
    }

    /// Shows the limit that is nearest, `elapsed` seconds in and with `ended` requests.
    fn advance(&mut self, elapsed: f64, ended: f64) {
        let Some(plan) = &self.plan else { return };
        let time = |seconds| clock(Duration::from_secs_f64(seconds));
        let by_time = (plan.duration_s)
            .map(|limit| (elapsed / limit, format!("{} of {}", time(elapsed), time(limit))));
        let by_count = plan.requests.map(|limit| limit as f64).map(|limit| {
            (ended / limit, format!("{} of {} requests", grouped(ended), grouped(limit)))
        });
        let nearest = by_time.into_iter().chain(by_count).max_by(|a, b| a.0.total_cmp(&b.0));
        let (done, text) = nearest.unwrap_or_else(|| (0.0, time(elapsed)));
        (self.done, self.text) = (Some(done), text);
    }
}

/// What the view shows. In a study, its sparklines and counts carry on from run to run.
#[derive(Clone, Default)]
pub struct Progress {
    pub heading: Heading,
    rates: VecDeque<Option<f64>>,
    p99s: VecDeque<Option<f64>>,
    status: BTreeMap<u16, u64>,
    completed: u64,
    not_ok: u64,
    failed: u64,
}

impl Progress {
    pub fn add(&mut self, interval: &Interval) {
        let rate = per_second(interval.ok, interval.duration_s);
        for (history, figure) in
            [(&mut self.rates, rate), (&mut self.p99s, interval.latency_ms.p99)]
        {
            history.push_front(figure);
            history.truncate(HISTORY);
        }
        for (status, count) in &interval.status {
            *self.status.entry(*status).or_default() += count;
        }
        self.completed += interval.completed;
        self.not_ok += interval.completed.saturating_sub(interval.ok);
        self.failed += interval.failed;
        let ended = self.completed + self.failed;
        self.heading.advance(interval.start_s + interval.duration_s, ended as f64);
    }

    pub fn lines(&self, width: usize) -> Vec<String> {
        let Heading { done, text, .. } = &self.heading;
        let trend = |name: &str, history: &VecDeque<Option<f64>>, show: fn(f64) -> String| {
            let latest = or_missing(history.front().copied().flatten(), show);
            let line = sparkline(history, width.saturating_sub(LABELS));
            format!("  {name:<8} {latest:>10}  {}", paint(Color::Cyan, &line))
        };
        let statuses = self.status.iter().map(|(status, count)| {
            let colour = if is_error_status(*status) { Color::Red } else { Color::Green };
            format!("  {}: {}", paint(colour, &status.to_string()), grouped(*count as f64))
        });
        let errors = match [self.not_ok, self.failed].map(|count| grouped(count as f64)) {
            _ if self.not_ok + self.failed == 0 => "none".into(),
            [not_ok, failed] => paint(Color::Red, &format!("{not_ok} not ok, {failed} failed")),
        };
        vec![
            format!("  {}{text}", done.map(progress_bar).unwrap_or_default()),
            trend("ok/s", &self.rates, grouped),
            trend("p99", &self.p99s, millis),
            format!("  statuses{}", statuses.collect::<String>()),
            format!("  errors    {errors}"),
        ]
    }
}

/// `console` leaves the colour out under `NO_COLOR`.
fn paint(colour: Color, text: &str) -> String {
    Style::new().for_stderr().fg(colour).apply_to(text).to_string()
}

fn progress_bar(done: f64) -> String {
    const WIDTH: usize = 18;
    format!("[{:<WIDTH$}] ", "=".repeat((done.clamp(0.0, 1.0) * WIDTH as f64) as usize))
}

/// The bars run from zero to the highest figure shown. `history` has the newest first.
fn sparkline(history: &VecDeque<Option<f64>>, width: usize) -> String {
    const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let shown = history.iter().take(width).rev();
    let most = shown.clone().flatten().fold(f64::MIN_POSITIVE, |most, figure| most.max(*figure));
    let level = |figure: f64| LEVELS[(figure / most * (LEVELS.len() - 1) as f64).round() as usize];
    shown.map(|figure| figure.map_or(' ', level)).collect()
}
