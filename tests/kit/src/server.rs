use std::sync::Arc;

use axum::{Router, body::Bytes, extract::State, response::AppendHeaders};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;

#[derive(Debug, Clone)]
pub struct Received {
    /// Counts from 1. A trace's requests are answered, but not counted or recorded.
    pub number: usize,
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Received {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Reply {
    status: StatusCode,
    headers: Vec<(&'static str, HeaderValue)>,
    body: Bytes,
    delay: std::time::Duration,
}

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self::bytes(status, body.to_string())
    }

    pub fn bytes(status: u16, body: impl Into<Bytes>) -> Self {
        Self {
            status: status.try_into().unwrap(),
            headers: Vec::new(),
            body: body.into(),
            delay: Default::default(),
        }
    }

    /// As from a slow origin.
    pub fn after(self, delay: std::time::Duration) -> Self {
        Self { delay, ..self }
    }

    /// A page that is good for five minutes, tagged `all` and `page:` with its path's last part.
    pub fn page(request: &Received, body: impl ToString) -> Self {
        let name = request.url.split('?').next().unwrap().rsplit('/').next().unwrap();
        Self::new(200, body)
            .with("cache-control", "s-maxage=300")
            .with("surrogate-key", format!("all page:{name}"))
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, HeaderValue::from_bytes(value.to_string().as_bytes()).unwrap()));
        self
    }
}

type Script = Box<dyn FnMut(&Received) -> Reply + Send>;

struct Stage {
    script: Mutex<Script>,
    received: watch::Sender<Vec<Received>>,
    is_holding: watch::Sender<bool>,
}

/// A scripted HTTP server: an origin, a hook or a vendor's API. It makes each reply when the request
/// arrives, and can hold it at a barrier.
pub struct Server {
    pub port: u16,
    stage: Arc<Stage>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Server {
    /// An origin whose every page is [`Reply::page`], with `v` and the request's number as its body.
    pub async fn origin() -> Self {
        Self::start(|request| Reply::page(request, format!("v{}", request.number))).await
    }

    pub async fn start(script: impl FnMut(&Received) -> Reply + Send + 'static) -> Self {
        let stage = Arc::new(Stage {
            script: Mutex::new(Box::new(script)),
            received: watch::Sender::default(),
            is_holding: watch::Sender::default(),
        });
        let answer = async |State(stage): State<Arc<Stage>>,
                            method: Method,
                            uri: Uri,
                            headers: HeaderMap,
                            body: Bytes| {
            let reply = {
                let mut script = stage.script.lock();
                let request = Received {
                    number: stage.received.borrow().len() + 1,
                    method,
                    url: uri.to_string(),
                    headers,
                    body,
                };
                let reply = script(&request);
                // A trace asks in the background, and would make the numbers differ from run to run.
                if !request.header("user-agent").contains("purgeboard-trace") {
                    stage.received.send_modify(|received| received.push(request));
                }
                reply
            };
            let _ = stage.is_holding.subscribe().wait_for(|is_holding| !is_holding).await;
            if !reply.delay.is_zero() {
                tokio::time::sleep(reply.delay).await;
            }
            (reply.status, AppendHeaders(reply.headers), reply.body)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let serving = axum::serve(listener, Router::new().fallback(answer).with_state(stage.clone()));
        Self { port, stage, _serving: AbortOnDropHandle::new(tokio::spawn(serving.into_future())) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn script(&self, script: impl FnMut(&Received) -> Reply + Send + 'static) {
        *self.stage.script.lock() = Box::new(script);
    }

    pub fn hold(&self) {
        self.stage.is_holding.send_replace(true);
    }

    pub fn release(&self) {
        self.stage.is_holding.send_replace(false);
    }

    /// Frees the record of requests, in a long run.
    pub fn forget(&self) {
        self.stage.received.send_replace(Vec::new());
    }

    pub fn received(&self) -> Vec<Received> {
        self.stage.received.borrow().clone()
    }

    /// Waits for the request with this number.
    pub async fn request(&self, number: usize) -> Received {
        let mut received = self.stage.received.subscribe();
        let arrived =
            tokio::time::timeout(crate::DEADLINE, received.wait_for(|received| received.len() >= number))
                .await;
        arrived.expect("the request never came").unwrap()[number - 1].clone()
    }
}
