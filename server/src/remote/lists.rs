//! Lists of URLs and tags, as people save them. What could be read in two ways is refused, since a purge
//! of the wrong URL fails silently.

use std::{io::Read, path::Path};

use anyhow::{Result, anyhow, bail, ensure};
use model::{split_urls, split_words};

/// `-` is standard input.
pub fn text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = if file == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|cause| anyhow!("cannot read {}: {cause}", file.display()))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "{} is not UTF-8\nSave it as that.", file.display());
    Ok(text.into_owned())
}

pub fn read(file: Option<&Path>, parse: fn(&str) -> Result<Vec<String>>) -> Result<Vec<String>> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let items = parse(&text(file)?).map_err(|cause| anyhow!("{}:{cause}", file.display()))?;
    ensure!(!items.is_empty(), "{} lists nothing", file.display());
    Ok(items)
}

/// With their numbers, and without blank rows and comments.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_blank = |line: &str| line.chars().all(|c| c.is_whitespace() || ",;\"".contains(c));
    (1..)
        .zip(text.lines().flat_map(|line| line.split('\r')))
        .filter(move |(_, line)| !is_blank(line) && !line.trim_start().starts_with('#'))
}

fn is_url(text: &str) -> bool {
    text.starts_with('/')
        || ["http://", "https://"]
            .iter()
            .any(|scheme| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

fn cells(line: &str, separator: u8) -> Vec<String> {
    // A reader takes far longer to set up than such a line takes to split.
    if !line.contains('"') {
        return line.split(char::from(separator)).map(|cell| cell.trim().to_owned()).collect();
    }
    let mut rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(separator)
        .trim(csv::Trim::All)
        .from_reader(line.as_bytes());
    rows.records()
        .next()
        .and_then(Result::ok)
        .map(|row| row.iter().map(String::from).collect())
        .unwrap_or_default()
}

pub fn urls(text: &str) -> Result<Vec<String>> {
    let (mut urls, mut header) = (Vec::new(), "");
    for (number, line) in lines(text) {
        // A row of a table: it has as many cells as the title line, and one of them is a URL.
        let in_table = [b'\t', b';', b','].into_iter().find_map(|separator| {
            let (row, columns) = (cells(line, separator), cells(header, separator).len());
            let is_one_quoted_cell = row.len() == 1
                && line
                    .trim()
                    .strip_prefix('"')
                    .and_then(|rest| rest.strip_suffix('"'))
                    .is_some_and(|cell| !cell.contains('"'));
            (is_one_quoted_cell || (columns > 1 && row.len() == columns))
                .then(|| row.into_iter().filter(|cell| is_url(cell)).collect::<Vec<_>>())
        });
        let words = split_urls(line);
        match in_table {
            Some(found) if found.len() == 1 => urls.extend(found),
            Some(found) if found.len() > 1 => {
                bail!("{number}: the row has {} URLs\nKeep only the column that is meant.", found.len())
            }
            _ if words.iter().all(|word| is_url(word) && !word.contains([',', ';'])) => urls.extend(words),
            _ if urls.is_empty() && is_title(line) => header = line,
            _ => bail!(
                "{number}: {:?} is not one or more URLs\nStart each with / or http, and put one in quotes if it has a comma or a blank. A table needs a title line.",
                format!("{line:.200}")
            ),
        }
    }
    Ok(urls)
}

/// Not a URL that lacks its start, such as `blog/a` or `site.example`.
fn is_title(line: &str) -> bool {
    let is_address =
        |word: &str| word.contains(char::is_alphabetic) && word.trim_end_matches('.').contains(['/', '.']);
    !line.split([' ', '\t', ',', ';']).any(is_address)
}

pub fn tags(text: &str) -> Result<Vec<String>> {
    let mut tags = Vec::new();
    for (number, line) in lines(text) {
        for tag in split_words(line).map(|tag| tag.trim_matches(';')).filter(|tag| !tag.is_empty()) {
            ensure!(
                !tag.contains(';'),
                "{number}: {tag:?} may be one tag or several\nPut each on its own line, or write %3B inside a tag."
            );
            tags.push(tag.to_owned());
        }
    }
    Ok(tags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_save_two_urls_gives_those_two() {
        for text in [
            "/a\n/b?x=1\n",
            "URLs to purge, Monday\r\n\r\n /a \r\n# later: /c\r\n/b?x=1",
            "/a\r/b?x=1\r",
            "/a, /b?x=1;",
            "Export\nTitle;URL;Hits\n\"A; and more\";/a;3\n;;\nB;\"/b?x=1\";4\n",
            "url\ttitle\n/a\tA, first\n/b?x=1\t\n",
            "\"/a\",\"/b?x=1\"",
        ] {
            assert_eq!(urls(text).unwrap(), ["/a", "/b?x=1"], "{text:?}");
        }
        assert_eq!(urls("\"/a,b c\"").unwrap(), ["/a,b c"]);
    }

    #[test]
    fn a_line_that_could_be_misread_is_named() {
        for (text, line) in [
            ("/a,Title", "1:"),
            ("site.example/a\n/b", "1:"),
            ("/a\n\nb", "3:"),
            ("/my page", "1:"),
            ("url,referrer\n/a,/b", "2:"),
        ] {
            assert!(urls(text).unwrap_err().to_string().starts_with(line), "{text:?}");
        }
        assert!(tags("a;b").is_err());
        assert_eq!(tags("a; b,\"c\"\r\n# d\n").unwrap(), ["a", "b", "c"]);
    }
}
