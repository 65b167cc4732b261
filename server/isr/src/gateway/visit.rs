//! A read that the store may answer, and what its credentials let it share.
//!
//! Only a fetch with no credentials fills a page that others get.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header, request::Parts};
use names::address::query::parameters;

use crate::{
    Route, Rules, SiteId,
    config::{
        cookies::{CookieRole, labels_a_session},
        request_headers::HeaderRole,
    },
    headers::{
        self,
        cookies::{self, SortedCookies},
        forwarding::Arrival,
        vary::Variant,
    },
    lifetime::Readers,
    page::{Address, Key, Page},
};

#[derive(Clone)]
pub(super) struct Visit {
    pub site: SiteId,
    pub rules: Arc<Rules>,
    pub route: Arc<Route>,
    pub arrival: Arrival,
    pub method: Method,
    /// With the parameters that the key leaves out.
    pub uri: Uri,
    pub key: Key,
    /// `Cookie` has only those that choose a variant.
    pub headers: HeaderMap,
    all_cookies: Option<HeaderValue>,
    /// The weightiest of its cookies' roles.
    cookies: CookieRole,
}

pub(super) fn key_of(arrival: &Arrival, rules: &Rules, path: &str, query: &str) -> Key {
    key_on(rules.routes.find(path), arrival, rules, path, query)
}

fn key_on(route: &Route, arrival: &Arrival, rules: &Rules, path: &str, query: &str) -> Key {
    let query = route.keyed_query(path, query, &rules.ignore_parameters);
    let mark = if query.is_empty() { "" } else { "?" };
    Key([arrival.scheme, "://", arrival.host.as_str(), path, mark, &query].concat().into())
}

impl Visit {
    pub fn new(
        site: SiteId,
        rules: Arc<Rules>,
        arrival: Arrival,
        request: Parts,
        cookies: SortedCookies,
    ) -> Self {
        let Parts { method, uri, mut headers, .. } = request;
        let SortedCookies { all: all_cookies, choosing, weightiest: cookies } = cookies;
        if all_cookies.is_some() {
            headers.remove(header::COOKIE);
            headers.extend(choosing.map(|choosing| (header::COOKIE, choosing)));
        }
        let route = rules.routes.find(uri.path()).clone();
        let key = key_on(&route, &arrival, &rules, uri.path(), uri.query().unwrap_or_default());
        Self { site, rules, route, arrival, method, uri, key, headers, all_cookies, cookies }
    }

    fn roles(&self) -> impl Iterator<Item = (&HeaderName, HeaderRole)> {
        let is_under_ttl = self.route.ttl.is_some();
        self.headers
            .iter()
            .map(move |(name, value)| (name, self.rules.headers.role(name, value, is_under_ttl)))
    }

    pub fn headers_with(&self, wanted: HeaderRole) -> impl Iterator<Item = &HeaderName> {
        self.roles().filter(move |(_, role)| *role == wanted).map(|(name, _)| name)
    }

    pub fn cookies_that_count(&self) -> impl Iterator<Item = &[u8]> {
        let names = self.all_cookies.iter().flat_map(cookies::each_in).map(|(name, _)| name);
        names.filter(|name| self.rules.cookies.role(name) == CookieRole::Counts)
    }

    /// `Authorization`, or a header that may be a key.
    pub fn has_key(&self) -> bool {
        self.headers_with(HeaderRole::Credential).next().is_some()
    }

    pub fn has_unfamiliar_header(&self) -> bool {
        self.headers_with(HeaderRole::Unfamiliar).next().is_some()
    }

    pub fn has_cookie_that_counts(&self) -> bool {
        self.cookies >= CookieRole::Counts
    }

    /// Its fetch must go out as it came, and so is for this visitor alone.
    pub fn has_credentials(&self) -> bool {
        self.cookies >= CookieRole::Unlisted || self.has_key()
    }

    /// `None` unless its answer can be put on a receipt, and fetched again.
    pub fn public_address(&self, answer: &HeaderMap) -> Option<Address> {
        const SECRETS: [&str; 9] = ["token", "key", "secret", "sig", "code", "nonce", "hash", "auth", "pass"];
        let is_secret = |name: &str| {
            SECRETS
                .iter()
                .any(|secret| name.contains(secret) && !matches!(name, "author" | "keyword" | "keywords"))
        };
        let has_secret = parameters(self.uri.query().unwrap_or_default())
            .any(|each| is_secret(&each.name().to_lowercase()));
        let variant =
            Variant::of(answer, &self.headers).filter(|_| !self.has_credentials() && !has_secret)?;
        let (host, url) = self.key.split();
        Address::of_variant(Some(host), url, &variant)
    }

    pub fn may_read(&self, page: &Page) -> bool {
        let is_no_matter = |(name, role): (&HeaderName, HeaderRole)| match role {
            HeaderRole::Credential => false,
            HeaderRole::Unfamiliar => self.route.ttl.is_none() || page.variant.names(name),
            HeaderRole::Familiar | HeaderRole::Ignored => true,
        };
        match page.lifetime.readers {
            Readers::WithBypassCookies => true,
            Readers::WithCredentials => self.cookies < CookieRole::Bypasses,
            Readers::WithoutCredentials => {
                self.cookies < CookieRole::Counts && self.roles().all(is_no_matter)
            }
            Readers::WithoutCookies => self.cookies < CookieRole::Unlisted && self.roles().all(is_no_matter),
        }
    }

    /// A person would rather have everybody's page than an error. An editor, or a program with a key, would be misled.
    pub fn takes_anybodys_page_on_error(&self) -> bool {
        self.cookies < CookieRole::Bypasses && !self.has_key()
    }

    /// Whether all that may have shaped the answer to a shared fetch is part of its variant.
    pub fn is_keyed_by(&self, variant: &Variant) -> bool {
        self.headers_with(HeaderRole::Unfamiliar).all(|name| variant.names(name))
    }

    /// Whether a shared fetch would leave out nothing that the visitor sent.
    pub fn is_bare(&self) -> bool {
        self.all_cookies.as_ref() == self.headers.get(header::COOKIE)
            && self.uri.query().unwrap_or_default() == self.key.path_and_query().1
            && !self.roles().any(|(_, role)| matches!(role, HeaderRole::Ignored | HeaderRole::Credential))
    }

    pub fn has_session_label(&self) -> bool {
        cookies::each(&self.headers).any(|(name, _)| labels_a_session(name))
    }

    pub fn headers_as_asked(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        if let Some(all) = &self.all_cookies {
            headers.insert(header::COOKIE, all.clone());
        }
        headers
    }

    pub fn headers_to_share(&self) -> HeaderMap {
        self.headers_but(|_, role| role == HeaderRole::Ignored)
    }

    fn headers_but(&self, is_unwanted: impl Fn(&HeaderName, HeaderRole) -> bool) -> HeaderMap {
        let mut headers = self.headers.clone();
        for (name, _) in self.roles().filter(|(name, role)| is_unwanted(name, *role)) {
            headers.remove(name);
        }
        headers
    }

    /// The same request from nobody in particular, which keeps what tells `variant` from the others.
    pub fn anonymous(&self, variant: Option<&Variant>) -> Self {
        let mut headers = self.headers_but(|name, role| match role {
            HeaderRole::Unfamiliar => !variant.is_some_and(|variant| variant.names(name)),
            role => role != HeaderRole::Familiar,
        });
        headers::remove_where(&mut headers, headers::conditional::is_conditional_field);
        Self {
            method: Method::GET,
            all_cookies: headers.get(header::COOKIE).cloned(),
            cookies: self.cookies.min(CookieRole::Chooses),
            headers,
            ..self.clone()
        }
    }
}
