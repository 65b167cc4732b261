//! A sitemap that is fetched with one visitor's headers. It is filtered like any other, and nobody keeps it.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, Uri, header};
use model::Unstored;
use tower_http::timeout::TimeoutBody;

use super::{download::in_time, forwarded, target};
use crate::{
    Gateway, Site, full,
    gateway::{answer::Answer, upstream::Outgoing},
    headers::{
        self, cache_control::forbid_storing, conditional::is_conditional_field, encoding::accepts_gzip,
        forwarding::Arrival, tags,
    },
    streamed,
};

/// They describe the origin's bytes, and not those that are sent.
const REPLACED_FIELDS: [&str; 4] = ["content-length", "content-encoding", "accept-ranges", "last-modified"];

impl Gateway {
    /// `None` if the origin has something else at this URL. An error is the status that it failed with.
    pub(super) async fn personal_sitemap(
        self: &Arc<Self>,
        site: &Site,
        arrival: &Arrival,
        uri: &Uri,
        request: &HeaderMap,
    ) -> Result<Option<Answer>, StatusCode> {
        let mut headers = request.clone();
        headers::remove_hop_by_hop(&mut headers);
        // Only a whole file can be filtered.
        headers::remove_where(&mut headers, is_conditional_field);
        let coding = if accepts_gzip(request) { "gzip" } else { "identity" };
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(coding));
        let (rules, body) = (site.rules(), full(Bytes::new()));
        let outgoing = Outgoing { arrival, method: Method::GET, path_and_query: target(uri), headers, body };
        let answer = in_time(self.send(site, &rules, outgoing)).await.map_err(|error| error.status())?;

        let (mut answer, body) = answer.into_parts();
        tags::hide(&mut answer.headers);
        let response = if answer.status.is_server_error() {
            return Err(answer.status);
        } else if answer.status == StatusCode::OK {
            let download = self.download_sitemap(site, uri, &answer.headers, body).await;
            let Some(file) = download.map_err(|error| error.status())?.file else { return Ok(None) };
            headers::remove_where(&mut answer.headers, |name| REPLACED_FIELDS.contains(&name.as_str()));
            let response = file.respond(self, site, request, answer.headers, false).await;
            response.ok_or(StatusCode::BAD_GATEWAY)?
        } else {
            forbid_storing(&mut answer.headers);
            answer.version = http::Version::HTTP_11;
            Response::from_parts(answer, streamed(TimeoutBody::new(rules.origin_timeout, body)))
        };
        Ok(Some(Answer { response, status: forwarded(Some(Unstored::Private)) }))
    }
}
