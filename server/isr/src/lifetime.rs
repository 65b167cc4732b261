//! Whether an answer may be shared, and for how long.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, SystemTime},
};

use http::{HeaderMap, HeaderValue, StatusCode, header};
use model::{Mode, Unstored};
use names::Interner;

use crate::{
    Route,
    headers::{self, cache_control::CacheControl},
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Lifetime {
    pub ttl: Duration,
    /// How old the answer already was when it came.
    pub initial_age: Duration,
    /// How long past its ttl the page may answer while a fetch renews it.
    pub while_refreshing: Duration,
    /// How long past its ttl the page may answer when the origin fails.
    pub on_error: Duration,
    pub readers: Readers,
    /// Every bust deletes the page.
    pub purge_only: bool,
    /// Past its bounds the page is kept for its validators.
    pub keep_expired: bool,
    pub downstream: Downstream,
}

/// Whose requests a page answers, each kind with all those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Readers {
    /// The origin said `Vary: Cookie`.
    WithoutCookies,
    WithoutCredentials,
    /// The origin said `public`.
    WithCredentials,
    /// It is plainly a static file, which is the same even in a draft.
    WithBypassCookies,
}

impl Readers {
    fn of(path: &str, status: StatusCode, headers: &HeaderMap, says_public: bool) -> Self {
        if headers::members(headers, header::VARY).any(|name| name.eq_ignore_ascii_case(b"cookie")) {
            Self::WithoutCookies
        } else if is_static_file(path, status, headers) {
            Self::WithBypassCookies
        } else if says_public {
            Self::WithCredentials
        } else {
            Self::WithoutCredentials
        }
    }
}

/// What caches further out are told.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Downstream {
    /// The origin's own headers, with the page's age.
    Origin,
    /// This `Cache-Control`, with the page's age.
    Fixed(HeaderValue),
    /// What is left of the ttl, and no age: right even for an edge that ignores `Age`.
    Remaining,
}

/// The statuses that a route's ttl stores. Any other may be one visitor's own doing.
fn describes_the_page(status: StatusCode) -> bool {
    matches!(status.as_u16(), 200 | 203 | 204 | 301 | 308 | 404 | 410)
}

/// RFC 9111 section 3 and RFC 6585 rule these out, whatever the headers say.
fn is_never_stored(status: StatusCode) -> bool {
    matches!(status.as_u16(), ..200 | 206 | 304 | 412 | 416 | 428 | 429 | 431 | 500..)
}

const STATIC_ENDINGS: [&str; 25] = [
    "css", "js", "mjs", "wasm", "png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "bmp", "woff",
    "woff2", "ttf", "otf", "eot", "mp3", "ogg", "wav", "m4a", "mp4", "webm", "mov",
];

pub(crate) fn has_static_ending(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, ending)| STATIC_ENDINGS.iter().any(|own| own.eq_ignore_ascii_case(ending)))
}

/// Name and type must agree, since origins answer `/account/a.css` with the account's page.
pub(crate) fn is_static_file(path: &str, status: StatusCode, headers: &HeaderMap) -> bool {
    let is_static_type = |kind: String| {
        ["image/", "font", "audio/", "video/", "text/css", "javascript", "wasm", "octet-stream"]
            .iter()
            .any(|part| kind.contains(part))
    };
    has_static_ending(path)
        && match status {
            // It need not repeat the type.
            StatusCode::NOT_MODIFIED => true,
            status => status.is_success() && headers::media_type(headers).is_some_and(is_static_type),
        }
}

impl Lifetime {
    pub fn of(
        status: StatusCode,
        headers: &HeaderMap,
        path: &str,
        route: &Route,
        now: SystemTime,
    ) -> Result<Self, Unstored> {
        let control = CacheControl::of_answer(headers);
        refuse_unshareable(status, headers, &control, route)?;

        let (declared, initial_age) = declared_lifetime(headers, &control, now);
        let uncapped = match route.ttl.or(declared) {
            _ if control.no_cache => Duration::ZERO,
            Some(ttl) => ttl,
            None => return Err(Unstored::NoLifetime),
        };
        let not_found = status == StatusCode::NOT_FOUND;
        let ttl = if not_found { uncapped.min(route.not_found_ttl) } else { uncapped };
        let initial_age = if headers::is_marked_stale(headers) { initial_age.max(ttl) } else { initial_age };

        let routed = route.ttl.is_some() && !control.no_cache;
        let (while_refreshing, on_error) = if not_found || control.no_cache {
            (Duration::ZERO, Duration::ZERO)
        } else if routed {
            (route.max_stale, route.max_stale)
        } else if control.must_revalidate {
            (Duration::ZERO, Duration::ZERO)
        } else {
            let window = |asked: Option<Duration>| asked.unwrap_or_default().min(route.max_stale);
            let refreshing = window(control.stale_while_revalidate);
            (refreshing, refreshing.max(window(control.stale_if_error)))
        };

        let has_validator = headers.contains_key(header::ETAG) || headers.contains_key(header::LAST_MODIFIED);
        let keep_expired = !routed && has_validator;
        if initial_age >= ttl.saturating_add(on_error) && !keep_expired {
            return Err(Unstored::NoLifetime);
        }

        let purge_only = route.on_invalidate == Mode::Purge;
        let for_browsers = CacheControl::parse(headers);
        // With no `max-age`, the origin meant its window for shared caches alone.
        let is_misread =
            |window| window > route.max_stale || for_browsers.max_age.unwrap_or_default().is_zero();
        let capped = ttl < uncapped || for_browsers.stale_while_revalidate.is_some_and(is_misread);
        let downstream = if routed && purge_only {
            Downstream::Remaining
        } else if routed || (capped && !control.no_cache) {
            let max_age = for_browsers.max_age.unwrap_or_default();
            let max_age = if not_found { max_age.min(ttl) } else { max_age };
            Downstream::Fixed(for_browsers.rewritten(max_age, ttl, on_error))
        } else {
            Downstream::Origin
        };
        // `CDN-Cache-Control` rarely repeats the word.
        let says_public = control.public || (control.targeted && for_browsers.public);
        Ok(Self {
            ttl,
            initial_age,
            while_refreshing,
            on_error,
            readers: Readers::of(path, status, headers, says_public),
            purge_only,
            keep_expired,
            downstream,
        })
    }

    /// For what is stored on another's word, and not by its headers.
    pub fn fixed(ttl: Duration, while_refreshing: Duration) -> Self {
        Self {
            ttl,
            initial_age: Duration::ZERO,
            while_refreshing,
            on_error: while_refreshing,
            readers: Readers::WithoutCookies,
            purge_only: false,
            keep_expired: false,
            downstream: Downstream::Origin,
        }
    }

    pub fn shared(self) -> Arc<Self> {
        static LIFETIMES: LazyLock<Interner<Lifetime>> = LazyLock::new(|| Interner::new(1_024));
        LIFETIMES.share(Arc::new(self))
    }

    /// How long from its arrival the page can answer anyone without the origin.
    pub fn useful_for(&self) -> Duration {
        self.ttl.saturating_add(self.on_error).saturating_sub(self.initial_age)
    }
}

fn refuse_unshareable(
    status: StatusCode,
    headers: &HeaderMap,
    control: &CacheControl,
    route: &Route,
) -> Result<(), Unstored> {
    Err(if status.is_server_error() {
        Unstored::OriginFailed
    } else if control.private {
        Unstored::Private
    } else if control.no_store {
        Unstored::NoStore
    } else if is_never_stored(status) || (route.ttl.is_some() && !describes_the_page(status)) {
        Unstored::Status
    } else if headers.contains_key(header::SET_COOKIE) {
        Unstored::SetCookie
    } else if headers::is_event_stream(headers) {
        Unstored::Stream
    } else {
        return Ok(());
    })
}

/// The lifetime that the origin gave, if any, and the answer's age (RFC 9111 section 4.2).
pub(crate) fn declared_lifetime(
    headers: &HeaderMap,
    control: &CacheControl,
    now: SystemTime,
) -> (Option<Duration>, Duration) {
    let age = headers::age(headers);
    let max_age = control.s_maxage.or(control.max_age);
    if max_age.is_some() || control.targeted || !headers.contains_key(header::EXPIRES) {
        return (max_age, age);
    }
    let date = headers::date(headers.get(header::DATE)).unwrap_or(now);
    let expires = headers::date(headers.get(header::EXPIRES));
    let lifetime = expires.and_then(|expires| expires.duration_since(date).ok()).unwrap_or_default();
    (Some(lifetime), age.max(now.duration_since(date).unwrap_or_default()))
}

/// Whether a folded path ends as that of an image, a document or another file does.
pub fn is_file(folded: &str) -> bool {
    let path = folded.trim_end_matches('/');
    has_static_ending(path)
        || [".pdf", ".zip", ".doc", ".docx", ".xls", ".xlsx"].iter().any(|ending| path.ends_with(ending))
}
