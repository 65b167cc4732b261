//! Lists of URLs and tags, as people type, paste or export them, for the command line and the console alike.
//!
//! A purge that misses a URL fails silently. So what could be read in two ways is refused, and a row that
//! is left out is reported.

mod table;
mod text;

pub use self::table::SEPARATORS;
use self::{
    table::Table,
    text::{
        is_blank, is_comment, is_quote, is_total, is_url, looks_like_address, numbered_lines, trim, words,
    },
};

const OMISSIONS_SHOWN: usize = 10;

#[derive(Debug, PartialEq)]
pub enum ListError {
    TooLong,
    Unclear { line: usize, cause: String, fix: &'static str },
}

#[derive(Debug, Default)]
pub struct List {
    pub names: Vec<String>,
    most_names: usize,
    omissions: Vec<String>,
    more_omissions: usize,
}

/// Reads a list, and gives up past so many names.
pub type Reader = fn(&str, usize) -> Result<List, ListError>;

impl List {
    /// One clause for each row that was left out, or may have been meant otherwise.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let more =
            (self.more_omissions > 0).then(|| format!("{} more lines are left out", self.more_omissions));
        self.omissions.iter().cloned().chain(more)
    }

    fn take<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Result<(), ListError> {
        for name in names {
            if self.names.len() == self.most_names {
                return Err(ListError::TooLong);
            }
            self.names.push(name.to_owned());
        }
        Ok(())
    }

    fn omit(&mut self, line: usize, why: &str, text: &str) {
        if self.omissions.len() < OMISSIONS_SHOWN {
            self.omissions.push(format!("line {line} {why}: {}", excerpt(text)));
        } else {
            self.more_omissions += 1;
        }
    }

    /// Prose needs no mention, but a URL may have been put behind `#` by mistake.
    fn omit_comment(&mut self, line: usize, text: &str) {
        if words(trim(text).trim_start_matches('#')).any(|word| is_url(word.text)) {
            self.omit(line, "is left out as a comment", text);
        }
    }
}

fn excerpt(text: &str) -> String {
    format!("\"{}\"", format!("{:.120}", text.trim()).replace(char::is_control, " "))
}

fn unclear(line: usize, text: &str, cause: &str, fix: &'static str) -> ListError {
    ListError::Unclear { line, cause: format!("{} {cause}", excerpt(text)), fix }
}

/// One column of a table, or else one or more URLs to a line.
pub fn urls(text: &str, most_names: usize) -> Result<List, ListError> {
    let mut list = List { most_names, ..List::default() };
    if let Some(table) = Table::find(text) {
        return table.read(list);
    }
    let mut first_title = None;
    for (number, line) in numbered_lines(text).filter(|(_, line)| !is_blank(line)) {
        if is_comment(line) {
            list.omit_comment(number, line);
        } else if text::is_only_urls(line) {
            list.take(words(line).map(|word| word.text))?;
        } else if list.names.is_empty() && text::is_title(line) {
            first_title.get_or_insert((number, line));
            if !table::is_only_a_column_name(line) && table::declared_separator(line).is_none() {
                list.omit(number, "is left out as a title", line);
            }
        } else if is_total(line) && !looks_like_address(line) {
            list.omit(number, "is left out as a total", line);
        } else {
            let fix = "Start each with / or http, and put one in quotes if it has a comma or a blank. \
                       A table needs a title line.";
            return Err(unclear(number, line, "is not one or more URLs", fix));
        }
    }
    match first_title {
        Some((number, line)) if list.names.is_empty() => {
            Err(unclear(number, line, "is not a URL, and none follows it", "Start each URL with / or http."))
        }
        _ => Ok(list),
    }
}

/// Every word is a tag.
pub fn tags(text: &str, most_names: usize) -> Result<List, ListError> {
    let mut list = List { most_names, ..List::default() };
    for (number, line) in numbered_lines(text) {
        if is_comment(line) {
            if trim(line).trim_start_matches('#').starts_with(char::is_alphanumeric) {
                list.omit(number, "is left out as a comment (write %23 for the # of a tag)", line);
            }
            continue;
        }
        let words = line.split(|c: char| c.is_whitespace() || is_quote(c) || c == ',');
        for tag in words.map(|word| trim(word.trim_matches(';'))).filter(|tag| !tag.is_empty()) {
            if tag.contains(';') {
                let fix = "Put each on its own line, or write %3B inside a tag.";
                return Err(unclear(number, tag, "may be one tag or several", fix));
            }
            list.take([tag])?;
        }
    }
    Ok(list)
}

#[cfg(test)]
mod tests;
