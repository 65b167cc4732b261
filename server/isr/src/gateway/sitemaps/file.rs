//! A sitemap's bytes, and the answer that they make. They stay packed, since sitemaps are large and
//! shrink well.

use std::{
    io::{self, Read},
    sync::Arc,
};

use bytes::{Buf, Bytes};
use encoding_rs::Encoding;
use flate2::bufread::GzDecoder;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::StreamBody;
use hyper::body::Frame;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use crate::{
    Body, Gateway, OriginError, Site,
    budget::Hold,
    full,
    headers::{
        self,
        cache_control::forbid_storing,
        conditional::etag_matches,
        encoding::{accepts_gzip, gunzip, gzip},
    },
    sitemap::Text,
    streamed,
};

const CHUNK_BYTES: u64 = 32 << 10;

#[derive(Debug, Clone, Copy)]
pub(super) struct Form {
    pub is_robots: bool,
    /// The file itself is gzip, so that is no coding to undo.
    pub is_gzip_file: bool,
    pub charset: Option<&'static Encoding>,
}

pub(super) struct File {
    whole: Packed,
    form: Form,
    /// Without what is withdrawn, by the version of the tombstones.
    filtered: Mutex<Option<(u64, Packed)>>,
    _hold: Hold,
}

#[derive(Clone)]
struct Packed {
    gzip: Bytes,
    unpacked_length: usize,
    etag: HeaderValue,
}

impl Packed {
    fn new(unpacked: &[u8]) -> Self {
        Self {
            gzip: gzip(unpacked).unwrap_or_default(),
            unpacked_length: unpacked.len(),
            etag: headers::value(format!("W/\"{:.32x}\"", Sha256::digest(unpacked))),
        }
    }
}

/// Bytes on their way to a visitor. While they are, the same download finds their file and shares it.
struct InUse {
    gzip: Bytes,
    _file: Arc<File>,
}

impl AsRef<[u8]> for InUse {
    fn as_ref(&self) -> &[u8] {
        &self.gzip
    }
}

impl File {
    /// Fails while slow readers hold too much memory.
    pub fn new(unpacked: &[u8], form: Form, mut hold: Hold) -> Result<Self, OriginError> {
        let whole = Packed::new(unpacked);
        if !hold.grow_to(whole.gzip.len()) {
            return Err(OriginError::Busy);
        }
        Ok(Self { whole, form, filtered: Mutex::default(), _hold: hold })
    }

    pub fn weight(&self) -> u64 {
        2 * self.whole.gzip.len() as u64
    }

    async fn without_withdrawn(&self, gateway: &Arc<Gateway>, site: &Site) -> Option<Packed> {
        if self.form.is_robots {
            return Some(self.whole.clone());
        }
        let mut filtered = self.filtered.lock().await;
        let version = site.tombstones.version();
        if filtered.as_ref().is_none_or(|(seen, _)| *seen != version) {
            let (gateway, id, whole, charset) =
                (gateway.clone(), site.id, self.whole.clone(), self.form.charset);
            let filter = move || {
                let (site, unpacked) = (gateway.site_by_id(id), gunzip(&whole.gzip, whole.unpacked_length)?);
                let kept = Text::decode(&unpacked, charset).without(|url| is_withdrawn(site, url));
                Some(kept.map_or(whole, |kept| Packed::new(&kept)))
            };
            *filtered = Some((version, site.sitemaps.downloads.in_turn(filter).await??));
        }
        filtered.as_ref().map(|(_, packed)| packed.clone())
    }

    /// No cache further out may answer without asking, or it could list what was withdrawn since.
    pub async fn respond(
        self: &Arc<Self>,
        gateway: &Arc<Gateway>,
        site: &Site,
        request: &HeaderMap,
        mut headers: HeaderMap,
        may_be_kept: bool,
    ) -> Option<Response<Body>> {
        let Packed { gzip, unpacked_length, etag } = self.without_withdrawn(gateway, site).await?;
        let gzip = Bytes::from_owner(InUse { gzip, _file: self.clone() });
        let (status, body) = if etag_matches(request, &etag) {
            (StatusCode::NOT_MODIFIED, full(Bytes::new()))
        } else if self.form.is_gzip_file {
            (StatusCode::OK, full(gzip))
        } else if accepts_gzip(request) {
            headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            (StatusCode::OK, full(gzip))
        } else {
            headers.insert(header::CONTENT_LENGTH, unpacked_length.into());
            (StatusCode::OK, unpacked_as_read(gzip))
        };
        headers.insert(header::ETAG, etag);
        headers.insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        if may_be_kept {
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, s-maxage=0"));
        } else {
            forbid_storing(&mut headers);
        }
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Some(response)
    }
}

/// Crawlers also follow a URL that has lost its scheme.
fn is_withdrawn(site: &Site, url: &str) -> bool {
    let lacks_scheme = url.starts_with("//") || !(url.starts_with('/') || url.contains("://"));
    site.is_blocked(url)
        || (lacks_scheme && site.is_blocked(&format!("http://{}", url.trim_start_matches('/'))))
}

/// So that a slow reader holds one chunk, and not the whole text.
fn unpacked_as_read(gzip: Bytes) -> Body {
    let mut text = GzDecoder::new(gzip.reader());
    let next = move || -> io::Result<_> {
        let mut chunk = Vec::new();
        (&mut text).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        Ok((!chunk.is_empty()).then(|| Frame::data(Bytes::from(chunk))))
    };
    let chunks = std::iter::repeat_with(next).map_while(Result::transpose);
    streamed(StreamBody::new(futures_util::stream::iter(chunks)))
}
