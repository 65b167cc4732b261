//! The store behind memory, through which pages outlive restarts and replicas fill each other.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use content::{Document, Sketch, Source};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use model::{RouteManifest, Seq};
use names::{FoldedPath, Tag};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    Route, Rules,
    headers::{encoding::Bodies, vary::Variant},
    lifetime::Lifetime,
    page::{Address, Fetched, Page, unpacked},
    stamp::Stamp,
};

pub trait SharedStore: Send + Sync + 'static {
    /// The variants under a key, newest first; none if the store cannot answer quickly.
    ///
    /// Each one's `checked` says up to where the store has applied busts to it, and the replica's
    /// own fence must by now know every bust after that.
    fn read<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Vec<SharedPage>>;

    /// Stores a page in the background, or drops it if the store is busy.
    fn write(&self, write: SharedWrite);

    /// Deletes every variant under a key, in the background.
    fn forget(&self, key: &str);
}

/// A page as the shared store holds it.
#[derive(Debug, Clone)]
pub struct SharedPage {
    /// The status, headers and all else but the bodies, as JSON.
    pub head: String,
    pub plain: Bytes,
    pub gzip: Option<Bytes>,
    pub checked: Seq,
}

/// A page on its way to the shared store, with what it is filed under.
pub struct SharedWrite {
    pub page: SharedPage,
    pub key: String,
    /// Tells this variant from the others under the key.
    pub variant: String,
    pub url: String,
    pub tags: Vec<Tag>,
    pub paths: Vec<FoldedPath>,
    pub useful_for: Duration,
    /// It may have to read the page. `None` if that has no text.
    pub sketch: Box<dyn Fn() -> Option<Sketch> + Send + Sync>,
    /// Passes the page through the replica's fence again, and returns the cursor up to which it is good.
    pub recheck: Box<dyn Fn() -> Option<Seq> + Send + Sync>,
}

#[derive(Serialize, Deserialize)]
struct Head {
    /// A page is good only under the rules that it was stored with.
    origin: String,
    route: RouteManifest,
    status: u16,
    /// Each byte of a value is one character, so any value survives as JSON.
    headers: Vec<(String, String)>,
    variant: Variant,
    tags: Vec<Tag>,
    came_as_gzip: bool,
    age: Duration,
    written: SystemTime,
}

impl Head {
    fn header_map(&self) -> Option<HeaderMap> {
        let field = |(name, value): &(String, String)| {
            let bytes: Vec<u8> = value.chars().map(|c| c as u8).collect();
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(bytes).ok()?))
        };
        self.headers.iter().map(field).collect()
    }
}

impl SharedWrite {
    pub(crate) fn of(
        page: &Arc<Page>,
        rules: &Rules,
        route: &Route,
        recheck: impl Fn() -> Option<Seq> + Send + Sync + 'static,
    ) -> Option<Self> {
        let as_text = |value: &HeaderValue| value.as_bytes().iter().copied().map(char::from).collect();
        let head = Head {
            origin: rules.origin.to_string(),
            route: route.manifest(),
            status: page.status.as_u16(),
            headers: page.headers.iter().map(|(name, value)| (name.to_string(), as_text(&value))).collect(),
            variant: page.variant.clone(),
            tags: page.tags.to_vec(),
            came_as_gzip: page.bodies.came_as_gzip,
            age: page.age(Instant::now()),
            written: SystemTime::now(),
        };
        Some(Self {
            key: page.key.0.to_string(),
            url: page.url().to_owned(),
            variant: serde_json::to_string(&page.variant).ok()?,
            page: SharedPage {
                head: serde_json::to_string(&head).ok()?,
                plain: page.bodies.plain().clone(),
                gzip: page.bodies.gzip().cloned(),
                checked: page.checked(),
            },
            tags: head.tags,
            paths: page.paths().cloned().collect(),
            useful_for: page.lifetime.useful_for(),
            recheck: Box::new(recheck),
            sketch: Box::new({
                let page = page.clone();
                move || page.sketched().cloned()
            }),
        })
    }
}

impl SharedPage {
    /// `None` if it is an error, has no text, or is somebody's own.
    pub fn read(head: &str, plain: &[u8], host: &str, url: &str) -> Option<(Address, Document)> {
        let head =
            serde_json::from_str::<Head>(head).ok().filter(|head| (200..300).contains(&head.status))?;
        let headers = head.header_map().filter(|headers| content::is_readable(url, headers))?;
        let document =
            Document::read(Source { host, url, headers: &headers, body: &unpacked(&headers, plain) });
        Some((Address::of_variant(None, url, &head.variant)?, document))
    }

    /// `None` if the page was stored under other rules.
    pub(crate) fn into_fetched(
        self,
        rules: &Rules,
        path: &str,
        route: &Route,
        stamp: Stamp,
    ) -> Option<Fetched> {
        let head: Head = serde_json::from_str(&self.head).ok()?;
        if head.origin != rules.origin.to_string() || head.route != route.manifest() {
            return None;
        }
        let headers = head.header_map()?;
        let status = StatusCode::from_u16(head.status).ok()?;
        let mut lifetime = Lifetime::of(status, &headers, path, route, head.written).ok()?;
        lifetime.initial_age = head.age + head.written.elapsed().unwrap_or_default();
        Some(Fetched {
            status,
            headers,
            bodies: Bodies::of(self.plain, self.gzip, head.came_as_gzip),
            variant: head.variant,
            tags: head.tags,
            lifetime,
            stamp,
        })
    }
}
