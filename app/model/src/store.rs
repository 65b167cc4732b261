use serde::{Deserialize, Serialize};

use crate::{Seq, SiteName, words::words};

words! {
    /// How the gateway answered a request.
    pub enum Served {
        Hit = "hit",
        Stale = "stale",
        Miss = "miss",
        Bypass = "bypass",
        Blocked = "blocked",
        Error = "error",
    }
}

words! {
    /// Why an answer was not stored. The same word is in `Cache-Status`, metrics and the console.
    pub enum Unstored {
        Method = "method",
        BypassCookie = "bypass-cookie",
        Credentials = "credentials",
        Private = "private",
        NoStore = "no-store",
        SetCookie = "set-cookie",
        VaryStar = "vary-star",
        Status = "status",
        NoLifetime = "no-lifetime",
        Stream = "stream",
        TooLarge = "too-large",
        Tags = "tags",
        Busy = "busy",
        Busted = "busted",
        OriginFailed = "origin-failed",
    }
}

impl Unstored {
    pub const fn explanation(self) -> &'static str {
        match self {
            Self::Method => "Not a plain GET or HEAD.",
            Self::BypassCookie => "The request has one of the site's bypass_cookies.",
            Self::Credentials => {
                "The request has a cookie, a key or an unknown header, so its answer is for it alone."
            }
            Self::Private => "The origin said private.",
            Self::NoStore => "The origin said no-store.",
            Self::SetCookie => "The answer sets a cookie.",
            Self::VaryStar => "The answer has Vary: *.",
            Self::Status => "Answers with this status are not stored.",
            Self::NoLifetime => "The origin gave no lifetime. Set --ttl, or a route's ttl.",
            Self::Stream => "The answer is an event stream, or was still flowing after origin_timeout.",
            Self::TooLarge => "The page is larger than 16 MiB, or than a quarter of the store.",
            Self::Tags => "The page has over 4,096 tags, or one that is too long or unreadable.",
            Self::Busy => "Slow readers and other fetches left no memory for it.",
            Self::Busted => "A bust arrived while it was being fetched.",
            Self::OriginFailed => "The origin failed or answered 5xx.",
        }
    }
}

words! {
    pub enum PageState {
        Fresh = "fresh",
        /// Past its ttl or marked by a bust, but may still answer.
        Stale = "stale",
        /// Kept only so that the origin can answer 304.
        Expired = "expired",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TagRow {
    pub tag: String,
    /// On the replica that holds the most.
    pub pages: u64,
    pub bytes: u64,
    /// Each replica that has the tag, with its number of pages.
    pub replicas: Vec<(String, u64)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PageRow {
    /// The path and keyed query.
    pub url: String,
    pub host: String,
    /// The request headers that tell this variant from the others.
    pub variant: Vec<String>,
    pub tags: Vec<String>,
    pub status: u16,
    pub state: PageState,
    pub age_seconds: u64,
    pub ttl_seconds: u64,
    pub bytes: u64,
    pub hits: u64,
    pub stamp: Seq,
    /// Why its last refresh failed.
    pub last_error: Option<String>,
    /// Its place in the list, and the cursor of the rows after it.
    pub position: String,
    /// The replicas that hold it.
    pub replicas: Vec<String>,
}

/// One site, counted since each replica started. Sizes are those of the replica that holds most.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SiteUsage {
    pub site: SiteName,
    pub origin: String,
    pub pages: u64,
    pub bytes: u64,
    pub tags: u64,
    pub served: Vec<(Served, u64)>,
    pub unstored: Vec<UnstoredRow>,
    #[serde(default)]
    pub costs: Vec<HitCost>,
    /// Invalidations by unsafe methods, which are counted and not recorded.
    pub local_invalidations: u64,
    /// Oldest first.
    pub traffic: Vec<crate::Traffic>,
    pub coverage: crate::Coverage,
}

impl SiteUsage {
    pub fn count(&self, served: Served) -> u64 {
        self.served.iter().find(|(each, _)| *each == served).map_or(0, |(_, count)| *count)
    }

    pub fn requests(&self) -> u64 {
        self.served.iter().map(|(_, count)| count).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnstoredRow {
    pub reason: Unstored,
    pub count: u64,
    pub last_path: String,
}

words! {
    pub enum CostKind {
        Cookie = "cookie",
        Header = "header",
        Parameter = "parameter",
    }
}

/// Something in visitors' requests that sent them to the origin for a page which could be shared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HitCost {
    pub kind: CostKind,
    pub name: String,
    pub misses: u64,
    /// The config line after which it costs nothing. `None` if it should go on counting.
    pub fix: Option<String>,
}

/// A route as it is in effect, with its defaults filled in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RouteManifest {
    pub path: String,
    pub ttl_ms: Option<u64>,
    pub tags: Vec<String>,
    pub on_invalidate: crate::Mode,
    /// `null` is unbounded.
    pub max_stale_ms: Option<u64>,
    pub not_found_ttl_ms: Option<u64>,
    /// `null` keys on the whole query string.
    pub query: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RouteUsage {
    pub route: RouteManifest,
    /// Pages stored through this route, and how many of those had a query in their key.
    pub stored: u64,
    pub stored_with_query: u64,
    /// Parameters left out of the key, the most frequent first.
    pub dropped_parameters: Vec<(String, u64)>,
}
