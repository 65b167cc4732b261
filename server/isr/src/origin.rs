mod refusal;
mod wire;

use std::{
    error::Error,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Extensions, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::{self, Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::net::TcpStream;
use tower::util::MapResponse;

use self::wire::{Wire, WireState};
use crate::{Body, full, limits, streamed};

/// Where the gateway sends requests. Their URIs are absolute.
pub trait Origin: Send + Sync + 'static {
    fn send(&self, request: Request<Body>) -> BoxFuture<'_, Result<Response<Body>, OriginError>>;
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum OriginError {
    #[error("cannot connect: {0}")]
    Unreachable(String),
    #[error("no answer within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("the answer broke off: {0}")]
    Broken(String),
    #[error("answered {0}")]
    Answered(StatusCode),
    #[error("too many requests are waiting for it")]
    Busy,
    /// The visitor's fault, not the origin's.
    #[error("the request broke off or cannot be sent")]
    Request,
}

impl OriginError {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::Unreachable(_) | Self::Broken(_) => StatusCode::BAD_GATEWAY,
            Self::Answered(status) => *status,
            Self::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Request => StatusCode::BAD_REQUEST,
        }
    }
}

/// An error and its causes, the outermost first.
pub fn cause_chain(error: &(dyn Error + 'static)) -> String {
    let mut causes: Vec<String> =
        std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    causes.dedup_by(|inner, outer| outer.contains(inner.as_str()));
    causes.join(": ")
}

/// Node.js closes an idle connection after 5 s, and a POST sent just then would be lost.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
type Connector = MapResponse<HttpsConnector<HttpConnector>, fn(Stream) -> TokioIo<Wire<TokioIo<Stream>>>>;
type Outcome = Result<Response<Incoming>, legacy::Error>;

/// Real origins, over HTTP/1.1 with or without TLS.
pub struct HttpOrigin {
    pooled: Client<Connector, Body>,
    /// For a second try: where one idle connection was dead, the others may be too.
    unpooled: Client<Connector, Body>,
}

impl HttpOrigin {
    /// Trusts the system's certificate authorities, or those in `SSL_CERT_FILE`.
    pub fn new() -> std::io::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(limits::CONNECT_TIMEOUT));
        let tls = HttpsConnectorBuilder::new()
            .with_provider_and_native_roots(rustls::crypto::aws_lc_rs::default_provider())?
            .https_or_http()
            .enable_http1();
        let connector =
            Connector::new(tls.wrap_connector(tcp), |stream| TokioIo::new(Wire::new(TokioIo::new(stream))));
        let mut client = Client::builder(TokioExecutor::new());
        client
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_CONNECTION)
            .http1_max_buf_size(limits::ORIGIN_HEAD_BYTES)
            .http1_max_headers(limits::ORIGIN_HEADER_LINES);
        let pooled = client.build(connector.clone());
        Ok(Self { pooled, unpooled: client.pool_max_idle_per_host(0).build(connector) })
    }

    /// For a request that changes nothing, and so may be sent a second time.
    async fn ask(&self, request: Request<Body>) -> Outcome {
        let (head, began) = (request.into_parts().0, Instant::now());
        let outcome = self.pooled.request(Request::from_parts(head.clone(), full(Bytes::new()))).await;
        if met_a_closing_connection(&outcome, began) {
            return self.unpooled.request(Request::from_parts(head, full(Bytes::new()))).await;
        }
        outcome
    }

    async fn upload(&self, request: Request<Body>) -> Result<Response<Body>, legacy::Error> {
        let held_by_body = Arc::new(());
        let upload = Arc::downgrade(&held_by_body);
        let request = request.map(|body| {
            streamed(body.map_err(move |error| {
                let _held = &held_by_body;
                error
            }))
        });
        let answer = self.pooled.request(request).await?;
        let is_refused = answer.status() >= StatusCode::MULTIPLE_CHOICES;
        Ok(if is_refused { refusal::read(answer, upload).await } else { answer.map(streamed) })
    }
}

/// An origin ends an idle connection without a word, or with a 408 that is meant for no request.
fn met_a_closing_connection(outcome: &Outcome, began: Instant) -> bool {
    let wire = |extras: &Extensions| extras.get::<Arc<WireState>>().cloned();
    match outcome {
        Ok(answer) => {
            answer.status() == StatusCode::REQUEST_TIMEOUT
                && wire(answer.extensions()).is_some_and(|wire| wire.was_idle(began))
        }
        Err(error) => {
            let mut extras = Extensions::new();
            error.connect_info().inspect(|connection| connection.get_extras(&mut extras));
            wire(&extras).is_some_and(|wire| wire.was_idle(began) && !wire.is_answered())
        }
    }
}

impl Origin for HttpOrigin {
    fn send(&self, request: Request<Body>) -> BoxFuture<'_, Result<Response<Body>, OriginError>> {
        Box::pin(async move {
            let answer = if !request.body().is_end_stream() {
                self.upload(request).await
            } else if request.method().is_safe() {
                self.ask(request).await.map(|answer| answer.map(streamed))
            } else {
                self.pooled.request(request).await.map(|answer| answer.map(streamed))
            };
            answer.map_err(|error| {
                let source = error.source().unwrap_or(&error);
                if error.is_connect() {
                    OriginError::Unreachable(cause_chain(source))
                } else if source.downcast_ref().is_some_and(hyper::Error::is_user) {
                    OriginError::Request
                } else {
                    OriginError::Broken(cause_chain(source))
                }
            })
        })
    }
}
