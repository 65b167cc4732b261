//! From a file's bytes to its text, and back.

use std::{
    borrow::Cow,
    io::{self, BufRead, BufReader, Read},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use flate2::bufread::MultiGzDecoder;
use http::{HeaderMap, header};
use quick_xml::{Reader, events::Event};

use super::FILE_BYTES;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    #[error("it is larger than 50 MiB")]
    TooLarge,
    #[error("it cannot be unpacked: {0}")]
    Damaged(#[from] io::Error),
}

pub(crate) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// Undoes gzip, twice if a `.gz` file was packed again for the transfer. After an error, `unpacked` holds
/// what came before it.
pub fn unpack(file: impl BufRead, unpacked: &mut Vec<u8>) -> Result<(), UnpackError> {
    let mut file: Box<dyn BufRead> = Box::new(file);
    for _ in 0..2 {
        if is_gzip(file.fill_buf()?) {
            file = Box::new(BufReader::new(MultiGzDecoder::new(file).take(FILE_BYTES + 1)));
        }
    }
    let length = file.take(FILE_BYTES + 1).read_to_end(unpacked)?;
    if length as u64 > FILE_BYTES { Err(UnpackError::TooLarge) } else { Ok(()) }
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
