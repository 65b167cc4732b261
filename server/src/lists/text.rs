//! What the lines, words and cells of a list look like.

const TOTALS: [&str; 8] = ["total", "totals", "subtotal", "grand", "sum", "summe", "gesamt", "totaal"];

/// Whichever way their ends are written.
pub(super) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
}

/// Blanks, and the marks of width and direction that come along with copied text.
fn is_unseen(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

pub(super) fn is_quote(c: char) -> bool {
    matches!(c, '"' | '“' | '”' | '„')
}

fn is_separator(c: char) -> bool {
    matches!(c, ',' | ';')
}

pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(is_unseen)
}

/// Without what is unseen around it, or a pair of quotes or brackets.
pub(super) fn bare(text: &str) -> &str {
    let text = trim(text);
    let quoted = text.strip_prefix(is_quote).and_then(|rest| rest.strip_suffix(is_quote));
    let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    quoted.or_else(|| between('<', '>')).or_else(|| between('\'', '\'')).map_or(text, trim)
}

pub(super) fn is_blank(line: &str) -> bool {
    line.chars().all(|c| is_unseen(c) || is_separator(c) || is_quote(c))
}

pub(super) fn is_comment(line: &str) -> bool {
    trim(line).starts_with('#')
}

pub(super) fn is_url(text: &str) -> bool {
    let starts_with =
        |start: &str| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    ["/", "http://", "https://"].into_iter().any(starts_with)
}

/// Also one that lacks its start, such as `blog/a` or `site.example`.
pub(super) fn looks_like_address(text: &str) -> bool {
    text.split(|c: char| c.is_whitespace() || is_separator(c)).map(bare).any(|word| {
        is_url(word)
            || (word.contains(char::is_alphabetic) && word.trim_end_matches('.').contains(['/', '.']))
    })
}

/// A sentence may mention a host, but no URL.
pub(super) fn is_title(line: &str) -> bool {
    let (first, rest) = trim(line).split_once(char::is_whitespace).unwrap_or((line, ""));
    !looks_like_address(first)
        && !rest.split(|c: char| c.is_whitespace() || is_separator(c)).any(|word| is_url(bare(word)))
}

/// The runs of letters, in lower case.
pub(super) fn terms(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphabetic()).filter(|term| !term.is_empty()).map(str::to_lowercase)
}

pub(super) fn is_total(text: &str) -> bool {
    terms(text).next().is_some_and(|first| TOTALS.contains(&first.as_str()))
}

pub(super) struct Word<'a> {
    pub text: &'a str,
    is_quoted: bool,
}

pub(super) fn is_only_urls(line: &str) -> bool {
    words(line).all(|word| is_url(word.text) && (word.is_quoted || !word.text.contains(is_separator)))
}

/// What stands between quotes is one word. A comma or semicolon can be part of a URL, so it ends a word
/// only before a blank or another URL. In a query, that too may be part of it.
pub(super) fn words(mut rest: &str) -> impl Iterator<Item = Word<'_>> {
    let next = move || {
        rest = rest.trim_start_matches(|c| is_unseen(c) || is_separator(c));
        if let Some(opened) = rest.strip_prefix(is_quote) {
            let Some((inside, after)) = opened.split_once(is_quote) else {
                rest = opened;
                return Some(Word { text: "", is_quoted: false });
            };
            rest = after;
            return Some(Word { text: trim(inside), is_quoted: true });
        }
        let (word, after) = rest.split_at(word_end(rest));
        rest = after;
        (!word.is_empty()).then(|| Word { text: bare(word), is_quoted: false })
    };
    std::iter::from_fn(next).filter(|word| !word.text.is_empty()).flat_map(|word| {
        let is_several = word.text.split_whitespace().all(is_url);
        word.text
            .split(move |c: char| is_several && c.is_whitespace())
            .filter(|text| !text.is_empty())
            .map(move |text| Word { text, is_quoted: word.is_quoted })
    })
}

fn word_end(text: &str) -> usize {
    let (mut separators_start, mut is_in_query) = (None, false);
    for (at, c) in text.char_indices() {
        is_in_query |= c == '?';
        let starts_another = separators_start.is_some() && !is_in_query && is_url(&text[at..]);
        if c.is_whitespace() || is_quote(c) || starts_another {
            return separators_start.unwrap_or(at);
        } else if is_separator(c) {
            separators_start.get_or_insert(at);
        } else if !is_unseen(c) {
            separators_start = None;
        }
    }
    separators_start.unwrap_or(text.len())
}
