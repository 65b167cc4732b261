//! A cache that takes purges as Varnish does, and fails on request.
//!
//! Unlike our VCL, it keeps an answer that was on its way during a purge, as a CDN may. It marks the
//! body, so that whoever gets it through any other layer knows that only a second purge can take it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
};
use kit::{Received, vendors::Purge};
use parking_lot::Mutex;
use tokio::net::TcpListener;

pub const ON_ITS_WAY: &str = " on its way";
/// A slower answer is not kept, since second purges do not allow for it.
pub const LONGEST_FETCH: Duration = Duration::from_secs(1);

/// What a target does with a call.
#[derive(Clone, Copy, Default)]
pub enum Conduct {
    #[default]
    Obeys,
    Fails,
    Refuses,
    /// It acts, but its caller hears of a failure.
    LosesAnswer,
}

impl Conduct {
    /// Returns the status to answer with.
    pub fn on_call(self, act: impl FnOnce()) -> StatusCode {
        if matches!(self, Self::Obeys | Self::LosesAnswer) {
            act();
        }
        match self {
            Self::Obeys => StatusCode::OK,
            Self::Fails | Self::LosesAnswer => StatusCode::SERVICE_UNAVAILABLE,
            Self::Refuses => StatusCode::GONE,
        }
    }
}

type Answer = (StatusCode, HeaderMap, String);

pub struct Cache {
    pub port: u16,
    pub conduct: Mutex<Conduct>,
    backends: Vec<u16>,
    client: reqwest::Client,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    pages: HashMap<String, Answer>,
    purges: Vec<Purge>,
}

impl Cache {
    /// Each miss goes to any of the backends.
    pub async fn before(backends: Vec<u16>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cache = Arc::new(Self {
            port: listener.local_addr().unwrap().port(),
            conduct: Mutex::default(),
            backends,
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            contents: Mutex::default(),
        });
        let answer = async |State(cache): State<Arc<Self>>, method: Method, uri: Uri, headers: HeaderMap| {
            let url = uri.to_string();
            if method == Method::GET {
                return cache.get(url).await.unwrap_or_else(|_| empty(StatusCode::BAD_GATEWAY));
            }
            empty(cache.purge(&Received { number: 0, method, url, headers, body: Default::default() }))
        };
        let router = Router::new().fallback(answer).with_state(cache.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        cache
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn purge(&self, call: &Received) -> StatusCode {
        self.conduct.lock().on_call(|| {
            let mut contents = self.contents.lock();
            for purge in kit::vendors::varnish(call).purges {
                contents.pages.retain(|path, (_, headers, _)| !takes(&purge, path, headers));
                contents.purges.push(purge);
            }
        })
    }

    async fn get(&self, path: String) -> reqwest::Result<Answer> {
        let (began, earlier_purges) = {
            let contents = self.contents.lock();
            if let Some(page) = contents.pages.get(&path) {
                return Ok(page.clone());
            }
            (Instant::now(), contents.purges.len())
        };
        let backend = self.backends[rand::random_range(0..self.backends.len())];
        let request = self.client.get(format!("http://127.0.0.1:{backend}{path}"));
        let fetched = request.header(header::HOST, "site.test").send().await?;
        let (status, mut headers) = (fetched.status(), fetched.headers().clone());
        headers.remove(header::CONTENT_LENGTH);
        headers.remove(header::TRANSFER_ENCODING);
        let mut body = fetched.text().await?;

        let mut contents = self.contents.lock();
        if contents.purges[earlier_purges..].iter().any(|purge| takes(purge, &path, &headers)) {
            body += ON_ITS_WAY;
        }
        let may_store = headers
            .get(header::CACHE_CONTROL)
            .is_none_or(|value| !value.to_str().unwrap().contains("no-store"));
        let answer = (status, headers, body);
        if status == StatusCode::OK && may_store && began.elapsed() < LONGEST_FETCH {
            contents.pages.insert(path, answer.clone());
        }
        Ok(answer)
    }
}

fn empty(status: StatusCode) -> Answer {
    (status, HeaderMap::new(), String::new())
}

fn takes(purge: &Purge, path: &str, headers: &HeaderMap) -> bool {
    let path_of = |address: &str| address[address.find('/').unwrap()..].to_owned();
    match purge {
        Purge::Key(key) => (headers.get_all("xkey").iter().chain(headers.get_all("surrogate-key")))
            .any(|keys| keys.to_str().unwrap().split(' ').any(|own| own == key)),
        Purge::Url(address) => path == path_of(address),
        Purge::Prefix(address) => path.starts_with(&path_of(address)),
        Purge::Everything => true,
    }
}
