//! Finds the entries of an XML sitemap or feed. A mistake in one entry spoils no other.

use std::ops::Range;

use quick_xml::{
    escape::resolve_predefined_entity,
    events::{BytesRef, BytesStart, Event},
    name::QName,
};

use super::{Entry, Role, SitemapError, looks_like_url, markup::Markup};

/// Within an entry. Deeper tags are passed over.
const DEEPEST_ELEMENT: usize = 32;
const HTML_ELEMENTS: [&str; 9] = ["html", "head", "body", "br", "div", "h1", "p", "meta", "title"];

/// The names that one kind of file uses.
struct Shape {
    role: Role,
    root: &'static str,
    entries: &'static [&'static str],
    url: &'static str,
    lastmod: &'static str,
}

const SITEMAP: Shape =
    Shape { role: Role::Page, root: "urlset", entries: &["url", "sitemap"], url: "loc", lastmod: "lastmod" };
static SHAPES: [Shape; 5] = [
    SITEMAP,
    Shape { role: Role::Sitemap, root: "sitemapindex", ..SITEMAP },
    Shape { role: Role::Page, root: "rss", entries: &["item"], url: "link", lastmod: "pubDate" },
    Shape { role: Role::Page, root: "RDF", entries: &["item"], url: "link", lastmod: "date" },
    Shape { role: Role::Page, root: "feed", entries: &["entry"], url: "link", lastmod: "updated" },
];

fn is_named(name: QName<'_>, wanted: &str) -> bool {
    name.local_name().as_ref().eq_ignore_ascii_case(wanted.as_bytes())
}

pub(super) struct Root {
    shape: &'static Shape,
    /// An extension's elements, such as `image:loc`, have another. Its own may have none.
    prefix: Option<Vec<u8>>,
    start: usize,
    /// What comes before is no part of the document, such as a warning from PHP.
    pub document_start: usize,
}

impl Root {
    pub fn find(text: &[u8]) -> Result<Self, SitemapError> {
        let (mut prolog_start, mut error) = (None, SitemapError::Other);
        // Entries with no root around them are still entries, but prose may have a `<url>` too.
        let mut rootless = None;
        for (event, span) in Markup::new(text, 0) {
            match event {
                Event::Start(tag) | Event::Empty(tag) => {
                    let name = tag.name();
                    let root = |shape| Self {
                        shape,
                        prefix: name.prefix().map(|prefix| prefix.as_ref().to_vec()),
                        start: span.start,
                        document_start: prolog_start.unwrap_or(span.start),
                    };
                    if let Some(shape) = SHAPES.iter().find(|shape| is_named(name, shape.root)) {
                        return Ok(root(shape));
                    } else if is_named(name, "url") {
                        rootless = Some(root(&SITEMAP));
                    } else if let Some(root) = rootless.take_if(|_| is_named(name, SITEMAP.url)) {
                        return Ok(root);
                    }
                    if HTML_ELEMENTS.iter().any(|html| is_named(name, html)) {
                        error = SitemapError::Html;
                    }
                }
                Event::End(tag) if is_named(tag.name(), "url") => rootless = None,
                Event::Decl(_) => prolog_start = Some(span.start),
                Event::DocType(name) if name.trim_ascii().to_ascii_lowercase().starts_with(b"html") => {
                    error = SitemapError::Html;
                }
                Event::DocType(_) | Event::PI(_) | Event::Comment(_) if error != SitemapError::Html => {
                    prolog_start.get_or_insert(span.start);
                }
                _ => {}
            }
        }
        Err(error)
    }

    pub fn read(&self, text: &[u8], each: impl FnMut(Entry<'_>)) -> Result<(), SitemapError> {
        let mut entries = Entries { root: self, text, each, open: None, has_ended: false };
        let mut read_until = self.start;
        for (event, span) in Markup::new(text, self.start) {
            read_until = span.end;
            match event {
                Event::Start(tag) => entries.open(&tag, span),
                Event::Empty(tag) => {
                    entries.open(&tag, span.clone());
                    entries.close(tag.name(), span);
                }
                Event::End(tag) => entries.close(tag.name(), span),
                Event::Text(text) => entries.append(&text),
                Event::CData(text) => entries.append(&text),
                Event::GeneralRef(reference) => entries.append(resolve(&reference).as_bytes()),
                _ => {}
            }
        }
        entries.finish(read_until);
        if entries.has_ended { Ok(()) } else { Err(SitemapError::CutShort) }
    }

    fn is(&self, name: QName<'_>, wanted: &str) -> bool {
        is_named(name, wanted)
            && name.prefix().is_none_or(|own| Some(own.into_inner()) == self.prefix.as_deref())
    }

    fn is_entry(&self, name: QName<'_>) -> bool {
        self.shape.entries.iter().any(|entry| self.is(name, entry))
    }

    fn field(&self, name: QName<'_>) -> Option<Field> {
        if self.is(name, self.shape.url) {
            Some(Field::Url)
        } else if self.is(name, self.shape.lastmod) {
            Some(Field::Lastmod)
        } else if self.is(name, "guid") {
            Some(Field::Id)
        } else {
            name.as_ref().ends_with(b"loc").then_some(Field::Media)
        }
    }
}

/// Entities that a file declares are not expanded, and spoil the URL that uses them.
pub(crate) fn resolve(reference: &BytesRef<'_>) -> String {
    match (reference.resolve_char_ref(), str::from_utf8(reference)) {
        (Ok(Some(character)), _) => character.into(),
        // A query whose `&` was not escaped.
        (_, Ok(name)) if name.contains('=') => format!("&{name};"),
        (_, name) => name.ok().and_then(resolve_predefined_entity).unwrap_or("\u{fffd}").to_owned(),
    }
}

/// Where a `link` element leads, if that is the page or another form of it. RSS 1.0 also lists its items
/// in `rdf:li`.
fn link_target(tag: &BytesStart<'_>) -> Option<String> {
    let attribute = |name: &str| {
        let raw = tag.html_attributes().flatten().find(|attribute| is_named(attribute.key, name))?;
        Some(
            raw.unescape_value()
                .map_or_else(|_| String::from_utf8_lossy(&raw.value).into_owned(), Into::into),
        )
    };
    let is_a_form = |rel: &str| ["alternate", "amphtml"].iter().any(|own| rel.eq_ignore_ascii_case(own));
    if is_named(tag.name(), "link")
        && attribute("rel").is_none_or(|rel| rel.split_whitespace().any(is_a_form))
    {
        attribute("href")
    } else {
        is_named(tag.name(), "li").then(|| attribute("resource")).flatten()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Url,
    /// RSS's `guid`, which is the URL of an item that has no other.
    Id,
    Lastmod,
    /// Such as `image:loc` or `video:content_loc`.
    Media,
}

/// An open element within an entry.
struct Element<'a> {
    name: QName<'a>,
    tag: Range<usize>,
    field: Option<Field>,
    text: Vec<u8>,
    link: Option<String>,
    /// The URLs of the image or video that it describes.
    media: Vec<Vec<u8>>,
}

/// A field's text. Of several, the least deep counts, and then the first.
#[derive(Default)]
struct Value(Option<(usize, Vec<u8>)>);

impl Value {
    fn offer(&mut self, depth: usize, text: Vec<u8>) {
        if !text.trim_ascii().is_empty() && self.0.as_ref().is_none_or(|(held, _)| depth < *held) {
            self.0 = Some((depth, text));
        }
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.0.as_ref().map_or(&[], |(_, text)| text))
    }
}

#[derive(Default)]
struct OpenEntry<'a> {
    start: usize,
    /// It is a single element, with no entry's tags around it.
    is_bare: bool,
    elements: Vec<Element<'a>>,
    url: Value,
    lastmod: Value,
}

struct Entries<'a, F> {
    root: &'a Root,
    text: &'a [u8],
    each: F,
    open: Option<OpenEntry<'a>>,
    has_ended: bool,
}

impl<F: FnMut(Entry<'_>)> Entries<'_, F> {
    fn open(&mut self, tag: &BytesStart<'_>, span: Range<usize>) {
        let name = QName(&self.text[span.start + 1..][..tag.name().as_ref().len()]);
        let (root, field) = (self.root, self.root.field(name));
        match self.open.as_ref().and_then(|entry| entry.elements.last()) {
            None if root.is_entry(name) => return self.begin(span.start, false),
            None if self.open.is_none() && (root.is(name, SITEMAP.url) || is_named(name, "li")) => {
                self.begin(span.start, true);
            }
            // The entry before it was never closed, and neither was something inside that.
            Some(parent) if field == Some(Field::Url) && root.is_entry(parent.name) => {
                self.begin(parent.tag.start, false);
            }
            _ => {}
        }
        let Some(entry) = self.open.as_mut().filter(|entry| entry.elements.len() < DEEPEST_ELEMENT) else {
            return;
        };
        // A warning may be printed inside the field, before the URL.
        if let Some(parent) = entry.elements.last_mut()
            && !looks_like_url(parent.text.trim_ascii_start())
            && parent.field == Some(Field::Url)
        {
            parent.text.clear();
        }
        let link = link_target(tag);
        entry.elements.push(Element { name, tag: span, field, text: Vec::new(), link, media: Vec::new() });
    }

    fn append(&mut self, text: &[u8]) {
        let innermost = self.open.as_mut().and_then(|entry| entry.elements.last_mut());
        if let Some(element) = innermost.filter(|element| element.field.is_some()) {
            element.text.extend_from_slice(text);
        }
    }

    fn close(&mut self, name: QName<'_>, span: Range<usize>) {
        let is_it = |element: &Element<'_>| element.name.as_ref().eq_ignore_ascii_case(name.as_ref());
        if let Some(depth) = self.open.as_ref().and_then(|entry| entry.elements.iter().rposition(is_it)) {
            self.close_unclosed(depth + 1, span.start);
            self.close_innermost(span.end, true);
            if depth == 0 && self.open.as_ref().is_some_and(|entry| entry.is_bare) {
                self.finish(span.end);
            }
        } else if self.root.is_entry(name) {
            self.finish(span.end);
        } else if is_named(name, self.root.shape.root) {
            self.finish(span.start);
            self.has_ended = true;
        }
    }

    fn close_unclosed(&mut self, depth: usize, end: usize) {
        while self.open.as_ref().is_some_and(|entry| entry.elements.len() > depth) {
            self.close_innermost(end, false);
        }
    }

    fn close_innermost(&mut self, end: usize, has_end_tag: bool) {
        let Some(entry) = &mut self.open else { return };
        let Some(Element { tag, field, text, link, media, .. }) = entry.elements.pop() else { return };
        let depth = entry.elements.len();
        let mut attach = |url: &str, end| {
            (self.each)(Entry { role: Role::Attachment, url: url.trim(), lastmod: "", span: tag.start..end });
        };
        media.iter().for_each(|url| attach(&String::from_utf8_lossy(url), end));
        match (field, link) {
            (Some(Field::Url), Some(link)) if entry.url.0.is_none() => entry.url.offer(depth, link.into()),
            (_, Some(link)) => attach(&link, if has_end_tag { end } else { tag.end }),
            (Some(Field::Url | Field::Id), None) => {
                // Whichever turns out not to be the entry's own can be cut by itself.
                let rank = if field == Some(Field::Id) { DEEPEST_ELEMENT } else { depth };
                if rank > 0 || entry.url.0.is_some() {
                    attach(&String::from_utf8_lossy(&text), end);
                }
                entry.url.offer(rank, text);
            }
            (Some(Field::Lastmod), None) => entry.lastmod.offer(depth, text),
            (Some(Field::Media), None) => match entry.elements.last_mut() {
                Some(parent) => parent.media.push(text),
                None => attach(&String::from_utf8_lossy(&text), end),
            },
            (None, None) => {}
        }
    }

    fn begin(&mut self, start: usize, is_bare: bool) {
        self.finish(start);
        (self.open, self.has_ended) = (Some(OpenEntry { start, is_bare, ..OpenEntry::default() }), false);
    }

    fn finish(&mut self, end: usize) {
        self.close_unclosed(0, end);
        if let Some(OpenEntry { start, url, lastmod, is_bare, .. }) = self.open.take()
            && (url.0.is_some() || !is_bare)
        {
            let (role, url, lastmod) = (self.root.shape.role, url.text(), lastmod.text());
            (self.each)(Entry { role, url: url.trim(), lastmod: lastmod.trim(), span: start..end });
        }
    }
}
