//! A table of text, whatever it is printed as.

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use super::printable;

/// The columns that text should fit.
pub const WIDTH: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many leading columns hold names. The rest hold figures.
    pub name_columns: usize,
}

impl Table {
    pub fn new(name_columns: usize, header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            header: header.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
            name_columns,
        }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(row.into_iter().map(Into::into).collect());
    }

    /// Without the columns that are blank in every row.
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

    pub fn to_text(&self) -> String {
        let rows = std::iter::once(&self.header).chain(&self.rows);
        let mut table =
            Builder::from_iter(rows.map(|row| row.iter().map(|cell| printable(cell)))).build();
        table.with(Style::psql()).modify(Columns::new(self.name_columns..), Alignment::right());
        if table.total_width() > WIDTH {
            table.with(Style::psql().remove_vertical());
        }
        table.to_string().lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}
