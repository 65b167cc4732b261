//! One good answer, packed, since sitemaps are large and shrink well.

use std::{io::Read, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::{
    Body, Gateway, OriginError, Site, SiteId, full,
    headers::{
        self,
        cache_control::{CacheControl, NO_STORE},
        conditional::etag_matches,
        encoding::{Bodies, accepts_gzip, gunzip, gzip},
        forwarding::Arrival,
        tags,
    },
    lifetime::Lifetime,
    page::{self, Key, Page},
    sitemap::{self, FILE_BYTES, Role, SitemapError},
};

const TIMEOUT: Duration = Duration::from_secs(30);
const KEPT_FIELDS: [&str; 2] = ["content-type", "x-robots-tag"];

pub(super) struct Copy {
    /// Has no body. The fence tells by it whether a bust has named the file.
    pub marker: Page,
    whole: Packed,
    is_robots: bool,
    /// The file itself is gzip, so that is no coding to undo.
    is_gzip_file: bool,
    /// Without what is withdrawn, by the version of the tombstones.
    filtered: Mutex<Option<(u64, Packed)>>,
}

#[derive(Clone)]
struct Packed {
    gzip: Bytes,
    etag: HeaderValue,
}

impl Packed {
    fn new(text: &[u8]) -> Self {
        Self {
            gzip: gzip(text).unwrap_or_default(),
            etag: headers::value(format!("W/\"{:.32x}\"", Sha256::digest(text))),
        }
    }

    fn text(&self) -> Bytes {
        gunzip(&self.gzip, 2 * FILE_BYTES as usize).unwrap_or_default()
    }
}

pub(super) enum Fetched {
    Good {
        copy: Box<Copy>,
        may_be_kept: bool,
    },
    /// The origin says that it is gone, has moved, or is not for everybody.
    Absent,
    /// No sitemap at all. It must not replace a good copy, but it lists nothing that could be withdrawn.
    Unusable(String),
}

/// A file packed for keeping, and the sitemaps that it names.
fn examine(body: &[u8], is_robots: bool) -> Result<(Packed, Vec<String>), SitemapError> {
    let (mut text, mut named) = (Vec::new(), Vec::new());
    sitemap::unpack(body)?.read_to_end(&mut text)?;
    if !is_robots {
        // Origins print warnings before it, and a file that cannot be read cannot be filtered.
        let start = text.windows(8).take(8_192).position(|ahead| {
            [&b"<?xml "[..], b"<urlset", b"<sitemap"].iter().any(|start| ahead.starts_with(start))
        });
        text.drain(..start.unwrap_or(0));
        if text.trim_ascii().is_empty() {
            return Err(SitemapError::CutShort);
        }
        sitemap::read(&text[..], |entry| {
            named.extend((entry.role == Role::Sitemap).then(|| entry.url.to_owned()))
        })?;
    } else if text.trim_ascii_start().starts_with(b"<") {
        return Err(SitemapError::Html);
    } else {
        named.extend(sitemap::named_by_robots(&String::from_utf8_lossy(&text)).map(str::to_owned));
    }
    Ok((Packed::new(&text), named))
}

impl Gateway {
    pub(super) async fn fetch_sitemap(
        &self,
        site: &Site,
        arrival: &Arrival,
        uri: &Uri,
    ) -> Result<Fetched, OriginError> {
        let (stamp, target) =
            (self.store.fence.stamp(), uri.path_and_query().map_or("/", |target| target.as_str()));
        let download = async {
            let (answer, body) = self.get_from_origin(site, arrival, target).await?.into_parts();
            Ok::<_, OriginError>((answer, Limited::new(body, FILE_BYTES as usize).collect().await))
        };
        let (answer, body) =
            tokio::time::timeout(TIMEOUT, download).await.map_err(|_| OriginError::TimedOut(TIMEOUT))??;
        let body = match (answer.status.as_u16(), body) {
            (408 | 429 | 500.., _) => return Err(OriginError::Answered(answer.status)),
            (200, Ok(body)) => body.to_bytes(),
            (200, Err(error)) if error.is::<LengthLimitError>() => return Ok(Fetched::Absent),
            (200, Err(error)) => return Err(OriginError::Broken(error.to_string())),
            (..=399 | 401 | 404 | 410, _) => return Ok(Fetched::Absent),
            _ => return Ok(Fetched::Unusable(OriginError::Answered(answer.status).to_string())),
        };
        let is_robots = uri.path() == "/robots.txt";
        let is_gzip_file = sitemap::is_gzip(&body)
            && (uri.path().ends_with(".gz") || !answer.headers.contains_key(header::CONTENT_ENCODING));
        let examined = tokio::task::spawn_blocking(move || examine(&body, is_robots)).await;
        let (whole, named) = match examined.map_err(|error| OriginError::Broken(error.to_string()))? {
            Ok(examined) => examined,
            Err(error @ (SitemapError::Html | SitemapError::Other)) => {
                return Ok(Fetched::Unusable(error.to_string()));
            }
            Err(error) => return Err(OriginError::Broken(error.to_string())),
        };
        site.know_sitemaps(named);

        let control = CacheControl::of_answer(&answer.headers);
        let tags = site.rules().routes.tags(uri.path()).and_then(|known| tags::read(&answer.headers, known));
        let may_be_kept = !control.private
            && !control.no_store
            && !answer.headers.contains_key(header::SET_COOKIE)
            && tags.is_some();
        let mut headers = answer.headers;
        headers::remove_where(&mut headers, |name| !KEPT_FIELDS.contains(&name.as_str()));
        let fetched = page::Fetched {
            status: answer.status,
            headers,
            bodies: Bodies::only(Bytes::new()),
            variant: Default::default(),
            tags: tags.unwrap_or_default(),
            lifetime: Lifetime::fixed(Duration::ZERO, Duration::ZERO),
            stamp,
        };
        let marker =
            Page::new(site, Key(format!("{}://{}{target}", arrival.scheme, arrival.host).into()), fetched);
        Ok(Fetched::Good {
            copy: Box::new(Copy { marker, whole, is_robots, is_gzip_file, filtered: Mutex::default() }),
            may_be_kept,
        })
    }
}

impl Copy {
    pub fn weight(&self) -> u64 {
        2 * self.whole.gzip.len() as u64
    }

    fn without_withdrawn(&self, site: &Site) -> Packed {
        let mut filtered = self.filtered.lock();
        let version = site.tombstones.version();
        filtered.take_if(|(seen, _)| *seen != version);
        let filter = || {
            (!self.is_robots)
                .then(|| sitemap::without(&self.whole.text(), |url| site.is_blocked(url)))
                .flatten()
        };
        filtered
            .get_or_insert_with(|| {
                (version, filter().map_or_else(|| self.whole.clone(), |text| Packed::new(&text)))
            })
            .1
            .clone()
    }

    /// No cache further out may answer without asking, or it could list what was withdrawn since.
    pub async fn respond(
        self: Arc<Self>,
        gateway: Arc<Gateway>,
        site: SiteId,
        request: &HeaderMap,
        may_be_kept: bool,
    ) -> Option<Response<Body>> {
        let (mut headers, is_coded) = (self.marker.header_map(), !self.is_gzip_file && accepts_gzip(request));
        let prepare = move || {
            let packed = self.without_withdrawn(gateway.site_by_id(site));
            (if is_coded || self.is_gzip_file { packed.gzip.clone() } else { packed.text() }, packed.etag)
        };
        let (body, etag) = tokio::task::spawn_blocking(prepare).await.ok()?;

        let is_known = etag_matches(request, &etag);
        headers.insert(header::ETAG, etag);
        headers.insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        headers.insert(
            header::CACHE_CONTROL,
            if may_be_kept { HeaderValue::from_static("no-cache, s-maxage=0") } else { NO_STORE },
        );
        headers.extend(
            (is_coded && !is_known).then(|| (header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))),
        );
        let mut response = Response::new(full(if is_known { Bytes::new() } else { body }));
        (*response.status_mut(), *response.headers_mut()) =
            (if is_known { StatusCode::NOT_MODIFIED } else { StatusCode::OK }, headers);
        Some(response)
    }
}
