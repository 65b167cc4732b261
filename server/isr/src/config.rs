//! A site's cache rules, checked and with their defaults filled in.

pub(crate) mod cookies;
mod diff;
pub(crate) mod request_headers;
mod route;
mod routes;

use std::{fmt, str::FromStr, time::Duration};

use content::Hosts;
use http::uri::{Authority, Scheme};
use names::{NameList, Selection, SelectionError, TRACKING_PARAMETERS, address::is_among};
use serde::Deserialize;
use url::{Position, Url};

use crate::{KeyHeader, headers::MAX_SECONDS, limits};

pub use cookies::{CookieLists, CookieRules};
pub use diff::{RouteChange, diff_routes};
pub use request_headers::HeaderRules;
pub use route::{Route, RouteConfig};
pub use routes::Routes;

pub struct Rules {
    pub origin: OriginUrl,
    /// Lower case, without ports. Empty: any host.
    pub hosts: Vec<String>,
    /// Send the visitor's `Host` to the origin, rather than the origin's own name.
    pub keep_host: bool,
    pub origin_timeout: Duration,
    /// The most requests that the origin works on at once.
    pub origin_concurrency: usize,
    pub cookies: CookieRules,
    pub headers: HeaderRules,
    /// In lower case.
    pub ignore_parameters: NameList,
    pub routes: Routes,
    /// The headers in which the site's edges read keys.
    pub edges: Vec<KeyHeader>,
}

impl Rules {
    pub fn new(origin: OriginUrl, routes: Routes) -> Self {
        Self {
            // An https origin is reached by the name on its certificate, and expects that as `Host`.
            keep_host: origin.scheme == Scheme::HTTP,
            origin,
            hosts: Vec::new(),
            origin_timeout: Duration::from_secs(30),
            origin_concurrency: limits::ORIGIN_CONCURRENCY,
            cookies: CookieRules::new(CookieLists::default()),
            headers: HeaderRules::default(),
            ignore_parameters: NameList::of(TRACKING_PARAMETERS),
            routes,
            edges: Vec::new(),
        }
    }

    /// Reads what a person asked for.
    pub fn select(
        &self,
        tags: &[String],
        urls: &[String],
        prefixes: &[String],
    ) -> Result<Selection, SelectionError> {
        Selection::parse(&self.hosts, &self.ignore_parameters, tags, urls, prefixes)
    }

    pub fn names_host(&self, host: &str) -> bool {
        is_among(&self.hosts, host)
    }

    /// Whether a URL in a sitemap can be of this site. Generators often write the origin's own name.
    pub fn lists(&self, host: &str) -> bool {
        self.answers_for(host) || host == self.origin.authority.host()
    }

    /// The names under which the site's pages may link to each other.
    pub fn own_hosts(&self) -> Hosts {
        Hosts(self.hosts.iter().cloned().chain([self.origin.authority.host().to_owned()]).collect())
    }

    pub fn answers_for(&self, host: &str) -> bool {
        self.hosts.is_empty() || self.names_host(host)
    }
}

/// The scheme, host and port of an origin.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct OriginUrl {
    pub(crate) scheme: Scheme,
    pub authority: Authority,
}

impl FromStr for OriginUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("an origin starts with http:// or https://, as in http://127.0.0.1:3000")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("an origin holds no user name or password: remove the part before `@`".to_owned());
        }
        if &url[Position::BeforePath..] != "/" {
            return Err(format!("an origin has no path or query: use {}", &url[..Position::BeforePath]));
        }
        Ok(Self {
            scheme: if url.scheme() == "https" { Scheme::HTTPS } else { Scheme::HTTP },
            authority: url[Position::BeforeHost..Position::AfterPort].parse().map_err(|e| format!("{e}"))?,
        })
    }
}

impl TryFrom<String> for OriginUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for OriginUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.authority)
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // To the parser `5M` is five months, which is rarely what was meant.
    if text.contains(|c: char| c.is_ascii_uppercase()) {
        return Err(format!("{text:?} has a unit in capitals: write s, m (minutes), h, d or months"));
    }
    let duration = humantime::parse_duration(text.trim())
        .map_err(|_| format!("{text:?} is not a duration: write a number and a unit, as in 30s, 5m or 1h"))?;
    Ok(duration.min(Duration::from_secs(MAX_SECONDS)))
}

/// A duration in a config file, or `"unbounded"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub Duration);

impl Span {
    pub const UNBOUNDED: Self = Self(Duration::MAX);
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "unbounded" { Ok(Self::UNBOUNDED) } else { parse_duration(text).map(Self) }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl serde::de::Visitor<'_> for Text {
            type Value = Span;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a duration in quotes with its unit, as in \"30s\", \"5m\" or \"1h\"")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Span, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Text)
    }
}
