//! Says what a request would get, and changes nothing.

use model::{Outlook, PageState, RouteManifest, Served, StoredCopy};
use names::{FoldedPath, Tag};
use tokio::time::Instant;

use super::{Gateway, flights::Memo, visit::key_of};
use crate::{Rules, Site, lifetime::Readers, page::Page, store::Lookup};

const SHOWN_BYTES: usize = 32 << 10;

impl Rules {
    /// A path's route, and the tags that routes give it.
    pub fn route_of(&self, path: &str) -> (RouteManifest, Vec<Tag>) {
        (self.routes.find(path).manifest(), self.routes.tags(path).unwrap_or_default())
    }
}

impl Gateway {
    /// For a usual browser's GET of a path and query, with no cookie. It may wait for a sweep.
    pub fn explain(&self, site: &Site, host: Option<&str>, url: &str) -> Outlook {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let key = key_of(&site.arrival_at(host), &site.rules(), path, query);
        let pages = self.store.pages_at(site.id, &FoldedPath::of(path).page_with(query));
        let browser = site.audience.browsers().swap_remove(0);
        let (blocked_with, found) =
            (site.tombstones.blocks(path, query), self.store.lookup(site.id, &key.0, &browser));
        let (served, why) = match (&found, site.flights.memo_about((&key, None, false))) {
            _ if blocked_with.is_some() => (Served::Blocked, "A withdrawal blocks it."),
            (Lookup::Found(page), _) => match page.state(Instant::now()) {
                PageState::Fresh if page.lifetime.readers >= Readers::WithCredentials => {
                    (Served::Hit, "A fresh copy is stored.")
                }
                PageState::Fresh => (
                    Served::Hit,
                    "A fresh copy is stored. A request with a cookie goes past it, as the origin did not say public.",
                ),
                PageState::Stale => {
                    (Served::Stale, "Its copy is stale. It answers while a new one is fetched.")
                }
                PageState::Expired => (Served::Miss, "Its copy has expired."),
            },
            (_, Some(Memo::Unstored { reason, .. })) => (Served::Bypass, reason.explanation()),
            (_, Some(Memo::Failed(_))) => (Served::Error, "The origin failed on it a moment ago."),
            (Lookup::OtherVariant(_), _) => (Served::Miss, "Only other variants of it are stored."),
            (Lookup::Nothing, _) if pages.is_empty() => (Served::Miss, "Nothing is stored."),
            (Lookup::Nothing, _) => {
                (Served::Miss, "It is stored only under another host, query or spelling.")
            }
        };
        let copy = match found {
            Lookup::Found(page) => Some(shown(&page)),
            Lookup::OtherVariant(page) if !page.variant.is_personal() => Some(shown(&page)),
            _ => None,
        };
        Outlook {
            replica: String::new(),
            key: key.0.to_string(),
            served,
            why: why.to_owned(),
            blocked_with,
            pages,
            copy,
        }
    }
}

fn shown(page: &Page) -> StoredCopy {
    let body = page.bodies.plain();
    StoredCopy {
        headers: page
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {:.500}", String::from_utf8_lossy(value.as_bytes())))
            .collect(),
        body: String::from_utf8_lossy(&body[..body.len().min(SHOWN_BYTES)]).into_owned(),
        is_whole: body.len() <= SHOWN_BYTES,
    }
}
