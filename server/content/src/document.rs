//! What a body says, whatever its format: its text, which of that is its own, and where it links to.

mod data;
mod html;
mod relations;
mod titles;

use std::{borrow::Cow, ops::Range};

use encoding_rs::Encoding;
use http::{HeaderMap, header};
use names::UrlRule;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::sitemap::{Text, charset};

/// Markup in JSON in a script in a page is four deep. What lies deeper is read as plain words.
const DEEPEST: usize = 5;
const MOST_LINKS: usize = 100_000;
/// A list with less text of its own than this is only an index.
const LEAD_BYTES: usize = 120;

/// An answer, with no content coding.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub host: &'a str,
    /// A path and query.
    pub url: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Html,
    /// RSS, Atom, a JSON feed or a sitemap.
    Feed,
    /// JSON, or other XML.
    Data,
    #[default]
    Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Relation {
    Plain,
    /// A string in data or in a script.
    Embedded,
    /// What it says that it is: its canonical, its shortlink or its HTML form.
    Name,
    /// Itself in another format.
    Alternate,
    Translation,
    Feed,
    /// An item of a feed.
    Entry,
    Media,
    /// The image that is shown where it is shared.
    Preview,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Link {
    pub host: String,
    pub url: UrlRule,
    pub relation: Relation,
    /// It stands in the page's own content.
    pub is_own: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Document {
    pub host: String,
    pub url: String,
    pub kind: Kind,
    /// With a line for each block.
    pub text: String,
    /// The parts of `text` that are not menus, boxes or teasers of other pages.
    pub own: Vec<Range<usize>>,
    pub description: String,
    /// The likeliest first.
    pub titles: Vec<String>,
    pub links: Vec<Link>,
    /// Most of it is about other pages.
    pub is_list: bool,
    /// It is a list of one record, as an API answers a query by slug.
    pub is_list_of_one: bool,
    /// The body was read up to its content at least, so the names in its head are known.
    pub has_whole_head: bool,
}

/// The names under which a site links to itself, beside the one that a page was asked for.
#[derive(Debug, Clone, Default)]
pub struct Hosts(pub Vec<String>);

impl Hosts {
    /// Whether a link in this document stays on the site.
    pub fn keep(&self, link: &Link, document: &Document, also: &[String]) -> bool {
        let is_it = |host: &String| host.trim_start_matches("www.") == link.host.trim_start_matches("www.");
        let declared = document
            .links
            .iter()
            .take(64)
            .filter(|own| own.relation == Relation::Name && own.url.covers(&document.url));
        [&document.host]
            .into_iter()
            .chain(&self.0)
            .chain(also)
            .chain(declared.map(|own| &own.host))
            .any(is_it)
    }
}

/// Whether an answer of this type may hold text. One with no type may.
pub fn is_readable(url: &str, headers: &HeaderMap) -> bool {
    let (kind, (path, _)) = (media_type(headers), names::address::split_url(url));
    if kind.ends_with("script") {
        // JSONP and the index of a static site's search are data. Other scripts are only code.
        let name = path.rsplit('/').next().unwrap_or_default();
        return !name.contains('.')
            || name.ends_with(".php")
            || (name.contains("search") && name.contains("index"));
    }
    !["css", "event-stream"].iter().any(|code| kind.ends_with(code))
        && (kind.is_empty() || kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("xml"))
}

/// Of two such fields, browsers take the last.
fn media_type(headers: &HeaderMap) -> String {
    let value = headers
        .get_all(header::CONTENT_TYPE)
        .iter()
        .next_back()
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Source<'_> {
    /// Feeds are served under every type, so a body's start counts first.
    pub fn kind(&self) -> Kind {
        let media_type = media_type(self.headers);
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(1_024)]).to_ascii_lowercase();
        let start = start.trim_start_matches('\u{feff}').trim_start();
        let has = |marks: &[&str]| marks.iter().any(|mark| start.contains(mark));
        // With sorted keys, a JSON feed's version comes last.
        let end = &self.body[self.body.len().saturating_sub(256)..];
        let names_version = || has(&["jsonfeed.org"]) || memchr::memmem::find(end, b"jsonfeed.org").is_some();
        if media_type.ends_with("feed+json") || (start.starts_with('{') && names_version()) {
            Kind::Feed
        } else if media_type.ends_with("json") || media_type.ends_with("script") {
            Kind::Data
        } else if has(&["<html", "<!doctype html"]) && !has(&["<rss", "<feed ", "<oembed"]) {
            Kind::Html
        } else if has(&["<rss", "<feed ", "<feed>", "<feed\n", "<rdf:rdf", "<urlset", "<sitemapindex"])
            || ["rss+xml", "atom+xml", "rdf+xml"].iter().any(|feed| media_type.ends_with(feed))
        {
            Kind::Feed
        } else if media_type.contains("html") {
            Kind::Html
        } else if media_type.ends_with("xml") {
            Kind::Data
        } else {
            Kind::Text
        }
    }

    /// Whether it starts with a whole JSON value. More may follow for ever, as in a stream of events.
    pub fn has_whole_value(&self) -> bool {
        let mut values = serde_json::Deserializer::from_slice(self.body).into_iter::<serde::de::IgnoredAny>();
        self.body.starts_with(b"\x1e") || values.next().is_some_and(|first| first.is_ok())
    }

    pub(crate) fn text(&self) -> Text<'_> {
        Text::decode(self.body, charset(self.headers).or_else(|| charset_in_markup(self.body)))
    }

    pub(crate) fn is_json(&self) -> bool {
        matches!(
            self.body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(self.body).trim_ascii_start(),
            [b'{' | b'[', ..]
        )
    }
}

/// Browsers look for it in the first kilobyte.
fn charset_in_markup(body: &[u8]) -> Option<&'static Encoding> {
    let start = body[..body.len().min(1_024)].to_ascii_lowercase();
    let meta = memchr::memmem::find(&start, b"<meta")?;
    let named = &start[meta + memchr::memmem::find(&start[meta..], b"charset=")? + "charset=".len()..];
    let label = named.split(|byte| b"\"'; />".contains(byte)).find(|label| !label.is_empty())?;
    Some(Encoding::for_label_no_replacement(label)?.output_encoding())
}

impl Document {
    pub fn read(source: Source<'_>) -> Self {
        Reader::new(source).read(source, false)
    }

    /// Of HTML, only what comes before its content. `source` may be the start of a body.
    pub fn read_head(source: Source<'_>) -> Self {
        Reader::new(source).read(source, true)
    }

    pub fn title(&self) -> &str {
        self.titles.first().map_or("", String::as_str)
    }

    pub fn links_of(&self, relation: Relation) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(move |link| link.relation == relation)
    }

    /// A list that says next to nothing itself.
    pub fn is_index(&self) -> bool {
        self.is_list && self.says_little()
    }

    pub(crate) fn says_little(&self) -> bool {
        self.own.iter().map(Range::len).sum::<usize>() < LEAD_BYTES + self.title().len()
    }
}

/// A document being read.
struct Reader {
    document: Document,
    base: Option<Url>,
    /// How many formats the current text is nested in.
    depth: usize,
}

impl Reader {
    fn new(source: Source<'_>) -> Self {
        let host = if source.host.is_empty() { "site.invalid" } else { source.host };
        let base = Url::parse(&format!("http://{host}{}", source.url)).ok();
        let host = base.as_ref().and_then(Url::host_str).unwrap_or_default().to_owned();
        Self {
            document: Document { host, url: source.url.to_owned(), ..Document::default() },
            base,
            depth: 0,
        }
    }

    fn read(mut self, source: Source<'_>, only_the_head: bool) -> Document {
        self.document.kind = source.kind();
        self.read_link_headers(source.headers);
        let decoded = source.text();
        if self.document.kind == Kind::Html {
            self.read_page(decoded.as_bytes(), only_the_head);
            return self.document;
        }
        let text = String::from_utf8_lossy(decoded.as_bytes());
        match self.document.kind {
            Kind::Text => self.read_value(&text),
            _ if media_type(source.headers).ends_with("script") => self.read_json(
                text.trim_start_matches(|c| !matches!(c, '{' | '[')).trim_end_matches([')', ';', '\n']),
            ),
            _ if source.is_json() || media_type(source.headers).ends_with("json") || !text.contains('<') => {
                self.read_json(&text)
            }
            _ => self.read_xml(&decoded),
        }
        self.document.own.push(0..self.document.text.len());
        self.document.is_list |= self.document.kind == Kind::Feed;
        self.document
    }

    fn end_line(&mut self) {
        if !self.document.text.is_empty() && !self.document.text.ends_with('\n') {
            self.document.text.push('\n');
        }
    }

    /// Returns it, if it leads to another place on the web.
    fn link(&mut self, address: &str, relation: Relation, is_own: bool) -> Option<&Link> {
        let address = address.trim();
        let is_usable = !address.is_empty() && !address.starts_with('#') && address.len() <= names::URL_BYTES;
        let base = self.base.as_ref().filter(|_| is_usable && self.document.links.len() < MOST_LINKS)?;
        let url = base.join(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        // A comment's record gives its place on the page as its link.
        let relation =
            if relation == Relation::Name && url.fragment().is_some() { Relation::Plain } else { relation };
        self.document.links.push(Link {
            host: url.host_str()?.to_owned(),
            url: url[Position::BeforePath..Position::AfterQuery].to_owned().into(),
            relation,
            is_own,
        });
        self.document.links.last()
    }
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}
