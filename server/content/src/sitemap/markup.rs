//! XML's events, carried on past mistakes: a `<` that starts no tag is text.

use std::ops::Range;

use quick_xml::{
    Error, Reader,
    errors::SyntaxError,
    events::{BytesText, Event},
};

/// A mistake may show only at the file's end, and then the rest is read again. This keeps the time linear.
const MOST_READINGS: usize = 16;
/// So that a small file may have many mistakes.
const SPARE_BYTES: usize = 16 << 20;

/// Gives each event with its bytes in the text. Tags need not match.
pub(crate) struct Markup<'a> {
    text: &'a [u8],
    reader: Reader<&'a [u8]>,
    reader_start: usize,
    bytes_left_to_reread: usize,
}

impl<'a> Markup<'a> {
    /// Starts at the first `<` from there.
    pub fn new(text: &'a [u8], from: usize) -> Self {
        let reader_start = memchr::memchr(b'<', &text[from..]).map_or(text.len(), |ahead| from + ahead);
        let mut reader = Reader::from_reader(&text[reader_start..]);
        let config = reader.config_mut();
        (config.allow_dangling_amp, config.allow_unmatched_ends, config.check_end_names) =
            (true, true, false);
        Self { text, reader, reader_start, bytes_left_to_reread: MOST_READINGS * text.len() + SPARE_BYTES }
    }

    fn offset(&self) -> usize {
        self.reader_start + self.reader.buffer_position() as usize
    }
}

impl<'a> Iterator for Markup<'a> {
    type Item = (Event<'a>, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.offset();
        let read_until = match self.reader.read_event() {
            Ok(Event::Eof) => return None,
            Ok(Event::Start(tag) | Event::Empty(tag)) if tag.contains(&b'<') => self.offset(),
            Ok(Event::End(tag)) if tag.contains(&b'<') => self.offset(),
            Ok(event) => return Some((event, start..self.offset())),
            Err(Error::Syntax(SyntaxError::InvalidBangMarkup)) => start,
            Err(_) => self.text.len(),
        };
        let bytes_left_to_reread = self.bytes_left_to_reread.checked_sub(read_until - start)?;
        *self = Self { bytes_left_to_reread, ..Self::new(self.text, self.text.len().min(start + 1)) };
        let span = start..self.reader_start;
        Some((Event::Text(BytesText::from_escaped(String::from_utf8_lossy(&self.text[span.clone()]))), span))
    }
}
