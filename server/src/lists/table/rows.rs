//! The rows of a text, as a CSV parser reads them with one separator.

use csv::StringRecord;

use crate::lists::text::{bare, is_url, trim};

pub(super) struct Row<'a> {
    pub line: usize,
    /// As it was written.
    pub text: &'a str,
    record: StringRecord,
}

impl Row<'_> {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(bare)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.record.get(column).map_or("", bare)
    }

    pub fn width(&self) -> usize {
        self.record.len()
    }

    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    pub fn has_url(&self) -> bool {
        self.cells().any(is_url)
    }

    /// `#1 tip` and `#` may be cells, while `# later` is how people start a comment.
    pub fn is_remark(&self) -> bool {
        let first = self.cell(0).trim_start_matches('#');
        trim(self.text).starts_with('#') && (first.starts_with(char::is_whitespace) || is_url(first))
    }

    pub fn is_quoted(&self, column: usize) -> bool {
        self.text.contains(&quoted(&self.record[column]))
    }

    /// The parser forgives a quote that is never closed, and would take the next rows for part of a cell.
    pub fn has_open_quote(&self) -> bool {
        let mut of_several_lines = self.record.iter().filter(|cell| cell.contains(['\r', '\n']));
        of_several_lines.try_fold(self.text, |rest, cell| Some(rest.split_once(&quoted(cell))?.1)).is_none()
    }
}

fn quoted(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

/// Those that are not blank.
pub(super) fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row<'_>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let (mut counted, mut line) = (0, 1);
    let next = move || {
        let (from, mut record) = (reader.position().byte() as usize, StringRecord::new());
        let is_row = reader.read_record(&mut record).expect("rows of any width are read from text in memory");
        let read = &text[from..reader.position().byte() as usize];
        // The parser counts only `\n`, and places a row before the empty lines that lead up to it.
        let start = from + read.len() - read.trim_start_matches(['\r', '\n']).len();
        let passed = &text[counted..start];
        line += passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count();
        counted = start;
        is_row.then(|| Row { line, text: read.trim_matches(['\r', '\n']), record })
    };
    std::iter::from_fn(next).filter(|row| row.filled() > 0)
}
