//! Reads sitemaps as sites really publish them: XML, feeds or plain lists, packed or not.

use std::{
    io::{self, BufRead, BufReader, Read},
    ops::Range,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use quick_xml::{
    Reader,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};

/// The protocol's own limit, after unpacking.
pub const FILE_BYTES: u64 = 52_428_800;
const DEEPEST_ELEMENT: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Page,
    /// An entry of an index.
    Sitemap,
    /// The same page in another language.
    Alternate,
}

#[derive(Debug)]
pub struct Entry<'a> {
    pub role: Role,
    pub url: &'a str,
    /// As it was written, or empty.
    pub lastmod: &'a str,
    /// Its bytes in the unpacked file.
    pub span: Range<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum SitemapError {
    #[error("it cannot be unpacked or read: {0}")]
    Io(#[from] io::Error),
    #[error("it is not well-formed XML: {0}")]
    Xml(#[from] quick_xml::Error),
    #[error("it is an HTML page, not a sitemap")]
    Html,
    #[error("it is not a sitemap")]
    Other,
    #[error("it breaks off before its end")]
    CutShort,
    #[error("it is nested more than {DEEPEST_ELEMENT} deep")]
    TooDeep,
}

/// Fails past [`FILE_BYTES`], where `take` would only end.
struct Capped<R>(R, u64);

impl<R: Read> Read for Capped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1 =
            self.1.checked_sub(length as u64).ok_or_else(|| io::Error::other("it is larger than 50 MiB"))?;
        Ok(length)
    }
}

pub(crate) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// A file's text. A `.gz` file may be packed once more for the transfer.
pub fn unpack<'a>(file: impl BufRead + 'a) -> io::Result<impl BufRead + 'a> {
    let mut file: Box<dyn BufRead + 'a> = Box::new(file);
    for _ in 0..2 {
        if is_gzip(file.fill_buf()?) {
            file =
                Box::new(BufReader::with_capacity(64 << 10, Capped(MultiGzDecoder::new(file), FILE_BYTES)));
        }
    }
    let text =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(Capped(file, FILE_BYTES));
    Ok(BufReader::with_capacity(64 << 10, text))
}

/// Calls `each` for every entry of an unpacked file. An entry's alternates come before it.
pub fn read(mut text: impl BufRead, each: impl FnMut(Entry<'_>)) -> Result<(), SitemapError> {
    let mut offset = 0;
    loop {
        let ahead = text.fill_buf()?;
        let (blanks, first) =
            (ahead.len() - ahead.trim_ascii_start().len(), ahead.trim_ascii_start().first().copied());
        text.consume(blanks);
        offset += blanks;
        match first {
            Some(b'<') => return read_xml(text, offset, each),
            Some(_) => return read_lines(text, offset, each),
            None if blanks == 0 => return Ok(()),
            None => {}
        }
    }
}

fn read_lines(
    mut text: impl BufRead,
    mut offset: usize,
    mut each: impl FnMut(Entry<'_>),
) -> Result<(), SitemapError> {
    let (mut chunk, mut has_url) = (Vec::new(), false);
    while text.read_until(b'\n', &mut chunk)? > 0 {
        for line in chunk.split_inclusive(|&byte| byte == b'\r') {
            let url = String::from_utf8_lossy(line.trim_ascii());
            if url.get(..4).is_some_and(|scheme| scheme.eq_ignore_ascii_case("http")) || url.starts_with('/')
            {
                has_url = true;
                each(Entry { role: Role::Page, url: &url, lastmod: "", span: offset..offset + line.len() });
            }
            offset += line.len();
        }
        chunk.clear();
    }
    if has_url { Ok(()) } else { Err(SitemapError::Other) }
}

/// Where one kind of file keeps its entries.
struct Shape {
    role: Role,
    depth: usize,
    entry: &'static [u8],
    url: &'static [u8],
    lastmod: &'static [u8],
}

impl Shape {
    fn of(root: &[u8]) -> Result<Self, SitemapError> {
        let (role, depth, entry, url, lastmod): (_, _, &[u8], &[u8], &[u8]) =
            match &*root.to_ascii_lowercase() {
                b"urlset" => (Role::Page, 2, b"url", b"loc", b"lastmod"),
                b"sitemapindex" => (Role::Sitemap, 2, b"sitemap", b"loc", b"lastmod"),
                b"rss" => (Role::Page, 3, b"item", b"link", b"pubDate"),
                b"feed" => (Role::Page, 2, b"entry", b"link", b"updated"),
                b"html" | b"head" | b"body" | b"br" | b"div" | b"h1" | b"p" | b"meta" | b"title" => {
                    return Err(SitemapError::Html);
                }
                _ => return Err(SitemapError::Other),
            };
        Ok(Self { role, depth, entry, url, lastmod })
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let raw = element.try_get_attribute(name).ok()??;
    Some(raw.unescape_value().map_or_else(|_| String::from_utf8_lossy(&raw.value).into_owned(), Into::into))
}

fn read_xml(text: impl BufRead, offset: usize, mut each: impl FnMut(Entry<'_>)) -> Result<(), SitemapError> {
    let mut reader = Reader::from_reader(text);
    reader.config_mut().allow_dangling_amp = true;
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut depth, mut shape, mut prefix) = (Vec::new(), 0, None::<Shape>, None);
    // The entry that is open, its URL and lastmod, and which of the two the text goes to.
    let (mut entry_start, mut fields, mut field, mut alternate) =
        (None, [Vec::new(), Vec::new()], None::<usize>, None);
    loop {
        buffer.clear();
        let start = offset + reader.buffer_position() as usize;
        let event = reader.read_event_into(&mut buffer)?;
        let mut append = |text: &[u8]| field.iter().for_each(|&field| fields[field].extend_from_slice(text));
        match event {
            Event::Start(element) => {
                depth += 1;
                let (name, own_prefix) = element.name().decompose();
                let Some(shape) = &shape else {
                    (shape, prefix) =
                        (Some(Shape::of(name.as_ref())?), own_prefix.map(|prefix| prefix.as_ref().to_vec()));
                    continue;
                };
                // An extension's elements, such as `image:loc`, have another prefix than the root.
                let is = |wanted: &[u8]| {
                    name.as_ref().eq_ignore_ascii_case(wanted)
                        && own_prefix.map(|own| own.into_inner()) == prefix.as_deref()
                };
                if depth > DEEPEST_ELEMENT {
                    return Err(SitemapError::TooDeep);
                } else if depth == shape.depth && is(shape.entry) {
                    entry_start = Some(start);
                    fields.iter_mut().for_each(Vec::clear);
                } else if depth == shape.depth + 1 && entry_start.is_some() {
                    field = [shape.url, shape.lastmod]
                        .into_iter()
                        .position(is)
                        .filter(|&field| fields[field].is_empty());
                    let is_link = name.as_ref() == b"link"
                        && attribute(&element, "rel").is_none_or(|rel| rel == "alternate");
                    match (is_link.then(|| attribute(&element, "href")).flatten(), field) {
                        (Some(url), Some(0)) => fields[0] = url.into(),
                        (url, _) => alternate = url.map(|url| (url, start)),
                    }
                }
            }
            Event::Text(text) => append(&text),
            Event::CData(text) => append(&text),
            // Entities that a file declares are not expanded, and spoil the URL that uses them.
            Event::GeneralRef(name) => match (name.resolve_char_ref(), str::from_utf8(&name)) {
                (Ok(Some(character)), _) => append(character.encode_utf8(&mut [0; 4]).as_bytes()),
                (_, Ok(name)) if name.contains('=') => append(format!("&{name};").as_bytes()),
                (_, name) => {
                    append(name.ok().and_then(resolve_predefined_entity).unwrap_or("\u{fffd}").as_bytes())
                }
            },
            Event::End(_) => {
                let end = offset + reader.buffer_position() as usize;
                if let Some((url, start)) = alternate.take() {
                    each(Entry { role: Role::Alternate, url: url.trim(), lastmod: "", span: start..end });
                }
                if let Some(shape) = shape.as_ref().filter(|shape| shape.depth == depth)
                    && let Some(start) = entry_start.take()
                {
                    let [url, lastmod] =
                        fields.each_ref().map(|field| String::from_utf8_lossy(field.trim_ascii()));
                    each(Entry { role: shape.role, url: &url, lastmod: &lastmod, span: start..end });
                }
                (depth, field) = (depth - 1, None);
                if depth == 0 {
                    return Ok(());
                }
            }
            Event::DocType(name) if name.trim_ascii().to_ascii_lowercase().starts_with(b"html") => {
                return Err(SitemapError::Html);
            }
            Event::Eof => return Err(SitemapError::CutShort),
            _ => {}
        }
    }
}

/// The sitemaps that a `robots.txt` names.
pub fn named_by_robots(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).filter_map(|line| {
        let (name, value) = line.split('#').next()?.split_once(':')?;
        name.trim().eq_ignore_ascii_case("sitemap").then(|| value.trim()).filter(|url| !url.is_empty())
    })
}

/// An unpacked file without the entries that are unwanted. `None` if it has none of those.
pub(crate) fn without(text: &[u8], is_unwanted: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    let mut cuts = Vec::new();
    read(text, |entry| cuts.extend(is_unwanted(entry.url).then_some(entry.span))).ok()?;
    cuts.sort_by_key(|cut| cut.start);
    let (mut kept, mut from) = (Vec::new(), 0);
    for cut in &cuts {
        kept.extend_from_slice(text.get(from..cut.start).unwrap_or_default());
        from = from.max(cut.end);
    }
    (!cuts.is_empty()).then(|| [&kept, &text[from..]].concat())
}
