//! Passes on an origin's answer that is not stored, and cuts off a stream that must not finish.

use std::sync::Arc;

use http::{Response, StatusCode, Uri, header, response::Parts};
use tower_http::timeout::TimeoutBody;

use super::Gateway;
use crate::{
    Body, Rules, Site, SiteId,
    body::watched,
    edge::Privacy,
    headers::{self, conditional::remove_nonces, tags},
    limits,
    page::{Fetched, Key, Page},
    stamp::Stamp,
};

impl Gateway {
    /// With no `privacy` an edge may store what the gateway does not, so it gets the keys to purge it by.
    pub(super) fn relay(
        self: &Arc<Self>,
        site: &Site,
        rules: &Rules,
        uri: &Uri,
        stamp: Stamp,
        (mut answer, body): (Parts, Body),
        mut privacy: Option<Privacy>,
    ) -> Response<Body> {
        let headers = &mut answer.headers;
        let (has_edges, may_be_busted) = (!rules.edges.is_empty(), !self.store.fence.is_at(stamp));
        let mut marker = None;
        if has_edges || (may_be_busted && privacy.is_none()) {
            let key = Key(format!("://{}", uri.path_and_query().map_or("/", |url| url.as_str())).into());
            marker = (self.tags_of(site, rules, uri, headers, false))
                .map(|tags| {
                    let kind =
                        headers.get(header::CONTENT_TYPE).map(|kind| (header::CONTENT_TYPE, kind.clone()));
                    Page::new(
                        site,
                        key,
                        Fetched { headers: kind.into_iter().collect(), ..Fetched::marker(tags, stamp) },
                    )
                })
                .filter(|marker| !marker.edge.overflows && !self.is_busted(marker));
            privacy = privacy.or(marker.is_none().then_some(Privacy::NoStore));
        }
        if answer.status.is_server_error() || headers::is_marked_stale(headers) {
            (privacy, marker) = (Some(Privacy::NoStore), None);
        }
        tags::hide(headers);
        headers.extend(marker.iter().flat_map(|marker| marker.edge.fields.iter().cloned()));
        privacy.iter().for_each(|privacy| privacy.apply(headers));
        if answer.status == StatusCode::NOT_MODIFIED {
            remove_nonces(headers);
        }

        let for_edges = marker.filter(|_| has_edges && privacy.is_none()).map(Arc::new);
        self.pass_on(site, rules, uri, stamp, (answer, body), for_edges)
    }

    /// By itself, for a reply that no cache keeps, whatever it says.
    pub(super) fn pass_on(
        self: &Arc<Self>,
        site: &Site,
        rules: &Rules,
        uri: &Uri,
        stamp: Stamp,
        (mut answer, body): (Parts, Body),
        for_edges: Option<Arc<Page>>,
    ) -> Response<Body> {
        answer.version = http::Version::HTTP_11;
        answer.extensions.clear();
        let is_quiet = headers::is_event_stream(&answer.headers);
        let idle = if is_quiet { limits::STREAM_IDLE_TIMEOUT } else { rules.origin_timeout };
        let body = match body {
            Body::Stream(stream) => {
                self.guarded(site.id, uri, stamp, for_edges, TimeoutBody::new(idle, stream))
            }
            whole => whole,
        };
        Response::from_parts(answer, body)
    }

    /// Cuts a body off if its URL is withdrawn. So does a bust of `for_edges`, since an edge would store the
    /// old page after its purge.
    pub(super) fn guarded(
        self: &Arc<Self>,
        site: SiteId,
        uri: &Uri,
        mut checked: Stamp,
        for_edges: Option<Arc<Page>>,
        body: impl hyper::body::Body<Data = bytes::Bytes, Error: Into<crate::BoxError>> + Send + 'static,
    ) -> Body {
        let (gateway, uri) = (self.clone(), uri.clone());
        watched(body, move |_| {
            if gateway.store.fence.is_at(checked) {
                return Ok(());
            }
            checked = gateway.store.fence.stamp();
            let tombstones = &gateway.site_by_id(site).tombstones;
            let is_withdrawn = tombstones.blocks(uri.path(), uri.query().unwrap_or_default()).is_some();
            if is_withdrawn || for_edges.as_ref().is_some_and(|page| gateway.is_busted(page)) {
                return Err("the page was taken down while it was being sent");
            }
            Ok(())
        })
    }
}
