use std::{
    borrow::Borrow,
    fmt,
    fmt::Write,
    str::FromStr,
    sync::{Arc, LazyLock},
};

use percent_encoding::percent_decode;

use serde::{Deserialize, Serialize};

use crate::interner::Interner;

/// Fastly's limit, the most generous of the edges.
pub const TAG_BYTES: usize = 1_024;

/// A tag in its one spelling: percent escapes are decoded, and only blanks, commas, `%`, control
/// characters and bytes that are not UTF-8 are escaped again. Letter case is kept.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tag(Arc<str>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TagError {
    #[error("it is empty")]
    Empty,
    #[error("it is longer than {TAG_BYTES} bytes")]
    TooLong,
    #[error("it has a blank or a comma (list tags one by one, or write %20 or %2C if it is part of the tag)")]
    Separator,
}

impl Tag {
    /// Reads a tag that an origin or a route has already separated from its neighbours.
    pub fn from_bytes(raw: &[u8]) -> Result<Self, TagError> {
        let decoded = std::borrow::Cow::from(percent_decode(raw));
        let tag = escape(&decoded, |c| c.is_whitespace() || matches!(c, ',' | '%'));
        match tag.len() {
            0 => Err(TagError::Empty),
            1..=TAG_BYTES => Ok(Self(tag.into())),
            _ => Err(TagError::TooLong),
        }
    }

    /// On a companion whose page's tags were not known. Every bust of a tag takes it too.
    pub fn of_unknown_page() -> &'static Self {
        static TAG: LazyLock<Tag> = LazyLock::new(|| Tag("purgeboard:companion".into()));
        &TAG
    }

    /// On a feed that a withdrawn page was left out of, so that a restore finds it.
    pub const OF_FILTERED_FEEDS: &str = "purgeboard:filtered";

    /// Purgeboard or Next.js gives it, and not the site.
    pub fn is_built_in(&self) -> bool {
        self.is_implicit() || self.0.starts_with("purgeboard:")
    }

    /// The same tag, in the memory that it already takes on other pages.
    pub fn shared(&self) -> Self {
        static TAGS: LazyLock<Interner<str>> = LazyLock::new(|| Interner::new(8_192));
        Self(TAGS.share(self.0.clone()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Turns bytes into text without loss, escaping controls, invalid UTF-8 and the `special` characters.
pub fn escape(bytes: &[u8], special: impl Fn(char) -> bool) -> String {
    let mut text = String::with_capacity(bytes.len() + 1);
    let push_escaped = |text: &mut String, bytes: &[u8]| {
        for byte in bytes {
            let _ = write!(text, "%{byte:02X}");
        }
    };
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || special(c) {
                push_escaped(&mut text, c.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(c);
            }
        }
        push_escaped(&mut text, chunk.invalid());
    }
    text
}

/// Reads a tag that a person gave. `"a b"` is refused: as one tag it would silently miss `a` and `b`.
impl FromStr for Tag {
    type Err = TagError;

    fn from_str(text: &str) -> Result<Self, TagError> {
        let text = text.trim();
        if text.contains(|c: char| c.is_whitespace() || c == ',') {
            return Err(TagError::Separator);
        }
        Self::from_bytes(text.as_bytes())
    }
}

impl Borrow<str> for Tag {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_and_escaped_spellings_are_one_tag() {
        assert_eq!("post:קפה".parse::<Tag>(), "post:%d7%a7%D7%A4%D7%94".parse());
        assert_eq!(Tag::from_bytes(b"a b,c"), "a%20b%2cc".parse());
    }

    #[test]
    fn a_listed_tag_reads_back_as_itself() {
        for raw in [&b"100%"[..], b"%2541", b"a b", b"\xff\xfe", b"nul\0", "a\u{a0}b".as_bytes()] {
            let tag = Tag::from_bytes(raw).unwrap();
            assert_eq!(tag.as_str().parse(), Ok(tag));
        }
    }

    #[test]
    fn a_list_given_as_one_tag_is_refused() {
        assert_eq!("a b".parse::<Tag>(), Err(TagError::Separator));
        assert_eq!("a,b".parse::<Tag>(), Err(TagError::Separator));
        assert_eq!("  ".parse::<Tag>(), Err(TagError::Empty));
    }
}
