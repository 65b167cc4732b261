//! A table with one column of URLs.

mod rows;

use std::cmp::Reverse;

use self::rows::{Row, rows};
use super::{
    List, ListError,
    text::{bare, is_comment, is_only_urls, is_total, is_url, looks_like_address, numbered_lines, terms},
    unclear,
};

/// Where a text reads equally well with several, the earlier one is meant.
pub const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// The separator, the header and the column are chosen by the first rows.
const SAMPLE_ROWS: usize = 1_000;
const SAMPLE_COLUMNS: usize = 1_000;

const URL_COLUMNS: [&str; 12] = [
    "url",
    "urls",
    "uri",
    "link",
    "links",
    "permalink",
    "address",
    "adresse",
    "path",
    "page",
    "pages",
    "loc",
];
/// Prose may begin with a URL without being one of the list's.
const PROSE_COLUMNS: [&str; 12] = [
    "title",
    "titel",
    "note",
    "notes",
    "notiz",
    "comment",
    "comments",
    "kommentar",
    "remark",
    "remarks",
    "description",
    "reason",
];

fn names_one_of(names: &[&str], cell: &str) -> bool {
    !looks_like_address(cell) && terms(cell).last().is_some_and(|last| names.contains(&last.as_str()))
}

pub(super) fn is_only_a_column_name(line: &str) -> bool {
    terms(line).count() == 1 && names_one_of(&URL_COLUMNS, line)
}

/// Excel's way to state the separator, on the first line.
pub(super) fn declared_separator(text: &str) -> Option<u8> {
    let line = numbered_lines(text).next()?.1.trim_start_matches(['\u{feff}', '"']);
    let (key, value) = line.split_once('=')?;
    value.bytes().next().filter(|byte| key.eq_ignore_ascii_case("sep") && SEPARATORS.contains(byte))
}

pub(super) struct Table<'a> {
    text: &'a str,
    separator: u8,
    /// Cells that were copied from a spreadsheet need none, since no URL has a tab.
    header: Option<Row<'a>>,
    column: usize,
    /// The columns that the header names as text.
    prose: Vec<usize>,
    /// Some rows are only a URL, so the text may be a plain list under a title with a comma.
    is_ragged: bool,
    fit: Fit,
}

/// How well a separator explains a text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    header_names_urls: bool,
    header_is_as_wide_as_a_row: bool,
}

impl<'a> Table<'a> {
    pub fn find(text: &'a str) -> Option<Self> {
        let declared = declared_separator(text);
        let separators =
            SEPARATORS.into_iter().filter(|each| declared.is_none_or(|declared| declared == *each));
        separators.filter_map(|separator| Self::with(text, separator)).min_by_key(|table| Reverse(table.fit))
    }

    fn with(text: &'a str, separator: u8) -> Option<Self> {
        let mut above: Vec<_> = rows(text, separator).take(SAMPLE_ROWS).collect();
        above.retain(|row| !row.is_remark());
        let body = above.split_off(above.iter().position(Row::has_url)?);
        let first_width = body.iter().map(Row::width).find(|width| *width > 1)?;

        let names_urls = |row: &Row| row.cells().any(|cell| names_one_of(&URL_COLUMNS, cell));
        let header = above
            .into_iter()
            .filter(|row| {
                row.width() > 1 && (names_urls(row) || (row.filled() > 1 && !looks_like_address(row.text)))
            })
            // Of equals the first, as the others may be rows.
            .min_by_key(|row| Reverse((names_urls(row), row.filled().min(first_width))));
        let is_copied_cells =
            separator == b'\t' && body.iter().any(|row| row.filled() > 1 && !is_only_urls(row.text));
        if header.is_none() && !is_copied_cells {
            return None;
        }

        let fit = header.as_ref().map_or_else(Fit::default, |header| Fit {
            header_names_urls: names_urls(header),
            header_is_as_wide_as_a_row: header.width() == first_width,
        });
        let columns = 0..header.as_ref().map_or(first_width, Row::width).min(SAMPLE_COLUMNS);
        let is_named = |names: &[&str], column| {
            header.as_ref().is_some_and(|header| names_one_of(names, header.cell(column)))
        };
        let prose: Vec<_> = columns.clone().filter(|&column| is_named(&PROSE_COLUMNS, column)).collect();
        let column = columns.min_by_key(|&column| {
            let urls = body.iter().filter(|row| row.width() > 1 && is_url(row.cell(column))).count();
            Reverse((urls > 0, is_named(&URL_COLUMNS, column), !prose.contains(&column), urls))
        })?;
        let is_ragged = column == 0 && body.iter().any(|row| row.width() == 1 && row.has_url());
        Some(Self { text, separator, header, column, prose, is_ragged, fit })
    }

    pub fn read(&self, mut list: List) -> Result<List, ListError> {
        let declaration = usize::from(declared_separator(self.text).is_some());
        for row in rows(self.text, self.separator).skip(declaration) {
            if row.has_open_quote() {
                let fix = "Close it, or write \"\" for a quote inside quotes.";
                return Err(unclear(row.line, row.text, "opens a quote that takes in the next lines", fix));
            }
            match &self.header {
                Some(header)
                    if header.cells().eq(row.cells())
                        && (self.fit.header_names_urls || header.line != row.line) => {}
                Some(header) if row.line <= header.line && !is_comment(row.text) => {
                    list.omit(row.line, "is left out as a title", row.text);
                }
                _ => self.read_row(&row, &mut list)?,
            }
        }
        Ok(list)
    }

    fn read_row(&self, row: &Row, list: &mut List) -> Result<(), ListError> {
        let refuse = |cause, fix| Err(unclear(row.line, row.text, cause, fix));
        let column = self.column_of(row);
        let cell = row.cell(column);
        let is_below_header = self.header.as_ref().is_none_or(|header| header.line < row.line);
        let is_as_wide = self.header.as_ref().map_or(row.width() > 1, |header| header.width() == row.width());
        if row.is_remark() || (is_comment(row.text) && !is_url(cell) && !(is_below_header && is_as_wide)) {
            if is_below_header && column > 0 && looks_like_address(cell) {
                return refuse(
                    "may be a row or a comment",
                    "Put its first cell in quotes, or delete the line.",
                );
            }
            list.omit_comment(row.line, row.text);
            return Ok(());
        }

        for (other, text) in row.cells().enumerate().filter(|(other, text)| *other != column && *text != cell)
        {
            let is_sentence = is_url(cell) && text.contains(' ') && !is_only_urls(text);
            if is_url(text) && !is_sentence {
                if !self.prose.contains(&other) {
                    return refuse("has a URL in a second column", "Keep only the column that is meant.");
                }
                list.omit(row.line, "has a URL in a column of text, which is left out", text);
            } else if text.contains(['\r', '\n']) && self.has_url_inside(text) {
                // Stray quotes may have joined two rows.
                list.omit(row.line, "has a URL in a cell of several lines, which is left out", text);
            }
        }

        if !is_url(cell) {
            // A single word may be a path that lacks its slash.
            let is_footer = is_total(cell) || (cell.contains(' ') && row.filled() == 1);
            if cell.contains(char::is_alphabetic) && (!is_footer || looks_like_address(cell)) {
                return refuse(
                    "has something else in place of its URL",
                    "Start it with / or http, or delete the row.",
                );
            } else if row.width() == 1 && looks_like_address(row.text) {
                return refuse("is not a row of the table", "Start it with / or http, or delete the line.");
            }
            list.omit(row.line, "has no URL", row.text);
            return Ok(());
        }
        if self.may_be_cut(row, column) {
            return refuse("has more cells than other lines", "Put the URL in quotes.");
        }
        let urls = cell.split_whitespace().map(bare);
        let is_several = urls.clone().count() > 1 && urls.clone().all(is_url);
        // A folder's name may end in a blank.
        let may_be_one = cell.match_indices(" /").any(|(at, _)| !cell[..at].ends_with([',', ';', ' ', '\n']));
        if is_several && !may_be_one {
            list.take(urls.map(|url| url.trim_end_matches([',', ';'])))
        } else if cell.contains(['\r', '\n']) {
            refuse("has more than URLs in the cell for them", "Move the rest to another column.")
        } else {
            if is_several {
                list.omit(row.line, "is read as one URL with a blank", cell);
            }
            list.take([cell])
        }
    }

    fn has_url_inside(&self, cell: &str) -> bool {
        cell.split(|c: char| c.is_whitespace() || c == char::from(self.separator)).map(bare).any(is_url)
    }

    /// A row may be only its URL, or have it pushed along by separators in the text before it.
    fn column_of(&self, row: &Row) -> usize {
        let surplus = self.surplus(row);
        match (self.column..=self.column + surplus).find(|&column| is_url(row.cell(column))) {
            _ if row.width() == 1 && row.has_url() => 0,
            Some(column) if self.column > 0 => column,
            _ => self.column,
        }
    }

    /// The cells that lie beyond the header's, up to the last one that is filled.
    fn surplus(&self, row: &Row) -> usize {
        let width = (0..row.width()).rfind(|&column| !row.cell(column).is_empty()).map_or(0, |last| last + 1);
        self.header.as_ref().map_or(0, |header| width.saturating_sub(header.width()))
    }

    /// Whether the next cell could be the rest of a URL that has the separator in it.
    fn may_be_cut(&self, row: &Row, column: usize) -> bool {
        let next = row.cell(column + 1);
        self.separator != b'\t'
            && (self.is_ragged || self.surplus(row) > column.saturating_sub(self.column))
            && !row.is_quoted(column)
            && !next.is_empty()
            && !next.contains(' ')
    }
}
