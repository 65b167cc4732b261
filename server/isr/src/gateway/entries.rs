//! What an origin keeps in the store itself, as Next.js does through our handler. An entry is a page
//! that no visitor can ask for, so the same fence, listings and receipts cover it.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use model::{Gone, Mode, PageState, Seq};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::Gateway;
use crate::{
    Site, Tag,
    fence::Stamp,
    headers::{MAX_SECONDS, encoding::Bodies},
    lifetime::Lifetime,
    limits,
    page::{Fetched, Key, Page},
    store::Lookup,
};

pub struct EntryName<'a> {
    pub key: &'a str,
    /// Of the page that it renders. Data has none.
    pub path: Option<&'a str>,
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
        Key::of_entry(&format!("{:.12x}", Sha256::digest(self.key)), self.path)
    }

    fn blocked(&self, site: &Site) -> Option<Gone> {
        site.tombstones.blocks(self.path?, "")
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
        let state = entry.state(Instant::now()).max(self.state_for_reader(site, &entry, name.tags));
        if state == PageState::Expired {
            return (fence, EntryRead::Nothing);
        }
        entry.count_hit();
        let (body, etag) = (entry.bodies.plain.clone(), entry.header(&header::ETAG).cloned());
        (fence, EntryRead::Found { body, etag, is_stale: state == PageState::Stale })
    }

    /// A purged page must not be rendered again from data that is older than the purge.
    fn state_for_reader(&self, site: &Site, data: &Page, tags: Vec<Tag>) -> PageState {
        if tags.is_empty() {
            return PageState::Fresh;
        }
        let path = tags.iter().find_map(Tag::literal_path).map(str::to_owned);
        let reader = page(site, EntryName { key: "", path: path.as_deref(), tags }, data.stamp, None);
        match reader.filter(|reader| self.store.fence.check(reader).is_ok()) {
            Some(reader) if reader.marked_by().is_none() => PageState::Fresh,
            Some(_) => PageState::Stale,
            None => PageState::Expired,
        }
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
        self.store.admit(&Arc::new(entry), &HeaderMap::new()).then_some(()).ok_or(EntryRefusal::Void)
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
    let bodies = Bodies::plain(Bytes::copy_from_slice(&body));
    Some(Page::new(
        site,
        key,
        Fetched { status, headers, bodies, variant: Default::default(), tags, lifetime, stamp },
    ))
}
