//! The console's port: pages, forms, the API and the health checks.

mod api;
mod assets;
mod commands;
mod draft;
mod endpoints;
mod entries;
mod export;
mod extract;
mod forms;
mod gate;
mod health;
mod live;
mod metrics;
mod openapi;
mod outcome;
mod pages;
mod refusal;
mod session;

use std::{net::SocketAddr, sync::Arc};

use axum::{Router, extract::DefaultBodyLimit, middleware, response::Response, serve::ListenerExt};
use http::{HeaderValue, header};
use model::ReplicaRole;
use replica::Replica;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower_http::compression::CompressionLayer;
use url::Url;

pub use endpoints::{Access, Endpoint, endpoints};

/// Room for the 10,000 names of one bust.
const BODY_BYTES: usize = 24 << 20;
/// For requests without a credential.
const PUBLIC_BODY_BYTES: usize = 16 << 10;

/// Pages add their scripts to this.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                                       form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Each layer clones it for each request.
type Web = Arc<Shared>;

pub struct Shared {
    replica: Arc<Replica>,
    /// The origin that browsers see, if a TLS proxy stands before the console.
    public_origin: Option<String>,
    stop: CancellationToken,
}

pub fn base_url(public: Option<&Url>, address: SocketAddr) -> String {
    public.map_or_else(|| format!("http://{address}"), |url| url.origin().ascii_serialization())
}

pub fn sign_in_link(base_url: &str, secret: &str) -> String {
    format!("{base_url}{}?link={secret}", app::paths::SIGN_IN)
}

pub async fn serve(
    replica: Arc<Replica>,
    role: ReplicaRole,
    public: Option<Url>,
    listener: TcpListener,
    stop: CancellationToken,
) {
    let web = Arc::new(Shared {
        replica,
        stop: stop.clone(),
        public_origin: public.map(|url| url.origin().ascii_serialization()),
    });
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let service = router(web, role).into_make_service_with_connect_info::<SocketAddr>();
    if let Err(error) = axum::serve(listener, service).with_graceful_shutdown(stop.cancelled_owned()).await {
        tracing::error!(%error, "the console stopped");
    }
}

fn router(web: Web, role: ReplicaRole) -> Router {
    let mut router = Router::new();
    let is_served = |endpoint: &Endpoint| role != ReplicaRole::Gateway || endpoint.is_on_gateways();
    for Endpoint { path, access, handler, .. } in endpoints().into_iter().filter(is_served) {
        let limit = if access == Access::Public { PUBLIC_BODY_BYTES } else { BODY_BYTES };
        let gate = middleware::from_fn_with_state((web.clone(), access), gate::admit);
        router = router.route(&path, handler.route_layer(gate).route_layer(DefaultBodyLimit::max(limit)));
    }
    let router = router.fallback(refusal::not_found).method_not_allowed_fallback(refusal::wrong_method);
    router.layer(middleware::map_response(with_defaults)).layer(CompressionLayer::new()).with_state(web)
}

async fn with_defaults(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, const { HeaderValue::from_static(CONTENT_SECURITY_POLICY) }),
        (header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") }),
        (header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") }),
        (header::REFERRER_POLICY, const { HeaderValue::from_static("same-origin") }),
    ] {
        response.headers_mut().entry(name).or_insert(value);
    }
    response
}
