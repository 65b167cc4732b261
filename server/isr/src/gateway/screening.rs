//! While a withdrawal is in force, an answer that may be a copy is judged before its body leaves, and feeds
//! lose their withdrawn items. Any other answer waits only for its `<head>`.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use content::{Document, Kind, Source, feeds};
use http::{HeaderMap, HeaderValue, Method, Response, header, request, response::Parts};
use hyper::body::Body as _;
use model::Gone;
use names::{Tag, address::query::parameters};

use super::{
    Gateway,
    answer::Answer,
    download::{Buffer, Start},
    visit::Visit,
};
use crate::{
    Body, OriginError, Rules, Site,
    config::{cookies::CookieRole, request_headers::HeaderRole},
    full,
    headers::{self, cache_control::CacheControl, cookies, encoding::accepts_gzip},
    lifetime::has_static_ending,
    limits,
    page::{Address, unpacked},
    watch::Moment,
};

/// For what is already on its way behind a chunk.
const NEXT_CHUNK_WAIT: Duration = Duration::from_millis(1);
/// A larger body is read off the threads that serve visitors.
const QUICK_TO_JUDGE: usize = 128 << 10;
/// Of one story, in an API's answer.
const LARGEST_RECORD: usize = 2 << 20;
/// After so many looks at an unfinished body, the next is when it has doubled.
const EAGER_LOOKS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Asked<'a> {
    pub host: &'a str,
    pub url: &'a str,
    /// A copy is reported only if this was nobody in particular.
    pub public: Option<&'a Visit>,
    pub is_save: bool,
}

enum Verdict {
    Pass,
    Copy(Gone),
    Filtered(Vec<u8>),
    /// It cannot be told from so little.
    ReadOn,
}

/// Whether an editor is saving through an API. WordPress's does so at the post's record, which is a copy.
/// The origin decides who may, and some frameworks let a write ask to be taken as a read.
pub(super) fn is_save(rules: &Rules, request: &request::Parts) -> bool {
    let is_write =
        |method: &str| ["put", "patch", "delete", "post"].iter().any(|own| own.eq_ignore_ascii_case(method));
    let fields = request
        .headers
        .iter()
        .map(|(name, value)| (name.as_str().into(), value.to_str().unwrap_or_default().into()));
    let query = parameters(request.uri.query().unwrap_or_default()).map(|each| each.decoded());
    let is_disguised =
        fields.chain(query).any(|(name, value)| name.to_lowercase().contains("method") && !is_write(&value));
    let has_credentials = cookies::each(&request.headers)
        .any(|(name, _)| rules.cookies.role(name) >= CookieRole::Unlisted)
        || request
            .headers
            .iter()
            .any(|(name, value)| rules.headers.role(name, value, false) == HeaderRole::Credential);
    let is_for_an_api = request.method != Method::POST || is_json(&request.headers);
    is_write(request.method.as_str()) && is_for_an_api && has_credentials && !is_disguised
}

/// An origin that ignores method and cookie gives its public record, and anybody can send those.
fn is_for_the_editor(answer: &HeaderMap) -> bool {
    let control = CacheControl::parse(answer);
    is_json(answer) && (control.private || control.no_store || control.no_cache)
}

fn is_json(headers: &HeaderMap) -> bool {
    headers::media_type(headers).is_some_and(|kind| kind.ends_with("json"))
}

/// An origin would otherwise answer some browsers in zstd.
pub(super) fn ask_for_what_can_be_read(site: &Site, path: &str, request: &mut HeaderMap) {
    if request.contains_key(header::ACCEPT_ENCODING)
        && !site.tombstones.is_empty()
        && !has_static_ending(path)
    {
        let coding = if accepts_gzip(request) { "gzip" } else { "identity" };
        request.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(coding));
    }
}

impl Gateway {
    pub(super) async fn screen(
        self: &Arc<Self>,
        site: &Site,
        rules: &Rules,
        asked: Asked<'_>,
        answer: Response<Body>,
    ) -> Result<Response<Body>, OriginError> {
        let has_text = answer.status().is_success() && !answer.body().is_end_stream();
        if !has_text || site.tombstones.is_empty() || (asked.is_save && is_for_the_editor(answer.headers())) {
            return Ok(answer);
        }
        if asked.is_save {
            let (path, query) = names::address::split_url(asked.url);
            if let Some(status) = site.tombstones.blocks(path, query) {
                return Ok(Answer::withdrawn(status).response);
            }
        }
        if !content::is_readable(asked.url, answer.headers()) {
            return Ok(answer);
        }
        // Boxed, so that a site with no withdrawal pays nothing for the size of this.
        Box::pin(self.hold_and_judge(site, rules, asked, answer)).await
    }

    async fn hold_and_judge(
        self: &Arc<Self>,
        site: &Site,
        rules: &Rules,
        asked: Asked<'_>,
        answer: Response<Body>,
    ) -> Result<Response<Body>, OriginError> {
        let (mut answer, mut body) = answer.into_parts();
        let mut buffer = Buffer::empty(self.store.budget.hold(Some(site.id), 0), limits::PAGE_BYTES);
        let (mut looks, mut looked_at) = (0, 0);
        loop {
            let mut start = buffer.read_once(&mut body, rules.origin_timeout).await?;
            if matches!(start, Start::Unfinished) {
                start = buffer.read(&mut body, NEXT_CHUNK_WAIT).await?;
            }
            let length = buffer.as_ref().len();
            if matches!(start, Start::Unfinished) && looks >= EAGER_LOOKS && length < 2 * looked_at {
                continue;
            }
            (looks, looked_at) = (looks + 1, length);
            let is_all = !matches!(start, Start::Unfinished);
            match self.verdict(site, asked, &answer, buffer.as_ref(), is_all).await? {
                Verdict::ReadOn => {}
                Verdict::Copy(status) => return Ok(Answer::withdrawn(status).response),
                Verdict::Filtered(feed)
                    if matches!(start, Start::Whole) && answer.status == http::StatusCode::OK =>
                {
                    describe_filtered(&mut answer.headers);
                    return Ok(Response::from_parts(answer, full(feed)));
                }
                // A part of a feed cannot be sent without the item, and must not be sent with it.
                Verdict::Filtered(_) => return Err(OriginError::Busy),
                Verdict::Pass if matches!(start, Start::Whole) => {
                    return Ok(Response::from_parts(answer, full(Bytes::from_owner(buffer))));
                }
                Verdict::Pass => return Ok(Response::from_parts(answer, buffer.before(start, body))),
            }
        }
    }

    async fn verdict(
        self: &Arc<Self>,
        site: &Site,
        asked: Asked<'_>,
        answer: &Parts,
        body: &[u8],
        is_all: bool,
    ) -> Result<Verdict, OriginError> {
        let address = || asked.public.and_then(|visit| visit.public_address(&answer.headers));
        let source = Source { host: asked.host, url: asked.url, headers: &answer.headers, body };
        let is_coded = answer.headers.contains_key(header::CONTENT_ENCODING);
        let size = if is_coded && is_all {
            headers::encoding::unpacked_size(body).max(body.len())
        } else {
            body.len()
        };
        if size <= QUICK_TO_JUDGE {
            return Ok(judge(site, source, is_all, address));
        }
        let (gateway, id, address) = (self.clone(), site.id, address());
        let (host, url, headers, body) =
            (asked.host.to_owned(), asked.url.to_owned(), answer.headers.clone(), body.to_vec());
        let _core = self.encoders.acquire().await;
        let judged = tokio::task::spawn_blocking(move || {
            judge(
                gateway.site_by_id(id),
                Source { host: &host, url: &url, headers: &headers, body: &body },
                is_all,
                || address,
            )
        });
        judged.await.map_err(|error| OriginError::Broken(error.to_string()))
    }
}

fn judge(
    site: &Site,
    source: Source<'_>,
    is_all: bool,
    address: impl FnOnce() -> Option<Address>,
) -> Verdict {
    let body = unpacked(source.headers, source.body);
    let source = Source { body: &body, ..source };
    let (kind, watch) = (source.kind(), &site.watch);
    let is_near = || watch.is_near(&source.url.to_owned().into());
    let is_all = is_all || (kind == Kind::Data && source.has_whole_value());
    let may_be_copy = watch.is_on()
        && match kind {
            Kind::Html => {
                let head = Document::read_head(source);
                if !head.has_whole_head && !is_all {
                    return Verdict::ReadOn;
                }
                // Next.js streams a page's names after its content.
                watch.may_be_copy(&head)
                    || (is_all
                        && head.links_of(content::Relation::Name).next().is_none()
                        && has_canonical(&body))
            }
            // A stream or an export must not wait for its end.
            Kind::Data => is_near() || (body.len() <= LARGEST_RECORD && !body.starts_with(b"[")),
            Kind::Feed | Kind::Text => is_near(),
        };
    if !is_all && (may_be_copy || kind == Kind::Feed || body.is_empty()) {
        return Verdict::ReadOn;
    }
    if may_be_copy {
        let (document, hosts) = (Document::read(source), site.rules().own_hosts());
        if let Some(status) = watch.screen(&document, &hosts, address().as_ref(), Moment::BeforeItLeaves) {
            return Verdict::Copy(status);
        }
    }
    let filtered = (kind == Kind::Feed).then(|| feeds::without(source, |url| site.is_blocked(url))).flatten();
    filtered.map_or(Verdict::Pass, Verdict::Filtered)
}

fn has_canonical(html: &[u8]) -> bool {
    memchr::memmem::find(html, b"canonical").is_some()
}

/// The origin's validators stand for the whole feed.
fn describe_filtered(answer: &mut HeaderMap) {
    for name in [header::CONTENT_ENCODING, header::CONTENT_LENGTH, header::ETAG, header::LAST_MODIFIED] {
        answer.remove(name);
    }
    answer.append("cache-tags", HeaderValue::from_static(Tag::OF_FILTERED_FEEDS));
}
