//! The live view. It is drawn only on a terminal, once a second, and leaves nothing behind.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io::IsTerminal;
use std::time::Duration;

use console::{Color, Style};

use super::printable;
use super::screen::Screen;
use super::sentences::place;
use super::units::{clock, grouped, millis, or_missing, per_second};
use crate::results::{Interval, Level, PlanSummary, Step, TargetSearch};

/// The seconds that a sparkline shows.
const HISTORY: usize = 40;
/// The columns ahead of a sparkline.
const LABELS: usize = 23;

struct View {
    screen: Screen,
    /// From 0 to 1. A search does not know how far it is.
    done: Option<f64>,
    stage: String,
    rates: VecDeque<Option<f64>>,
    p99s: VecDeque<Option<f64>>,
    status: BTreeMap<u16, u64>,
    completed: u64,
    not_ok: u64,
    failed: u64,
}

impl View {
    fn new(is_wanted: bool, done: Option<f64>, stage: &str) -> Self {
        Self {
            screen: Screen::new(is_wanted),
            done,
            stage: stage.into(),
            rates: VecDeque::new(),
            p99s: VecDeque::new(),
            status: BTreeMap::new(),
            completed: 0,
            not_ok: 0,
            failed: 0,
        }
    }

    fn drawn(self) -> Self {
        self.draw();
        self
    }

    fn add(&mut self, interval: &Interval) {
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
    }

    fn show(&mut self, done: Option<f64>, stage: String) {
        (self.done, self.stage) = (done, stage);
        self.draw();
    }

    fn draw(&self) {
        self.screen.draw(|width| {
            let trend = |name: &str, history: &VecDeque<Option<f64>>, show: fn(f64) -> String| {
                let latest = or_missing(history.front().copied().flatten(), show);
                let line = sparkline(history, width.saturating_sub(LABELS));
                format!("  {name:<8} {latest:>10}  {}", paint(Color::Cyan, &line))
            };
            let statuses = self.status.iter().map(|(status, count)| {
                let colour = if *status < 400 { Color::Green } else { Color::Red };
                format!("  {}: {}", paint(colour, &status.to_string()), grouped(*count as f64))
            });
            let errors = match [self.not_ok, self.failed].map(|count| grouped(count as f64)) {
                _ if self.not_ok + self.failed == 0 => "none".into(),
                [not_ok, failed] => paint(Color::Red, &format!("{not_ok} not ok, {failed} failed")),
            };
            vec![
                format!("  {}{}", self.done.map(progress_bar).unwrap_or_default(), self.stage),
                trend("ok/s", &self.rates, grouped),
                trend("p99", &self.p99s, millis),
                format!("  statuses{}", statuses.collect::<String>()),
                format!("  errors    {errors}"),
            ]
        });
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

/// From zero to the highest figure shown. `history` has the newest first.
fn sparkline(history: &VecDeque<Option<f64>>, width: usize) -> String {
    const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let shown = history.iter().take(width).rev();
    let most = shown.clone().flatten().fold(f64::MIN_POSITIVE, |most, figure| most.max(*figure));
    let level = |figure: f64| LEVELS[(figure / most * (LEVELS.len() - 1) as f64).round() as usize];
    shown.map(|figure| figure.map_or(' ', level)).collect()
}

/// The view of a sweep or a search. Its sparklines and counts carry on from run to run.
pub struct StudyProgress {
    view: RefCell<View>,
    /// Unknown in a sweep that adds rounds as it needs them.
    runs: Option<usize>,
}

impl StudyProgress {
    pub fn of_sweep(runs: Option<usize>, is_wanted: bool) -> Self {
        Self {
            view: View::new(is_wanted, runs.map(|_| 0.0), "waiting for the servers").drawn().into(),
            runs,
        }
    }

    pub fn of_search(is_wanted: bool) -> Self {
        Self { view: View::new(is_wanted, None, "starting").drawn().into(), runs: None }
    }

    pub fn show_run(
        &self,
        done: usize,
        left: Option<Duration>,
        target: &str,
        case: &str,
        level: Level,
    ) {
        let (of, at_most) =
            self.runs.map_or((String::new(), "at most "), |all| (format!(" of {all}"), ""));
        let left = left.map(|left| format!(", {at_most}{} left", clock(left))).unwrap_or_default();
        let place = printable(&place(target, case, level));
        let stage = format!("run {}{of}{left}: {place}", done + 1);
        self.view.borrow_mut().show(self.runs.map(|all| done as f64 / all as f64), stage);
    }

    pub fn show_interval(&self, interval: &Interval) {
        let mut view = self.view.borrow_mut();
        view.add(interval);
        view.draw();
    }

    pub fn show_step(&self, of: Option<&TargetSearch>, steps: &[Step], rate: f64) {
        let last = steps.last().map(|step| {
            format!(" ({} {})", grouped(step.rate), if step.passed { "passed" } else { "failed" })
        });
        let (step, rate, last) = (steps.len() + 1, grouped(rate), last.unwrap_or_default());
        let of = of.map(|row| printable(&super::searches::name(row)) + ", ").unwrap_or_default();
        self.view.borrow_mut().show(None, format!("{of}step {step}: trying {rate} a second{last}"));
    }
}

/// The view of one run.
pub struct Progress {
    view: View,
    plan: PlanSummary,
}

impl Progress {
    pub fn new(plan: PlanSummary, is_wanted: bool) -> Self {
        let stage = if plan.warmup_s > 0.0 { "warming up" } else { "starting" };
        let view = View::new(is_wanted, Some(0.0), stage);
        // Through a pipe such as `| tee`, the banner comes late and would land on a first frame.
        Self { view: if std::io::stdout().is_terminal() { view.drawn() } else { view }, plan }
    }

    pub fn show(&mut self, interval: &Interval) {
        self.view.add(interval);
        let elapsed = interval.start_s + interval.duration_s;
        let ended = (self.view.completed + self.view.failed) as f64;
        let time = |seconds| clock(Duration::from_secs_f64(seconds));
        let by_time = (self.plan.duration_s)
            .map(|limit| (elapsed / limit, format!("{} of {}", time(elapsed), time(limit))));
        let by_count = self.plan.requests.map(|limit| limit as f64).map(|limit| {
            (ended / limit, format!("{} of {} requests", grouped(ended), grouped(limit)))
        });
        let nearest = by_time.into_iter().chain(by_count).max_by(|a, b| a.0.total_cmp(&b.0));
        let (done, stage) = nearest.unwrap_or_else(|| (0.0, time(elapsed)));
        self.view.show(Some(done), stage);
    }
}
