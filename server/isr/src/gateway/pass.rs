//! Requests that the store has no part in: other methods, uploads, WebSockets and bypass cookies.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header, request::Parts};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use model::Unstored;
use tokio_io_timeout::TimeoutStream;
use url::Url;

use super::{
    Gateway,
    answer::{Answer, own_answer},
    screening,
    upstream::{self, Outgoing},
    visit::key_of,
};
use crate::{
    Body, Rules, Site,
    edge::Privacy,
    headers::{
        self,
        cache_status::{CacheStatus, Forward},
        forwarding::Arrival,
        members, tags,
    },
    limits,
};

/// No other upgrade is passed on: through an `h2c` tunnel, requests would escape the tombstones.
pub(super) fn wants_websocket(request: &HeaderMap) -> bool {
    members(request, header::UPGRADE).any(|protocol| protocol.eq_ignore_ascii_case(b"websocket"))
}

/// The methods by which caches are purged. Passed on, one would empty a cache with no record, for anybody.
pub(super) fn is_purge(method: &Method) -> bool {
    let method = method.as_str().to_ascii_uppercase();
    ["PURGE", "BAN", "REFRESH", "INVALIDATE", "FLUSH", "XKEY"].iter().any(|word| method.contains(word))
}

impl Gateway {
    pub(super) async fn pass(
        self: &Arc<Self>,
        site: &Site,
        rules: &Rules,
        arrival: &Arrival,
        (request, body): (Parts, Body),
        reason: Unstored,
        is_save: bool,
    ) -> Answer {
        let Parts { method, uri, mut headers, mut extensions, .. } = request;
        let visitor_socket = extensions.remove::<OnUpgrade>().filter(|_| wants_websocket(&headers));
        headers::remove_hop_by_hop(&mut headers);
        headers.remove(header::EXPECT);
        if visitor_socket.is_some() {
            headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
            headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        }
        // hyper frames a body of unknown length by itself, except on a GET.
        if matches!(body, Body::Stream(_)) && !headers.contains_key(header::CONTENT_LENGTH) {
            headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }

        let why = if reason == Unstored::Method { Forward::Method } else { Forward::Bypass };
        let forwarded =
            |status, reason| CacheStatus::Forwarded { why, status, collapsed: false, unstored: Some(reason) };
        let path_and_query = uri.path_and_query().map_or("/", |target| target.as_str());
        screening::ask_for_what_can_be_read(site, uri.path(), &mut headers);
        let outgoing = Outgoing { arrival, method: method.clone(), path_and_query, headers, body };
        let stamp = self.store.fence.stamp();
        let mut answer = match self.send(site, rules, outgoing).await {
            Ok(answer) => answer,
            Err(error) => {
                let status = forwarded(None, Unstored::OriginFailed);
                return Answer { response: upstream::failure(&error), status };
            }
        };

        let status = forwarded(Some(answer.status()), reason);
        if answer.status() == StatusCode::SWITCHING_PROTOCOLS && !self.tunnel(visitor_socket, &mut answer) {
            let response = own_answer(StatusCode::BAD_GATEWAY, "The connection could not be upgraded.");
            return Answer { response, status };
        }
        if !method.is_safe() {
            if answer.status().is_success() || answer.status().is_redirection() {
                self.invalidate(site, rules, arrival, path_and_query, answer.headers());
            }
            site.group_invalidations.submit(tags::invalidated(answer.headers())).await;
        }
        let asked =
            screening::Asked { host: arrival.host.as_str(), url: path_and_query, public: None, is_save };
        let (mut answer, body) = match self.screen(site, rules, asked, answer).await {
            Ok(answer) => answer.into_parts(),
            Err(error) => return Answer { response: upstream::failure(&error), status },
        };
        // The tombstone of a copy must not cut off the reply to a save.
        let stamp = if is_save { self.store.fence.stamp() } else { stamp };
        if !method.is_safe() || answer.status.is_informational() {
            tags::hide(&mut answer.headers);
            return Answer { response: self.pass_on(site, rules, &uri, stamp, (answer, body), None), status };
        }
        // No cache must keep a draft, whatever lifetime the origin put on it.
        let privacy = match reason {
            Unstored::BypassCookie => Privacy::NoStore,
            _ => Privacy::of(&rules.edges, uri.path(), answer.status, &answer.headers),
        };
        Answer { response: self.relay(site, rules, &uri, stamp, (answer, body), Some(privacy)), status }
    }

    fn tunnel(&self, visitor: Option<OnUpgrade>, answer: &mut Response<Body>) -> bool {
        let (Some(visitor), Ok(permit)) = (visitor, self.tunnels.clone().try_acquire_owned()) else {
            return false;
        };
        let origin = hyper::upgrade::on(answer);
        tokio::spawn(async move {
            let Ok((visitor, origin)) = tokio::try_join!(visitor, origin) else { return };
            let mut origin = TimeoutStream::new(TokioIo::new(origin));
            origin.set_read_timeout(Some(limits::STREAM_IDLE_TIMEOUT));
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(visitor), &mut Box::pin(origin)).await;
            drop(permit);
        });
        true
    }

    /// RFC 9111 section 4.4: a change to a URL drops it, and the URLs of this site that the reply names.
    fn invalidate(&self, site: &Site, rules: &Rules, arrival: &Arrival, target: &str, answer: &HeaderMap) {
        let drop_url = |path: &str, query: &str| {
            let key = key_of(arrival, rules, path, query);
            // Only what can cost a fetch counts against the rate.
            let may_be_held = site.shared.get().is_some()
                || self.store.holds(site.id, &key)
                || site.flights.is_fetching(&key);
            if may_be_held && site.local_invalidations.check().is_ok() {
                site.stats.local_invalidations.fetch_add(1, Relaxed);
                site.forget(&key);
                self.store.drop_url(site.id, &key);
            }
        };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        drop_url(path, query);

        let Ok(base) = Url::parse(&format!("{}://{}{target}", arrival.scheme, arrival.host)) else { return };
        for name in [header::LOCATION, header::CONTENT_LOCATION] {
            let named = answer.get(name).and_then(|value| base.join(value.to_str().ok()?).ok());
            if let Some(url) = named.filter(|url| url.origin() == base.origin()) {
                drop_url(url.path(), url.query().unwrap_or_default());
            }
        }
    }
}
