//! Tells a page's own content from its menus and boxes, and from its teasers of other pages.

use std::{collections::HashSet, ops::Range};

use names::{FoldedPath, UrlRule};

use crate::document::{Document, titles::Heading};

/// A class or id that starts with one of these marks a box.
const BOXES: [&str; 14] = [
    "related",
    "recommend",
    "sidebar",
    "comments",
    "comment-",
    "share",
    "social",
    "newsletter",
    "breadcrumb",
    "menu",
    "cookie",
    "promo",
    "post-navigation",
    "footer",
];
/// These mark a date, an author or tags, which the other stories of that day have word for word.
const BYLINES: [&str; 6] = ["byline", "entry-meta", "post-meta", "post-date", "post-author", "post-terms"];
/// A teaser that no element encloses is taken to end after so much text.
const LOOSE_TEASER_BYTES: usize = 400;
/// A teaser may have a date or a section's name before its heading.
const LABEL_BYTES: usize = 60;
/// A link with so much text gives another page's title, as after "Read also".
const HEADLINE_BYTES: Range<usize> = 48..200;
const MOST_HEADINGS: usize = 20;

/// An open element, followed by counting those of its name.
struct Open {
    name: String,
    depth: usize,
}

impl Open {
    fn of(name: &str) -> Option<Self> {
        Some(Self { name: name.to_owned(), depth: 1 })
    }

    fn enter(open: &mut Option<Self>, name: &str) {
        open.iter_mut().filter(|open| open.name == name).for_each(|open| open.depth += 1);
    }

    /// Returns whether this ended it.
    fn leave(open: &mut Option<Self>, name: &str) -> bool {
        let is_last = |open: &mut Self| {
            open.depth -= usize::from(open.name == name);
            open.depth == 0
        };
        open.take_if(is_last).is_some()
    }
}

enum Teaser {
    /// To the end of its list item or article.
    Enclosed { items: usize },
    /// To the end of its container, or to this place in the text.
    Loose { containers: usize, until: usize },
}

/// What was found within `main` and `article`, or outside them.
#[derive(Default)]
struct Region {
    own: Vec<Range<usize>>,
    own_bytes: usize,
    other_bytes: usize,
    listed: HashSet<(FoldedPath, String)>,
    has_first_level: bool,
}

impl Region {
    fn and(mut self, later: Self) -> Self {
        self.own.extend(later.own);
        self.own.sort_by_key(|span| span.start);
        self.listed.extend(later.listed);
        Self {
            own_bytes: self.own_bytes + later.own_bytes,
            other_bytes: self.other_bytes + later.other_bytes,
            ..self
        }
    }
}

#[derive(Default)]
pub(super) struct Outline {
    url: Option<UrlRule>,
    main: Option<Open>,
    chrome: Option<Open>,
    /// The text of what was taken for a box by its class alone.
    boxed: Vec<Range<usize>>,
    /// Its links are the page's own, and its text is not.
    byline: Option<Open>,
    containers: usize,
    /// The list items and articles that are open, and how much text has come since the last one opened.
    items: usize,
    item_bytes: usize,
    /// How many items were open when each open list began.
    lists: Vec<usize>,
    link: Option<(FoldedPath, String)>,
    /// How much text has come since it opened. Its end tag may be missing.
    link_bytes: usize,
    teaser: Option<Teaser>,
    /// Where the open heading starts, and whether it is an `h1`.
    heading: Option<(usize, bool)>,
    headings: Vec<(Range<usize>, bool, bool)>,
    regions: [Region; 2],
}

fn is_heading(name: &str) -> bool {
    matches!(name.as_bytes(), [b'h', b'1'..=b'6'])
}

/// Without what WordPress's block themes put before each.
fn class_names(classes: &str) -> impl Iterator<Item = &str> {
    classes.split_ascii_whitespace().map(|class| class.strip_prefix("wp-block-").unwrap_or(class))
}

fn is_box(classes: &str) -> bool {
    let starts = |class: &str, start: &str| {
        class.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
    };
    class_names(classes).any(|class| BOXES.iter().any(|start| starts(class, start)))
}

impl Outline {
    pub fn new(document: &Document) -> Self {
        // The text is still empty for a page, and for a fragment nothing asks about teasers.
        Self { url: document.text.is_empty().then(|| document.url.clone().into()), ..Self::default() }
    }

    pub fn is_own(&self) -> bool {
        self.chrome.is_none() && self.teaser.is_none()
    }

    pub fn open(&mut self, name: &str, classes: &str, role: &str, at: usize) {
        Open::enter(&mut self.main, name);
        Open::enter(&mut self.chrome, name);
        Open::enter(&mut self.byline, name);
        let is_main = name == "main" || role == "main";
        // A wrapper of the whole page may be named after its sidebar.
        self.chrome.take_if(|chrome| is_main || (name == "h1" && chrome.name == "div"));
        self.byline.take_if(|_| is_main || name == "h1");
        if self.byline.is_none()
            && matches!(name, "div" | "span")
            && class_names(classes).any(|class| BYLINES.contains(&class))
        {
            self.byline = Open::of(name);
        }
        let is_chrome = match name {
            "nav" | "aside" | "footer" | "button" | "select" | "dialog" | "svg" => true,
            "header" => self.main.is_none(),
            "div" | "section" | "ul" | "ol" => {
                matches!(role, "navigation" | "banner" | "contentinfo" | "complementary")
                    || (!is_main && is_box(classes))
            }
            _ => false,
        };
        if is_chrome && self.chrome.is_none() {
            self.chrome = Open::of(name);
        }
        if (is_main || name == "article") && self.main.is_none() && self.chrome.is_none() {
            self.main = Open::of(name);
        }
        match name {
            "div" | "section" => self.containers += 1,
            "li" | "article" => (self.items, self.item_bytes) = (self.items + 1, 0),
            "ul" | "ol" => self.lists.push(self.items),
            _ if is_heading(name) => self.heading = Some((at, name == "h1")),
            _ => {}
        }
    }

    /// An anchor to this URL has opened.
    pub fn link(&mut self, url: &UrlRule) {
        let is_itself =
            self.url.as_ref().is_none_or(|own| url.covers(own.as_str()) && own.covers(url.as_str()));
        self.link = (!is_itself && self.chrome.is_none()).then(|| (url.page().clone(), url.query()));
        self.link_bytes = 0;
    }

    pub fn close(&mut self, name: &str, at: usize) {
        match name {
            "a" => self.link = None,
            "li" | "article" | "ul" | "ol" => {
                // An item's end tag may be left out.
                let is_list = matches!(name, "ul" | "ol");
                self.items = if is_list {
                    self.lists.pop().unwrap_or(self.items)
                } else {
                    self.items.saturating_sub(1)
                };
                // A list within a teaser, such as its tags, does not end it.
                self.teaser
                    .take_if(|teaser| matches!(teaser, Teaser::Enclosed { items } if *items > self.items));
            }
            "div" | "section" => {
                self.containers = self.containers.saturating_sub(1);
                self.teaser.take_if(|teaser| matches!(teaser, Teaser::Loose { containers, .. } if *containers > self.containers));
            }
            _ if is_heading(name) => {
                if let Some((start, is_first_level)) = self.heading.take()
                    && self.teaser.is_none()
                    && self.headings.len() < MOST_HEADINGS
                {
                    self.headings.push((start..at, is_first_level, self.chrome.is_none()));
                    self.regions[usize::from(self.main.is_some())].has_first_level |=
                        is_first_level && self.chrome.is_none();
                }
            }
            _ => {}
        }
        Open::leave(&mut self.chrome, name);
        Open::leave(&mut self.byline, name);
        if Open::leave(&mut self.main, name) {
            self.teaser = None;
        }
    }

    pub fn text(&mut self, span: Range<usize>, is_blank: bool) {
        if let Some(chrome) = &self.chrome {
            self.boxed.extend((chrome.name == "div" && self.main.is_none()).then_some(span));
            return;
        }
        let region = &mut self.regions[usize::from(self.main.is_some())];
        if !is_blank {
            let opens_item = self.items > 0 && self.item_bytes == 0;
            match &self.link {
                Some(link) if opens_item || self.heading.is_some() => {
                    region.listed.insert(link.clone());
                    let loose =
                        Teaser::Loose { containers: self.containers, until: span.end + LOOSE_TEASER_BYTES };
                    // In the article that is the page, a linked heading only points to further reading.
                    let begun = Some(if opens_item || self.item_bytes < LABEL_BYTES && self.items > 0 {
                        Teaser::Enclosed { items: self.items }
                    } else {
                        loose
                    });
                    self.teaser = self
                        .teaser
                        .take()
                        .filter(|teaser| matches!(teaser, Teaser::Enclosed { .. }))
                        .or(begun);
                }
                None if self.heading.is_some_and(|(start, _)| start == span.start) => {
                    self.teaser = None;
                }
                _ => {
                    _ = self.teaser.take_if(
                        |teaser| matches!(teaser, Teaser::Loose { until, .. } if span.start > *until),
                    )
                }
            }
            self.item_bytes += span.len();
        }
        if self.teaser.is_some() {
            region.other_bytes += span.len();
            return;
        }
        let is_headline = self.link.is_some() && self.link_bytes == 0 && HEADLINE_BYTES.contains(&span.len());
        let bytes = if is_blank { 0 } else { span.len() };
        (region.own_bytes, self.link_bytes) = (region.own_bytes + bytes, self.link_bytes + bytes);
        if is_headline || self.byline.is_some() {
            return;
        }
        match region.own.last_mut() {
            // Only a line's end can lie between them.
            Some(last) if span.start - last.end <= 1 => last.end = span.end,
            _ => region.own.push(span),
        }
    }

    pub fn headings(&self, text: &str) -> Vec<Heading> {
        let heading = |(span, is_first_level, is_own): &(Range<usize>, bool, bool)| Heading {
            text: text[span.clone()].replace('\n', " "),
            is_first_level: *is_first_level,
            is_own: *is_own,
        };
        self.headings.iter().map(heading).collect()
    }

    /// Returns the boxes' text if the page has no other, as when a wrapper is named after its sidebar.
    pub fn finish(self, document: &mut Document) -> Vec<Range<usize>> {
        let [outside, main] = self.regions;
        let has_main = main.own_bytes + main.other_bytes > 0;
        // Cards and comments are articles too, while the story may be in a plain `div`.
        let is_story_outside =
            !main.has_first_level && (outside.has_first_level || outside.own_bytes > main.own_bytes);
        let region = if has_main && !is_story_outside { main } else { outside.and(main) };
        document.is_list = region.listed.len() >= 2 && 2 * region.other_bytes > 3 * region.own_bytes;
        document.own = region.own;
        if has_main { Vec::new() } else { self.boxed }
    }
}
