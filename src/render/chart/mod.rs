//! What a chart shows, and where: its ranges, ticks, colours and whiskers are all worked out here.
//! `assets/report.js` draws it from this as JSON, and `svg.rs` as an image.

mod axis;
pub mod look;
pub mod run;
pub mod search;
pub mod study;
pub mod svg;
mod thin;

use serde::Serialize;

use self::axis::{Axis, Range, Scale};
use self::look::Look;
use super::printable;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Chart {
    #[serde(skip)]
    pub title: String,
    /// How to read it.
    #[serde(skip)]
    pub note: String,
    /// Whether it sums up a whole case of a study.
    #[serde(skip)]
    pub is_ranking: bool,
    /// A chart without an x axis draws each series as one bar.
    x: Option<Range>,
    y: Range,
    series: Vec<Series>,
    has_legend: bool,
    /// How far a whisker's cap reaches to each side, as a share of the x axis.
    cap: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct Series {
    name: String,
    /// The name, short enough for a legend or a bar.
    label: String,
    look: Look,
    dots: Vec<Dot>,
    /// A dense line has no markers, except on a dot that has no neighbour.
    has_markers: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
struct Dot {
    x: f64,
    /// `None` leaves a gap.
    y: Option<f64>,
    /// The ends of an interval. One that lies past the axis is cut off there, and gets no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    whisker: Option<(f64, f64)>,
    /// Whether it has a ring around it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    marked: bool,
    /// `x` and `y` on hover, in the words of the tables.
    place: String,
    text: String,
}

const OK_RATE: Axis = Axis::new("Ok requests a second", Scale::Linear);
const LATENCY: Axis = Axis::new("Latency (ms)", Scale::LogIfWide);
const ERROR_SHARE: Axis = Axis::new("Failed or not ok (%)", Scale::Percent);
const CPU: Axis = Axis::new("CPU per ok request (ms)", Scale::LogIfWide);
const MEMORY: Axis = Axis::new("PSS (MiB)", Scale::LogIfWide);

/// Places in the palette, for series that are not targets.
const BLUE: usize = 0;
const ORANGE: usize = 1;
const GREEN: usize = 2;
const PURPLE: usize = 4;
const INK: usize = 6;

const MOST_MARKERS: usize = 40;
const MOST_IN_LEGEND: usize = 24;

impl Series {
    fn new(name: &str, colour: usize, dots: Vec<Dot>) -> Self {
        Self::dashed(name, colour, 0, dots)
    }

    /// `dash` tells apart the lines of one colour. 0 is solid.
    fn dashed(name: &str, colour: usize, dash: usize, dots: Vec<Dot>) -> Self {
        let (name, has_markers) = (printable(name), dots.len() <= MOST_MARKERS);
        Self { label: shortened(&name, 40), name, look: Look::new(colour, dash), dots, has_markers }
    }
}

/// Names often differ only at their start or their end, so the middle goes.
fn shortened(name: &str, most: usize) -> String {
    let letters: Vec<char> = name.chars().collect();
    if letters.len() <= most {
        return name.into();
    }
    letters[..most / 2 - 1]
        .iter()
        .chain(&['…'])
        .chain(&letters[letters.len() - most / 2..])
        .collect()
}

impl Dot {
    fn new(y: Option<f64>, show: impl FnOnce(f64) -> String) -> Self {
        Self { y, text: y.map_or_else(|| "no figure".into(), show), ..Self::default() }
    }

    /// A share from 0 to 1, drawn in percent.
    fn of_share(share: Option<f64>) -> Self {
        Self { y: share.map(|share| share * 100.0), ..Self::new(share, super::units::percent) }
    }

    /// A size in bytes, which is drawn in MiB.
    fn of_bytes(bytes: Option<u64>) -> Self {
        let size = Self::new(bytes.map(|n| n as f64), |n| super::units::mebibytes(n as u64));
        Self { y: size.y.map(|bytes| bytes / f64::from(1 << 20)), ..size }
    }

    fn at(self, x: f64, place: String) -> Self {
        Self { x, place, ..self }
    }
}

fn dots(series: &[Series]) -> impl Iterator<Item = &Dot> {
    series.iter().flat_map(|series| &series.dots)
}

/// A wide interval may stretch the axis, but not flatten the figures.
fn heights(series: &[Series]) -> impl Iterator<Item = f64> {
    let reach = |dot: &Dot| Some(dot.whisker?.1.min(dot.y? * 1.5));
    dots(series).flat_map(move |dot| [dot.y, reach(dot)]).flatten()
}

impl Chart {
    fn lines(title: &str, x: Axis, y: Axis, mut series: Vec<Series>) -> Self {
        series.retain(|line| line.dots.iter().any(|dot| dot.y.is_some()));
        series.iter_mut().for_each(|line| line.has_markers &= x.scale != Scale::Percentile);
        let x = x.range(dots(&series).map(|dot| dot.x));
        let has_whiskers = dots(&series).any(|dot| dot.whisker.is_some());
        let cap = if has_whiskers { set_side_by_side(&mut series, &x) } else { 0.0 };
        let has_legend = series.len() <= MOST_IN_LEGEND;
        Self { x: Some(x), has_legend, cap, ..Self::new(title, y, series) }
    }

    /// Bars always start at zero.
    fn bars(title: &str, mut y: Axis, mut series: Vec<Series>) -> Self {
        if y.scale == Scale::LogIfWide {
            y.scale = Scale::Linear;
        }
        series.iter_mut().for_each(|bar| bar.label = shortened(&bar.name, 22));
        Self::new(title, y, series)
    }

    fn new(title: &str, y: Axis, series: Vec<Series>) -> Self {
        let (title, y) = (printable(title), y.range(heights(&series)));
        let note = String::new();
        Self { title, note, is_ranking: false, x: None, y, series, has_legend: false, cap: 0.0 }
    }

    fn noting(mut self, note: &str) -> Self {
        self.note = format!("{note} {}", self.note).trim().into();
        self
    }

    /// A copy with its section's heading in the title, for use outside that section.
    pub fn under(&self, heading: &str) -> Self {
        Self { title: format!("{heading}{}", self.title), ..self.clone() }
    }

    /// A chart of nothing but zeros, such as one of errors that did not happen, is empty too.
    pub fn is_empty(&self) -> bool {
        !dots(&self.series).any(|dot| dot.y > Some(0.0))
    }
}

/// Shifts each line a little along x, so that the whiskers of one level do not cover each other.
/// Returns the reach of a cap that keeps clear of the next whisker.
fn set_side_by_side(series: &mut [Series], x: &Range) -> f64 {
    const WIDEST_STEP: f64 = 0.02;
    let mut shares: Vec<f64> = dots(series).map(|dot| x.share(dot.x)).chain([0.0, 1.0]).collect();
    shares.sort_by(f64::total_cmp);
    shares.dedup();
    let room = shares.windows(2).map(|pair| pair[1] - pair[0]).fold(1.0, f64::min);
    let step = (room / series.len() as f64).min(WIDEST_STEP);
    let middle = (series.len() - 1) as f64 / 2.0;
    for (line, index) in series.iter_mut().zip(0..) {
        let shift = (f64::from(index) - middle) * step;
        line.dots.iter_mut().for_each(|dot| dot.x = x.moved(dot.x, shift));
    }
    0.4 * step
}
