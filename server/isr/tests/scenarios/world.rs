//! A gateway, its origin, and the visitors and busts that a scenario sends.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use model::{Gone, Mode, Pages, Seq, SiteName, TagRow};
use names::Selection;
use parking_lot::Mutex;
use purgeboard_isr::{
    Block, Body, Effect, Gateway, GatewayOptions, Origin, OriginError, RouteConfig, Routes, Rules, Site,
    full, streamed,
};
use serde::Deserialize;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

/// A request as the origin saw it. `number` counts from 1.
#[derive(Clone)]
pub struct Seen {
    pub number: usize,
    pub method: String,
    pub url: String,
    pub headers: HeaderMap,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub type Reply = Result<Response<Body>, OriginError>;

/// A reply whose body is `v` and the request's number.
pub fn reply(seen: &Seen, status: u16, headers: &[(&str, &str)]) -> Reply {
    reply_with(status, headers, full(format!("v{}", seen.number)))
}

pub fn reply_with(status: u16, headers: &[(&str, &str)], body: Body) -> Reply {
    let response =
        headers.iter().fold(Response::builder(), |response, (name, value)| response.header(*name, *value));
    Ok(response.status(status).body(body).unwrap())
}

/// Sends the body of a reply piece by piece. Dropping it ends the body.
pub type Trickle = mpsc::UnboundedSender<std::io::Result<Bytes>>;

pub const CACHEABLE: (&str, &str) = ("cache-control", "s-maxage=60");
pub const PUBLIC: (&str, &str) = ("cache-control", "public, max-age=60");
/// A route for every path, as `--ttl` is.
pub const TTL: &str = r#"{ path = "/{*rest}", ttl = "60s" }"#;

type Script = Box<dyn Fn(&Seen) -> Reply + Send>;

#[derive(Default)]
struct Stage {
    script: Option<Script>,
    seen: Vec<Seen>,
    is_holding: bool,
    held: VecDeque<oneshot::Sender<()>>,
}

/// Makes each reply when its request arrives, and can hold it back, as a slow render does.
#[derive(Clone, Default)]
pub struct ScriptedOrigin(Arc<Mutex<Stage>>);

impl Origin for ScriptedOrigin {
    fn send(&self, request: Request<Body>) -> BoxFuture<'_, Reply> {
        let mut stage = self.0.lock();
        let seen = Seen {
            number: stage.seen.len() + 1,
            method: request.method().to_string(),
            url: request.uri().path_and_query().unwrap().to_string(),
            headers: request.headers().clone(),
        };
        let reply = stage.script.as_ref().expect("the scenario gave the origin no script")(&seen);
        stage.seen.push(seen);
        let (release, released) = oneshot::channel();
        if stage.is_holding {
            stage.held.push_back(release);
        }
        Box::pin(async move {
            let _ = released.await;
            reply
        })
    }
}

impl ScriptedOrigin {
    pub fn script(&self, script: impl Fn(&Seen) -> Reply + Send + 'static) {
        self.0.lock().script = Some(Box::new(script));
    }

    pub fn answers(&self, status: u16, headers: &[(&str, &str)]) {
        let owned: Vec<_> =
            headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        self.script(move |seen| {
            let headers: Vec<_> = owned.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
            reply(seen, status, &headers)
        });
    }

    /// Answers 200 at once. Each reply's body is what the scenario sends through the next of these.
    pub fn trickles(&self, headers: &'static [(&str, &str)]) -> mpsc::UnboundedReceiver<Trickle> {
        let (begun, trickles) = mpsc::unbounded_channel();
        self.script(move |_| {
            let (trickle, mut pieces) = mpsc::unbounded_channel();
            begun.send(trickle).unwrap();
            let frames = futures_util::stream::poll_fn(move |cx| pieces.poll_recv(cx).map_ok(Frame::data));
            reply_with(200, headers, streamed(StreamBody::new(frames)))
        });
        trickles
    }

    pub fn seen(&self, number: usize) -> Seen {
        self.0.lock().seen[number - 1].clone()
    }

    pub fn hold(&self) {
        self.0.lock().is_holding = true;
    }

    /// Lets one held reply go, counted from the oldest and wrapping around.
    pub async fn release_one(&self, index: usize) {
        {
            let held = &mut self.0.lock().held;
            held.remove(index % held.len().max(1));
        }
        settle().await;
    }

    pub async fn release(&self) {
        {
            let mut stage = self.0.lock();
            stage.is_holding = false;
            stage.held.clear();
        }
        settle().await;
    }

    pub fn count(&self) -> usize {
        self.0.lock().seen.len()
    }

    pub fn last(&self) -> Seen {
        self.0.lock().seen.last().unwrap().clone()
    }
}

/// A barrier: the paused clock moves only once every task is blocked.
pub async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

pub struct Got {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Got {
    pub async fn read(answer: Response<Body>) -> Self {
        let (head, body) = answer.into_parts();
        let body = body.collect().await.map_or(Bytes::from("(cut off)"), |body| body.to_bytes());
        Self { status: head.status.as_u16(), headers: head.headers, body }
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// Our member of `Cache-Status`, without its name.
    pub fn cache(&self) -> &str {
        let ours = self.headers.get_all("cache-status").iter().next_back().unwrap();
        ours.to_str().unwrap().strip_prefix("Purgeboard; ").unwrap()
    }

    pub fn is_hit(&self) -> bool {
        self.cache().starts_with("hit")
    }
}

pub fn rules(routes: &str) -> Rules {
    #[derive(Deserialize)]
    struct File {
        route: Vec<RouteConfig>,
    }
    let File { route } = toml::from_str(&format!("route = [{routes}]")).unwrap();
    Rules::new("http://origin.test:3000".parse().unwrap(), Routes::new(route, None).unwrap())
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

pub struct World {
    pub gateway: Arc<Gateway>,
    pub origin: ScriptedOrigin,
    seq: AtomicI64,
}

impl World {
    /// `routes` are inline TOML tables, with commas between. The origin answers 200 with no headers.
    pub fn new(routes: &str) -> Self {
        Self::with(vec![(SiteName::default(), rules(routes))], GatewayOptions::default())
    }

    /// No routes, and an origin whose answers have these headers.
    pub fn answering(headers: &[(&str, &str)]) -> Self {
        let world = Self::new("");
        world.origin.answers(200, headers);
        world
    }

    pub fn with(sites: Vec<(SiteName, Rules)>, options: GatewayOptions) -> Self {
        let origin = ScriptedOrigin::default();
        origin.answers(200, &[]);
        Self { gateway: Gateway::new(sites, origin.clone(), options), origin, seq: AtomicI64::new(0) }
    }

    pub fn site(&self) -> &Site {
        &self.gateway.sites()[0]
    }

    /// One site, whose rules are changed so.
    pub fn ruled(routes: &str, change: impl FnOnce(&mut Rules)) -> Self {
        let mut rules = rules(routes);
        change(&mut rules);
        Self::with(vec![(SiteName::default(), rules)], GatewayOptions::default())
    }

    /// Gives the answer as soon as its head is there.
    pub fn ask(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
    ) -> impl Future<Output = Response<Body>> + use<> {
        let mut request = Request::builder().method(method).uri(url);
        if !headers.iter().any(|(name, _)| *name == "host") {
            request = request.header("host", "site.test");
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (gateway, request) = (self.gateway.clone(), request.body(full("")).unwrap());
        async move { gateway.handle(request, [127, 0, 0, 1].into()).await }
    }

    /// Sends a request, and returns once it has an answer or is waiting for one.
    pub async fn begin(&self, method: &str, url: &str, headers: &[(&str, &str)]) -> JoinHandle<Got> {
        let answer = self.ask(method, url, headers);
        let answer = tokio::spawn(async move { Got::read(answer.await).await });
        settle().await;
        answer
    }

    pub async fn begin_get(&self, url: &str) -> JoinHandle<Got> {
        self.begin("GET", url, &[]).await
    }

    pub async fn send(&self, method: &str, url: &str, headers: &[(&str, &str)]) -> Got {
        self.begin(method, url, headers).await.await.unwrap()
    }

    pub async fn get_with(&self, url: &str, headers: &[(&str, &str)]) -> Got {
        self.send("GET", url, headers).await
    }

    pub async fn get(&self, url: &str) -> Got {
        self.get_with(url, &[]).await
    }

    /// Which of these URLs are answered from the store. Those that are not get stored.
    pub async fn hits<'a>(&self, urls: &[&'a str]) -> Vec<&'a str> {
        let mut hits = Vec::new();
        for url in urls {
            if self.get(url).await.is_hit() {
                hits.push(*url);
            }
        }
        hits
    }

    pub fn select(&self, tags: &[&str], urls: &[&str], prefixes: &[&str]) -> Selection {
        self.site().rules().select(&strings(tags), &strings(urls), &strings(prefixes)).unwrap()
    }

    fn apply(&self, effects: impl FnOnce(Seq, SiteName) -> Vec<Effect>) -> Seq {
        let seq = Seq(self.seq.fetch_add(1, Ordering::Relaxed) + 1);
        self.gateway.apply(seq, &effects(seq, self.site().name.clone()));
        seq
    }

    pub fn bust(&self, selection: Selection, mode: Mode) -> Seq {
        self.apply(|_, site| vec![Effect::Bust { site, selection: selection.into(), mode }])
    }

    pub fn purge_tag(&self, tag: &str) -> Seq {
        self.bust(self.select(&[tag], &[], &[]), Mode::Purge)
    }

    pub fn mark_stale(&self, tag: &str) -> Seq {
        self.bust(self.select(&[tag], &[], &[]), Mode::Stale)
    }

    pub fn withdraw(&self, urls: &[&str], tags: &[&str]) -> Seq {
        let selection = self.select(tags, urls, &[]);
        self.apply(|withdrawal, site| {
            let block = Effect::Block(Block {
                site: site.clone(),
                withdrawal,
                status: Gone::NotFound,
                urls: selection.urls.clone(),
                tags: selection.tags.clone(),
                ..Block::default()
            });
            vec![block, Effect::Bust { site, selection: selection.into(), mode: Mode::Purge }]
        })
    }

    pub fn restore(&self, withdrawal: Seq) {
        self.apply(|_, site| vec![Effect::Lift { site, withdrawal }]);
    }

    /// The counts of each bust since the last call.
    pub fn swept(&self) -> Vec<Pages> {
        self.gateway.store().take_swept().into_iter().map(|swept| swept.pages).collect()
    }

    pub fn counts(&self) -> Vec<u64> {
        self.swept().iter().map(|pages| pages.count).collect()
    }

    pub fn tags(&self) -> Vec<TagRow> {
        self.gateway.store().tags(self.site().id, "", model::TagOrder::Name, None, 10_000).items
    }

    pub fn stored(&self) -> Vec<String> {
        let pages = self.gateway.store().pages(self.site().id, &Default::default(), None, 10_000).unwrap();
        pages.items.into_iter().map(|page| page.url).collect()
    }
}
