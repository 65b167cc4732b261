//! Reads JSON, XML, scripts and plain text, whose strings may hold markup, addresses or more JSON.

use std::collections::HashMap;

use quick_xml::events::Event;
use serde_json::value::RawValue;

use super::{DEEPEST, Kind, Reader, Relation, lossy};
use crate::sitemap::{Markup, Role, Text, resolve};

const TITLE_FIELDS: [&str; 3] = ["title", "headline", "name"];
const NAME_FIELDS: [&str; 7] =
    ["link", "url", "permalink", "canonical", "canonical_url", "path", "home_page_url"];

type Fields<'a> = HashMap<String, &'a RawValue>;

fn is_address(text: &str) -> bool {
    ["/", "http://", "https://"].iter().any(|start| text.starts_with(start))
        && !text.contains([' ', '\n', '<', '"'])
}

/// The pieces of a text between its double quotes. Which of them are strings is not asked, so that one stray
/// quote in a script cannot hide all that follows.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let is_escaped =
        |at: &usize| text.as_bytes()[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    let quotes = memchr::memchr_iter(b'"', text.as_bytes()).filter(move |at| !is_escaped(at));
    let mut start = 0;
    quotes.chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// A string, or the `rendered` one within it, as WordPress writes them.
fn string_of(value: &RawValue) -> Option<String> {
    let rendered = || serde_json::from_str::<Fields<'_>>(value.get()).ok()?.remove("rendered");
    serde_json::from_str(rendered().unwrap_or(value).get()).ok()
}

impl Reader {
    /// A string of any format.
    pub(super) fn read_value(&mut self, value: &str) {
        let value = value.trim();
        self.depth += 1;
        if is_address(value) {
            self.link(value, Relation::Embedded, true);
        } else if self.depth <= DEEPEST && (value.contains("\":") || value.contains("\",\"")) {
            self.read_strings(value);
        } else if self.depth <= DEEPEST && is_markup(value) {
            self.read_fragment(value);
        } else {
            self.document.text.push_str(value);
            self.read_addresses(value);
        }
        self.end_line();
        self.depth -= 1;
    }

    /// JSON, or a script that holds some.
    pub(super) fn read_strings(&mut self, text: &str) {
        let mut pieces = pieces(text).peekable();
        while let Some(piece) = pieces.next() {
            let is_key = !piece.contains(' ') && pieces.peek().is_some_and(|next| next.starts_with(':'));
            let is_syntax = piece.starts_with([':', ',', '}', ']']) && !piece.contains([' ', '\n']);
            if (is_key && !is_address(piece)) || is_syntax || !piece.contains(char::is_alphanumeric) {
                continue;
            }
            let decoded =
                piece.contains('\\').then(|| serde_json::from_str::<String>(&format!("\"{piece}\"")).ok());
            self.read_value(decoded.flatten().as_deref().unwrap_or(piece));
        }
    }

    /// Those that are spelled out in prose, and Markdown's links.
    pub(super) fn read_addresses(&mut self, text: &str) {
        if memchr::memchr(b'/', text.as_bytes()).is_none() {
            return;
        }
        let words = text.split(|c: char| c.is_whitespace() || matches!(c, '<' | '>' | '"' | '[' | ']'));
        for word in
            words.filter(|word| word.starts_with("(/") || word.trim_start_matches('(').starts_with("http"))
        {
            let address = word.trim_start_matches('(').trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
            if is_address(address) {
                self.link(address, Relation::Embedded, true);
            }
        }
    }

    /// The fields of an object, or of the only one in a list.
    fn record_in<'a>(&mut self, json: &'a str) -> Fields<'a> {
        if !json.starts_with('[') {
            return serde_json::from_str(json).unwrap_or_default();
        }
        let only =
            serde_json::from_str::<[Fields<'a>; 1]>(json).ok().filter(|_| self.document.kind == Kind::Data);
        (self.document.is_list, self.document.is_list_of_one) = (true, only.is_some());
        only.map(|[fields]| fields).unwrap_or_default()
    }

    pub(super) fn read_json(&mut self, json: &str) {
        self.read_strings(json);
        let json = json.trim_start_matches('\u{feff}').trim_start();
        let mut fields = self.record_in(json);
        // A record is often wrapped, as in `{"data": {"post": {…}}}`.
        for _ in 0..2 {
            let is_record = TITLE_FIELDS.iter().any(|name| fields.contains_key(*name));
            let largest = fields.values().map(|value| value.get()).max_by_key(|value| value.len());
            if let Some(inner) = largest.filter(|inner| !is_record && inner.starts_with(['{', '['])) {
                fields = self.record_in(inner);
            }
        }
        let string = |name: &&str| string_of(fields.get(*name)?);
        if let Some(title) = TITLE_FIELDS.iter().find_map(string) {
            let start = self.document.text.len();
            self.read_value(&title);
            self.document.titles.push(self.document.text[start..].trim().to_owned());
        }
        for name in NAME_FIELDS.iter().filter_map(string).filter(|name| is_address(name)) {
            self.link(&name, Relation::Name, false);
        }
        if self.document.kind == Kind::Feed {
            for address in
                crate::feeds::json_items(json).iter().filter_map(|(_, item)| item.addresses().next())
            {
                self.link(address, Relation::Entry, false);
            }
        }
    }

    pub(super) fn read_xml(&mut self, file: &Text<'_>) {
        let (mut value, mut element) = (String::new(), Vec::new());
        let (mut has_title, mut has_name) = (false, false);
        for (event, _) in Markup::new(file.as_bytes(), 0) {
            match &event {
                Event::Text(text) => value.push_str(&lossy(text)),
                Event::CData(text) => value.push_str(&lossy(text)),
                Event::GeneralRef(reference) => value.push_str(&resolve(reference)),
                Event::Start(_) | Event::Empty(_) | Event::End(_) => {
                    // The first of each is the file's own, and later ones are its items'.
                    let is_filled = !value.trim().is_empty();
                    if is_filled && element == b"title" && !std::mem::replace(&mut has_title, true) {
                        self.document.titles.push(value.trim().to_owned());
                    } else if is_filled && element == b"link" && !std::mem::replace(&mut has_name, true) {
                        self.link(&value, Relation::Name, false);
                    }
                    self.read_value(&std::mem::take(&mut value));
                    element.clear();
                }
                _ => {}
            }
            let (Event::Start(tag) | Event::Empty(tag)) = event else { continue };
            element.extend_from_slice(tag.name().as_ref());
            has_name |= self.document.kind == Kind::Feed && matches!(&element[..], b"item" | b"entry");
            for value in tag
                .html_attributes()
                .with_checks(false)
                .flatten()
                .filter_map(|each| each.unescape_value().ok())
            {
                if is_address(&value) {
                    self.link(&value, Relation::Embedded, true);
                }
            }
        }
        self.read_value(&value);
        if self.document.kind == Kind::Feed {
            // The entries before a mistake count too.
            let _ = file.read(|entry| {
                if matches!(entry.role, Role::Page | Role::Sitemap) {
                    self.link(entry.url, Relation::Entry, false);
                }
            });
        }
    }
}

/// A `<` in prose must not swallow what follows it.
fn is_markup(text: &str) -> bool {
    text.contains("</")
        || text.contains("/>")
        || (text.starts_with('<') && text.contains('>'))
        || (text.contains('&') && text.contains(';'))
}
