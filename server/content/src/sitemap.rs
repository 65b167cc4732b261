//! Reads sitemaps as sites really publish them: XML, feeds or plain lists, packed or not, well-formed or not.

mod markup;
mod text;
mod xml;

use std::ops::Range;

pub(crate) use markup::Markup;
pub use text::{Text, UnpackError, charset, is_gzip, unpack};
pub(crate) use xml::resolve;

/// The protocol's own limit, after unpacking.
pub const FILE_BYTES: u64 = 52_428_800;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Page,
    /// An entry of an index.
    Sitemap,
    /// Named inside a page's entry: a translation, an image or a video.
    Attachment,
    /// A line of a plain list that is no URL.
    Remark,
}

#[derive(Debug)]
pub struct Entry<'a> {
    pub role: Role,
    pub url: &'a str,
    /// As it was written, or empty.
    pub lastmod: &'a str,
    span: Range<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SitemapError {
    #[error("it is an HTML page, not a sitemap")]
    Html,
    #[error("it is not a sitemap")]
    Other,
    #[error("it is empty")]
    Empty,
    #[error("it breaks off before its end")]
    CutShort,
}

impl Text<'_> {
    /// Calls `each` for every entry, those before an error included. An entry's attachments come before it.
    pub fn read(&self, each: impl FnMut(Entry<'_>)) -> Result<(), SitemapError> {
        let body = self.utf8[self.start()..].trim_ascii_start();
        // PHP starts a warning with one of these, and a plain list may follow it.
        let is_warning = ["<br", "<b>", "<font"].iter().any(|tag| body.starts_with(tag.as_bytes()));
        let is_markup = body.starts_with(b"<") && !is_warning;
        match xml::Root::find(&self.utf8) {
            Ok(root) => root.read(&self.utf8, each),
            Err(_) if body.is_empty() => Err(SitemapError::Empty),
            Err(error) if is_markup => Err(error),
            Err(error) => self.read_lines(each).then_some(()).ok_or(error),
        }
    }

    /// Whether any line is a URL.
    fn read_lines(&self, mut each: impl FnMut(Entry<'_>)) -> bool {
        let (mut offset, mut has_url) = (self.start(), false);
        for line in self.utf8[offset..].split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let text = String::from_utf8_lossy(line);
            let url = first_column(text.trim());
            let role = if looks_like_url(url.as_bytes()) { Role::Page } else { Role::Remark };
            has_url |= role == Role::Page;
            if !url.is_empty() {
                each(Entry { role, url, lastmod: "", span: offset..offset + line.len() });
            }
            offset += line.len();
        }
        has_url
    }

    /// The sitemaps that this `robots.txt` names.
    pub fn named_by_robots(&self) -> Vec<String> {
        let named = |line: &str| {
            let (name, value) = line.split('#').next()?.split_once(':')?;
            (name.trim().eq_ignore_ascii_case("sitemap") && !value.trim().is_empty())
                .then(|| value.trim().to_owned())
        };
        String::from_utf8_lossy(&self.utf8[self.start()..]).split(['\n', '\r']).filter_map(named).collect()
    }

    /// The file in its own encoding, without the unwanted entries and whatever was printed before its XML.
    /// `None` if it has neither.
    pub fn without(&self, is_unwanted: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
        let printed_before = xml::Root::find(&self.utf8).map(|root| self.start()..root.document_start);
        let mut cuts: Vec<_> = printed_before.into_iter().filter(|cut| !cut.is_empty()).collect();
        // What a damaged file does list must be filtered too.
        let _ = self.read(|entry| cuts.extend(is_unwanted(entry.url).then_some(entry.span)));
        if cuts.is_empty() {
            return None;
        }
        cuts.sort_by_key(|cut| cut.start);
        let (mut kept, mut from) = (Vec::with_capacity(self.utf8.len()), 0);
        for cut in cuts {
            kept.extend_from_slice(self.utf8.get(from..cut.start).unwrap_or_default());
            from = from.max(cut.end);
        }
        kept.extend_from_slice(&self.utf8[from..]);
        Some(self.encode(kept))
    }
}

/// Exports put dates and priorities in further columns. Otherwise a blank or a comma may be part of the URL.
fn first_column(line: &str) -> &str {
    const SEPARATORS: [char; 3] = [' ', ',', ';'];
    let is_date_or_priority = |column: &str| {
        matches!(column.as_bytes(), [b'0' | b'1', b'.', rest @ ..] if rest.iter().all(u8::is_ascii_digit))
            || column.split('T').next().is_some_and(|date| date.parse::<chrono::NaiveDate>().is_ok())
    };
    let line = line.split('\t').next().unwrap_or_default();
    let mut ends = line.match_indices(SEPARATORS).map(|(at, _)| at).zip(line.split(SEPARATORS).skip(1));
    let url = ends.find(|(_, next)| is_date_or_priority(next)).map(|(end, _)| &line[..end]);
    url.map_or(line.trim_end(), |url| url.trim_end_matches(SEPARATORS))
}

fn looks_like_url(text: &[u8]) -> bool {
    text.starts_with(b"/") || text.get(..4).is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"http"))
}
