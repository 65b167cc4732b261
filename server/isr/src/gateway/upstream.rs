//! Every request to an origin goes through here: its address, its turn, its deadline, and the origin's health.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use chrono::Utc;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use names::address::split_url;
use tokio::time::Instant;
use tower_http::timeout::TimeoutBody;

use super::{Gateway, answer::own_answer, redirects, turns::Turn};
use crate::{
    Body, OriginError, Rules, Site,
    body::watched,
    full,
    headers::{self, forwarding::Arrival},
    limits, streamed,
};

/// An upload that takes longer is waiting for its visitor, and gives up its turn at the origin.
const SLOW_UPLOAD: Duration = Duration::from_secs(1);
/// A queued fetch outlives its visitor's connection, with its task and with its head in keys and headers.
const QUEUED_REQUEST_BYTES: usize = 8 << 10;
const COPIES_OF_A_HEAD: usize = 4;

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
        redirects::point_at_site(answer.headers_mut(), rules, arrival);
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

        let path = split_url(path_and_query).0;
        let hold_while_queued = || {
            let head = path_and_query.len()
                + headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>();
            let mut hold = self.store.budget.hold_buffers(Some(site.id));
            hold.grow_to(QUEUED_REQUEST_BYTES + COPIES_OF_A_HEAD * head).then_some(hold)
        };
        let mut turn =
            Some(Arc::new(site.turns.take(rules, path, hold_while_queued).await.ok_or(OriginError::Busy)?));

        // The origin's time starts when the upload ends, which drops `uploading`.
        let (uploading, mut uploaded) = tokio::sync::oneshot::channel::<()>();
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
            if tokio::time::timeout(SLOW_UPLOAD, &mut uploaded).await.is_err() {
                turn = None;
                let _ = tokio::time::timeout(limits::STREAM_IDLE_TIMEOUT, uploaded).await;
            }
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
        match answer.as_ref().map(Response::status) {
            // 501 is the answer to a method that a visitor made up.
            Ok(status) if status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED => {
                site.note_failure(&OriginError::Answered(status), path);
            }
            Ok(_) => site.health.succeeded(Utc::now),
            Err(error) => site.note_failure(error, path),
        }
        answer.map(|answer| until_its_start_is_read(answer, turn, rules.origin_timeout))
    }
}

/// An origin that streams is still working. Past what a connection buffers, it may be waiting for the visitor.
/// Whoever knows better can keep the turn that is in the answer's extensions.
fn until_its_start_is_read(
    mut answer: Response<Body>,
    mut turn: Option<Arc<Turn>>,
    longest: Duration,
) -> Response<Body> {
    if headers::is_event_stream(answer.headers()) {
        return answer;
    }
    if let Some(turn) = &turn {
        answer.extensions_mut().insert(turn.clone());
    }
    let (began, mut read) = (Instant::now(), 0);
    answer.map(|body| match body {
        Body::Stream(stream) => watched(stream, move |chunk| {
            read += chunk.len();
            turn.take_if(|_| read >= limits::SMALL_BODY / 2 || began.elapsed() > longest);
            Ok(())
        }),
        whole => whole,
    })
}

impl Site {
    pub(super) fn note_failure(&self, error: &OriginError, path: &str) {
        let page = match error {
            OriginError::Request | OriginError::Busy => return,
            OriginError::Unreachable(_) => None,
            _ => Some(path),
        };
        self.health.failed(Utc::now(), &error.to_string(), page);
    }
}

/// The cause names internal addresses, so it goes to the log and the console, not to the visitor.
pub(super) fn failure(error: &OriginError) -> Response<Body> {
    let text = match error {
        OriginError::Request => "The request could not be passed on.",
        OriginError::Busy => "The site is busy. Try again shortly.",
        _ => "The site could not answer. Try again shortly.",
    };
    let mut answer = own_answer(error.status(), text);
    if matches!(error, OriginError::Busy) {
        answer.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    answer
}
