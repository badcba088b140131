//! The charts of one run.

use std::time::Duration;

use super::{
    Axis, BLUE, CPU, Chart, Dot, GREEN, INK, LATENCY, MEMORY, ORANGE, PURPLE, Scale, Series, thin,
};
use crate::message::is_error_status;
use crate::metrics::Distribution;
use crate::render::details::status_name;
use crate::render::units::{clock, grouped, millis, per_second};
use crate::results::{FileError, Interval, RunResult, ServerUsage};

pub fn charts(run: &RunResult) -> Result<Vec<Chart>, FileError> {
    let own = [rate(run), latency(run), errors(run), spectrum(run)?, outcomes(run), steps(run)];
    Ok(own.into_iter().chain(watched(run)).collect())
}

fn line(
    run: &RunResult,
    (name, colour): (&str, usize),
    figure: impl Fn(&Interval) -> Option<f64>,
    show: fn(f64) -> String,
) -> Series {
    let heights: Vec<_> = run.intervals.iter().map(figure).collect();
    let dot = |index: usize| {
        let end = run.intervals[index].start_s + run.intervals[index].duration_s;
        Dot::new(heights[index], show).at(end, time_of(end))
    };
    Series::new(name, colour, thin::keep(&heights).into_iter().map(dot).collect())
}

fn rate_line(run: &RunResult, look: (&str, usize), count: fn(&Interval) -> u64) -> Series {
    let per_sec = |interval: &Interval| per_second(count(interval), interval.duration_s);
    line(run, look, per_sec, |rate| format!("{}/s", grouped(rate)))
}

fn over_time(run: &RunResult, title: &str, y: Axis, series: Vec<Series>) -> Chart {
    let note = match thin::is_needed(run.intervals.len()) {
        true => "The lowest and the highest second of each stretch.",
        false => "Second by second.",
    };
    let mut chart = Chart::lines(title, Axis::new("Time", Scale::Time), y, series).noting(note);
    if !chart.is_empty() && run.stages.len() > 1 {
        chart.series.push(stage_marks(run, chart.y.min, chart.y.max));
    }
    chart
}

/// An upright line where each stage after the first begins.
fn stage_marks(run: &RunResult, bottom: f64, top: f64) -> Series {
    let later = run.stages.iter().filter(|stage| stage.start_s > 0.0 && stage.duration_s > 0.0);
    let dots = later.flat_map(|stage| {
        [Some(bottom), Some(top), None]
            .map(|y| Dot::new(y, |_| stage.stage.clone()).at(stage.start_s, time_of(stage.start_s)))
    });
    Series { has_markers: false, ..Series::dashed("a stage begins", INK, 1, dots.collect()) }
}

fn time_of(seconds: f64) -> String {
    clock(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

fn rate(run: &RunResult) -> Chart {
    let mut series = vec![rate_line(run, ("ok", BLUE), |interval| interval.ok)];
    if run.requests.not_ok() > 0 {
        series.push(rate_line(run, ("all responses", ORANGE), |interval| interval.completed));
    }
    if let Some(profile) = run.plan.rate_profile() {
        // A shard's share of the stages is known by its highest rate.
        let share = run
            .plan
            .rate_end
            .filter(|_| !run.stages.is_empty())
            .map_or(1.0, |peak| peak / profile.peak());
        let asked = |at: &Interval| Some(share * profile.at(at.start_s + at.duration_s / 2.0));
        series.push(Series::dashed("asked for", INK, 2, line(run, ("", INK), asked, grouped).dots));
    }
    over_time(run, "Rate over time", Axis::new("Requests a second", Scale::Linear), series)
}

fn latency(run: &RunResult) -> Chart {
    let series = vec![
        line(run, ("p50", BLUE), |interval| interval.latency_ms.p50, millis),
        line(run, ("p99", ORANGE), |interval| interval.latency_ms.p99, millis),
        line(run, ("max", GREEN), |interval| interval.latency_ms.max, millis),
    ];
    over_time(run, "Latency over time", LATENCY, series)
}

fn errors(run: &RunResult) -> Chart {
    let series = vec![
        rate_line(run, ("not ok", ORANGE), |at| at.completed.saturating_sub(at.ok)),
        rate_line(run, ("failed", PURPLE), |at| at.failed),
    ];
    over_time(run, "Errors over time", Axis::new("Errors a second", Scale::Linear), series)
}

fn spectrum(run: &RunResult) -> Result<Chart, FileError> {
    let curve = |name, colour, encoded| {
        let samples = Distribution::decode(encoded)?;
        let dots = samples.spectrum().map(|step| {
            // 100% lies at infinity. The slowest of n samples stands at 1 in n.
            let one_in = (1.0 / (1.0 - step.fraction)).min(samples.count() as f64);
            let place = format!("{}%", (step.fraction * 1e8).round() / 1e6);
            Dot::new(Some(step.value as f64 / 1e6), millis).at(one_in, place)
        });
        Ok::<_, FileError>(Series::new(name, colour, dots.collect()))
    };
    let histograms = &run.histograms;
    let series = match histograms.service_ns {
        None => vec![curve("latency", BLUE, &histograms.latency_ns)?],
        Some(_) => vec![
            curve("from when it was due", BLUE, &histograms.latency_ns)?,
            curve("from its real send", ORANGE, &histograms.service_ns)?,
        ],
    };
    let x = Axis::new("Percentile, log scale", Scale::Percentile);
    let chart = Chart::lines("Latency by percentile", x, LATENCY, series);
    Ok(chart.noting(if run.requests.not_ok() > 0 { "Error responses count too." } else { "" }))
}

fn outcomes(run: &RunResult) -> Chart {
    let bar = |name: &str, colour, count: u64| {
        Series::new(name, colour, vec![Dot::new(Some(count as f64), grouped)])
    };
    let statuses = run.status.iter().map(|(status, count)| {
        bar(&status_name(*status), if is_error_status(*status) { ORANGE } else { BLUE }, *count)
    });
    let failures = run.errors.causes.iter().map(|(cause, n)| bar(cause.describe(), PURPLE, *n));
    let series = statuses.chain(failures).collect();
    Chart::bars("Statuses and failures", Axis::new("Requests", Scale::Linear), series)
}

fn steps(run: &RunResult) -> Chart {
    let bars = run.steps.iter().flat_map(|(name, step)| {
        [("p50", BLUE, step.latency_ms.p50), ("p99", ORANGE, step.latency_ms.p99)].map(
            |(rank, colour, figure)| {
                Series::new(&format!("{name} {rank}"), colour, vec![Dot::new(figure, millis)])
            },
        )
    });
    Chart::bars("Latency by step", LATENCY, bars.collect())
}

fn watched(run: &RunResult) -> [Chart; 2] {
    let bars = |dot: fn(&ServerUsage) -> Dot| {
        let usages = run.server.iter().enumerate();
        usages.map(|(colour, usage)| Series::new(&usage.name, colour, vec![dot(usage)])).collect()
    };
    [
        Chart::bars("CPU per request", CPU, bars(|of| Dot::new(of.cpu_ms_per_request, millis))),
        Chart::bars("Peak memory", MEMORY, bars(|of| Dot::of_bytes(of.peak_memory_bytes))),
    ]
}
