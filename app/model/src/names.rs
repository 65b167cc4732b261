//! A command's lists of tags and URLs. A short name takes many times its size in memory, so a list is
//! refused while it is read.

use std::fmt;

use serde::{
    Deserializer,
    de::{Error, SeqAccess, Visitor},
};

/// Tags, URLs and prefixes together.
pub const NAMES_PER_BUST: usize = 10_000;
/// How the error begins, which is all that serde keeps of it.
pub const TOO_MANY_NAMES: &str = "there are too many names";

pub fn bounded<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    list.deserialize_seq(Bounded)
}

struct Bounded;

impl<'de> Visitor<'de> for Bounded {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<String>, A::Error> {
        let mut names = Vec::new();
        while let Some(name) = list.next_element()? {
            if names.len() == NAMES_PER_BUST {
                return Err(A::Error::custom(TOO_MANY_NAMES));
            }
            names.push(name);
        }
        Ok(names)
    }
}
