//! A report as GitHub's Markdown.

use regex::regex;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use super::block::Block;
use super::printable;
use super::report::Report;
use super::table::Table;

/// `chart` is the URL of the main chart's image.
pub fn text(report: &Report, chart: Option<&str>) -> String {
    let warnings = report.warnings.iter().map(|line| format!("> {}\n", line_of(line)));
    joined([
        format!("## {}\n", escaped(&report.title)),
        line_of(&report.finding) + "\n",
        joined(report.overview.iter().map(block)),
        chart.map(|url| format!("![The main chart](<{url}>)\n")).unwrap_or_default(),
        warnings.collect::<Vec<_>>().join(">\n"),
        joined(report.blocks.iter().map(block)),
    ])
}

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(heading) => format!("### {}\n", escaped(heading)),
        Block::Table(content) => table(content),
        Block::Sentences(lines) => joined(lines.iter().map(|line| line_of(line) + "\n")),
        Block::Caption(text) => line_of(text) + "\n",
        Block::Folded(_, blocks) => joined(blocks.iter().map(self::block)),
        // Commands are indented, since no text can end that as it can a fence.
        Block::Commands(lines) => {
            lines.iter().map(|line| format!("    {}\n", printable(line))).collect()
        }
        Block::Charts(_) => String::new(),
    }
}

fn table(table: &Table) -> String {
    let rule = (0..table.header.len())
        .map(|column| if column < table.name_columns { ":--" } else { "--:" }.to_owned());
    let rows = std::iter::once(&table.header).chain(&table.rows);
    let mut builder = Builder::from_iter(rows.map(|row| row.iter().map(|cell| escaped(cell))));
    builder.insert_record(1, rule);
    let mut drawn = builder.build();
    drawn.with(Style::markdown().remove_horizontals());
    drawn.modify(Columns::new(table.name_columns..), Alignment::right());
    format!("{drawn}\n")
}

/// Escapes text so that it starts no markup. What cannot start any, such as `[1]` or `ok_per_sec`,
/// stays legible.
fn escaped(text: &str) -> String {
    let markup = regex!(r"[\\`*|~$#]|\b_+|_+\b|\][(\[:]");
    let plain = printable(text);
    let backslashed = markup.replace_all(&plain, |found: &regex::Captures| {
        found[0]
            .chars()
            .map(|c| if c == ']' { c.into() } else { format!("\\{c}") })
            .collect::<String>()
    });
    let text = backslashed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // On GitHub, @name notifies someone, with a backslash too. An invisible joiner stops that.
    let mention = regex!(r"\B@\b");
    let text = mention.replace_all(&text, "@&#8288;").into_owned();
    // A bare URL becomes a link, in which the escapes would show.
    if text == plain { text } else { text.replace("://", "\\://") }
}

/// As [`escaped`], at the start of a line, where a list or a rule could begin.
fn line_of(text: &str) -> String {
    let start = regex!(r"^(?<number>\d*)(?<mark>[-+=]|[.)]\s)");
    start.replace(escaped(text).trim_start(), r"$number\$mark").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_the_rest_stays_legible() {
        for (text, shown) in [
            ("[1] rate_missed at http://a/b_c", "[1] rate_missed at http://a/b_c"),
            ("![x](http://a/b)", r"![x]\(http\://a/b)"),
            ("__a__ *b* `c` a|b", r"\_\_a\_\_ \*b\* \`c\` a\|b"),
            ("<b>&lt;", "&lt;b&gt;&amp;lt;"),
            ("    - a", r"\- a"),
            ("1. a", r"1\. a"),
            ("127.0.0.1 serves", "127.0.0.1 serves"),
        ] {
            assert_eq!(line_of(text), shown);
        }
    }
}

#[test]
fn a_label_mentions_nobody() {
    assert_eq!(escaped("@ann, ann@example.test"), "@&#8288;ann, ann@example.test");
}
