//! Who won a study, by how much and at what cost.

use super::block::Block;
use super::cells::{latency, rate, ratio};
use super::chart::look::Colours;
use super::sentences::covers;
use super::table::Table;
use super::units::{MISSING, mebibytes, millis, percent, significant};
use crate::analysis::ranking::{Place, Ranking, Reason, Unranked, contested_cases, rank};
use crate::results::{DEFAULT_CASE, Point, ServerUsage, StudyResult, Verdict};

/// More columns of cases would not fit a terminal.
const MOST_CASE_COLUMNS: usize = 6;

/// The rankings of a study in which some case has several targets.
pub struct Overview<'a> {
    pub study: &'a StudyResult,
    pub overall: Ranking<'a>,
    pub cases: Vec<(&'a str, Ranking<'a>)>,
}

impl<'a> Overview<'a> {
    pub fn of(study: &'a StudyResult) -> Option<Self> {
        let names = contested_cases(study);
        let cases = names.iter().map(|case| (*case, rank(study, &[case]))).collect();
        (!names.is_empty()).then(|| Self { study, overall: rank(study, &names), cases })
    }

    /// The place that speeds are relative to: the baseline's, or if that has none, the last.
    pub fn reference(&self) -> usize {
        let baseline = self.study.points.iter().find(|point| point.verdict == Verdict::Baseline);
        let place = baseline.and_then(|point| self.overall.position(&point.target));
        place.unwrap_or(self.overall.places.len().saturating_sub(1))
    }

    /// The cases in which this target clearly beats every other.
    pub fn wins(&self, target: &str) -> Vec<&'a str> {
        let is_won = |ranking: &Ranking| ranking.winner().is_some_and(|won| won.target == target);
        self.cases.iter().filter(|(_, ranking)| is_won(ranking)).map(|(case, _)| *case).collect()
    }

    /// Whether it says more than the one table of two targets in one case does.
    pub fn adds_to_the_table(&self) -> bool {
        self.cases.len() > 1 || self.overall.places.len() > 2
    }

    pub fn table(&self) -> Table {
        let Ranking { places, unranked, is_paced } = &self.overall;
        let reference = self.reference();
        let speed =
            places.get(reference).map_or("Speed".into(), |of| format!("Speed / {}", of.target));
        let own = if *is_paced { "p50" } else { "Peak ok/s" };
        let header =
            ["Place", "Target", &speed, own, "CPU/request", "Peak PSS", "Price/million", "Errors"];
        let cases: Vec<&str> = match self.cases.len() {
            1 => Vec::new(),
            2..=MOST_CASE_COLUMNS => self.cases.iter().map(|(case, _)| *case).collect(),
            _ => vec!["Cases won"],
        };
        let mut table = Table::new(2, header.into_iter().chain(cases));
        for place in places {
            let own = match place.rows[..] {
                [only] if *is_paced => latency(only.latency_ms.p50),
                [only] => rate(only.ok_per_sec),
                _ => String::new(),
            };
            let costs = [
                cpu_per_request(place).map(millis),
                peak_memory(place).map(mebibytes),
                self.price_per_million(place).map(significant),
                error_share(place).map(percent),
            ];
            let cells = [range(place), place.target.into(), ratio(place.against[reference]), own];
            let cells = cells.into_iter().chain(costs.map(Option::unwrap_or_default));
            table.push(cells.chain(self.by_case(place.target)));
        }
        for left_out in unranked {
            let mut cells = vec![MISSING.into(), left_out.target.into(), self.reason(left_out)];
            cells.resize(header.len(), String::new());
            table.push(cells.into_iter().chain(self.by_case(left_out.target)));
        }
        let speeds = places.iter().map(|place| place.against[reference].value.unwrap_or_default());
        let speeds: Vec<f64> = speeds.chain(unranked.iter().map(|_| 0.0)).collect();
        let colours = Colours::of(self.study);
        let colours = places.iter().map(|place| colours.light_and_dark(place.target));
        table.without_blank_columns().with_bars(&speed, 8, &speeds).coloured(colours)
    }

    pub fn blocks(&self) -> Vec<Block> {
        let at = if self.overall.is_paced { "p50 at its highest rate" } else { "peak" };
        let mut legend = match self.cases.len() {
            1 => format!("Speed compares each target's {at}."),
            _ => format!("Speed is the geometric mean over the cases of each target's {at}."),
        };
        if (2..=MOST_CASE_COLUMNS).contains(&self.cases.len()) {
            legend += " Under a case's name is the place in that case.";
        }
        let rankings = self.cases.iter().map(|(_, ranking)| ranking).chain([&self.overall]);
        if rankings.flat_map(|ranking| &ranking.places).any(|place| place.best < place.worst) {
            legend += " A place such as 1-2 is shared: the runs do not tell those targets apart.";
        }
        vec![Block::Table(self.table()), Block::Caption(legend)]
    }

    fn by_case(&self, target: &str) -> Vec<String> {
        let place = |(_, ranking): &(_, Ranking)| {
            ranking.position(target).map_or(MISSING.into(), |at| range(&ranking.places[at]))
        };
        match self.cases.len() {
            1 => Vec::new(),
            2..=MOST_CASE_COLUMNS => self.cases.iter().map(place).collect(),
            _ => vec![self.wins(target).len().to_string()],
        }
    }

    fn reason(&self, Unranked { case, reason, .. }: &Unranked) -> String {
        let is_named = self.cases.len() > 1 && *case != DEFAULT_CASE;
        reason_in_words(*reason).to_owned()
            + &if is_named { format!(" in {case}") } else { String::new() }
    }

    fn price_per_million(&self, place: &Place) -> Option<f64> {
        mean(place, |row| {
            let mut summaries = self.study.targets.iter();
            summaries.find(|summary| covers(summary, row))?.cost_per_million
        })
    }
}

pub fn reason_in_words(reason: Reason) -> &'static str {
    match reason {
        Reason::NotRun => "not run",
        Reason::Unlike => "unlike",
        Reason::Died => "died",
        Reason::NoneOk => "nothing ok",
    }
}

/// Such as `1`, or `2-3` for a place that is shared.
fn range(Place { best, worst, .. }: &Place) -> String {
    if best == worst { best.to_string() } else { format!("{best}-{worst}") }
}

/// The mean of a figure over the cases, if each case has it.
fn mean(place: &Place, figure: impl Fn(&Point) -> Option<f64>) -> Option<f64> {
    let sum: Option<f64> = place.rows.iter().map(|row| figure(row)).sum();
    Some(sum? / place.rows.len() as f64)
}

/// A server that throng started is watched whole under its target's name, and other names are
/// then parts of it.
fn total<T: std::iter::Sum>(row: &Point, figure: fn(&ServerUsage) -> Option<T>) -> Option<T> {
    match row.server.iter().find(|usage| usage.name == row.target) {
        Some(whole) => figure(whole),
        None if row.server.is_empty() => None,
        None => row.server.iter().map(figure).sum(),
    }
}

pub fn cpu_per_request(place: &Place) -> Option<f64> {
    mean(place, |row| total(row, |usage| usage.cpu_ms_per_request))
}

/// The mean share of errors, if there were any.
pub fn error_share(place: &Place) -> Option<f64> {
    mean(place, |row| row.error_share).filter(|share| *share > 0.0)
}

pub fn peak_memory(place: &Place) -> Option<u64> {
    place.rows.iter().filter_map(|row| total(row, |usage| usage.peak_memory_bytes)).max()
}
