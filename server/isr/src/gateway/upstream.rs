//! Every request to an origin goes through here: its address, its deadline, and the origin's health.

use bytes::Bytes;
use chrono::Utc;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header, response::Parts};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use tower_http::timeout::TimeoutBody;

use super::{Gateway, answer::own_answer};
use crate::{
    Body, FoldedPath, OriginError, Rules, Site,
    edge::EdgeFields,
    fence::Stamp,
    full,
    headers::{self, cache_control::forbid_storing, forwarding::Arrival, tags},
    limits, streamed,
};

pub(super) struct Outgoing<'a> {
    pub arrival: &'a Arrival,
    pub method: Method,
    pub path_and_query: &'a str,
    pub headers: HeaderMap,
    pub body: Body,
}

impl Gateway {
    pub(super) async fn send(
        &self,
        site: &Site,
        rules: &Rules,
        outgoing: Outgoing<'_>,
    ) -> Result<Response<Body>, OriginError> {
        let Outgoing { arrival, method, path_and_query, mut headers, body } = outgoing;
        let host = if rules.keep_host { &arrival.host } else { &rules.origin.authority };
        headers.insert(header::HOST, headers::value(host.to_string()));
        arrival.describe(&mut headers);

        let mut answer = self.exchange(site, rules, method, path_and_query, headers, body).await?;
        if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
            headers::remove_hop_by_hop(answer.headers_mut());
        }
        point_redirect_at_site(answer.headers_mut(), rules, arrival);
        Ok(answer)
    }

    /// Reads a file that is the same for everybody, past the store.
    pub(super) async fn get_from_origin(
        &self,
        site: &Site,
        arrival: &Arrival,
        path_and_query: &str,
    ) -> Result<Response<Body>, OriginError> {
        let fields = [(header::USER_AGENT, "purgeboard"), (header::ACCEPT_ENCODING, "gzip")];
        let headers =
            fields.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect();
        self.send(
            site,
            &site.rules(),
            Outgoing { arrival, method: Method::GET, path_and_query, headers, body: full(Bytes::new()) },
        )
        .await
    }

    /// Asks for the origin's front page, so that an outage can end while no visitor needs the origin.
    pub async fn probe_origin(&self, site: &Site) {
        let rules = site.rules();
        let mut headers = HeaderMap::new();
        if let Some(host) = rules.hosts.first().filter(|_| rules.keep_host) {
            headers.insert(header::HOST, headers::value(host.clone()));
        }
        headers.insert(header::USER_AGENT, HeaderValue::from_static("purgeboard-probe"));
        let _ = self.exchange(site, &rules, Method::GET, "/", headers, full(Bytes::new())).await;
    }

    async fn exchange(
        &self,
        site: &Site,
        rules: &Rules,
        method: Method,
        path_and_query: &str,
        headers: HeaderMap,
        body: Body,
    ) -> Result<Response<Body>, OriginError> {
        let uri = Uri::builder()
            .scheme(rules.origin.scheme.clone())
            .authority(rules.origin.authority.clone())
            .path_and_query(path_and_query)
            .build()
            .map_err(|_| OriginError::Request)?;

        // The origin's time starts when the upload ends, which drops `uploading`.
        let (uploading, uploaded) = tokio::sync::oneshot::channel::<()>();
        let body = if body.is_end_stream() {
            drop(uploading);
            body
        } else {
            streamed(TimeoutBody::new(limits::VISITOR_TIMEOUT, body).map_err(move |error| {
                let _held = &uploading;
                error
            }))
        };
        let deadline = async {
            let _ = tokio::time::timeout(limits::STREAM_IDLE_TIMEOUT, uploaded).await;
            tokio::time::sleep(rules.origin_timeout).await;
        };

        site.stats.origin_requests.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, headers);
        let answer = tokio::select! {
            biased;
            answer = self.origin.send(request) => answer,
            () = deadline => Err(OriginError::TimedOut(rules.origin_timeout)),
        };
        let path = path_and_query.split('?').next().unwrap_or_default();
        match answer.as_ref().map(Response::status) {
            // 501 is the answer to a method that a visitor made up.
            Ok(status) if status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED => {
                site.note_failure(&OriginError::Answered(status), path);
            }
            Ok(_) => site.health.succeeded(Utc::now),
            Err(error) => site.note_failure(error, path),
        }
        answer
    }
}

impl Site {
    pub(super) fn note_failure(&self, error: &OriginError, path: &str) {
        let page = match error {
            OriginError::Request => return,
            OriginError::Unreachable(_) => None,
            _ => Some(path),
        };
        self.health.failed(Utc::now(), &error.to_string(), page);
    }
}

/// An origin that redirects to its own address would lead visitors around the gateway.
fn point_redirect_at_site(answer: &mut HeaderMap, rules: &Rules, arrival: &Arrival) {
    let Some(location) = answer.get_mut(header::LOCATION) else { return };
    let origin = &rules.origin;
    // nginx joins the `Host` that it was sent with the port that it listens on.
    let by_visitors_name =
        origin.authority.port().map(|port| format!("{}://{}:{port}", origin.scheme, arrival.host.host()));
    let path = [Some(origin.to_string()), by_visitors_name].into_iter().flatten().find_map(|own| {
        location.as_bytes().strip_prefix(own.as_bytes()).filter(|rest| rest.starts_with(b"/"))
    });
    if let Some(path) = path
        && origin.authority != arrival.host
    {
        let site = format!("{}://{}", arrival.scheme, arrival.host);
        if let Ok(rewritten) = HeaderValue::try_from([site.as_bytes(), path].concat()) {
            *location = rewritten;
        }
    }
}

impl Gateway {
    /// Passes an origin's answer on as it streams. An edge may store what the gateway does not, so it
    /// still gets the keys to purge it by.
    pub(super) fn relay(
        &self,
        site: &Site,
        rules: &Rules,
        path: &str,
        stamp: Stamp,
        mut answer: Parts,
        body: Body,
    ) -> Response<Body> {
        let headers = &mut answer.headers;
        let tags = if rules.edges.is_empty() {
            Some(Vec::new())
        } else {
            rules.routes.tags(path).and_then(|known| tags::read(headers, known))
        };
        let edge = tags
            .map(|tags| EdgeFields::new(&site.name, &rules.edges, &FoldedPath::of(path), &tags, stamp.seq));
        tags::hide(headers);
        // No page exists to check against the fence, so any event since the stamp counts.
        let is_sound = self.store.fence.is_at(stamp)
            && !answer.status.is_server_error()
            && !headers::is_marked_stale(headers);
        match edge.filter(|edge| is_sound && !edge.overflows) {
            Some(edge) => headers.extend(edge.fields),
            None => forbid_storing(headers),
        }
        answer.version = http::Version::HTTP_11;
        let idle = if headers::is_event_stream(&answer.headers) {
            limits::STREAM_IDLE_TIMEOUT
        } else {
            rules.origin_timeout
        };
        let body = match body {
            Body::Stream(stream) => streamed(TimeoutBody::new(idle, stream)),
            whole => whole,
        };
        Response::from_parts(answer, body)
    }
}

/// The cause names internal addresses, so it goes to the log and the console, not to the visitor.
pub(super) fn failure(error: &OriginError) -> Response<Body> {
    let text = match error {
        OriginError::Request => "The request could not be passed on.",
        _ => "The site could not answer. Try again shortly.",
    };
    own_answer(error.status(), text)
}
