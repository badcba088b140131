//! Charts as one image. It has no script and no style sheet, so that any viewer or editor opens it.

use maud::{Markup, html};

use super::look::{Look, Marker};
use super::{Chart, Dot, Range, Series};
use crate::render::block::wrapping;
use crate::render::printable;

const PANEL_WIDTH: f64 = 440.0;
const MARGIN: f64 = 16.0;
const LINE: f64 = 17.0;
/// About the width of a letter. An image cannot measure its text.
const LETTER: f64 = 7.0;
const BAR_PITCH: f64 = 26.0;
const INK: &str = "#1b1f24";
const FAINT: &str = "#57606a";
const RULE: &str = "#dde1e6";

/// `caption` goes under the title, and `footer` under the charts.
pub fn image(title: &str, caption: &str, charts: &[Chart], footer: &str) -> String {
    let columns = if charts.len() == 3 || charts.len() > 4 { 3 } else { 2 };
    let width = columns.min(charts.len().max(1)) as f64 * PANEL_WIDTH + MARGIN;
    let mut top = MARGIN;
    let mut parts = vec![
        html! { g font-size="16" font-weight="bold" { (paragraph(title, width / 1.45, &mut top)) } },
        paragraph(caption, width, &mut top),
    ];
    for row in charts.chunks(columns) {
        let (start, lefts) = (top + MARGIN, (0..).map(|column| f64::from(column) * PANEL_WIDTH));
        for (chart, left) in row.iter().zip(lefts) {
            let mut bottom = start;
            parts.push(
                html! { g transform={ "translate(" (left) ")" } { (panel(chart, &mut bottom)) } },
            );
            top = top.max(bottom);
        }
    }
    parts.push(html! { g fill=(FAINT) { (paragraph(footer, width, &mut top)) } });
    let height = top + MARGIN;
    let image = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
            viewBox={ "0 0 " (width) " " (height) } role="img"
            font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12" fill=(INK) {
            title { (printable(title)) }
            rect width=(width) height=(height) fill="#fff" {}
            @for part in parts { "\n" (part) }
        }
    };
    image.into_string() + "\n"
}

/// Each of these functions draws from `top` down, and moves it past what it drew.
fn paragraph(text: &str, width: f64, top: &mut f64) -> Markup {
    let text = printable(text);
    let lines = textwrap::wrap(&text, wrapping(((width - 2.0 * MARGIN) / LETTER * 1.06) as usize));
    let mut next_line = || {
        *top += LINE;
        *top - 4.0
    };
    html! { @for line in lines { text x=(MARGIN) y=(next_line()) { (line) } } }
}

fn panel(chart: &Chart, top: &mut f64) -> Markup {
    html! {
        g font-size="13" font-weight="bold" { (paragraph(&chart.title, PANEL_WIDTH / 1.2, top)) }
        g fill=(FAINT) font-size="11" { (paragraph(&chart.note, PANEL_WIDTH * 1.1, top)) }
        @match &chart.x {
            Some(x) => (lines(chart, x, top)),
            None => (bars(chart, top)),
        }
        @if chart.has_legend { (legend(&chart.series, top)) }
    }
}

/// An axis, laid between two coordinates of the image.
#[derive(Clone, Copy)]
struct Span<'a> {
    range: &'a Range,
    from: f64,
    to: f64,
}

impl Span<'_> {
    fn at(self, value: f64) -> f64 {
        let place = self.from + self.range.share(value).clamp(0.0, 1.0) * (self.to - self.from);
        (place * 10.0).round() / 10.0
    }

    /// The ends of a whisker, and those of them that get a cap.
    fn whisker(self, dot: &Dot) -> Option<([f64; 2], impl Iterator<Item = f64>)> {
        let ends = <[f64; 2]>::from(dot.whisker?);
        let capped = ends.into_iter().filter(move |end| *end <= self.range.max);
        Some((ends.map(|end| self.at(end)), capped.map(move |end| self.at(end))))
    }
}

fn text_width<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    texts.map(|text| console::measure_text_width(text)).max().unwrap_or(0) as f64 * LETTER
}

/// The grid from `top` to `bottom`, with the ticks and the title below it.
fn horizontal_axis(x: Span, top: &mut f64, bottom: f64) -> Markup {
    let start = std::mem::replace(top, bottom + 2.5 * LINE);
    html! {
        g fill=(FAINT) text-anchor="middle" {
            @for (value, label) in &x.range.ticks {
                path d={ "M" (x.at(*value)) " " (start) "V" (bottom + 4.0) } stroke=(RULE) {}
                text x=(x.at(*value)) y=(bottom + LINE) { (label) }
            }
            text x=((x.from + x.to) / 2.0) y=(bottom + 2.0 * LINE) { (x.range.title) }
        }
    }
}

fn bars(chart: &Chart, top: &mut f64) -> Markup {
    let left = MARGIN + 6.0 + text_width(chart.series.iter().map(|bar| &bar.label)).min(150.0);
    let figures = text_width(super::dots(&chart.series).map(|dot| &dot.text)).min(150.0);
    let x = Span { range: &chart.y, from: left, to: PANEL_WIDTH - figures - 6.0 };
    *top += 4.0;
    let first = *top + BAR_PITCH / 2.0;
    html! {
        (horizontal_axis(x, top, *top + chart.series.len() as f64 * BAR_PITCH))
        @for (bar, index) in chart.series.iter().zip(0..) {
            @let (dot, y) = (&bar.dots[0], first + f64::from(index) * BAR_PITCH);
            @let end = x.at(dot.y.unwrap_or_default());
            text x=(left - 6.0) y=(y + 4.0) text-anchor="end" { (bar.label) }
            path d={ "M" (left) " " (y) "H" (end) } stroke=(bar.look.light) stroke-width="18" {}
            @if let Some(([low, high], caps)) = x.whisker(dot) {
                path stroke=(INK) stroke-width="1.5" d={
                    "M" (low) " " (y) "H" (high) @for cap in caps { "M" (cap) " " (y - 4.0) "v8" }
                } {}
            }
            @let end = x.whisker(dot).map_or(end, |([_, high], _)| high);
            text x=(end + 6.0) y=(y + 4.0) { (dot.text) }
        }
    }
}

fn lines(chart: &Chart, x: &Range, top: &mut f64) -> Markup {
    const HEIGHT: f64 = 210.0;
    *top += 10.0;
    let left = MARGIN + LINE + 8.0 + text_width(chart.y.ticks.iter().map(|(_, label)| label));
    let x = Span { range: x, from: left, to: PANEL_WIDTH - MARGIN };
    let y = Span { range: &chart.y, from: *top + HEIGHT, to: *top };
    let cap = (chart.cap * (x.to - x.from) * 10.0).round() / 10.0;
    html! {
        (horizontal_axis(x, top, y.from))
        g fill=(FAINT) {
            @for (value, label) in &y.range.ticks {
                path d={ "M" (left - 4.0) " " (y.at(*value)) "H" (x.to) } stroke=(RULE) {}
                text x=(left - 7.0) y=(y.at(*value) + 4.0) text-anchor="end" { (label) }
            }
            text text-anchor="middle" transform={
                "translate(" (MARGIN + 10.0) " " (y.to + HEIGHT / 2.0) ") rotate(-90)"
            } { (y.range.title) }
        }
        @for series in &chart.series {
            @let colour = &series.look.light;
            @for stretch in series.dots.split(|dot| dot.y.is_none()) {
                @let places = || stretch.iter().filter_map(|dot| Some((x.at(dot.x), y.at(dot.y?))));
                (line(&series.look, places()))
                @for (dot, (across, down)) in stretch.iter().zip(places()) {
                    @if series.has_markers || stretch.len() == 1 { (marker(&series.look, across, down)) }
                    @if dot.marked { circle cx=(across) cy=(down) r="9" fill="none" stroke=(colour) {} }
                    @if let Some(([low, high], caps)) = y.whisker(dot) {
                        path stroke=(colour) stroke-width="1.5" d={
                            "M" (across) " " (low) "V" (high)
                            @for end in caps { "M" (across) " " (end) "m" (-cap) " 0h" (2.0 * cap) }
                        } {}
                    }
                }
            }
        }
    }
}

fn line(look: &Look, places: impl Iterator<Item = (f64, f64)>) -> Markup {
    let dashes: Vec<String> = look.dashes.iter().map(u8::to_string).collect();
    html! {
        polyline fill="none" stroke=(look.light) stroke-width="2" stroke-linejoin="round"
            stroke-dasharray=[(!dashes.is_empty()).then(|| dashes.join(" "))]
            points={ @for (x, y) in places { (x) "," (y) " " } } {}
    }
}

fn marker(look: &Look, x: f64, y: f64) -> Markup {
    let outline = match look.marker {
        Marker::Circle => "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
        Marker::Rect => "m-3-3h6v6h-6z",
        Marker::Triangle => "m0-4.5l4.5 8h-9z",
        Marker::RectRot => "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
    };
    html! { path d={ "M" (x) " " (y) (outline) } fill=(look.light) {} }
}

fn legend(series: &[Series], top: &mut f64) -> Markup {
    let (mut left, mut keys) = (MARGIN, Vec::new());
    for Series { label, look, has_markers, .. } in series {
        let width = 38.0 + text_width([label].into_iter());
        if left + width > PANEL_WIDTH && left > MARGIN {
            (left, *top) = (MARGIN, *top + LINE);
        }
        let y = *top + LINE / 2.0;
        keys.push(html! {
            (line(look, [(left, y), (left + 22.0, y)].into_iter()))
            @if *has_markers { (marker(look, left + 11.0, y)) }
            text x=(left + 27.0) y=(y + 4.0) { (label) }
        });
        left += width;
    }
    *top += 1.5 * LINE;
    html! { @for key in keys { (key) } }
}
