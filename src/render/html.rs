//! A report as one page that needs no network.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::block::Block;
use super::chart::Chart;
use super::printable;
use super::report::Report;
use super::table::Table;

const STYLE: &str = include_str!("../../assets/report.css");
const SCRIPT: &str = include_str!("../../assets/report.js");
const CHART_JS: &str = include_str!("../../assets/vendor/chart.umd.min.js");
const NO_NETWORK: &str = "default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

pub fn page(report: &Report) -> String {
    // A browser's developer tools would ask for the source map.
    let library = CHART_JS.split("//# sourceMappingURL").next().unwrap_or(CHART_JS);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(NO_NETWORK);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (printable(&report.title)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (printable(&report.title)) }
                p.finding { (printable(&report.finding)) }
                @for each in &report.overview { (block(each)) "\n" }
                @if !report.warnings.is_empty() {
                    div.warnings {
                        // The style sheet cuts a warning to one line until it is opened.
                        @for line in &report.warnings { details { summary { (printable(line)) } } }
                    }
                }
                noscript { "The charts need JavaScript. The tables do not." }
                @for each in &report.blocks { (block(each)) "\n" }
                script { (PreEscaped(library)) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string() + "\n"
}

fn paragraphs(lines: &[String]) -> Markup {
    html! { @for line in lines { p { (printable(line)) } } }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Heading(heading) => h2 { (printable(heading)) },
            Block::Table(content) => div.table { (table(content)) },
            Block::Sentences(lines) => div.sentences { (paragraphs(lines)) },
            Block::Caption(text) => p.caption { (printable(text)) },
            Block::Folded(name, blocks) => details.more {
                summary { (name) }
                @for each in blocks.iter().filter(|each| each.has_content()) { (self::block(each)) }
            },
            Block::Commands(lines) => pre { @for line in lines { (printable(line)) "\n" } },
            Block::Charts(charts) => div.charts { @for chart in charts { (figure(chart)) } },
        }
    }
}

fn table(table: &Table) -> Markup {
    let has_bar = |column| table.bars.as_ref().filter(|bars| bars.after == column);
    html! {
        table {
            thead { tr {
                @for (column, name) in table.header.iter().enumerate() {
                    th.name[column < table.name_columns] { span { (printable(name)) } }
                    @if has_bar(column).is_some() { th.bar {} }
                }
            } }
            tbody {
                @for (index, row) in table.rows.iter().enumerate() {
                    tr {
                        @for (column, cell) in row.iter().enumerate() {
                            @if column < table.name_columns {
                                td.name { span { (printable(cell)) } }
                            } @else {
                                td { (printable(cell)) }
                            }
                            @if let Some(bars) = has_bar(column) {
                                td.bar { div { i style={
                                    (format!("width:{:.1}%", bars.shares[index] * 100.0))
                                    @if let Some([light, dark]) = bars.colours.get(index) {
                                        ";background:light-dark(" (light) "," (dark) ")"
                                    }
                                } {} } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn figure(chart: &Chart) -> Markup {
    html! {
        figure {
            figcaption { b { (chart.title) } span { (chart.note) } }
            div.plot { canvas role="img" aria-label=(chart.title) {} }
            script type="application/json" { (inert_json(chart)) }
        }
    }
}

/// Without a `<`, nothing can close the script element or open a comment in it.
fn inert_json(chart: &Chart) -> Markup {
    let json = serde_json::to_string(chart).expect("a chart has no maps");
    PreEscaped(json.replace('<', "\\u003c"))
}
