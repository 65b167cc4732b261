//! A page is compressed once, when it is stored, and kept in both codings.

use std::io::{Read, Write};

use bytes::Bytes;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use http::{HeaderMap, HeaderValue, header};

use super::{cache_control::CacheControl, conditional::weakened, media_type, members};

/// Below this, gzip's own header eats the gain.
const SMALLEST_TO_COMPRESS: usize = 256;

#[derive(Debug, Clone)]
pub(crate) struct Bodies {
    /// Without gzip; or as it came, if the origin chose a coding that we did not ask for.
    pub plain: Bytes,
    pub gzip: Option<Bytes>,
    /// The origin's strong validator stands for this coding only.
    pub came_as_gzip: bool,
}

pub(crate) fn accepts_gzip(request: &HeaderMap) -> bool {
    members(request, header::ACCEPT_ENCODING).any(|member| {
        let mut parts = member.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
        let is_zero = |weight: &[u8]| weight.iter().skip(2).all(|byte| matches!(byte, b'0' | b'.'));
        parts.next().is_some_and(|coding| coding.eq_ignore_ascii_case(b"gzip"))
            && !parts.next().is_some_and(is_zero)
    })
}

impl Bodies {
    pub fn plain(plain: Bytes) -> Self {
        Self { plain, gzip: None, came_as_gzip: false }
    }

    /// Builds both codings, and leaves `headers` describing the plain one.
    /// A body that would unpack to more than `largest` stays as it came.
    pub fn new(headers: &mut HeaderMap, body: Bytes, largest: usize) -> Self {
        let may_transform = !CacheControl::parse(headers).no_transform;
        let codings: Vec<_> = members(headers, header::CONTENT_ENCODING).collect();
        let unpacked = match codings[..] {
            [coding] if may_transform && coding.eq_ignore_ascii_case(b"gzip") => gunzip(&body, largest),
            _ => None,
        };
        let compress = codings.is_empty()
            && may_transform
            && body.len() >= SMALLEST_TO_COMPRESS
            && media_type(headers).is_some_and(|kind| is_compressible(&kind));
        let bodies = match unpacked {
            Some(plain) => Self { plain, gzip: Some(body), came_as_gzip: true },
            None => Self {
                gzip: compress.then(|| gzip(&body)).flatten().filter(|packed| packed.len() < body.len()),
                plain: body,
                came_as_gzip: false,
            },
        };
        if bodies.came_as_gzip {
            headers.remove(header::CONTENT_ENCODING);
        }
        bodies
    }

    /// Picks a coding, and makes the answer's headers describe it.
    pub fn choose(&self, wants_gzip: bool, answer: &mut HeaderMap) -> Bytes {
        let Some(gzip) = &self.gzip else { return self.plain.clone() };
        if !members(answer, header::VARY).any(|name| name.eq_ignore_ascii_case(b"accept-encoding")) {
            answer.append(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        }
        if wants_gzip != self.came_as_gzip
            && let Some(etag) = answer.get_mut(header::ETAG)
        {
            *etag = weakened(etag);
        }
        if !wants_gzip {
            return self.plain.clone();
        }
        answer.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        gzip.clone()
    }

    pub fn weight(&self) -> usize {
        self.plain.len() + self.gzip.as_ref().map_or(0, Bytes::len)
    }
}

fn is_compressible(media_type: &str) -> bool {
    media_type.starts_with("text/")
        || ["json", "xml", "javascript", "wasm"].iter().any(|kind| media_type.ends_with(kind))
}

pub(crate) fn gzip(plain: &[u8]) -> Option<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain).ok()?;
    encoder.finish().ok().map(exact)
}

/// `None` if it is not gzip after all, or unpacks to more than a page may hold.
pub(crate) fn gunzip(packed: &[u8], largest: usize) -> Option<Bytes> {
    let mut plain = Vec::new();
    MultiGzDecoder::new(packed).take(largest as u64 + 1).read_to_end(&mut plain).ok()?;
    (plain.len() <= largest).then(|| exact(plain))
}

/// Drops spare capacity, which the store's budget would not see.
pub(crate) fn exact(bytes: Vec<u8>) -> Bytes {
    bytes.into_boxed_slice().into()
}
