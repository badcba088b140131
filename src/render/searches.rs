//! The report of several searches: their highest rates side by side, and the steps of each.

use super::block::Block;
use super::notes::Note;
use super::sentences::place;
use super::table::Table;
use super::units::{grouped, json_name, millis, or_missing};
use super::{TextOptions, about, cells, search};
use crate::analysis::group_by;
use crate::results::{
    DEFAULT_CASE, FileError, Level, Limit, SearchesResult, TargetSearch, Verdict,
};

/// The answer comes last, where a terminal leaves it in view.
pub fn blocks(result: &SearchesResult, options: TextOptions) -> Result<Vec<Block>, FileError> {
    let title = Vec::from_iter(result.title.clone().map(Block::Heading));
    let findings = vec![Block::Sentences(findings(result))];
    Ok([each(result, options)?, title, overview(result), findings].concat())
}

pub fn name(row: &TargetSearch) -> String {
    place(&row.target, &row.case, Level::default())
}

pub fn each(result: &SearchesResult, options: TextOptions) -> Result<Vec<Block>, FileError> {
    let mut blocks = Vec::new();
    for row in result.searches.iter().filter(|row| !row.search.steps.is_empty()) {
        blocks.push(Block::Heading(name(row)));
        blocks.extend(search::blocks(&row.search, options)?);
    }
    Ok(blocks)
}

pub fn overview(result: &SearchesResult) -> Vec<Block> {
    let header = ["Case", "Target", "Highest rate", "Fails at", "p99", "Limit", "Ratio", "Verdict"];
    let mut rates = Table::new(2, header);
    for row @ TargetSearch { search, .. } in &result.searches {
        let unconfirmed = if search.confirmed { "" } else { " (unconfirmed)" };
        rates.push([
            if row.case == DEFAULT_CASE { String::new() } else { row.case.clone() },
            row.target.clone(),
            or_missing(search.max_rate, |rate| grouped(rate) + unconfirmed),
            or_missing(search.failing_rate, grouped),
            or_missing(search.answer().and_then(|run| run.latency_ms.p99), millis),
            or_missing(search.limited_by, json_name),
            cells::ratio(row.ratio),
            json_name(row.verdict),
        ]);
    }
    [vec![Block::Table(rates.without_blank_columns())], about::of_searches(result)].concat()
}

/// A sentence for each case. It states the rates, and the table says which differ beyond doubt.
pub fn findings(result: &SearchesResult) -> Vec<String> {
    let of_case = |rows: &Vec<&TargetSearch>| {
        let rate = |row: &&TargetSearch| {
            let rate = match row.search.max_rate {
                Some(rate) if row.search.limited_by == Some(Limit::Server) => grouped(rate),
                Some(rate) => format!("at least {}", grouped(rate)),
                None if row.search.steps.is_empty() => "not measured".into(),
                None => "none".into(),
            };
            let unlike = if row.verdict == Verdict::Unlike { " (unlike)" } else { "" };
            format!("{rate} for {}{unlike}", row.target)
        };
        let required = &rows[0].search.requirements;
        let required = match rows.iter().all(|row| row.search.requirements == *required) {
            true => required.join(" and "),
            false => "each target's requirements".into(),
        };
        let case = if rows[0].case == DEFAULT_CASE {
            String::new()
        } else {
            format!(" in {}", rows[0].case)
        };
        let rates = Vec::from_iter(rows.iter().map(rate)).join(", ");
        format!("The most requests a second that meet {required}{case}: {rates}.")
    };
    group_by(&result.searches, |row| &row.case).iter().map(of_case).collect()
}

pub fn notes(result: &SearchesResult) -> Vec<Note> {
    let warnings = result.searches.iter().flat_map(|row| {
        let all = row.warnings.iter().chain(search::warnings(&row.search));
        all.map(|warning| Note::of_warning(&format!("{}: ", name(row)), warning))
    });
    let interrupted = Note::Doubt("interrupted: the searches are not finished".into());
    result.interrupted.then_some(interrupted).into_iter().chain(warnings).collect()
}
