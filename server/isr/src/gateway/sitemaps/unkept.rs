//! A request that no copy answers goes the way of any page, and a sitemap that comes back is filtered.
//!
//! That the gateway's own fetch found none proves nothing: the origin may treat a visitor differently.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};

use super::{
    download::{Found, in_time},
    failure,
};
use crate::{
    Body, Gateway, OriginError, Site,
    gateway::{answer::Answer, visit::Visit},
    headers::{
        self, cache_control::forbid_storing, conditional::is_conditional_field, encoding::accepts_gzip,
    },
};

/// They describe the origin's bytes, and not those that are sent.
const REPLACED_FIELDS: [&str; 4] = ["content-length", "content-encoding", "accept-ranges", "last-modified"];

impl Gateway {
    pub(super) async fn unkept_sitemap(self: &Arc<Self>, site: &Site, visit: &Visit) -> Answer {
        // Only a whole file can be filtered.
        let mut whole = visit.clone();
        whole.method = Method::GET;
        headers::remove_where(&mut whole.headers, is_conditional_field);
        let coding = if accepts_gzip(&visit.headers) { "gzip" } else { "identity" };
        whole.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(coding));

        let Answer { response, status } = self.look_up(site, whole).await;
        let response = self.filtered(site, visit.uri.path(), &visit.headers, response).await;
        response.map_or_else(|error| failure(&error), |response| Answer { response, status })
    }

    async fn filtered(
        self: &Arc<Self>,
        site: &Site,
        path: &str,
        request: &HeaderMap,
        answer: Response<Body>,
    ) -> Result<Response<Body>, OriginError> {
        if answer.status() != StatusCode::OK {
            return Ok(answer);
        }
        let (mut answer, body) = answer.into_parts();
        let spool = in_time(site.sitemaps.spools.save(body)).await?;
        match self.examine(site, path, &answer.headers, spool).await? {
            Found::Sitemap(file, _) => {
                headers::remove_where(&mut answer.headers, |name| REPLACED_FIELDS.contains(&name.as_str()));
                file.respond(self, site, request, answer.headers, false).await
            }
            Found::Other(spool, _) => Ok(Response::from_parts(answer, spool.replay()?)),
            Found::Unreadable(spool, _) if site.tombstones.all().is_empty() => {
                forbid_storing(&mut answer.headers);
                Ok(Response::from_parts(answer, spool.replay()?))
            }
            Found::Unreadable(_, cause) => {
                tracing::warn!(site = %site.name, path, cause, "a sitemap is held back, as it may list a withdrawn URL");
                Err(OriginError::Broken(cause))
            }
        }
    }
}
