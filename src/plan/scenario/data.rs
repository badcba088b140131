//! A data file, as spreadsheets save it. All its cells are held once, back to back.

use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use crate::plan::PlanError;
use crate::plan::text_file::{at_line, line_of, read_text};

const LARGEST_FILE: u64 = 2 << 30;
/// For a file of one column, whose values may hold any of the usual delimiters.
const NO_DELIMITER: u8 = 0x1f;
const STRAY_QUOTE: &str = "a quote here is never closed, or swallows other cells or rows: put quotes around the whole cell, and write each quote within it twice";
const NOT_DATA: &str = "it looks like a total or a footer, and would be sent as data: remove it, or fill in its cells and move it up";
/// What spreadsheets call a row of totals.
const TOTALS: [&str; 10] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "totaal",
    "totale",
    "suma",
];

/// What a scenario says of a file, where the file does not show it.
#[derive(Default)]
pub struct Layout {
    /// The file has no header row.
    pub columns: Option<Vec<String>>,
    pub separator: Option<u8>,
}

pub struct Rows {
    /// The columns' names, in lower case.
    columns: Vec<String>,
    cells: Vec<u8>,
    /// Where each cell begins, row by row, and where the last one ends.
    bounds: Vec<u32>,
}

impl Rows {
    pub fn load(path: &Path, layout: &Layout) -> Result<Self, PlanError> {
        // A line end within a cell is sent, and must not depend on the system that saved it.
        let mut text = read_text(path, LARGEST_FILE)?;
        if text.contains('\r') {
            text = text.replace("\r\n", "\n");
        }
        Self::parse(&text, layout).map_err(|(line, problem)| at_line(path, line, problem))
    }

    fn parse(text: &str, layout: &Layout) -> Result<Self, (usize, String)> {
        let mut lines = text
            .split(['\n', '\r'])
            .filter(|line| !line.trim_matches([' ', ',', ';', '\t', '"']).is_empty());
        let first = lines.next().ok_or((1, "it is empty: add rows".into()))?;
        // Excel's way to name the delimiter.
        let named =
            first.trim_matches('"').strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let header =
            if named.is_some() { lines.next().unwrap_or(&text[text.len()..]) } else { first };
        let start = header.as_ptr().addr() - text.as_ptr().addr();
        let line_at = |offset| line_of(text.as_bytes(), offset);
        let delimiter = (layout.separator.or(named))
            .map_or_else(|| delimiter_of(header, layout), Ok)
            .map_err(|problem| (line_at(start), problem))?;

        let body = &text.as_bytes()[start..];
        let mut reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(body);
        let line_of_row = |record: &ByteRecord| {
            let offset = record.position().map_or(0, |position| position.byte() as usize);
            let blank = body[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            line_at(start + offset + blank)
        };
        let mut next = |record: &mut ByteRecord| {
            let begin = reader.position().byte() as usize;
            let found = reader.read_byte_record(record).expect("memory is read, and rows may vary");
            let written = &body[begin..reader.position().byte() as usize];
            match has_stray_quote(written, record.len(), delimiter) {
                true => Err((line_of_row(record), STRAY_QUOTE.to_owned())),
                false => Ok(found),
            }
        };
        let mut record = ByteRecord::new();
        next(&mut record)?;
        // Spaces around the names mean that they are layout, around the values too.
        let padded = record.iter().skip(1).any(|name| name.starts_with(b" "));
        let header = record.iter().map(|name| String::from_utf8_lossy(name).into()).collect();
        let names: &Vec<String> = layout.columns.as_ref().unwrap_or(&header);
        let mut columns = Vec::from_iter(names.iter().map(|name| name.trim().to_lowercase()));
        while layout.columns.is_none() && columns.pop_if(|name| name.is_empty()).is_some() {}

        let mut rows = Self { columns, cells: Vec::with_capacity(body.len()), bounds: vec![0] };
        let width = rows.columns.len();
        let (mut last, mut full_rows, mut lone_rows_on_top) = (ByteRecord::new(), 0, 0);
        let mut starts_with_data = layout.columns.is_some() && !rows.is_header(&record);
        while std::mem::take(&mut starts_with_data) || next(&mut record)? {
            if record.iter().all(is_blank) {
                continue;
            }
            let filled = record.iter().filter(|cell| !is_blank(cell)).count();
            full_rows += usize::from(filled > 1);
            lone_rows_on_top += usize::from(full_rows == 0);
            if width > 1 && rows.is_header(&record) {
                return Err((line_of_row(&record), "it repeats the header: remove it".into()));
            }
            let has_words = |cell| String::from_utf8_lossy(cell).contains(char::is_alphanumeric);
            if width > 1 && rows.count() == 0 && !record.iter().any(has_words) {
                let problem =
                    "it holds only signs, like a row of units: remove it, or move it down";
                return Err((line_of_row(&record), problem.into()));
            }
            if filled < width && is_total(&record) {
                return Err((line_of_row(&record), NOT_DATA.into()));
            }
            if record.len() < width || !record.iter().skip(width).all(is_blank) {
                let fix = match layout.columns {
                    Some(_) => format!("columns has {width}: name every column, check separator"),
                    None => format!(
                        "the header {width}: make the header the first row, with no title above it"
                    ),
                };
                let problem = format!(
                    "it has {} cells and {fix}, and put quotes around a cell that holds the delimiter",
                    record.len()
                );
                return Err((line_of_row(&record), problem));
            }
            for cell in record.iter().take(width) {
                rows.cells.extend_from_slice(if padded { cell.trim_ascii() } else { cell });
                rows.bounds.push(rows.cells.len() as u32);
            }
            std::mem::swap(&mut last, &mut record);
        }
        if rows.cells.is_empty() {
            return Err((line_at(start), "it has a header and no rows: add one".into()));
        }
        // Without a header row, nothing else tells a title from data.
        let has_title = (1..=full_rows).contains(&lone_rows_on_top)
            && lone_rows_on_top + full_rows == rows.count();
        if layout.columns.is_some() && width > 2 && has_title {
            let problem =
                "it looks like a title, and would be sent as data: remove it, or move it down";
            return Err((line_at(start), problem.into()));
        }
        // A footer in any language fills one cell, under rows that all fill more.
        let filled = last.iter().filter(|cell| !is_blank(cell)).count();
        let is_footer = width > 2 && filled == 1 && full_rows + 1 == rows.count();
        if rows.count() > 1 && (is_footer || is_total(&last)) {
            return Err((line_of_row(&last), NOT_DATA.into()));
        }
        Ok(rows)
    }

    fn is_header(&self, record: &ByteRecord) -> bool {
        let is_name = |(name, cell): (&String, &[u8])| {
            name.as_bytes().eq_ignore_ascii_case(cell.trim_ascii())
        };
        self.columns.iter().zip(record).all(is_name)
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

fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}

/// Whether a row starts with a word such as `Total`, and has nothing but figures after it.
fn is_total(record: &ByteRecord) -> bool {
    let mut cells = record.iter().map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty());
    let label = cells.next().unwrap_or_default();
    let label = label.strip_suffix(b":").unwrap_or(label);
    TOTALS.iter().any(|total| total.as_bytes().eq_ignore_ascii_case(label))
        && cells.all(|cell| !cell[0].is_ascii_alphabetic())
}

/// The csv reader accepts any quoting, so a row of `cells` cells is checked as it was `written`.
fn has_stray_quote(written: &[u8], cells: usize, delimiter: u8) -> bool {
    if !written.contains(&b'"') {
        return false;
    }
    let row = &written[written.iter().take_while(|byte| b"\r\n".contains(byte)).count()..];
    let mut rest = row;
    while !rest.is_empty() {
        // A doubled quote reads as two quoted parts in a row.
        let is_quoted = rest.starts_with(b"\"");
        while let Some(inside) = rest.strip_prefix(b"\"") {
            let Some(end) = memchr::memchr(b'"', inside) else { return true };
            rest = &inside[end + 1..];
        }
        let end = memchr::memchr(delimiter, rest).unwrap_or(rest.len());
        if is_quoted && !is_blank(&rest[..end]) {
            return true;
        }
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    // Two stray quotes make one valid cell of the rows between them. Then each line looks like a
    // whole row. Prose, such as an address, has a space after its commas.
    let is_row = |line: &[u8]| {
        let delimiters = memchr::memchr_iter(delimiter, line);
        delimiters.filter(|at| line.get(at + 1) != Some(&b' ')).count() + 1 == cells
    };
    let mut lines = row.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    cells > 1 && lines.clone().count() > 1 && lines.all(is_row)
}

fn delimiter_of(first_row: &str, layout: &Layout) -> Result<u8, String> {
    let unquoted: String = first_row.split('"').step_by(2).collect();
    let cells = |delimiter: &u8| unquoted.bytes().filter(|byte| byte == delimiter).count() + 1;
    let mut used = Vec::from_iter([b'\t', b';', b','].into_iter().filter(|it| cells(it) > 1));
    // Data holds more stray signs than a header does, but the number of its columns is known.
    let width = layout.columns.as_ref().map(Vec::len);
    if used.iter().any(|it| Some(cells(it)) == width) {
        used.retain(|it| Some(cells(it)) == width);
    }
    match used[..] {
        [] => Ok(NO_DELIMITER),
        [only] | [only @ b'\t', ..] => Ok(only),
        _ => Err("the first row has both commas and semicolons: name the right one with separator"
            .into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(text: &str) -> Vec<Vec<String>> {
        let rows = Rows::parse(text, &Layout::default()).unwrap();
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
        assert_eq!(table("a,b\n1,\"Elm St\nAyr, UK\"\n2,5\" disk\n")[1][1], "Elm St\nAyr, UK");
        assert_eq!(table("a,b,c\ntotal,1,2\nx,,\ny,,\n").len(), 4);
        assert_eq!(table("name\nLee, A; B\n")[1], ["Lee, A; B"]);
    }

    #[test]
    fn what_is_ambiguous_names_its_line() {
        for (text, line) in [
            ("a,b\r\n1,2\r\n\r\n3\r\n", 4),
            ("a,b\n1,2,3\n", 2),
            ("\na,b;c\n1,2\n", 2),
            ("a,b\n1,2\n3,\"4\n5,6\n", 3),
            ("a,b\n1,\"2\n3,4\n5,\"6\"\n", 2),
            ("a,b\n0,0\n1,\"2\n3,4\n5,6\"\n", 3),
            ("a\n\"Bo\" Lee\n", 2),
            ("a,b,c\n1,2,3\nTotal,,\n\n", 3),
            ("a,b,c\n1,2,3\nSubtotal,,3\n4,5,6\n", 3),
            ("a,b\n1,2\nTOTAL:,2\n", 3),
            ("a;b;c\n1;2;3\nExported in May;;\n", 3),
            ("a,b\n1,2\nA,B\n3,4\n", 3),
            ("a,b,c\n,-,$\n1,2,3\n", 2),
            ("a,b\n", 1),
            ("", 1),
            ("sep=;\n", 2),
        ] {
            assert_eq!(
                Rows::parse(text, &Layout::default()).err().map(|(line, _)| line),
                Some(line),
                "{text:?}"
            );
        }
    }
}
