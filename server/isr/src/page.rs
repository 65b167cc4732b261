mod text;

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use content::Sketch;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use model::{PageRow, PageState, Seq};
use names::{FoldedPath, Tag, address::split_url, implicit_tags::rewritten};
use tokio::time::Instant;

use crate::{
    Site, SiteId,
    budget::{Budget, Hold},
    edge::{EdgeFields, Privacy},
    headers::{encoding::Bodies, stored::StoredFields, vary::Variant},
    lifetime::Lifetime,
    limits,
    stamp::{Stamp, names_of},
};

pub use self::text::Address;
pub(crate) use self::text::{QUICK_TO_READ, Sought, unpacked};

/// What a page costs beyond its own bytes: its struct, and its entries in the store's indexes.
const PAGE_OVERHEAD: usize = size_of::<Page>() + size_of::<Lifetime>() + 320;
const TAG_OVERHEAD: usize = 96;

/// The most that a sketch takes, with its fields. At a tenth, that of a packed article rules out next to nothing.
pub(crate) fn sketch_bytes(bodies: &Bodies) -> usize {
    ((PAGE_OVERHEAD + bodies.held()) / 7)
        .saturating_sub(size_of::<OnceLock<Sketch>>() + size_of::<AtomicI64>())
}

const ENTRY_SCHEME: &str = "entry://";
const DATA_PATH: &str = "/_next/data-cache";

/// `scheme://host/path?query`, with the path as spelled and the keyed query.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key(pub Arc<str>);

impl Key {
    /// An entry has its digest where a page has its host.
    pub fn of_entry(digest: &str, path: Option<&str>) -> Self {
        Self(format!("{ENTRY_SCHEME}next.js:{digest}{}", path.unwrap_or(DATA_PATH)).into())
    }

    pub fn is_entry(&self) -> bool {
        self.0.starts_with(ENTRY_SCHEME)
    }

    /// It belongs to no URL that a visitor could ask for.
    pub fn is_data(&self) -> bool {
        self.is_entry() && self.0.ends_with(DATA_PATH)
    }

    /// The host, and the path with its query.
    pub fn split(&self) -> (&str, &str) {
        let address = self.0.split_once("://").map_or(&*self.0, |(_, rest)| rest);
        address.split_at(address.find('/').unwrap_or(address.len()))
    }

    pub fn path_and_query(&self) -> (&str, &str) {
        split_url(self.split().1)
    }
}

impl std::borrow::Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// An origin's answer that was found fit to store.
#[derive(Clone)]
pub(crate) struct Fetched {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub bodies: Bodies,
    pub variant: Variant,
    pub tags: Vec<Tag>,
    pub lifetime: Lifetime,
    pub stamp: Stamp,
}

impl Fetched {
    /// With no body and no lifetime: enough for the fence to tell whether a bust has named it.
    pub fn marker(tags: Vec<Tag>, stamp: Stamp) -> Self {
        Self {
            status: StatusCode::OK,
            headers: HeaderMap::new(),
            bodies: Bodies::only(Bytes::new()),
            variant: Variant::default(),
            tags,
            lifetime: Lifetime::fixed(Duration::ZERO, Duration::ZERO),
            stamp,
        }
    }
}

/// One stored response.
pub(crate) struct Page {
    pub site: SiteId,
    pub key: Key,
    pub path: FoldedPath,
    /// The same as `path`, unless this is a companion of another page.
    pub belongs_to: FoldedPath,
    /// Where the origin keeps it, if a rewrite serves it here; or else the page that it is likely a form of.
    pub alias: Option<FoldedPath>,
    pub variant: Variant,
    pub tags: Box<[Tag]>,
    /// Of its site, URLs and tags, as the fence knows them.
    pub names: Box<[u64]>,
    pub status: StatusCode,
    pub headers: StoredFields,
    pub edge: EdgeFields,
    pub bodies: Bodies,
    pub lifetime: Arc<Lifetime>,
    pub stamp: Stamp,
    /// The same on every replica, so that their listings can be merged.
    pub rank: u64,
    pub weight: usize,
    /// Its body may hold text.
    pub is_text: bool,
    /// Made in the background, or when it is first needed.
    pub sketch: OnceLock<Sketch>,
    /// The bust whose subjects it was found to show, so that it is not read for that again.
    pub shown_to: AtomicI64,
    received: Instant,
    /// No bust up to here voids the page. It starts at the stamp.
    checked: AtomicI64,
    /// The stale bust that marked the page, and the page's age then.
    marked: OnceLock<Box<(Seq, Duration)>>,
    pub counted_as_marked: AtomicBool,
    /// Once it is out of the store, and for as long as it is still being sent.
    outside: OnceLock<Box<Hold>>,
    /// Asked for since eviction last looked.
    pub visited: AtomicBool,
    hits: AtomicU64,
}

impl Page {
    pub fn new(site: &Site, key: Key, fetched: Fetched) -> Self {
        let Fetched { status, headers, bodies, variant, tags, lifetime, stamp } = fetched;
        let (path, query) = key.path_and_query();
        let path = FoldedPath::of(path);
        let belongs_to = path.page_with(query);
        let alias = rewritten(&path, &tags).map(|(_, alias)| alias).or_else(|| path.likely_page(query));
        let alias = alias.filter(|alias| *alias != belongs_to);
        let names = names_of(site.id, [&belongs_to].into_iter().chain(&alias), &tags);
        let (edges, is_text) = (&site.rules.load().edges, content::is_readable(key.split().1, &headers));
        let mut edge = EdgeFields::new(
            &site.name,
            edges,
            [&path, &belongs_to],
            alias.as_ref(),
            &tags,
            is_text,
            stamp.seq,
        );
        edge.privacy = Privacy::of_shareable(edges, key.split().1, &variant, status, &headers);
        let headers = StoredFields::new(&headers);
        let weight = PAGE_OVERHEAD
            + edge.weight()
            + 2 * key.0.len()
            + bodies.weight()
            + if is_text { sketch_bytes(&bodies) } else { 0 }
            + variant.weight()
            + tags.iter().map(|tag| tag.as_str().len() + TAG_OVERHEAD).sum::<usize>()
            + headers.weight();
        Self {
            site: site.id,
            rank: BuildHasherDefault::<DefaultHasher>::default().hash_one((&key, &variant)),
            edge,
            key,
            alias,
            belongs_to,
            names,
            path,
            variant,
            tags: tags.iter().map(Tag::shared).collect(),
            status,
            headers,
            bodies,
            lifetime: lifetime.shared(),
            stamp,
            weight,
            is_text,
            sketch: OnceLock::new(),
            shown_to: AtomicI64::new(0),
            received: Instant::now(),
            checked: AtomicI64::new(stamp.seq.0),
            marked: OnceLock::new(),
            counted_as_marked: AtomicBool::new(false),
            outside: OnceLock::new(),
            visited: AtomicBool::new(false),
            hits: AtomicU64::new(0),
        }
    }

    /// One of its bodies, to be sent. A large one keeps the page, and so goes on counting.
    pub fn lend(self: &Arc<Self>, bytes: Bytes) -> Bytes {
        struct Lent(Bytes, #[expect(dead_code, reason = "it is only kept alive")] Arc<Page>);
        impl AsRef<[u8]> for Lent {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        if bytes.len() > limits::SMALL_BODY { Bytes::from_owner(Lent(bytes, self.clone())) } else { bytes }
    }

    /// Call it when the page leaves the store, or does not get in.
    pub fn count_outside(&self, budget: &Arc<Budget>) {
        if self.weight > limits::SMALL_BODY {
            self.outside.get_or_init(|| Box::new(budget.hold(Some(self.site), self.weight)));
        }
    }

    /// The folded paths under which a prefix finds this page.
    pub fn paths(&self) -> impl Iterator<Item = &FoldedPath> {
        std::iter::once(&self.path)
            .chain((self.belongs_to != self.path).then_some(&self.belongs_to))
            .chain(&self.alias)
    }

    pub fn url(&self) -> &str {
        self.key.split().1
    }

    pub fn header(&self, wanted: &HeaderName) -> Option<HeaderValue> {
        self.headers.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub fn header_map(&self) -> HeaderMap {
        self.headers.iter().map(|(name, value)| (name.clone(), value)).collect()
    }

    pub fn checked(&self) -> Seq {
        Seq(self.checked.load(Ordering::Acquire))
    }

    pub fn set_checked(&self, cursor: Seq) {
        self.checked.fetch_max(cursor.0, Ordering::AcqRel);
    }

    pub fn mark_stale(&self, bust: Seq) {
        self.marked.get_or_init(|| Box::new((bust, self.age(Instant::now()))));
    }

    pub fn marked_by(&self) -> Option<Seq> {
        self.marked.get().map(|mark| mark.0)
    }

    pub fn hits(&self) -> u64 {
        self.hits.load(Ordering::Relaxed)
    }

    pub fn count_hit(&self) {
        self.hits.fetch_add(1, Ordering::Relaxed);
        self.visited.store(true, Ordering::Relaxed);
    }

    pub fn age(&self, now: Instant) -> Duration {
        self.lifetime.initial_age.saturating_add(now.saturating_duration_since(self.received))
    }

    /// The age at which the page stops being fresh.
    pub fn fresh_until(&self) -> Duration {
        self.marked.get().map_or(self.lifetime.ttl, |mark| self.lifetime.ttl.min(mark.1))
    }

    fn is_within(&self, window: Duration, now: Instant) -> bool {
        self.age(now) < self.fresh_until().saturating_add(window)
    }

    pub fn state(&self, now: Instant) -> PageState {
        if self.marked.get().is_none() && self.is_within(Duration::ZERO, now) {
            PageState::Fresh
        } else if !self.lifetime.while_refreshing.is_zero()
            && self.is_within(self.lifetime.while_refreshing, now)
        {
            PageState::Stale
        } else {
            PageState::Expired
        }
    }

    pub fn may_answer_on_error(&self, now: Instant) -> bool {
        self.is_within(self.lifetime.on_error, now)
    }

    /// A busted page is fetched whole: an origin's validators may be too coarse to show the change.
    pub fn can_be_validated(&self) -> bool {
        self.marked.get().is_none()
            && (self.header(&header::ETAG).is_some() || self.header(&header::LAST_MODIFIED).is_some())
    }

    pub fn row(&self, position: String, now: Instant) -> PageRow {
        PageRow {
            url: self.url().to_owned(),
            host: self.key.split().0.to_owned(),
            variant: self.variant.describe(),
            tags: self.tags.iter().filter(|tag| !tag.is_implicit()).map(Tag::to_string).collect(),
            status: self.status.as_u16(),
            state: self.state(now),
            age_seconds: self.age(now).as_secs(),
            ttl_seconds: self.lifetime.ttl.as_secs(),
            bytes: self.weight as u64,
            hits: self.hits(),
            stamp: self.stamp.seq,
            position,
            last_error: None,
            replicas: Vec::new(),
        }
    }
}
