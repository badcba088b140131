//! A table of text, whatever it is printed as.

use std::cmp::Reverse;

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::peaker::Priority;
use tabled::settings::{Alignment, Padding, Style, Width};

use super::printable;

/// The columns that text should fit.
pub const WIDTH: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many leading columns hold names. The rest hold figures.
    pub name_columns: usize,
    pub bars: Option<Bars>,
}

/// A bar in each row.
#[derive(Debug, Clone, PartialEq)]
pub struct Bars {
    /// The column that they follow.
    pub after: usize,
    /// The width of the longest bar in a terminal, if there is room.
    width: usize,
    /// Each bar's length as a share of the longest.
    pub shares: Vec<f64>,
    /// For a page, each one's colour on light and on dark paper. Without them they are grey.
    pub colours: Vec<[String; 2]>,
}

/// What stands between columns.
#[derive(Clone, Copy)]
enum Gap {
    Rule,
    Spaces(usize),
}

impl Table {
    pub fn new(name_columns: usize, header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            header: header.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
            name_columns,
            bars: None,
        }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(row.into_iter().map(Into::into).collect());
    }

    /// Removes the columns that are blank in every row.
    pub fn without_blank_columns(mut self) -> Self {
        for column in (0..self.header.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.header.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
                self.name_columns -= usize::from(column < self.name_columns);
            }
        }
        self
    }

    /// `figures` has one for each row. Columns must not be removed afterwards.
    pub fn with_bars(self, after: &str, width: usize, figures: &[f64]) -> Self {
        let most = figures.iter().copied().fold(0.0, f64::max);
        let shares = figures.iter().map(|figure| figure.max(0.0) / most).collect();
        let after = self.header.iter().position(|name| name == after);
        let bars = after.filter(|_| most > 0.0 && figures.len() > 1);
        Self { bars: bars.map(|after| Bars { after, width, shares, colours: Vec::new() }), ..self }
    }

    pub fn coloured(self, colours: impl IntoIterator<Item = [String; 2]>) -> Self {
        let bars = self.bars.map(|bars| Bars { colours: Vec::from_iter(colours), ..bars });
        Self { bars, ..self }
    }

    /// Fits the table into [`WIDTH`]. It drops the rules, then narrows the gaps and the bars, and
    /// then wraps the cells.
    pub fn to_text(&self) -> String {
        let bar = self.bars.as_ref().map_or(0, |bars| bars.width);
        let roomier = [(Gap::Rule, bar), (Gap::Spaces(2), bar), (Gap::Spaces(2), bar / 2)];
        let mut drawings = roomier.into_iter().map(|(gap, bar)| self.drawn(gap, bar));
        let drawn = drawings.find(|drawn| drawn.total_width() <= WIDTH);
        let drawn = drawn.unwrap_or_else(|| self.wrapped(self.drawn(Gap::Spaces(1), bar / 2)));
        drawn.to_string().lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    fn drawn(&self, gap: Gap, bar_width: usize) -> tabled::Table {
        let rows = std::iter::once(&self.header).chain(&self.rows);
        let mut builder =
            Builder::from_iter(rows.map(|row| row.iter().map(|cell| printable(cell))));
        if let Some(Bars { after, shares, .. }) = &self.bars {
            let cells = shares.iter().map(|share| bar(*share, bar_width));
            builder.insert_column(after + 1, std::iter::once(String::new()).chain(cells));
        }
        let mut drawn = builder.build();
        drawn.modify(Columns::new(self.name_columns..), Alignment::right());
        match gap {
            Gap::Rule => drawn.with(Style::psql()),
            Gap::Spaces(count) => {
                drawn.with(Style::psql().remove_vertical()).with(Padding::new(1, count - 1, 0, 0))
            }
        };
        drawn
    }

    /// Lines break between words, first in names and then in figures. Only a name that is too long
    /// for that is broken anywhere.
    fn wrapped(&self, mut drawn: tabled::Table) -> tabled::Table {
        const LONGEST_WORD: usize = 20;
        const NARROWEST: usize = 8;
        let widest = |column: usize, parts: fn(&str) -> Vec<&str>| {
            let cells = self.rows.iter().chain([&self.header]).map(|row| printable(&row[column]));
            let of_cell =
                |cell: &str| parts(cell).into_iter().map(console::measure_text_width).max();
            cells.filter_map(|cell| of_cell(&cell)).max().unwrap_or_default()
        };
        let whole = Vec::from_iter((0..self.header.len()).map(|at| widest(at, |cell| vec![cell])));
        let (names, figures) = (0..self.name_columns, self.name_columns..whole.len());
        let (mut widths, mut excess) = (whole.clone(), drawn.total_width().saturating_sub(WIDTH));
        for (columns, most) in [(names.clone(), LONGEST_WORD), (figures, WIDTH), (names, NARROWEST)]
        {
            let mut columns = Vec::from_iter(columns);
            columns.sort_by_key(|at| Reverse(widths[*at]));
            for at in columns {
                let least = widest(at, |cell| cell.split(' ').collect()).min(most);
                let cut = widths[at].saturating_sub(least).min(excess);
                (widths[at], excess) = (widths[at] - cut, excess - cut);
            }
        }
        for at in (0..whole.len()).filter(|at| widths[*at] < whole[*at]) {
            let bars = usize::from(self.bars.as_ref().is_some_and(|bars| bars.after < at));
            drawn.modify(Columns::one(at + bars), Width::wrap(widths[at]).keep_words(true));
        }
        drawn.with(Width::wrap(WIDTH).priority(Priority::max(true)));
        drawn
    }
}

/// Draws a bar in eighths of a column. Anything above zero shows.
fn bar(share: f64, width: usize) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = ((share * (8 * width) as f64).round() as usize).max((share > 0.0).into());
    format!("{:<width$}", "█".repeat(eighths / 8) + PARTS[eighths % 8])
}
