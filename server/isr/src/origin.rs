use std::{error::Error, time::Duration};

use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};

use crate::{Body, limits, streamed};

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

/// Node.js closes an idle connection after 5 s, and a request sent just then would be lost.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

/// Real origins, over HTTP/1.1 with or without TLS.
pub struct HttpOrigin(Client<HttpsConnector<HttpConnector>, Body>);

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
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_CONNECTION)
            .http1_max_buf_size(limits::ORIGIN_HEAD_BYTES)
            .http1_max_headers(limits::ORIGIN_HEADER_LINES)
            .build(tls.wrap_connector(tcp));
        Ok(Self(client))
    }
}

impl Origin for HttpOrigin {
    fn send(&self, request: Request<Body>) -> BoxFuture<'_, Result<Response<Body>, OriginError>> {
        Box::pin(async move {
            let answer = self.0.request(request).await.map_err(|error| {
                let source = error.source().unwrap_or(&error);
                if error.is_connect() {
                    OriginError::Unreachable(cause_chain(source))
                } else if source.downcast_ref().is_some_and(hyper::Error::is_user) {
                    OriginError::Request
                } else {
                    OriginError::Broken(cause_chain(source))
                }
            })?;
            Ok(answer.map(streamed))
        })
    }
}
