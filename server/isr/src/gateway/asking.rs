//! The request that a fill sends.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bytes::Bytes;
use http::{HeaderValue, Method, Response, header};
use names::address::companions;

use super::{
    Gateway,
    fill::{Asking, Fill},
    screening::{self, Asked},
    upstream::Outgoing,
};
use crate::{
    Body, OriginError, Site, full,
    headers::{
        self, cache_control::forbid_storing, conditional::is_conditional_field, encoding::accepts_gzip,
    },
    next::take_fence,
    page::Page,
    stamp::Stamp,
};

const TRIES_FOR_A_CURRENT_FENCE: u32 = 3;

impl Gateway {
    /// An answer that carries a fence is only as new as that. Inside Next.js a request can join a render
    /// that began before a purge, so an answer from before the stamp is asked for again.
    pub(super) async fn ask_origin(
        self: &Arc<Self>,
        site: &Site,
        fill: &Fill,
        mut validated: Option<&Page>,
        mut stamp: Stamp,
    ) -> Result<(Response<Body>, Stamp), OriginError> {
        let (visit, mut tries_left) = (&*fill.visit, TRIES_FOR_A_CURRENT_FENCE);
        let path = visit.uri.path();
        loop {
            let mut outgoing = outgoing(fill, validated);
            screening::ask_for_what_can_be_read(site, path, &mut outgoing.headers);
            let asked = Asked {
                host: visit.arrival.host.as_str(),
                url: outgoing.path_and_query,
                public: Some(visit),
                is_save: false,
            };
            let answer = self.send(site, &visit.rules, outgoing).await?;
            let mut answer = self.screen(site, &visit.rules, asked, answer).await?;
            let Some((mut fence, rendered)) = take_fence(answer.headers_mut()) else {
                // Next.js sends segments and the Pages Router's pages without our headers, so a bust could miss them.
                if site.is_fenced.load(Relaxed)
                    && answer.headers().contains_key("x-nextjs-cache")
                    && companions::resizer_parameter(path).is_none()
                {
                    forbid_storing(answer.headers_mut());
                }
                return Ok((answer, stamp));
            };
            site.is_fenced.store(true, Relaxed);
            tries_left -= 1;
            if self.pass_on_bust(site, path, answer.headers(), Stamp { seq: rendered, ..stamp }).await {
                (fence, stamp, validated) = (rendered, self.store.fence.stamp(), None);
            }
            if fence >= stamp.seq || tries_left == 0 {
                return Ok((answer, Stamp { seq: fence.min(stamp.seq), ..stamp }));
            }
        }
    }
}

fn outgoing<'a>(fill: &'a Fill, validated: Option<&Page>) -> Outgoing<'a> {
    let visit = &*fill.visit;
    let outgoing = |method, path_and_query, headers| Outgoing {
        arrival: &visit.arrival,
        method,
        path_and_query,
        headers,
        body: full(Bytes::new()),
    };
    if fill.asking == Asking::ForOne {
        let url = visit.uri.path_and_query().map_or("/", |url| url.as_str());
        return outgoing(visit.method.clone(), url, visit.headers_as_asked());
    }
    let mut headers = visit.headers_to_share();
    // Only codings that the store can undo, and that this visitor can read if the answer streams through.
    let takes_gzip = accepts_gzip(&headers) && !headers.contains_key(header::RANGE);
    headers.insert(
        header::ACCEPT_ENCODING,
        HeaderValue::from_static(if takes_gzip { "gzip" } else { "identity" }),
    );
    if fill.asking != Asking::ForAll {
        return outgoing(visit.method.clone(), visit.key.split().1, headers);
    }
    headers::remove_where(&mut headers, is_conditional_field);
    for (validator, condition) in
        [(header::ETAG, header::IF_NONE_MATCH), (header::LAST_MODIFIED, header::IF_MODIFIED_SINCE)]
    {
        headers.extend(validated.and_then(|page| page.header(&validator)).map(|value| (condition, value)));
    }
    outgoing(Method::GET, visit.key.split().1, headers)
}
