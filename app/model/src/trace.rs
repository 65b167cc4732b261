//! The search for withdrawn content under other URLs, and searches of the stores.

use serde::{Deserialize, Serialize};

use crate::{Coverage, SiteName, words::words};

words! {
    /// What a page has of a withdrawn one.
    pub enum Shown {
        Link = "link",
        Title = "title",
        Text = "text",
    }
}

words! {
    pub enum TrailState {
        /// It is the withdrawn page under another URL, and is blocked.
        Copy = "copy",
        /// An operator added it to the withdrawal.
        Blocked = "blocked",
        /// It still links to the page or quotes it.
        Mention = "mention",
        /// It could not be read, so nobody knows.
        Unread = "unread",
        /// A mention that an operator lets stand.
        Accepted = "accepted",
        /// It was a mention, and is none now.
        Cleared = "cleared",
        /// The page in another language. It is still reachable.
        Translation = "translation",
        /// An image or file that only the page uses. It is still reachable.
        Media = "media",
    }
}

words! {
    #[derive(Default)]
    pub enum TraceStage {
        /// The page is being read. The hook waits for that.
        #[default]
        Learning = "learning",
        /// Copies are blocked, and mentions are being purged and fetched anew.
        Looking = "looking",
        /// Each URL has been looked at. New answers are still screened.
        Watching = "watching",
    }
}

/// One URL that a trace came upon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Trail {
    pub url: String,
    pub state: TrailState,
    pub shows: Vec<Shown>,
    /// Why it could not be read, or who accepted it and why.
    pub note: Option<String>,
}

impl Shown {
    /// As in "a link and the title".
    pub fn list(shows: &[Self]) -> String {
        let words = shows.iter().map(|shown| match shown {
            Shown::Link => "a link",
            Shown::Title => "the title",
            Shown::Text => "the text",
        });
        match &words.collect::<Vec<_>>()[..] {
            [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
            one => one.concat(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Trace {
    pub stage: TraceStage,
    /// Named URLs under which nothing was stored, and that the origin does not know. With one, a withdrawal
    /// is never `verified`.
    pub unknown_urls: Vec<String>,
    /// With those that an operator blocked. This list and the next four hold up to 500 URLs each.
    pub copies: Vec<Trail>,
    pub mentions: Vec<Trail>,
    pub unread: Vec<Trail>,
    pub accepted: Vec<Trail>,
    /// Translations and media that were not withdrawn. They do not change the verdict.
    pub still_reachable: Vec<Trail>,
    pub counts: TraceCounts,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TraceCounts {
    pub copies: u64,
    pub mentions: u64,
    pub unread: u64,
    pub accepted: u64,
    pub cleared: u64,
    pub translations: u64,
    pub media: u64,
}

impl Trace {
    pub const LISTED: usize = 500;
    /// The note on one that gets no verdict.
    pub const UNVERIFIED: &str =
        "The site has `verify = false`, so its mentions were purged and not fetched anew.";

    pub fn count(&mut self, state: TrailState, more: u64) {
        let counts = &mut self.counts;
        *match state {
            TrailState::Copy | TrailState::Blocked => &mut counts.copies,
            TrailState::Mention => &mut counts.mentions,
            TrailState::Unread => &mut counts.unread,
            TrailState::Accepted => &mut counts.accepted,
            TrailState::Cleared => &mut counts.cleared,
            TrailState::Translation => &mut counts.translations,
            TrailState::Media => &mut counts.media,
        } += more;
    }

    /// Puts it into its list, if there is room.
    pub fn list(&mut self, trail: Trail) {
        let list = match trail.state {
            TrailState::Copy | TrailState::Blocked => &mut self.copies,
            TrailState::Mention => &mut self.mentions,
            TrailState::Unread => &mut self.unread,
            TrailState::Accepted => &mut self.accepted,
            TrailState::Translation | TrailState::Media => &mut self.still_reachable,
            TrailState::Cleared => return,
        };
        if list.len() < Self::LISTED {
            list.push(trail);
        }
    }

    /// As in "6 copies, 14 mentions, 2 images".
    pub fn summary(&self) -> String {
        let TraceCounts { copies, mentions, unread, accepted, cleared, translations, media } = self.counts;
        let always = [(copies, "copy", "copies"), (mentions, "mention", "mentions")];
        let if_any = [
            (cleared, "cleared", "cleared"),
            (accepted, "accepted", "accepted"),
            (unread, "unread", "unread"),
            (translations, "translation", "translations"),
            (media, "image or file", "images or files"),
        ];
        let parts = always.into_iter().chain(if_any.into_iter().filter(|(count, ..)| *count > 0));
        let parts =
            parts.map(|(count, one, many)| format!("{count} {}", if count == 1 { one } else { many }));
        parts.collect::<Vec<_>>().join(", ")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TrailsQuery {
    pub state: Option<TrailState>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct SearchQuery {
    pub site: Option<SiteName>,
    /// Whole words in a row. Letter case, punctuation and markup make no difference.
    pub text: Option<String>,
    /// A URL of the site. With `text`, a page must have both.
    pub links_to: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

/// One window of a search, in the order of the URLs. It may be short, or empty, and still have a `next`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SearchResults {
    pub items: Vec<SearchHit>,
    pub next: Option<String>,
    /// How many stored pages it has got through, earlier windows included, on all replicas.
    pub searched: u64,
    pub stored: u64,
    #[serde(flatten)]
    pub coverage: Coverage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SearchHit {
    pub url: String,
    pub title: String,
    /// The first match of `text`, with the words around it.
    pub excerpt: Option<String>,
    pub replicas: Vec<String>,
}
