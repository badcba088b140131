//! A report as headings, tables and sentences, whatever it is printed as.

use super::chart::Chart;
use super::printable;
use super::table::{Table, WIDTH};

#[derive(Debug, Clone, PartialEq)]
pub enum Block {
    Heading(String),
    Table(Table),
    /// Each sentence starts a line of its own.
    Sentences(Vec<String>),
    /// How to read the table before it.
    Caption(String),
    /// Lines for a shell.
    Commands(Vec<String>),
    /// Only a page shows them.
    Charts(Vec<Chart>),
    /// A page shows them once their name is clicked.
    Folded(&'static str, Vec<Block>),
}

impl Block {
    pub fn charts(charts: impl IntoIterator<Item = Chart>) -> Self {
        Self::Charts(charts.into_iter().filter(|chart| !chart.is_empty()).collect())
    }

    pub fn has_content(&self) -> bool {
        match self {
            Self::Heading(_) | Self::Caption(_) => true,
            Self::Table(table) => !table.rows.is_empty(),
            Self::Sentences(lines) | Self::Commands(lines) => !lines.is_empty(),
            Self::Charts(charts) => !charts.is_empty(),
            Self::Folded(_, blocks) => blocks.iter().any(Self::has_content),
        }
    }
}

pub fn to_text(blocks: &[Block]) -> String {
    let text = |block: &Block| match block {
        Block::Heading(heading) => printable(heading) + "\n",
        Block::Table(table) => table.to_text(),
        Block::Sentences(lines) => lines.iter().map(|line| wrapped(&printable(line))).collect(),
        Block::Commands(lines) => lines.iter().map(|line| printable(line) + "\n").collect(),
        Block::Caption(text) => wrapped(&printable(text)),
        Block::Charts(_) => String::new(),
        Block::Folded(_, blocks) => to_text(blocks),
    };
    blocks.iter().map(text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Lines are filled in turn and broken at spaces, whichever features of textwrap are on.
pub(super) fn wrapping(width: usize) -> textwrap::Options<'static> {
    textwrap::Options::new(width)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
}

/// Breaks a sentence between words, and indents the later lines.
fn wrapped(sentence: &str) -> String {
    // A URL, a flag or a name stays whole, so that it can be copied.
    let options = wrapping(WIDTH)
        .subsequent_indent("  ")
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(sentence, options) + "\n"
}
