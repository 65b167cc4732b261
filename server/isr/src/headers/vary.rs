use std::hash::{Hash, Hasher};

use http::{HeaderMap, HeaderName, header};
use serde::{Deserialize, Serialize};

use super::{encoding::accepts_gzip, forwarding::FORWARDED_FOR, members};

/// The request fields that an answer varies on, with the values that it was fetched with.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Variant(Box<[Field]>);

type Field = (Box<str>, Option<Box<[u8]>>);

fn normalized(request: &HeaderMap, name: &str) -> Option<Box<[u8]>> {
    if name == header::ACCEPT_ENCODING {
        return accepts_gzip(request).then(|| b"gzip"[..].into());
    }
    request.contains_key(name).then(|| members(request, name).collect::<Vec<_>>().join(&b',').into())
}

impl Variant {
    /// `None` if no later request can be told to match. `Accept-Encoding` counts only while the
    /// answer is still in a coding: otherwise the page holds both.
    pub fn of(answer: &HeaderMap, request: &HeaderMap) -> Option<Self> {
        let mut names = Vec::new();
        for member in members(answer, header::VARY) {
            let name = HeaderName::from_bytes(member).ok()?;
            if name == "*" || name == FORWARDED_FOR {
                return None;
            }
            if name != header::ACCEPT_ENCODING {
                names.push(name);
            }
        }
        if answer.contains_key(header::CONTENT_ENCODING) {
            names.push(header::ACCEPT_ENCODING);
        }
        let mut fields: Vec<_> =
            names.iter().map(|name| (name.as_str().into(), normalized(request, name.as_str()))).collect();
        fields.sort();
        fields.dedup();
        Some(Self(fields.into()))
    }

    pub fn matches(&self, request: &HeaderMap) -> bool {
        self.0.iter().all(|(name, value)| normalized(request, name) == *value)
    }

    /// Hashes another request's values of these fields, to tell which variant it is after.
    pub fn hash_request(&self, request: &HeaderMap, hasher: &mut impl Hasher) {
        self.0.iter().for_each(|(name, _)| normalized(request, name).hash(hasher));
    }

    /// Next.js sends a page's segments without the page's tags.
    pub fn is_segment_prefetch(&self) -> bool {
        self.0.iter().any(|(name, value)| &**name == "next-router-segment-prefetch" && value.is_some())
    }

    /// `Accept-Encoding` aside, whether both vary on the same fields.
    pub fn has_fields_of(&self, other: &Self) -> bool {
        fn names(variant: &Variant) -> impl Iterator<Item = &str> {
            variant.0.iter().map(|(name, _)| &**name).filter(|name| *name != header::ACCEPT_ENCODING)
        }
        names(self).eq(names(other))
    }

    /// Whether this variant belongs to one holder of credentials.
    pub fn is_personal(&self) -> bool {
        self.0.iter().any(|(name, value)| is_credential(name) && value.is_some())
    }

    pub fn weight(&self) -> usize {
        size_of_val(&*self.0)
            + self
                .0
                .iter()
                .map(|(name, value)| name.len() + value.as_deref().map_or(0, <[u8]>::len))
                .sum::<usize>()
    }

    pub fn describe(&self) -> Vec<String> {
        let describe = |(name, value): &Field| match value {
            None => format!("no {name}"),
            Some(_) if is_credential(name) || ["key", "token", "auth"].iter().any(|w| name.contains(w)) => {
                format!("{name}: (hidden)")
            }
            Some(value) => format!("{name}: {:.80}", String::from_utf8_lossy(value)),
        };
        self.0.iter().map(describe).collect()
    }
}

fn is_credential(name: &str) -> bool {
    name == header::COOKIE || name == header::AUTHORIZATION
}
