//! A page is compressed once. A small one is kept in the coding that was asked for, until the other is.

use std::{
    io::{Read, Write},
    sync::OnceLock,
};

use bytes::Bytes;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use http::{HeaderMap, HeaderValue, header};

use super::{cache_control::CacheControl, conditional::weakened, media_type, members};

/// Below this, gzip's own header eats the gain.
const SMALLEST_TO_COMPRESS: usize = 256;

/// Up to these sizes, a coding can be made while a hit waits.
pub(crate) const QUICK_TO_COMPRESS: usize = 16 << 10;
const QUICK_TO_UNPACK: usize = 256 << 10;

/// At least one coding is there.
#[derive(Debug, Clone)]
pub(crate) struct Bodies {
    /// Without gzip; or as it came, if the origin chose a coding that we did not ask for.
    plain: OnceLock<Bytes>,
    gzip: OnceLock<Bytes>,
    /// Of both codings, whether or not they have been made.
    weight: u32,
    pub offers_gzip: bool,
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
    pub fn of(plain: Bytes, gzip: Option<Bytes>, came_as_gzip: bool) -> Self {
        Self {
            weight: u32::try_from(plain.len() + gzip.as_ref().map_or(0, Bytes::len)).unwrap_or(u32::MAX),
            offers_gzip: gzip.is_some(),
            plain: if gzip.is_some() && plain.len() <= QUICK_TO_UNPACK {
                OnceLock::new()
            } else {
                plain.into()
            },
            gzip: gzip.map_or_else(OnceLock::new, OnceLock::from),
            came_as_gzip,
        }
    }

    pub fn only(plain: Bytes) -> Self {
        Self::of(plain, None, false)
    }

    pub fn plain(&self) -> &Bytes {
        self.plain.get_or_init(|| {
            self.gzip.get().and_then(|packed| gunzip(packed, QUICK_TO_UNPACK)).unwrap_or_default()
        })
    }

    pub fn gzip(&self) -> Option<&Bytes> {
        self.offers_gzip.then(|| self.gzip.get_or_init(|| gzip(self.plain()).unwrap_or_default()))
    }

    /// Leaves `headers` describing the plain one.
    /// A body that would unpack to more than `largest` stays as it came.
    pub fn new(headers: &mut HeaderMap, body: Bytes, largest: usize, wants_gzip: bool) -> Self {
        let unpacked = is_gzip_to_undo(headers).then(|| gunzip(&body, largest)).flatten();
        let compress = members(headers, header::CONTENT_ENCODING).next().is_none()
            && !CacheControl::parse(headers).no_transform
            && body.len() >= SMALLEST_TO_COMPRESS
            && media_type(headers).is_some_and(|kind| is_compressible(&kind));
        let bodies = match unpacked {
            Some(plain) => Self::of(plain, Some(body), true),
            None if compress && !wants_gzip && body.len() <= QUICK_TO_COMPRESS => {
                Self { offers_gzip: true, weight: 2 * body.len() as u32, ..Self::only(body) }
            }
            None => {
                let packed =
                    compress.then(|| gzip(&body)).flatten().filter(|packed| packed.len() < body.len());
                Self::of(body, packed, false)
            }
        };
        if bodies.came_as_gzip {
            headers.remove(header::CONTENT_ENCODING);
        }
        bodies
    }

    /// For a body that is still on its way. Leaves `headers` describing the plain one.
    pub fn announced(headers: &mut HeaderMap) -> Self {
        let is_gzip = is_gzip_to_undo(headers);
        if is_gzip {
            headers.remove(header::CONTENT_ENCODING);
        }
        Self::of(Bytes::new(), is_gzip.then(Bytes::new), is_gzip)
    }

    /// Picks a coding, and makes the answer's headers describe it.
    pub fn choose(&self, wants_gzip: bool, answer: &mut HeaderMap) -> Bytes {
        if !self.offers_gzip {
            return self.plain().clone();
        }
        if !members(answer, header::VARY).any(|name| name.eq_ignore_ascii_case(b"accept-encoding")) {
            answer.append(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        }
        if wants_gzip != self.came_as_gzip
            && let Some(etag) = answer.get_mut(header::ETAG)
        {
            *etag = weakened(etag);
        }
        let Some(gzip) = wants_gzip.then(|| self.gzip()).flatten() else { return self.plain().clone() };
        answer.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        gzip.clone()
    }

    /// The bytes of the codings that have been made.
    pub fn held(&self) -> usize {
        [&self.plain, &self.gzip].into_iter().filter_map(OnceLock::get).map(Bytes::len).sum()
    }

    /// As [`Self::plain`], but it is not kept if it has to be made.
    pub fn plain_in_passing(&self) -> Bytes {
        let unpacked = || gunzip(self.gzip.get()?, QUICK_TO_UNPACK);
        self.plain.get().cloned().or_else(unpacked).unwrap_or_default()
    }

    pub fn weight(&self) -> usize {
        self.weight as usize
    }
}

fn is_gzip_to_undo(answer: &HeaderMap) -> bool {
    let mut codings = members(answer, header::CONTENT_ENCODING);
    codings.next().is_some_and(|coding| coding.eq_ignore_ascii_case(b"gzip"))
        && codings.next().is_none()
        && !CacheControl::parse(answer).no_transform
}

/// What a gzip body says of itself in its last four bytes (RFC 1952).
pub(crate) fn unpacked_size(packed: &[u8]) -> usize {
    packed.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize)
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
    let mut plain = Vec::with_capacity(unpacked_size(packed).min(largest));
    MultiGzDecoder::new(packed).take(largest as u64 + 1).read_to_end(&mut plain).ok()?;
    (plain.len() <= largest).then(|| exact(plain))
}

/// Drops spare capacity, which the store's budget would not see.
pub(crate) fn exact(bytes: Vec<u8>) -> Bytes {
    // Shrinking in place would keep the larger block.
    if bytes.capacity() == bytes.len() { bytes.into() } else { Bytes::copy_from_slice(&bytes) }
}
