use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use names::Interner;

/// A page's fields, with their values in one block. As parsed, each would keep a connection's read buffer alive.
pub(crate) struct StoredFields {
    names: Arc<[HeaderName]>,
    /// Each ends in a line feed, which no value can hold.
    values: Bytes,
}

impl StoredFields {
    pub fn new(headers: &HeaderMap) -> Self {
        static NAMES: LazyLock<Interner<[HeaderName]>> = LazyLock::new(|| Interner::new(64));
        let lines: Vec<&[u8]> = headers.values().flat_map(|value| [value.as_bytes(), b"\n"]).collect();
        Self {
            names: NAMES.share(headers.iter().map(|(name, _)| name.clone()).collect()),
            values: lines.concat().into(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&HeaderName, HeaderValue)> {
        let mut start = 0;
        self.names.iter().zip(memchr::memchr_iter(b'\n', &self.values)).filter_map(move |(name, end)| {
            let value = self.values.slice(std::mem::replace(&mut start, end + 1)..end);
            Some((name, HeaderValue::from_maybe_shared(value).ok()?))
        })
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// As if it shared nothing.
    pub fn weight(&self) -> usize {
        size_of_val(&*self.names)
            + self.values.len()
            + self.names.iter().map(|name| name.as_str().len()).sum::<usize>()
    }
}
