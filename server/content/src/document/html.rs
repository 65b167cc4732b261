//! Reads HTML as a stream of tags. No tree is built, so nesting costs nothing.

mod outline;

use std::ops::Range;

use html5gum::{
    Span, Tokenizer,
    emitters::callback::{CallbackEmitter, CallbackEvent},
};

use self::outline::Outline;
use super::{Hosts, Link, Reader, Relation, lossy, relations::relation_of, titles};

/// The attributes that are read.
#[derive(Clone, Copy)]
enum Attribute {
    Href,
    Src,
    Srcset,
    Rel,
    Type,
    Hreflang,
    Name,
    Content,
    Label,
    Class,
    Role,
}

impl Attribute {
    const COUNT: usize = Self::Role as usize + 1;

    fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"href" | b"data-href" | b"data-url" | b"cite" => Self::Href,
            b"src" | b"data-src" | b"poster" | b"data" => Self::Src,
            b"srcset" | b"data-srcset" => Self::Srcset,
            b"rel" => Self::Rel,
            b"type" => Self::Type,
            b"hreflang" => Self::Hreflang,
            b"name" | b"property" => Self::Name,
            b"content" => Self::Content,
            b"alt" | b"title" | b"aria-label" => Self::Label,
            b"class" | b"id" => Self::Class,
            b"role" => Self::Role,
            _ => return None,
        })
    }
}

/// The start tag being read.
#[derive(Default)]
struct Tag {
    name: String,
    /// With a line for each attribute of that kind.
    values: [String; Attribute::COUNT],
    attribute: Option<Attribute>,
}

impl Tag {
    fn get(&self, attribute: Attribute) -> &str {
        self.values[attribute as usize].trim_end()
    }
}

struct Page<'a> {
    reader: &'a mut Reader,
    tag: Tag,
    outline: Outline,
    /// Attributes and scripts, which would break up the sentences that they stand in.
    asides: Vec<Aside>,
    title: String,
    shared_title: String,
    is_past_head: bool,
    last: Last,
}

/// What came just before.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Letter,
    /// It may stand within a word, as for a drop cap or a search's highlight.
    SpanAfterLetter,
    Other,
}

enum Aside {
    Text(String),
    Markup(String),
    Script(String),
}

/// What stands between two words when this tag does. `None` if it can stand within a word.
fn separator(tag: &str) -> Option<char> {
    match tag {
        "b" | "i" | "em" | "strong" | "u" | "s" | "mark" | "wbr" | "font" | "abbr" | "code" | "bdi" => None,
        "sub" | "sup" | "small" | "q" | "cite" | "ins" | "del" => Some(' '),
        _ => Some('\n'),
    }
}

/// A sentence or more, and no code.
fn is_prose(line: &str) -> bool {
    const SHORTEST: usize = 100;
    let signs = || line.bytes().filter(|byte| byte.is_ascii_punctuation() || byte.is_ascii_digit()).count();
    line.len() >= SHORTEST && 10 * signs() < line.len() && (line.contains(' ') || !line.is_ascii())
}

impl Reader {
    pub(super) fn read_page(&mut self, html: &[u8], only_the_head: bool) {
        let Page { outline, title, shared_title, is_past_head, asides, .. } =
            Page::read(self, html, only_the_head);
        let document = &mut self.document;
        document.titles = titles::of_page(&[&shared_title, &title], &outline.headings(&document.text));
        document.has_whole_head = is_past_head;
        let mut doubtful = outline.finish(document);
        if !only_the_head {
            let start = self.document.text.len();
            self.read_asides(asides);
            doubtful.push(start..self.document.text.len());
            self.own_prose_in(&doubtful);
        }
    }

    /// A page that seems to say nothing has its story in a script, or in what looked like a box.
    fn own_prose_in(&mut self, parts: &[Range<usize>]) {
        let document = &mut self.document;
        if document.is_list || !document.says_little() {
            return;
        }
        for part in parts {
            let mut start = part.start;
            for line in document.text[part.clone()].split('\n') {
                document.own.extend(is_prose(line).then(|| start..start + line.len()));
                start += line.len() + 1;
            }
        }
        document.own.sort_by_key(|span| span.start);
    }

    /// Markup within another format.
    pub(super) fn read_fragment(&mut self, html: &str) {
        let asides = Page::read(self, html.as_bytes(), false).asides;
        self.read_asides(asides);
    }

    fn read_asides(&mut self, asides: Vec<Aside>) {
        self.depth += 1;
        for aside in asides {
            self.end_line();
            match aside {
                Aside::Text(text) => self.document.text.push_str(&text),
                Aside::Markup(markup) => self.read_value(&markup),
                Aside::Script(script) => self.read_strings(&script),
            }
        }
        self.end_line();
        self.depth -= 1;
    }
}

impl<'a> Page<'a> {
    fn read(reader: &'a mut Reader, html: &[u8], only_the_head: bool) -> Self {
        let mut page = Self {
            outline: Outline::new(&reader.document),
            reader,
            tag: Tag::default(),
            asides: Vec::new(),
            title: String::new(),
            shared_title: String::new(),
            is_past_head: false,
            last: Last::Other,
        };
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
            page.take(event);
            (only_the_head && page.is_past_head).then_some(())
        });
        emitter.naively_switch_states(true);
        Tokenizer::new_with_emitter(html, emitter).next();
        page
    }

    fn take(&mut self, event: CallbackEvent<'_>) {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                self.tag.name.clear();
                self.tag.name.push_str(&lossy(name));
                self.tag.values.iter_mut().for_each(String::clear);
            }
            CallbackEvent::AttributeName { name } => self.tag.attribute = Attribute::named(name),
            CallbackEvent::AttributeValue { value } => {
                if let Some(attribute) = self.tag.attribute {
                    let values = &mut self.tag.values[attribute as usize];
                    values.extend(lossy(value).split('\n').flat_map(|part| [part, " "]));
                    values.pop();
                    values.push('\n');
                } else if [&b"{\""[..], b"[{"].iter().any(|start| value.starts_with(start)) {
                    // Inertia and Astro hand a page its record this way.
                    self.asides.push(Aside::Script(lossy(value).into_owned()));
                }
            }
            CallbackEvent::CloseStartTag { .. } => self.open(),
            CallbackEvent::EndTag { name } => {
                let name = lossy(name);
                self.tag.name.clear();
                self.is_past_head |= name == "head";
                self.separate(&name);
                self.outline.close(&name, self.reader.document.text.len());
            }
            CallbackEvent::String { value } => self.text(&lossy(value)),
            _ => {}
        }
    }

    fn separate(&mut self, tag: &str) {
        self.last =
            if tag == "span" && self.last == Last::Letter { Last::SpanAfterLetter } else { Last::Other };
        match separator(tag) {
            Some('\n') => self.reader.end_line(),
            other => self.reader.document.text.extend(other),
        }
    }

    fn text(&mut self, text: &str) {
        let is_blank = text.trim_ascii().is_empty();
        match self.tag.name.as_str() {
            "style" => {}
            "script" => self.asides.push(Aside::Script(text.to_owned())),
            "noscript" | "iframe" | "noembed" => self.asides.push(Aside::Markup(text.to_owned())),
            "title" => {
                // An inline SVG has titles too.
                if self.title.is_empty() {
                    text.clone_into(&mut self.title);
                }
                self.asides.push(Aside::Text(text.to_owned()));
            }
            _ if is_blank && self.reader.document.text.ends_with('\n') => self.last = Last::Other,
            _ => {
                let all = &mut self.reader.document.text;
                if self.last == Last::SpanAfterLetter && text.starts_with(char::is_lowercase) {
                    all.pop();
                }
                self.last = if text.ends_with(char::is_alphabetic) { Last::Letter } else { Last::Other };
                let start = all.len();
                // In markup only tags end a line.
                for (index, line) in text.split('\n').enumerate() {
                    all.push_str(if index == 0 { "" } else { " " });
                    all.push_str(line);
                }
                self.is_past_head |= !is_blank && text != "\u{feff}";
                self.outline.text(start..all.len(), is_blank);
                self.reader.read_addresses(text);
            }
        }
    }

    fn open(&mut self) {
        let tag = std::mem::take(&mut self.tag);
        let name = tag.name.as_str();
        self.is_past_head |= !matches!(
            name,
            "html" | "head" | "meta" | "link" | "title" | "base" | "script" | "style" | "noscript"
        );
        self.separate(name);
        self.outline.open(
            name,
            tag.get(Attribute::Class),
            tag.get(Attribute::Role),
            self.reader.document.text.len(),
        );
        let is_own = self.outline.is_own();
        match name {
            "meta" => self.meta(tag.get(Attribute::Name), tag.get(Attribute::Content)),
            "base" => {
                let base =
                    self.reader.base.as_ref().and_then(|base| base.join(tag.get(Attribute::Href)).ok());
                self.reader.base = base.or(self.reader.base.take());
            }
            "link" => {
                let has_language = !tag.get(Attribute::Hreflang).is_empty();
                let relation = relation_of(tag.get(Attribute::Rel), tag.get(Attribute::Type), has_language);
                let relation = relation.filter(|_| self.reader.depth == 0);
                relation.and_then(|relation| self.reader.link(tag.get(Attribute::Href), relation, false));
            }
            "script" => {}
            _ => {
                let relation = if tag.get(Attribute::Hreflang).is_empty() {
                    Relation::Plain
                } else {
                    Relation::Translation
                };
                for address in tag.get(Attribute::Href).lines() {
                    let is_anchor = self.reader.link(address, relation, is_own).is_some() && name == "a";
                    let document = &self.reader.document;
                    // What leads to another site is no teaser, as in a list of products.
                    let is_on_site = |link: &&Link| is_anchor && Hosts::default().keep(link, document, &[]);
                    document
                        .links
                        .last()
                        .filter(is_on_site)
                        .into_iter()
                        .for_each(|link| self.outline.link(&link.url));
                }
                let sizes = tag
                    .get(Attribute::Srcset)
                    .split([',', '\n'])
                    .filter_map(|size| size.split_whitespace().next());
                let relation = if name == "iframe" { Relation::Plain } else { Relation::Media };
                for address in tag.get(Attribute::Src).lines().chain(sizes) {
                    self.reader.link(address, relation, is_own);
                }
                let label = tag.get(Attribute::Label);
                self.asides.extend((!label.is_empty()).then(|| Aside::Text(label.to_owned())));
            }
        }
        self.tag = tag;
    }

    fn meta(&mut self, names: &str, content: &str) {
        if self.reader.depth > 0 {
            return;
        }
        match names.lines().next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "og:url" => _ = self.reader.link(content, Relation::Name, false),
            "og:image" | "og:image:secure_url" | "twitter:image" => {
                _ = self.reader.link(content, Relation::Preview, true)
            }
            "og:title" | "twitter:title" => {
                content.clone_into(&mut self.shared_title);
                self.asides.push(Aside::Text(content.to_owned()));
            }
            "description" | "og:description" | "twitter:description" => {
                content.clone_into(&mut self.reader.document.description);
                self.asides.push(Aside::Text(content.to_owned()));
            }
            _ => {}
        }
    }
}
