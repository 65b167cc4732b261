//! The answer that a sitemap's URL gives to nobody in particular, and how long it is good for.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use http::{HeaderMap, header};
use tokio::time::Instant;

use super::{
    ROBOTS,
    download::{Found, in_time},
    file::File,
};
use crate::{
    Gateway, OriginError, Site,
    headers::{self, cache_control::CacheControl, forwarding::Arrival, tags},
    lifetime::declared_lifetime,
    page::{self, Key, Page},
};

const LONGEST_LIFETIME: Duration = Duration::from_secs(3_600);
const KEPT_FIELDS: [&str; 2] = ["content-type", "x-robots-tag"];

pub(super) struct Copy {
    /// Has no body. The fence tells by it whether a bust has named the file.
    pub marker: Page,
    pub file: Arc<File>,
    /// Neither empty nor cut short.
    pub is_whole: bool,
    /// It may answer requests with credentials.
    pub is_public: bool,
    pub lifetime: Duration,
    pub fresh_until: Instant,
    /// From then on, by the origin's word, it answers only if the origin fails.
    pub expires_at: Option<Instant>,
}

pub(super) enum Fetched {
    Copy(Arc<Copy>),
    /// The origin forbids keeping it, does not give it to everybody, or sends what cannot be read.
    Unshared,
    /// It is gone, has moved, or is no sitemap.
    Absent,
}

impl Gateway {
    /// Also says what is wrong with an answer that may be a passing fault of the origin's.
    pub(super) async fn fetch_sitemap(
        self: &Arc<Self>,
        site: &Site,
        arrival: &Arrival,
        key: &Key,
    ) -> Result<(Fetched, Option<String>), OriginError> {
        let (stamp, asked_at) = (self.store.fence.stamp(), Instant::now());
        let (target, path) = (key.split().1, key.path_and_query().0);
        let (answer, body) = in_time(self.get_from_origin(site, arrival, target)).await?.into_parts();
        let refusal = OriginError::Answered(answer.status);
        match answer.status.as_u16() {
            200 => {}
            408 | 429 | 500.. => return Err(refusal),
            ..=399 | 404 | 410 => return Ok((Fetched::Absent, None)),
            401 => return Ok((Fetched::Unshared, None)),
            // A firewall may refuse us, and still answer crawlers.
            _ => return Ok((Fetched::Unshared, Some(refusal.to_string()))),
        }
        let spool = in_time(site.sitemaps.spools.save(body)).await?;
        let (file, fault) = match self.examine(site, path, &answer.headers, spool).await? {
            Found::Sitemap(file, fault) => (file, fault),
            Found::Other(_, fault) => return Ok((Fetched::Absent, Some(fault))),
            Found::Unreadable(..) => return Ok((Fetched::Unshared, None)),
        };

        let (rules, control) = (site.rules(), CacheControl::of_answer(&answer.headers));
        let tags = rules.routes.tags(path).and_then(|known| tags::read(&answer.headers, known));
        let is_personal =
            control.private || control.no_store || answer.headers.contains_key(header::SET_COOKIE);
        let Some(tags) = tags.filter(|_| !is_personal) else { return Ok((Fetched::Unshared, fault)) };

        let (declared, age) = declared_lifetime(&answer.headers, &control, SystemTime::now());
        let (declared, while_refreshing) = if control.no_cache || fault.is_some() {
            (Some(Duration::ZERO), None)
        } else {
            (declared.map(|declared| declared.saturating_sub(age)), control.stale_while_revalidate)
        };
        let while_refreshing = while_refreshing.filter(|_| !control.must_revalidate).unwrap_or_default();
        let bounds = [declared, rules.routes.find(path).ttl];
        let lifetime = bounds.into_iter().flatten().fold(LONGEST_LIFETIME, Duration::min);
        let is_public = path == ROBOTS || (control.public && !varies_by_visitor(&answer.headers));

        let mut headers = answer.headers;
        headers::remove_where(&mut headers, |name| !KEPT_FIELDS.contains(&name.as_str()));
        let marker = page::Fetched { headers, ..page::Fetched::marker(tags, stamp) };
        let copy = Copy {
            marker: Page::new(site, key.clone(), marker),
            file,
            is_whole: fault.is_none(),
            is_public,
            lifetime,
            fresh_until: asked_at + lifetime,
            expires_at: declared.and_then(|declared| asked_at.checked_add(declared + while_refreshing)),
        };
        Ok((Fetched::Copy(Arc::new(copy)), fault))
    }
}

fn varies_by_visitor(answer: &HeaderMap) -> bool {
    headers::members(answer, header::VARY).any(|name| !name.eq_ignore_ascii_case(b"accept-encoding"))
}
