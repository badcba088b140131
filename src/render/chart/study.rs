//! The charts of a study. Those of a case are lines against load, or bars if the load does not vary.

use super::look::Colours;
use super::{Axis, CPU, Chart, Dot, ERROR_SHARE, LATENCY, MEMORY, OK_RATE, Scale, Series};
use crate::analysis::ranking::{Ranking, standing_rows};
use crate::analysis::{group_by, is_held_back};
use crate::render::cells::{latency, parameter, parameter_names, rate, ratio};
use crate::render::overview::reason_in_words;
use crate::render::printable;
use crate::render::sentences::{at_level, covers, load, on_connections, place, rate_of};
use crate::render::units::{grouped, millis, significant};
use crate::results::{
    Bound, DEFAULT_CASE, Estimate, Level, Load, Point, Ratio, ServerUsage, Speed, StudyResult,
    Verdict,
};

/// What stands on the x axis.
#[derive(Clone, Copy, PartialEq)]
enum Layout<'a> {
    /// The chart has no x axis: the load does not vary, or some tool did not record it.
    Bars,
    Connections,
    /// If connections vary at one rate, each count has a line.
    Rate {
        by_connections: bool,
    },
    /// A number in a matrix. Its combinations that differ only in this one make a line.
    Parameter(&'a str),
}

impl Layout<'_> {
    fn of(points: &[&Point]) -> Self {
        let lines = group_by(points, |point| &point.target).len();
        let places = group_by(points, |point| (&point.target, rate_of(point.level))).len();
        let layout = match (places > lines, points.len() > places) {
            (true, by_connections) => Self::Rate { by_connections },
            (false, true) => Self::Connections,
            (false, false) => Self::Bars,
        };
        if points.iter().all(|point| layout.place(point).is_some()) { layout } else { Self::Bars }
    }

    /// The point's place on the x axis. It is above zero, since the axis may be logarithmic.
    fn place(self, point: &Point) -> Option<(f64, Load)> {
        let place = match self {
            Self::Bars | Self::Parameter(_) => None,
            Self::Connections => point.level.connections.map(|n| (n as f64, Load::Connections(n))),
            Self::Rate { .. } if point.level.rate_end.is_some() => None,
            Self::Rate { .. } => point.level.rate.map(|rate| (rate, Load::Rate(rate))),
        };
        place.filter(|(x, _)| *x > 0.0)
    }

    /// What tells this point's line or bar from the others of its target.
    fn variant(self, point: &Point) -> String {
        match self {
            Self::Bars => at_level(point.level),
            Self::Rate { by_connections: true } => at_level(Level { rate: None, ..point.level }),
            _ => String::new(),
        }
    }
}

struct Case<'a> {
    study: &'a StudyResult,
    points: &'a [&'a Point],
    colours: &'a Colours<'a>,
    layout: Layout<'a>,
}

/// One figure of a point. A point may have several, such as one for each watched process.
struct Datum<'a> {
    point: &'a Point,
    part: Option<&'a str>,
    dot: Dot,
}

/// The charts of one case, with the most informative first.
pub fn charts(study: &StudyResult, points: &[&Point], colours: &Colours) -> Vec<Chart> {
    let case = Case { study, points, colours, layout: Layout::of(points) };
    let [p50, p99] = case.latencies();
    let throughput = case.throughput();
    let errors = case.by_point("Errors", ERROR_SHARE, |point| Dot::of_share(point.error_share));
    // At a fixed rate, healthy servers all have the same throughput.
    let is_paced = points.iter().all(|point| point.level.rate.is_some());
    let [first, last] = if is_paced { [p50, throughput] } else { [throughput, p50] };
    let charts = case.by_parameters().into_iter().chain([first, p99, errors]);
    let charts = charts.chain(case.knee()).chain([last]);
    let charts = charts.chain(case.ratios()).chain(case.usage()).chain([case.cost()]);
    charts.filter(|chart| !chart.is_empty()).collect()
}

/// A bar for each target of a case, the fastest first.
pub fn ranking(case: &str, ranking: &Ranking, colours: &Colours) -> Chart {
    let bars = ranking.places.iter().map(|place| {
        let row = place.rows[0];
        let mut dot =
            if ranking.is_paced { latency_dot(row.latency_ms.p50) } else { rate_dot(row) };
        if is_held_back(row) {
            dot.text.insert_str(0, if ranking.is_paced { "≤ " } else { "≥ " });
        }
        bar(colours, place.target, Dot { place: at_level(row.level).trim().into(), ..dot })
    });
    let left_out = ranking.unranked.iter().map(|of| {
        bar(colours, of.target, Dot { text: reason_in_words(of.reason).into(), ..Dot::default() })
    });
    let bars: Vec<Series> = bars.chain(left_out).collect();
    let is_bound = super::dots(&bars).any(|dot| dot.text.starts_with(['≤', '≥']));
    let (y, note, bound) = match ranking.is_paced {
        true => (LATENCY, "p50 at the highest rate.", "≤: throng was the limit."),
        false => (OK_RATE, "Each target at its peak.", "≥: throng was the limit."),
    };
    let chart = Chart::bars(case, y, bars).noting(if is_bound { bound } else { "" }).noting(note);
    Chart { is_ranking: true, ..chart }
}

fn bar(colours: &Colours, target: &str, dot: Dot) -> Series {
    Series::new(target, colours.place(target), vec![dot])
}

/// A parameter's value, if it has a place on an axis.
fn number(point: &Point, name: &str) -> Option<f64> {
    point.parameters.get(name)?.as_f64().filter(|value| *value >= 0.0)
}

fn latency_dot(figure: Option<f64>) -> Dot {
    Dot::new(figure, |value| latency(Some(value)))
}

fn rate_dot(point: &Point) -> Dot {
    let Estimate { mean, low, high } = point.ok_per_sec;
    Dot { y: mean, whisker: low.zip(high), text: rate(point.ok_per_sec), ..Dot::default() }
}

fn whisker_note(chart: Chart) -> Chart {
    let has_any = super::dots(&chart.series).any(|dot| dot.whisker.is_some());
    chart.noting(if has_any { "Whiskers are 95% intervals." } else { "One run gives no interval." })
}

impl<'a> Case<'a> {
    fn series(&self, data: Vec<Datum>) -> Vec<Series> {
        let mut series = Vec::new();
        let mut targets = group_by(data, |datum| self.line_name(datum.point));
        targets.sort_by_key(|own| self.colours.place(&own[0].point.target));
        for own in targets {
            let has_variants = own.iter().any(|other| other.point.level != own[0].point.level);
            let is_unlike = own.iter().any(|other| other.point.verdict == Verdict::Unlike);
            let unlike = if is_unlike { " (unlike)" } else { "" };
            let name = |Datum { point, part, .. }: &Datum| {
                let part = part.map(|part| format!(" ({part})")).unwrap_or_default();
                let variant = if has_variants { self.layout.variant(point) } else { String::new() };
                format!("{}{part}{variant}{unlike}", self.line_name(point))
            };
            let colour = self.colours.place(&own[0].point.target);
            for (dash, line) in group_by(own, name).into_iter().enumerate() {
                let name = name(&line[0]);
                let dots = line.into_iter().map(|datum| datum.dot).collect();
                series.push(Series::dashed(&name, colour, dash, dots));
            }
        }
        series
    }

    /// The target's name, without the parameter that is on the axis.
    fn line_name(&self, point: &Point) -> String {
        let (Layout::Parameter(axis), Some(variant)) =
            (self.layout, self.study.matrix.get(&point.target))
        else {
            return point.target.clone();
        };
        let others = point.parameters.keys().filter(|name| *name != axis);
        others.fold(variant.of.clone(), |all, name| {
            format!("{all} {name}={}", parameter(point, name))
        })
    }

    fn chart(&self, title: &str, y: Axis, data: Vec<Datum>) -> Chart {
        let (title, x_title) = match self.layout {
            Layout::Bars => return Chart::bars(title, y, self.series(data)),
            Layout::Connections => (title.into(), "Connections"),
            Layout::Rate { .. } => (title.into(), "Requests a second asked for"),
            Layout::Parameter(name) => (format!("{title} by {name}"), name),
        };
        let placed = data.into_iter().filter_map(|datum| {
            let Datum { point, .. } = datum;
            let (x, place) = match self.layout {
                Layout::Parameter(name) => {
                    (number(point, name)?, place(&point.target, DEFAULT_CASE, point.level))
                }
                layout => layout.place(point).map(|(x, level)| (x, load(level)))?,
            };
            Some(Datum { dot: datum.dot.at(x, place), ..datum })
        });
        let x_title = printable(x_title);
        Chart::lines(&title, Axis::new(&x_title, Scale::Levels), y, self.series(placed.collect()))
    }

    fn throughput(&self) -> Chart {
        whisker_note(self.by_point("Throughput", OK_RATE, rate_dot))
    }

    fn latencies(&self) -> [Chart; 2] {
        [
            self.by_point("Median latency (p50)", LATENCY, |at| latency_dot(at.latency_ms.p50)),
            self.by_point("Tail latency (p99)", LATENCY, |at| latency_dot(at.latency_ms.p99)),
        ]
    }

    /// Speed, tail and memory against each number that a matrix varies, from the ranking's rows.
    fn by_parameters(&self) -> Vec<Chart> {
        let rows = standing_rows(self.study, &self.points[0].case);
        let is_paced = rows.iter().all(|row| row.level.rate.is_some());
        let mut charts = Vec::new();
        for name in parameter_names(self.study) {
            let mut own =
                Vec::from_iter(rows.iter().filter_map(|row| Some((number(row, name)?, *row))));
            own.sort_by(|a, b| a.0.total_cmp(&b.0));
            if own.iter().all(|(value, _)| *value == own[0].0) {
                continue;
            }
            let points = &Vec::from_iter(own.into_iter().map(|(_, row)| row));
            let case = Case { points, layout: Layout::Parameter(name), ..*self };
            let ([p50, p99], [_, memory, _]) = (case.latencies(), case.usage());
            let (speed, note) = match is_paced {
                true => (p50, "At the highest rate."),
                false => (case.throughput(), "At the peak."),
            };
            let note = if self.layout == Layout::Bars { "" } else { note };
            charts.extend([speed, p99, memory].map(|chart| chart.noting(note)));
        }
        charts
    }

    fn data(&self, dot: impl Fn(&Point) -> Dot) -> Vec<Datum<'a>> {
        self.points.iter().map(|point| Datum { point, part: None, dot: dot(point) }).collect()
    }

    fn by_point(&self, title: &str, y: Axis, dot: impl Fn(&Point) -> Dot) -> Chart {
        self.chart(title, y, self.data(dot))
    }

    fn knee(&self) -> Option<Chart> {
        let dot = |point: &Point| {
            let level = self.layout.place(point).map(|(_, level)| level);
            let is_knee = self.study.targets.iter().any(|summary| {
                covers(summary, point) && summary.knee.is_some_and(|knee| Some(knee) == level)
            });
            let ok = point.ok_per_sec.mean.unwrap_or_default();
            let at = level.map(|level| format!(" at {}", load(level))).unwrap_or_default();
            let knee = if is_knee { ": the knee" } else { "" };
            let place = format!("{} ok/s{at}{knee}", grouped(ok));
            Dot { marked: is_knee, ..latency_dot(point.latency_ms.p99).at(ok, place) }
        };
        let y = Axis::new("p99 latency (ms)", Scale::LogIfWide);
        (self.layout != Layout::Bars).then(|| {
            Chart::lines("Latency against throughput", OK_RATE, y, self.series(self.data(dot)))
                .noting("A ring marks the knee, which may lie past a line's end.")
        })
    }

    fn ratios(&self) -> Option<Chart> {
        let is_baseline = |point: &&&Point| point.verdict == Verdict::Baseline;
        let baseline = self.points.iter().find(is_baseline)?;
        self.points.iter().find(|point| !is_baseline(point) && point.ratio.value.is_some())?;
        let by_latency = self.points.iter().any(|point| point.ratio_of == Speed::P50);
        let figure = if by_latency { "Speed by p50" } else { "Throughput" };
        let title = format!("{figure} as a ratio to {}", baseline.target);
        let chart = self.by_point(&title, Axis::new("Ratio (x)", Scale::Linear), |point| {
            let Ratio { value, low, high, bound } = point.ratio;
            let whisker = low.zip(high).map(|(low, high)| match bound {
                None => (low, high),
                Some(Bound::AtLeast) => (low, f64::MAX),
                Some(Bound::AtMost) => (0.0, high),
                Some(Bound::Unknown) => (0.0, f64::MAX),
            });
            Dot { whisker, ..Dot::new(value, |_| ratio(point.ratio)) }
        });
        Some(whisker_note(chart))
    }

    fn usage(&self) -> [Chart; 3] {
        let chart = |title, y, dot: fn(&Point, &ServerUsage) -> Dot| {
            let data = self.points.iter().flat_map(|point| {
                point.server.iter().map(move |usage| {
                    let is_part = point.server.len() > 1 && usage.name != point.target;
                    let part = is_part.then_some(usage.name.as_str());
                    Datum { point, part, dot: dot(point, usage) }
                })
            });
            self.chart(title, y, data.collect())
        };
        let per_connection = |point: &Point, usage: &ServerUsage| {
            let connections = point.level.connections.filter(|_| point.level.rate.is_none());
            Dot::of_bytes(
                usage.peak_memory_bytes.zip(connections).and_then(|(a, b)| a.checked_div(b)),
            )
        };
        [
            chart("CPU per request", CPU, |_, usage| Dot::new(usage.cpu_ms_per_request, millis)),
            chart("Peak memory", MEMORY, |_, usage| Dot::of_bytes(usage.peak_memory_bytes)),
            chart("Memory per concurrent request", MEMORY, per_connection)
                .noting("Peak memory over connections."),
        ]
    }

    fn cost(&self) -> Chart {
        let summaries = self.study.targets.iter().filter(|summary| {
            summary.case == self.points[0].case && self.study.prices.contains_key(&summary.target)
        });
        let bars = summaries.map(|summary| {
            let dot = Dot::new(summary.cost_per_million, significant);
            let name = summary.target.clone() + &on_connections(summary.connections);
            Series::new(&name, self.colours.place(&summary.target), vec![dot])
        });
        Chart::bars("Cost", Axis::new("Price of a million requests", Scale::Linear), bars.collect())
            .noting("At the peak rate for 30 days, in the currency of the prices.")
    }
}
