//! Answers visitors. A hit touches only memory.

mod answer;
mod asking;
mod audience;
mod behind;
mod download;
mod entries;
mod explain;
mod fill;
mod flights;
mod groups;
mod judge;
mod looking;
mod lookup;
mod pass;
mod probe;
mod reader;
mod redirects;
mod relay;
mod screening;
mod sharing;
mod sitemaps;
mod storing;
mod turns;
mod upstream;
mod visit;
mod warming;

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock},
};

use answer::{Answer, own_answer};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Method, Request, Response, StatusCode, header, request::Parts};
use hyper::body::Body as _;
use ipnet::IpNet;
use model::{Gone, Seq, SiteName, Unstored};
use names::address::is_ambiguous;
use tokio::sync::Semaphore;
use visit::Visit;

use crate::{
    Block, Body, BoxError, Effect, Origin, Rules, Site, SiteId, Store,
    config::cookies::CookieRole,
    full,
    headers::{cache_status::CacheStatus, cookies::SortedCookies, forwarding::Arrival},
    lifetime::has_static_ending,
    limits, streamed,
};

pub(crate) use audience::Audience;
pub use audience::Habits;
pub use entries::{EntryName, EntryRead, EntryRefusal, NewEntry};
pub(crate) use flights::Flights;
pub use groups::GroupInvalidations;
pub use looking::{LEARNING_HEADER, Look, StoredText, Way};
pub(crate) use sitemaps::Sitemaps;
pub(crate) use turns::Turns;
pub use warming::Visitors;

pub use crate::headers::cookies::SESSION_COOKIE;

/// Paths under this prefix are answered by [`Documents`], never by the origin.
const OWN_PATHS: &str = "/_purgeboard/";

/// What the gateway serves of its own, such as snapshots.
pub trait Documents: Send + Sync + 'static {
    /// `path` is what follows `/_purgeboard/`. `None` answers 404.
    fn get<'a>(
        &'a self,
        site: &'a Site,
        path: &'a str,
        request: &'a Parts,
    ) -> BoxFuture<'a, Option<Response<Bytes>>>;
}

pub struct GatewayOptions {
    pub store_size: usize,
    /// The peers whose `X-Forwarded-*` fields are believed.
    pub trusted_proxies: Vec<IpNet>,
    /// How many busted names the fence remembers, at least.
    pub fence_marks: usize,
    /// Where large sitemaps wait to be read, in files with no name.
    pub spool_folder: std::path::PathBuf,
}

impl Default for GatewayOptions {
    fn default() -> Self {
        Self {
            store_size: 256 << 20,
            trusted_proxies: Vec::new(),
            fence_marks: limits::FENCE_MARKS,
            spool_folder: std::env::temp_dir(),
        }
    }
}

pub struct Gateway {
    sites: Vec<Site>,
    store: Store,
    origin: Box<dyn Origin>,
    documents: OnceLock<Arc<dyn Documents>>,
    trusted_proxies: Vec<IpNet>,
    tunnels: Arc<Semaphore>,
    /// One for each core, so that large pages are not all in memory twice at once.
    encoders: Semaphore,
    reader: reader::Reader,
}

impl Gateway {
    pub fn new(sites: Vec<(SiteName, Rules)>, origin: impl Origin, options: GatewayOptions) -> Arc<Self> {
        Arc::new_cyclic(|gateway| Self {
            reader: reader::Reader::new(gateway.clone()),
            store: Store::new(sites.len(), options.store_size, options.fence_marks),
            sites: (0..)
                .zip(sites)
                .map(|(id, (name, rules))| Site::new(SiteId(id), name, rules, &options))
                .collect(),
            origin: Box::new(origin),
            documents: OnceLock::new(),
            trusted_proxies: options.trusted_proxies,
            tunnels: Arc::new(Semaphore::new(limits::CONNECTIONS)),
            encoders: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
        })
    }

    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    pub fn site(&self, name: &SiteName) -> Option<&Site> {
        self.sites.iter().find(|site| site.name == *name)
    }

    pub fn site_by_id(&self, id: SiteId) -> &Site {
        &self.sites[id.index()]
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Only the first call has an effect.
    pub fn serve_documents(&self, documents: Arc<dyn Documents>) {
        let _ = self.documents.set(documents);
    }

    /// Since it started, on all sites.
    pub fn requests(&self) -> u64 {
        self.sites.iter().flat_map(|site| site.stats.served()).map(|(_, count)| count).sum()
    }

    /// The last event that was applied.
    pub fn cursor(&self) -> Seq {
        self.store.fence.cursor()
    }

    /// Applies one event. Once it returns, no new request gets a page that the event voids.
    pub fn apply(&self, seq: Seq, effects: &[Effect]) {
        for effect in effects {
            let (Effect::Bust { site, .. } | Effect::Block(Block { site, .. }) | Effect::Lift { site, .. }) =
                effect;
            let Some(site) = self.site(site) else { continue };
            match effect {
                Effect::Bust { selection, mode, .. } => {
                    self.store.bust(seq, site.id, selection, *mode, || site.rules().own_hosts())
                }
                Effect::Block(block) if block.subjects.is_empty() => {
                    site.tombstones.block(block);
                    self.keep_for_the_trace(site, block);
                }
                Effect::Block(block) => {
                    site.tombstones.block(block);
                    site.watch.set(block.withdrawal, block.status, &block.subjects);
                }
                Effect::Lift { withdrawal, .. } => {
                    site.tombstones.lift(*withdrawal);
                    site.watch.set(*withdrawal, Gone::default(), &[]);
                }
            }
        }
        self.store.fence.advance(seq);
    }

    /// Voids every page, and takes up the ledger at `cursor` with these tombstones.
    pub fn start_afresh(&self, cursor: Seq, blocks: &[Block]) {
        for site in &self.sites {
            let own = || blocks.iter().filter(|block| block.site == site.name);
            site.tombstones.replace(own());
            site.watch.replace(own());
        }
        self.store.start_afresh(cursor);
    }

    /// Voids every page, now and until the gateway starts afresh. Tombstones stay.
    pub fn stop_storing(&self) {
        self.store.fence.close();
    }

    pub fn is_storing(&self) -> bool {
        self.store.fence.is_in_epoch(self.store.fence.stamp())
    }

    pub fn tombstones(&self) -> Vec<Block> {
        self.sites.iter().flat_map(|site| site.tombstones.all()).collect()
    }

    pub async fn handle<B>(self: &Arc<Self>, request: Request<B>, peer: IpAddr) -> Response<Body>
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        self.handle_for(request, peer, drop).await
    }

    /// Tells `on_site` whose request it is, before any of its body is read.
    pub(crate) async fn handle_for<B>(
        self: &Arc<Self>,
        request: Request<B>,
        peer: IpAddr,
        on_site: impl FnOnce(SiteId),
    ) -> Response<Body>
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (mut request, body) = request.into_parts();
        let trusted = self.trusted_proxies.iter().any(|proxies| proxies.contains(&peer));
        let arrival = Arrival::take(&mut request, peer, trusted);
        let Some(arrival) = arrival.filter(|_| request.uri.path().starts_with('/')) else {
            return own_answer(StatusCode::BAD_REQUEST, "The request needs one valid Host, and a path.");
        };
        let Some(site) = self.site_for(arrival.host.host()) else {
            return own_answer(StatusCode::MISDIRECTED_REQUEST, "No site here has this host.");
        };
        on_site(site.id);
        if let Some(path) = request.uri.path().strip_prefix(OWN_PATHS) {
            return self.document(site, path, &request).await;
        }

        let uri = request.uri.clone();
        let sample = site.audience.sample(&arrival, &request.headers);
        let Answer { mut response, status } = self.answer(site, arrival, request, streamed(body)).await;
        site.audience.count(sample, response.status(), status);
        site.stats.count_served(status.served());
        if let CacheStatus::Forwarded { unstored: Some(reason), .. } = status {
            site.stats.count_unstored(reason, uri.path());
        }
        status.append_to(response.headers_mut());
        response
    }

    async fn answer(
        self: &Arc<Self>,
        site: &Site,
        arrival: Arrival,
        mut request: Parts,
        body: Body,
    ) -> Answer {
        let uri = request.uri.clone();
        let is_save = !request.method.is_safe() && screening::is_save(&site.rules(), &request);
        let withdrawn = || {
            site.tombstones
                .blocks_unless(uri.path(), uri.query().unwrap_or_default(), is_save)
                .map(Answer::withdrawn)
        };
        let arrived = self.store.fence.stamp();
        if let Some(answer) = withdrawn() {
            return answer;
        }
        if is_ambiguous(uri.path()) {
            let response = own_answer(StatusCode::BAD_REQUEST, "The path can be read in more than one way.");
            return Answer { response, status: CacheStatus::Refused };
        }
        let rules = site.rules();
        let is_plain_read = matches!(request.method, Method::GET | Method::HEAD)
            && body.is_end_stream()
            && !pass::wants_websocket(&request.headers);
        if !is_plain_read && pass::is_purge(&request.method) {
            let mut response =
                own_answer(StatusCode::METHOD_NOT_ALLOWED, "Purges go through Purgeboard's API.");
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return Answer { response, status: CacheStatus::Refused };
        }
        let cookies = SortedCookies::take(&mut request.headers, &rules.cookies);
        let bypass = if !is_plain_read {
            Some(Unstored::Method)
        } else if cookies.weightiest == CookieRole::Bypasses && !has_static_ending(uri.path()) {
            Some(Unstored::BypassCookie)
        } else {
            None
        };
        let is_sitemap = is_plain_read && site.sitemaps.covers(&rules, &uri);
        let answer = if let Some(reason) = bypass.filter(|_| !is_sitemap) {
            Box::pin(self.pass(site, &rules, &arrival, (request, body), reason, is_save)).await
        } else {
            let visit = Visit::new(site.id, rules, arrival, request, cookies);
            if is_sitemap {
                Box::pin(self.sitemap(site, visit)).await
            } else {
                self.look_up(site, visit).await
            }
        };
        // A withdrawal may have come while this request waited.
        if self.store.fence.is_at(arrived) { answer } else { withdrawn().unwrap_or(answer) }
    }

    fn site_for(&self, host: &str) -> Option<&Site> {
        let named = self.sites.iter().find(|site| site.rules.load().names_host(host));
        named.or_else(|| self.sites.iter().find(|site| site.rules.load().hosts.is_empty()))
    }

    async fn document(&self, site: &Site, path: &str, request: &Parts) -> Response<Body> {
        if let Some(documents) = self.documents.get()
            && matches!(request.method, Method::GET | Method::HEAD)
            && let Some(response) = documents.get(site, path, request).await
        {
            return response.map(full);
        }
        own_answer(StatusCode::NOT_FOUND, "Nothing public is here.")
    }
}
