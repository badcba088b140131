//! The table of results.

use tabled::builder::Builder;
use tabled::settings::Style;

use crate::loads::Load;
use crate::servers::Server;
use crate::tools::{Entrant, Sample};

/// One load's runs. Each list has a sample for each round.
pub struct Row {
    pub load: Load,
    pub ours: Vec<Sample>,
    pub baseline: Option<Vec<Sample>>,
    pub peers: Vec<(Entrant, Vec<Sample>)>,
}

pub fn markdown(rows: &[Row]) -> String {
    let cells: Vec<_> = rows.iter().map(Row::cells).collect();
    let mut table = Builder::new();
    table.push_record(cells.iter().take(1).flatten().map(|(heading, _)| *heading));
    for row in cells {
        table.push_record(row.into_iter().map(|(_, text)| text));
    }
    table.build().with(Style::markdown()).to_string()
}

impl Row {
    /// Each cell with its column's heading.
    fn cells(&self) -> Vec<(&'static str, String)> {
        let Self { load, ours, baseline, peers } = self;
        let ratios = |theirs: &[Sample]| {
            sorted(ours.iter().zip(theirs).map(|(a, b)| a.per_cpu_second / b.per_cpu_second))
        };
        let ratio = |theirs: &[Sample]| median(&ratios(theirs));
        let best = peers.iter().min_by(|a, b| ratio(&a.1).total_cmp(&ratio(&b.1)));
        let theirs = best.map_or(&[][..], |(_, samples)| samples);
        let range = ratios(theirs);
        let both = |theirs, figure: fn(&Sample) -> Option<f64>, decimals| {
            let [ours, theirs] = [&ours[..], theirs].map(|samples| {
                number(median(&sorted(samples.iter().filter_map(figure))), decimals)
            });
            format!("{ours} / {theirs}")
        };
        let megabytes = |sample: &Sample| Some(sample.peak_bytes as f64 / 1e6);
        let mark = if load.endpoint.server == Server::Minimal { " †" } else { "" };
        let mut cells = vec![
            ("Name", format!("`{}`", load.name)),
            ("Load", format!("{}{mark}", load.about)),
            ("Per CPU-second", number(median(&sorted(ours.iter().map(|it| it.per_cpu_second))), 0)),
            ("Best peer", best.map_or("-".into(), |(entrant, _)| entrant.to_string())),
            ("Ratio", format!("**{}**", number(median(&range), 2))),
            (
                "Range",
                [range.first(), range.last()]
                    .map(|end| number(*end.unwrap_or(&f64::NAN), 2))
                    .join("-"),
            ),
            ("Requests/s", both(theirs, |sample| Some(sample.per_second), 0)),
            ("Median µs", both(theirs, |sample| sample.p50_us, 0)),
            ("Peak MB", both(theirs, megabytes, 0)),
        ];
        if let Some(baseline) = baseline {
            cells.push(("Over baseline", number(ratio(baseline), 2)));
            cells.push(("MB / baseline's", both(baseline, megabytes, 1)));
        }
        cells
    }
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

/// It is not a number if there are no values.
fn median(sorted: &[f64]) -> f64 {
    let at = |index| sorted.get(index).unwrap_or(&f64::NAN);
    (at(sorted.len().saturating_sub(1) / 2) + at(sorted.len() / 2)) / 2.0
}

fn number(value: f64, decimals: usize) -> String {
    match value {
        _ if value.is_nan() => "-".into(),
        1000.0.. => {
            let whole = value.round();
            format!("{},{:03}", number((whole / 1000.0).floor(), 0), whole % 1000.0)
        }
        _ => format!("{value:.decimals$}"),
    }
}
