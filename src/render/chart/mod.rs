//! What a chart shows. `assets/report.js` draws it from this as JSON.

pub mod run;
pub mod search;
pub mod study;
mod thin;

use serde::Serialize;

use super::printable;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Chart {
    #[serde(skip)]
    pub title: String,
    /// How to read it.
    #[serde(skip)]
    pub note: String,
    /// Without it, each series is one bar.
    x: Option<Axis>,
    y: Axis,
    series: Vec<Series>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
struct Axis {
    /// With the unit, unless the scale picks one.
    title: &'static str,
    scale: Scale,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Scale {
    /// From zero.
    Linear,
    Log,
    /// Linear or logarithmic, whichever spaces the values more evenly.
    Levels,
    /// Values are 1 / (1 - percentile).
    Percentile,
    /// Values are seconds.
    Time,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct Series {
    name: String,
    /// An index into the palette. It picks the marker's shape too.
    colour: usize,
    /// Tells apart the lines of one colour. 0 is solid.
    dash: usize,
    dots: Vec<Dot>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
struct Dot {
    x: f64,
    /// `None` leaves a gap.
    y: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    low: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    high: Option<f64>,
    /// Whether it has a ring around it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    marked: bool,
    /// `x` and `y` on hover, in the words of the tables.
    place: String,
    text: String,
}

const OK_RATE: Axis = Axis::linear("Ok requests a second");
const LATENCY: Axis = Axis::linear("Latency (ms)");
const ERROR_SHARE: Axis = Axis::linear("Failed or not ok (%)");
const CPU: Axis = Axis::linear("CPU per ok request (ms)");
const MEMORY: Axis = Axis::linear("PSS (MiB)");

/// Places in the palette, for series that are not targets.
const BLUE: usize = 0;
const ORANGE: usize = 1;
const GREEN: usize = 2;
const PURPLE: usize = 4;
const INK: usize = 6;

impl Axis {
    const fn linear(title: &'static str) -> Self {
        Self { title, scale: Scale::Linear }
    }
}

impl Series {
    fn new(name: &str, colour: usize, dots: Vec<Dot>) -> Self {
        Self { name: printable(name), colour, dash: 0, dots }
    }
}

impl Dot {
    fn new(y: Option<f64>, show: impl FnOnce(f64) -> String) -> Self {
        Self { y, text: y.map_or_else(|| "no figure".into(), show), ..Self::default() }
    }

    /// A share from 0 to 1, drawn in percent.
    fn of_share(share: Option<f64>) -> Self {
        Self { y: share.map(|share| share * 100.0), ..Self::new(share, super::units::percent) }
    }

    /// Drawn in MiB.
    fn of_bytes(bytes: Option<u64>) -> Self {
        let size = Self::new(bytes.map(|n| n as f64), |n| super::units::mebibytes(n as u64));
        Self { y: size.y.map(|bytes| bytes / f64::from(1 << 20)), ..size }
    }

    fn at(self, x: f64, place: String) -> Self {
        Self { x, place, ..self }
    }
}

impl Chart {
    fn lines(title: &str, x: Axis, y: Axis, mut series: Vec<Series>) -> Self {
        series.retain(|line| line.dots.iter().any(|dot| dot.y.is_some()));
        Self { x: Some(x), ..Self::bars(title, y, series) }
    }

    fn bars(title: &str, y: Axis, series: Vec<Series>) -> Self {
        Self { title: title.into(), note: String::new(), x: None, y, series }
    }

    fn noting(mut self, note: &str) -> Self {
        self.note = format!("{note} {}", self.note).trim().into();
        self
    }

    fn heights(&self) -> impl Iterator<Item = f64> {
        self.series.iter().flat_map(|series| &series.dots).filter_map(|dot| dot.y)
    }

    /// On a log scale, if a linear one would flatten the lower lines. Bars always start at zero.
    fn log_if_wide(mut self) -> Self {
        const WIDE: f64 = 20.0;
        let least = self.heights().fold(f64::INFINITY, f64::min);
        if self.x.is_some() && least > 0.0 && self.heights().any(|y| y > least * WIDE) {
            self.y.scale = Scale::Log;
        }
        self
    }

    pub fn has_figures(&self) -> bool {
        self.heights().next().is_some()
    }
}
