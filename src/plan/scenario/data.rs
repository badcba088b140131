//! A data file, as spreadsheets save it. All its cells are held once, back to back.

use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use crate::plan::PlanError;
use crate::plan::text_file::{at_line, line_of, read_text};

const LARGEST_FILE: u64 = 2 << 30;
/// For a file of one column, whose values may hold any of the usual delimiters.
const NO_DELIMITER: u8 = 0x1f;

pub struct Rows {
    /// In lower case.
    columns: Vec<String>,
    cells: Vec<u8>,
    /// Where each cell begins, row by row, and where the last one ends.
    bounds: Vec<u32>,
}

impl Rows {
    pub fn load(path: &Path) -> Result<Self, PlanError> {
        // A line end within a cell is sent, and must not depend on the system that saved it.
        let mut text = read_text(path, LARGEST_FILE)?;
        if text.contains('\r') {
            text = text.replace("\r\n", "\n");
        }
        Self::parse(&text).map_err(|(line, problem)| at_line(path, line, problem))
    }

    fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut lines = text
            .split(['\n', '\r'])
            .filter(|line| !line.trim_matches([' ', ',', ';', '\t', '"']).is_empty());
        let first = lines.next().ok_or((1, "it is empty: add a header and a row".into()))?;
        // Excel's way to name the delimiter.
        let named =
            first.trim_matches('"').strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let header =
            if named.is_some() { lines.next().unwrap_or(&text[text.len()..]) } else { first };
        let start = header.as_ptr().addr() - text.as_ptr().addr();
        let line_at = |offset| line_of(text.as_bytes(), offset);
        let delimiter = named
            .map_or_else(|| delimiter_of(header), Ok)
            .map_err(|problem| (line_at(start), problem))?;

        let body = &text.as_bytes()[start..];
        let mut reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(body);
        let mut record = ByteRecord::new();
        let mut next = |record: &mut ByteRecord| {
            reader.read_byte_record(record).expect("memory is read, and rows may vary")
        };
        next(&mut record);
        // Spaces around the names mean that they are layout, around the values too.
        let padded = record.iter().skip(1).any(|name| name.starts_with(b" "));
        let mut columns: Vec<_> =
            record.iter().map(|name| String::from_utf8_lossy(name).trim().to_lowercase()).collect();
        while columns.pop_if(|name| name.is_empty()).is_some() {}

        let mut rows = Self { columns, cells: Vec::with_capacity(body.len()), bounds: vec![0] };
        let width = rows.columns.len();
        let line_of_row = |record: &ByteRecord| {
            let offset = record.position().map_or(0, |position| position.byte() as usize);
            let blank = body[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            line_at(start + offset + blank)
        };
        while next(&mut record) {
            let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
            if record.iter().all(is_blank) {
                continue;
            }
            if record.len() < width || !record.iter().skip(width).all(is_blank) {
                let problem = format!(
                    "it has {} cells and the header {width}: make the header the first row, with no title above it, and put quotes around a cell that holds the delimiter",
                    record.len()
                );
                return Err((line_of_row(&record), problem));
            }
            // The reader takes the rest of the file for one cell, and does not object.
            if record.iter().next_back().is_some_and(|cell| is_unclosed(cell, body)) {
                return Err((line_of_row(&record), "a quote is never closed: close it".into()));
            }
            for cell in record.iter().take(width) {
                rows.cells.extend_from_slice(if padded { cell.trim_ascii() } else { cell });
                rows.bounds.push(rows.cells.len() as u32);
            }
        }
        if rows.cells.is_empty() {
            return Err((line_at(start), "it has a header and no rows: add one".into()));
        }
        Ok(rows)
    }

    pub fn count(&self) -> usize {
        (self.bounds.len() - 1) / self.columns.len()
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> &[u8] {
        let index = row * self.columns.len() + column;
        &self.cells[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }
}

/// Only a cell without its closing quote can hold a line end and run to the end of the file.
fn is_unclosed(cell: &[u8], file: &[u8]) -> bool {
    let tail = cell.rsplit(|byte| *byte == b'"').next().unwrap_or_default();
    tail.trim_ascii_start().contains(&b'\n') && file.ends_with(tail)
}

fn delimiter_of(header: &str) -> Result<u8, String> {
    let unquoted: String = header.split('"').step_by(2).collect();
    let used: Vec<u8> = [b'\t', b';', b',']
        .into_iter()
        .filter(|delimiter| unquoted.as_bytes().contains(delimiter))
        .collect();
    match used[..] {
        [] => Ok(NO_DELIMITER),
        [only] | [only @ b'\t', ..] => Ok(only),
        _ => Err(
            "the header has both commas and semicolons: put quotes around the names that hold one"
                .into(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(text: &str) -> Vec<Vec<String>> {
        let rows = Rows::parse(text).unwrap();
        let row = |row| {
            (0..rows.columns.len())
                .map(|column| String::from_utf8_lossy(rows.cell(row, column)).into())
                .collect()
        };
        std::iter::once(rows.columns.clone()).chain((0..rows.count()).map(row)).collect()
    }

    #[test]
    fn a_file_as_spreadsheets_save_it_reads_like_a_clean_one() {
        for text in [
            "email,name\na@x,\"Lee, A\"\nb@x,Bo",
            "Email;NAME\r\na@x;Lee, A\r\nb@x;Bo\r\n;\r\n",
            "\n\t\nemail\tname\t\n\na@x\tLee, A\t\nb@x\tBo\t\n",
            "sep=|\r\n\"email\"|\"name\"\r\n\"a@x\"|\"Lee, A\"\r\nb@x|Bo\r\n",
            "email; name\ra@x; Lee, A\rb@x; Bo\r",
        ] {
            assert_eq!(
                table(text),
                [["email", "name"], ["a@x", "Lee, A"], ["b@x", "Bo"]],
                "{text:?}"
            );
        }
    }

    #[test]
    fn values_keep_their_spaces_and_a_lone_column_its_commas() {
        assert_eq!(table("user,password\na, p ")[1], ["a", " p "]);
        assert_eq!(table("name\nLee, A; B\n")[1], ["Lee, A; B"]);
    }

    #[test]
    fn what_is_ambiguous_names_its_line() {
        for (text, line) in [
            ("a,b\r\n1,2\r\n\r\n3\r\n", 4),
            ("a,b\n1,2,3\n", 2),
            ("\na,b;c\n1,2\n", 2),
            ("a,b\n1,2\n3,\"4\n5,6\n", 3),
            ("a,b\n", 1),
            ("", 1),
            ("sep=;\n", 2),
        ] {
            assert_eq!(Rows::parse(text).err().map(|(line, _)| line), Some(line), "{text:?}");
        }
    }
}
