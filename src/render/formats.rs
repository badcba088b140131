//! Any result as text, a page, Markdown, an image or JUnit XML.

use super::overview::Overview;
use super::report::{self, Report};
use super::wrk::{self, banner};
use super::{TextOptions, about, block, chart, details, notes, search, server, study};
use crate::results::{Document, FileError, RunResult};

/// Any result as text.
pub fn document(document: &Document, options: TextOptions) -> Result<String, FileError> {
    Ok(match document {
        Document::Run(run) => text(run, options)?,
        Document::Study(result) => {
            // In a terminal, what comes last is what stays on the screen.
            let overview = Overview::of(result).filter(Overview::adds_to_the_table);
            let ranking = overview.iter().flat_map(Overview::blocks).collect();
            let title = Vec::from_iter(result.title.clone().map(block::Block::Heading));
            let rows = study::blocks(result, options, false);
            block::to_text(&[title, about::of_study(result), rows, ranking].concat())
        }
        Document::Searches(result) => block::to_text(&super::searches::blocks(result, options)?),
        Document::Search(result) => block::to_text(&search::blocks(result, options)?),
    })
}

/// Any result as one HTML page with charts, which needs no network.
pub fn html(document: &Document, options: TextOptions) -> Result<String, FileError> {
    Ok(super::html::page(&Report::of(document, options)?))
}

/// Any result as Markdown: the page without its charts.
pub fn markdown(document: &Document, options: TextOptions) -> Result<String, FileError> {
    markdown_with_chart(document, options, None)
}

/// As [`markdown`], with the image at the URL `chart` below the finding.
pub(crate) fn markdown_with_chart(
    document: &Document,
    options: TextOptions,
    chart: Option<&str>,
) -> Result<String, FileError> {
    Ok(super::markdown::text(&Report::of(document, options)?, chart))
}

/// The main chart of any result as an SVG image, under its title and finding.
pub fn svg(document: &Document) -> Result<String, FileError> {
    let report = Report::of(document, TextOptions::default())?;
    Ok(chart::svg::image(&report.title, &report.finding, &report.main_charts(), &footer(document)))
}

/// Any result as JUnit XML. Every test passes just when the result does.
pub fn junit(document: &Document) -> String {
    super::junit::text(document, &document_notes(document))
}

/// An image is shared without its report, so its footer names the warnings.
fn footer(document: &Document) -> String {
    let notes = report::notes(document);
    let doubts = notes.iter().filter(|note| !matches!(note, notes::Note::Passed(_)));
    let kinds = doubts.filter_map(|note| Some(note.text().split_once(':')?.0.to_owned()));
    let kinds: indexmap::IndexSet<String> = kinds.collect();
    match kinds.is_empty() {
        true => String::new(),
        false => format!("See the full report for: {}", Vec::from_iter(kinds).join(", ")),
    }
}

/// What is said about any result on stderr: its warnings, and the verdicts on its requirements.
pub fn document_notes(document: &Document) -> String {
    notes::lines(&report::notes(document))
}

/// A run as text: [`banner`], then [`figures`].
pub fn text(run: &RunResult, options: TextOptions) -> Result<String, FileError> {
    Ok(banner(&run.plan, &run.url) + &figures(run, options)?)
}

/// The part of a run's text that is known once it has ended.
pub fn figures(run: &RunResult, options: TextOptions) -> Result<String, FileError> {
    let more = if options.details { details::tables(run)? } else { details::parts(run) };
    let tables = [server::of_run(run)].into_iter().chain(more);
    let tables = tables.filter(|table| !table.rows.is_empty());
    Ok(tables.fold(wrk::summary(run, options)?, |text, table| text + "\n" + &table.to_text()))
}
