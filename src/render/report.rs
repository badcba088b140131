//! What a page or a Markdown file says about a result, in the order that it says it.

use super::block::Block;
use super::chart::Chart;
use super::chart::look::Colours;
use super::notes::Note;
use super::overview::Overview;
use super::table::Table;
use super::units::{grouped, millis, or_missing, percent};
use super::{
    TextOptions, about, chart, details, headline, method, search, searches, server, study,
    study_notes,
};
use crate::analysis::group_by;
use crate::results::{Document, FileError, RunResult, StudyResult};

pub struct Report {
    pub title: String,
    /// A sentence or two.
    pub finding: String,
    /// The figures behind the finding.
    pub overview: Vec<Block>,
    /// The requirements that failed, then all that weakens the finding.
    pub warnings: Vec<String>,
    pub blocks: Vec<Block>,
}

impl Report {
    pub fn of(document: &Document, options: TextOptions) -> Result<Self, FileError> {
        let mut overview = Vec::new();
        let (title, finding, mut body) = match document {
            Document::Run(run) => (
                format!("Load test of {}", run.label),
                headline::of_run(run),
                of_run(run, options)?,
            ),
            Document::Study(result) => {
                let ranked = Overview::of(result);
                overview.extend(ranked.iter().flat_map(Overview::blocks));
                overview.extend(about::of_study(result));
                let colours = Colours::of(result);
                let cases = ranked.iter().map(|ranked| &ranked.cases).filter(|all| all.len() > 1);
                let charts = (cases.flatten())
                    .map(|(case, ranking)| chart::study::ranking(case, ranking, &colours));
                let body =
                    [vec![Block::charts(charts)], study::blocks(result, options, true)].concat();
                (
                    result.title.clone().unwrap_or_else(|| study_title(result)),
                    headline::of_study(result, ranked.as_ref()),
                    body,
                )
            }
            Document::Searches(result) => {
                overview = searches::overview(result);
                let title = result.title.clone().unwrap_or("Highest rates".into());
                let charts = Block::charts(chart::search::side_by_side(result));
                (
                    title,
                    searches::findings(result).join(" "),
                    [vec![charts], searches::each(result, options)?].concat(),
                )
            }
            Document::Search(result) => (
                format!("Highest rate of {}", result.url),
                search::findings(result).join(" "),
                [
                    vec![
                        Block::charts(chart::search::charts(result)),
                        Block::Table(search::steps(result)),
                    ],
                    search::of_answer(result, options)?,
                ]
                .concat(),
            ),
        };
        // With one target, the finding would be repeated as the sentence below the table.
        body.retain(|block| !matches!(block, Block::Sentences(lines) if *lines == [&*finding]));
        let (passed, mut warnings): (Vec<_>, Vec<_>) =
            notes(document).into_iter().partition(|note| matches!(note, Note::Passed(_)));
        warnings.sort_by_key(|note| !matches!(note, Note::Failed(_)));
        let [passed, warnings] = [passed, warnings].map(|all| all.iter().map(Note::text).collect());
        let blocks =
            [Block::Sentences(passed)].into_iter().chain(body).chain(method::blocks(document));
        let blocks = blocks.filter(Block::has_content).collect();
        Ok(Self { title, finding, overview, warnings, blocks })
    }

    /// The charts that a page starts with: a ranking of each case, or else the first two of each.
    pub fn main_charts(&self) -> Vec<Chart> {
        let (mut charts, mut heading) = (Vec::new(), String::new());
        for block in &self.blocks {
            match block {
                Block::Heading(text) => heading = format!("{}. ", super::printable(text)),
                Block::Charts(cases) if cases[0].is_ranking => return cases.clone(),
                Block::Charts(own) => {
                    charts.extend(own.iter().take(2).map(|chart| chart.under(&heading)))
                }
                _ => {}
            }
        }
        charts
    }
}

/// Its warnings, and the verdicts on its requirements.
pub fn notes(document: &Document) -> Vec<Note> {
    match document {
        Document::Run(run) => super::notes::of_run(run),
        Document::Study(result) => study_notes::notes(result),
        Document::Search(result) => search::notes(result),
        Document::Searches(result) => searches::notes(result),
    }
}

fn study_title(study: &StudyResult) -> String {
    let targets = group_by(&study.targets, |summary| &summary.target);
    let names: Vec<&str> = targets.iter().map(|same| same[0].target.as_str()).collect();
    match names[..] {
        [only] => format!("Load test of {only}"),
        [_, _] | [_, _, _] => names.join(" against "),
        _ => format!("Comparison of {} targets", names.len()),
    }
}

fn of_run(run: &RunResult, options: TextOptions) -> Result<Vec<Block>, FileError> {
    let mut summary = Table::new(0, ["Ok/s", "Requests/s", "p50", "p95", "p99", "Max", "Errors"]);
    let latency = run.latency_ms;
    summary.push(
        ([run.ok_per_sec, run.requests_per_sec].map(|rate| or_missing(rate, grouped)).into_iter())
            .chain(
                [latency.p50, latency.p95, latency.p99, latency.max]
                    .map(|ms| or_missing(ms, millis)),
            )
            .chain([or_missing(run.requests.error_share(), percent)]),
    );
    let mut blocks = vec![Block::Table(summary), Block::charts(chart::run::charts(run)?)];
    let tables = if options.details { details::tables(run)? } else { details::essentials(run) };
    blocks.extend(tables.into_iter().chain([server::of_run(run)]).map(Block::Table));
    Ok(blocks)
}
