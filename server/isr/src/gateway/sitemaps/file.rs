//! A sitemap's bytes, and the answer that they make. They stay packed, since sitemaps are large and
//! shrink well.

use std::{io::Read, sync::Arc};

use bytes::{Buf, Bytes};
use content::sitemap::Text;
use encoding_rs::Encoding;
use flate2::bufread::GzDecoder;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::StreamBody;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::spool::{broken, chunks};
use crate::{
    Body, Gateway, OriginError, Site,
    budget::Hold,
    full,
    headers::{
        self,
        cache_control::forbid_storing,
        conditional::etag_matches,
        encoding::{accepts_gzip, gzip},
    },
    streamed,
};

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
}

#[derive(Clone)]
struct Packed {
    gzip: Bytes,
    unpacked_length: usize,
    etag: HeaderValue,
    _hold: Arc<Hold>,
}

impl Packed {
    /// Fails while slow readers hold too much memory.
    fn new(gateway: &Gateway, site: &Site, unpacked: &[u8]) -> Result<Self, OriginError> {
        let (gzip, mut hold) =
            (gzip(unpacked).unwrap_or_default(), gateway.store.budget.hold(Some(site.id), 0));
        if !hold.grow_to(gzip.len()) {
            return Err(OriginError::Busy);
        }
        let etag = headers::value(format!("W/\"{:.32x}\"", Sha256::digest(unpacked)));
        Ok(Self { gzip, unpacked_length: unpacked.len(), etag, _hold: hold.into() })
    }
}

/// Bytes on their way to a visitor. While they are, the same download finds their file and shares it.
struct InUse {
    packed: Packed,
    _file: Arc<File>,
}

impl AsRef<[u8]> for InUse {
    fn as_ref(&self) -> &[u8] {
        &self.packed.gzip
    }
}

impl File {
    pub fn new(gateway: &Gateway, site: &Site, unpacked: &[u8], form: Form) -> Result<Self, OriginError> {
        Ok(Self { whole: Packed::new(gateway, site, unpacked)?, form, filtered: Mutex::default() })
    }

    pub fn weight(&self) -> u64 {
        2 * self.whole.gzip.len() as u64
    }

    async fn without_withdrawn(&self, gateway: &Arc<Gateway>, site: &Site) -> Result<Packed, OriginError> {
        if self.form.is_robots {
            return Ok(self.whole.clone());
        }
        let mut filtered = self.filtered.lock().await;
        let version = site.tombstones.version();
        filtered.take_if(|(seen, _)| *seen != version);
        if let Some((_, packed)) = &*filtered {
            return Ok(packed.clone());
        }
        let (gateway, id, whole, charset) = (gateway.clone(), site.id, self.whole.clone(), self.form.charset);
        let filter = move || {
            let (site, mut unpacked) = (gateway.site_by_id(id), Vec::with_capacity(whole.unpacked_length));
            GzDecoder::new(&whole.gzip[..]).read_to_end(&mut unpacked).map_err(|error| broken(&error))?;
            let kept = Text::decode(&unpacked, charset).without(|url| is_withdrawn(site, url));
            drop(unpacked);
            kept.map_or(Ok(whole), |kept| Packed::new(&gateway, site, &kept))
        };
        let packed = site.sitemaps.downloads.in_turn(filter).await?;
        *filtered = Some((version, packed.clone()));
        Ok(packed)
    }

    /// No cache further out may answer without asking, or it could list what was withdrawn since.
    pub async fn respond(
        self: &Arc<Self>,
        gateway: &Arc<Gateway>,
        site: &Site,
        request: &HeaderMap,
        mut headers: HeaderMap,
        may_be_kept: bool,
    ) -> Result<Response<Body>, OriginError> {
        let packed = self.without_withdrawn(gateway, site).await?;
        let (etag, unpacked_length) = (packed.etag.clone(), packed.unpacked_length);
        let gzip = Bytes::from_owner(InUse { packed, _file: self.clone() });
        let (status, body) = if etag_matches(request, &etag) {
            (StatusCode::NOT_MODIFIED, full(Bytes::new()))
        } else if self.form.is_gzip_file {
            (StatusCode::OK, full(gzip))
        } else if accepts_gzip(request) {
            headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            (StatusCode::OK, full(gzip))
        } else {
            headers.insert(header::CONTENT_LENGTH, unpacked_length.into());
            (StatusCode::OK, streamed(StreamBody::new(chunks(GzDecoder::new(gzip.reader())))))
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
        Ok(response)
    }
}

/// Crawlers also follow a URL that has lost its scheme.
fn is_withdrawn(site: &Site, url: &str) -> bool {
    let lacks_scheme = url.starts_with("//") || !(url.starts_with('/') || url.contains("://"));
    site.is_blocked(url)
        || (lacks_scheme && site.is_blocked(&format!("http://{}", url.trim_start_matches('/'))))
}
