//! A page as it is recognised in other pages. Only hashes of its words are kept, since the ledger cannot forget.

use std::ops::{Deref, DerefMut};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use crate::address::UrlRule;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    /// Its own address, and then others that lead to it.
    pub urls: Vec<UrlRule>,
    /// What it names as itself in another form. They count as copies only if they show it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forms: Vec<UrlRule>,
    /// Its translations, which are neither copies nor mentions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<UrlRule>,
    /// The host that it calls its own, if that is not the one that it was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub title: Hashes,
    /// A page that has the title is a mention for that alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_title_telling: bool,
    /// A sample of the runs of words in its own text, in order.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub runs: Hashes,
    /// All the words of a text that is too short for passages.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub brief: Hashes,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_list: bool,
    /// Only links to it are looked for, and no copies.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_only_linked: bool,
}

impl Subject {
    pub fn linked_as(url: UrlRule) -> Self {
        Self { urls: vec![url], is_only_linked: true, ..Self::default() }
    }

    pub fn is_at(&self, url: &UrlRule) -> bool {
        self.urls.iter().any(|own| own.includes(url))
    }
}

/// In JSON, the base64 of their little-endian bytes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hashes(Vec<u32>);

impl Hashes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Vec<u32>> for Hashes {
    fn from(hashes: Vec<u32>) -> Self {
        Self(hashes)
    }
}

impl From<Hashes> for String {
    fn from(hashes: Hashes) -> Self {
        BASE64_STANDARD.encode(hashes.0.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())
    }
}

impl TryFrom<String> for Hashes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(
            BASE64_STANDARD.decode(text)?.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(),
        ))
    }
}

impl Deref for Hashes {
    type Target = Vec<u32>;

    fn deref(&self) -> &Vec<u32> {
        &self.0
    }
}

impl DerefMut for Hashes {
    fn deref_mut(&mut self) -> &mut Vec<u32> {
        &mut self.0
    }
}
