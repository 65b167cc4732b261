//! From a file's bytes to its text, and back.

use std::{
    borrow::Cow,
    io::{self, BufRead, Read},
};

use brotli_decompressor::Decompressor;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use flate2::bufread::{GzDecoder, ZlibDecoder};
use http::{HeaderMap, header};
use quick_xml::{Reader, events::Event};

use super::FILE_BYTES;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const ZSTD_START: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error("it is larger than 50 MiB")]
    TooLarge,
    #[error("it is packed with zstd, which was not asked for")]
    Coding,
    #[error("it cannot be unpacked: {0}")]
    Damaged(#[from] io::Error),
}

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// Undoes the answer's coding, which some origins choose whatever was asked for, and then a `.gz` file's own.
/// After an error, `unpacked` holds what came before it.
pub fn unpack(mut file: impl BufRead, answer: &HeaderMap, unpacked: &mut Vec<u8>) -> Result<(), UnpackError> {
    let is_coded = |name: &str| {
        answer
            .get(header::CONTENT_ENCODING)
            .is_some_and(|own| own.as_bytes().eq_ignore_ascii_case(name.as_bytes()))
    };
    match file.fill_buf()? {
        start if is_gzip(start) => gunzip(file, unpacked)?,
        start if start.starts_with(&ZSTD_START) => return Err(UnpackError::Coding),
        _ if is_coded("br") => append(Decompressor::new(file, 8 << 10), unpacked)?,
        _ if is_coded("deflate") => append(ZlibDecoder::new(file), unpacked)?,
        _ => append(file, unpacked)?,
    }
    if is_gzip(unpacked) { gunzip(&std::mem::take(unpacked)[..], unpacked) } else { Ok(()) }
}

/// What follows the last member is passed over, as browsers do. Cache plugins sign their work there.
fn gunzip(mut file: impl BufRead, unpacked: &mut Vec<u8>) -> Result<(), UnpackError> {
    // The buffer may end after a member's first byte.
    while file.fill_buf()?.starts_with(&[0x1f]) {
        append(GzDecoder::new(&mut file), unpacked)?;
    }
    Ok(())
}

fn append(text: impl Read, unpacked: &mut Vec<u8>) -> Result<(), UnpackError> {
    text.take(FILE_BYTES + 1 - unpacked.len() as u64).read_to_end(unpacked)?;
    if unpacked.len() as u64 > FILE_BYTES { Err(UnpackError::TooLarge) } else { Ok(()) }
}

/// The encoding that an answer's `Content-Type` names. Of two such fields, browsers take the last.
pub fn charset(answer: &HeaderMap) -> Option<&'static Encoding> {
    let media_type: mime::Mime =
        answer.get_all(header::CONTENT_TYPE).iter().next_back()?.to_str().ok()?.parse().ok()?;
    Encoding::for_label_no_replacement(media_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}

/// The encoding that a file itself names.
fn declared(file: &[u8]) -> Option<&'static Encoding> {
    match file {
        [b'<', 0, ..] => return Some(UTF_16LE),
        [0, b'<', ..] => return Some(UTF_16BE),
        _ => {}
    }
    let start = memchr::memmem::find(file, b"<?xml")?;
    let Ok(Event::Decl(declaration)) = Reader::from_reader(&file[start..]).read_event() else { return None };
    // .NET declares UTF-16 on files that it then sends as UTF-8. This one was legible as ASCII.
    Some(Encoding::for_label(&declaration.encoding()?.ok()?)?.output_encoding())
}

/// An unpacked file, as UTF-8.
pub struct Text<'a> {
    /// Bytes that are invalid in a UTF-8 file stay, so that filtering changes nothing else.
    pub(super) utf8: Cow<'a, [u8]>,
    encoding: &'static Encoding,
}

impl<'a> Text<'a> {
    /// The file's own word comes before `charset`, which servers add to every answer by default.
    pub fn decode(file: &'a [u8], charset: Option<&'static Encoding>) -> Self {
        let marked = Encoding::for_bom(file).map(|(encoding, _)| encoding);
        let encoding = marked.or_else(|| declared(file)).or(charset).unwrap_or(UTF_8);
        let utf8 = if encoding == UTF_8 {
            file.into()
        } else {
            encoding.decode_without_bom_handling(file).0.into_owned().into_bytes().into()
        };
        Self { utf8, encoding }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.utf8[self.start()..]
    }

    /// Where the text starts, after its byte order mark.
    pub(super) fn start(&self) -> usize {
        if self.utf8.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
    }

    /// Puts a part of this text back into the file's encoding.
    pub(super) fn encode(&self, utf8: Vec<u8>) -> Vec<u8> {
        if self.encoding == UTF_8 {
            return utf8;
        }
        let text = String::from_utf8_lossy(&utf8);
        // `encoding_rs` writes no UTF-16.
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            self.encoding.encode(&text).0.into_owned()
        }
    }
}
