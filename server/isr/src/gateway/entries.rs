//! What an origin keeps in the store itself, as Next.js does through our handler. An entry is a page
//! that no visitor can ask for, so the same fence, listings and receipts cover it.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use model::{Gone, Mode, PageState, Seq};
use names::{FoldedPath, Tag, implicit_tags::rewritten};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::Gateway;
use crate::{
    Site,
    headers::{MAX_SECONDS, encoding::Bodies},
    lifetime::Lifetime,
    limits,
    page::{Fetched, Key, Page},
    stamp::Stamp,
    store::Lookup,
};

pub struct EntryName<'a> {
    pub key: &'a str,
    /// Of the page that it renders, or that wants it.
    pub path: Option<&'a str>,
    pub is_data: bool,
    /// On a write, the entry's own. On a read, those of the page that wants it.
    pub tags: Vec<Tag>,
}

pub enum EntryRead {
    Found { body: Bytes, etag: Option<HeaderValue>, is_stale: bool },
    Nothing,
    Withdrawn(Gone),
}

pub struct NewEntry {
    /// What the read before the render gave.
    pub fence: Seq,
    pub status: StatusCode,
    pub ttl: Duration,
    pub etag: Option<HeaderValue>,
    pub body: Bytes,
}

pub enum EntryRefusal {
    /// A bust has passed its fence.
    Void,
    Withdrawn(Gone),
    TooLarge,
}

impl EntryName<'_> {
    fn store_key(&self) -> Key {
        Key::of_entry(&format!("{:.12x}", Sha256::digest(self.key)), self.path.filter(|_| !self.is_data))
    }

    fn blocked(&self, site: &Site) -> Option<Gone> {
        site.tombstones.blocks(self.path.filter(|_| !self.is_data)?, "")
    }
}

impl Gateway {
    /// Also gives the fence: up to there, what it found is good, and so is what is rendered after now.
    pub fn read_entry(&self, site: &Site, name: EntryName<'_>) -> (Seq, EntryRead) {
        site.is_fenced.store(true, Relaxed);
        let fence = self.cursor();
        if let Some(status) = name.blocked(site) {
            return (fence, EntryRead::Withdrawn(status));
        }
        let Lookup::Found(entry) = self.store.lookup(site.id, &name.store_key().0, &HeaderMap::new()) else {
            return (fence, EntryRead::Nothing);
        };
        let state = entry.state(Instant::now()).max(self.state_for_reader(site, &entry, name));
        if state == PageState::Expired {
            return (fence, EntryRead::Nothing);
        }
        entry.count_hit();
        let (body, etag) = (entry.bodies.plain().clone(), entry.header(&header::ETAG));
        (fence, EntryRead::Found { body, etag, is_stale: state == PageState::Stale })
    }

    /// A purged page must not be rendered again from data that is older than the purge.
    fn state_for_reader(&self, site: &Site, data: &Page, name: EntryName<'_>) -> PageState {
        if !name.is_data {
            return PageState::Fresh;
        }
        self.state_since(site, EntryName { is_data: false, ..name }, data.stamp)
    }

    /// What the busts since `stamp` would have made of a page of this name.
    fn state_since(&self, site: &Site, name: EntryName<'_>, stamp: Stamp) -> PageState {
        let reader = page(site, name, stamp, None);
        match reader.filter(|reader| self.store.fence.check(reader).is_ok()) {
            Some(reader) if reader.marked_by().is_none() => PageState::Fresh,
            Some(_) => PageState::Stale,
            None => PageState::Expired,
        }
    }

    /// A bust of the URL at which a rewrite serves a page does not name the origin's entry, so it is passed
    /// on, as a recorded bust. Returns whether it was.
    pub(super) async fn pass_on_bust(
        &self,
        site: &Site,
        path: &str,
        answer: &HeaderMap,
        rendered: Stamp,
    ) -> bool {
        let tags = crate::headers::tags::read(answer, Vec::new()).unwrap_or_default();
        let Some((tag, _)) = rewritten(&FoldedPath::of(path), &tags) else { return false };
        let here = EntryName { key: "", path: Some(path), is_data: false, tags: Vec::new() };
        let is_busted = self.store.fence.is_in_epoch(rendered)
            && self.state_since(site, here, rendered) == PageState::Expired;
        if is_busted {
            site.group_invalidations.submit(vec![tag.clone()]).await;
        }
        is_busted
    }

    pub fn write_entry(&self, site: &Site, name: EntryName<'_>, new: NewEntry) -> Result<(), EntryRefusal> {
        let now = self.store.fence.stamp();
        if let Some(status) = name.blocked(site) {
            return Err(EntryRefusal::Withdrawn(status));
        }
        // A fence from a replica that is further on also holds up to this one's cursor.
        let stamp = Stamp { seq: new.fence.min(now.seq), ..now };
        let fits = new.body.len() <= self.store.largest_page();
        let entry = page(site, name, stamp, Some(new)).ok_or(EntryRefusal::TooLarge)?;
        self.store.fence.check(&entry).map_err(|_| EntryRefusal::Void)?;
        if !fits {
            self.store.drop_url(site.id, &entry.key);
            return Err(EntryRefusal::TooLarge);
        }
        let entry = Arc::new(entry);
        self.store
            .admit(&entry, &HeaderMap::new())
            .then(|| self.reader.read_stored(site, &entry))
            .ok_or(EntryRefusal::Void)
    }
}

/// `None` if its tags are too many or too long.
fn page(site: &Site, name: EntryName<'_>, stamp: Stamp, new: Option<NewEntry>) -> Option<Page> {
    let (rules, key) = (site.rules(), name.store_key());
    let mut tags = name.path.map_or(Some(Vec::new()), |path| rules.routes.tags(path))?;
    tags.extend(name.tags);
    let tags = crate::headers::tags::read(&HeaderMap::new(), tags)?;
    let (status, ttl, etag, body) =
        new.map_or_else(Default::default, |new| (new.status, new.ttl, new.etag, new.body));
    let lifetime = Lifetime {
        purge_only: name.path.is_some_and(|path| rules.routes.find(path).on_invalidate == Mode::Purge),
        ..Lifetime::fixed(ttl.min(Duration::from_secs(MAX_SECONDS)), limits::MAX_STALE)
    };
    let headers = etag.map(|etag| (header::ETAG, etag)).into_iter().collect();
    // As it came, the body would keep a connection's read buffer alive.
    let bodies = Bodies::only(Bytes::copy_from_slice(&body));
    Some(Page::new(
        site,
        key,
        Fetched { status, headers, bodies, variant: Default::default(), tags, lifetime, stamp },
    ))
}
