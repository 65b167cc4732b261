use std::hash::{Hash, Hasher};

use http::{HeaderMap, HeaderName, header};
use names::address::query;
use serde::{Deserialize, Serialize};

use super::{encoding::accepts_gzip, forwarding::FORWARDED_FOR, members};
use crate::config::request_headers::may_identify;

/// The request fields that an answer varies on, with the values that it was fetched with. Every answer varies
/// on the cookies that choose a variant, which are all that a shared fetch has.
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
        names.extend(request.contains_key(header::COOKIE).then_some(header::COOKIE));
        let mut fields: Vec<_> =
            names.iter().map(|name| (name.as_str().into(), normalized(request, name.as_str()))).collect();
        fields.sort();
        fields.dedup();
        Some(Self(fields.into()))
    }

    pub fn matches(&self, request: &HeaderMap) -> bool {
        self.0.iter().all(|(name, value)| normalized(request, name) == *value)
            && (!request.contains_key(header::COOKIE) || self.names(&header::COOKIE))
    }

    pub fn names(&self, wanted: &HeaderName) -> bool {
        self.0.iter().any(|(name, _)| **name == *wanted.as_str())
    }

    /// Whether the address alone tells it from other variants. Next.js repeats its fields in `_rsc`.
    pub fn shows_in(&self, query: &str) -> bool {
        let has_digest = query::parameters(query).any(|parameter| parameter.name() == "_rsc");
        self.0.iter().all(|(name, value)| match &**name {
            "accept-encoding" => true,
            name => (name == "rsc" || name.starts_with("next-")) && (value.is_none() || has_digest),
        })
    }

    /// Hashes another request's values of these fields, to tell which variant it is after.
    pub fn hash_request(&self, request: &HeaderMap, hasher: &mut impl Hasher) {
        self.0.iter().for_each(|(name, _)| normalized(request, name).hash(hasher));
    }

    /// Next.js sends a page's segments without the page's tags.
    pub fn is_segment_prefetch(&self) -> bool {
        self.0.iter().any(|(name, value)| &**name == "next-router-segment-prefetch" && value.is_some())
    }

    /// `Accept-Encoding` and `Cookie` aside, whether both vary on the same fields.
    pub fn has_fields_of(&self, other: &Self) -> bool {
        fn names(variant: &Variant) -> impl Iterator<Item = &str> {
            variant
                .0
                .iter()
                .map(|(name, _)| &**name)
                .filter(|name| !matches!(*name, "accept-encoding" | "cookie"))
        }
        names(self).eq(names(other))
    }

    /// Whether a cookie chose it. Its value may be all that stands before a customer group's prices.
    pub fn is_personal(&self) -> bool {
        self.0.iter().any(|(name, value)| **name == *"cookie" && value.is_some())
    }

    /// The fields to ask for it with. `None` if one of them may tell who asked.
    pub fn public_fields(&self) -> Option<Vec<(String, String)>> {
        let is_of_a_router = |name: &str| name == "rsc" || name.starts_with("next-");
        let given = self.0.iter().filter_map(|(name, value)| Some((&**name, value.as_deref()?)));
        let fields = given.filter(|(name, _)| *name != "accept-encoding" && !is_of_a_router(name));
        let field = |(name, value): (&str, &[u8])| {
            (name != "cookie" && !may_identify(name))
                .then(|| (name.to_owned(), String::from_utf8_lossy(value).into_owned()))
        };
        fields.map(field).collect()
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
            Some(_) if may_identify(name) => {
                format!("{name}: (hidden)")
            }
            Some(value) => format!("{name}: {:.80}", String::from_utf8_lossy(value)),
        };
        self.0.iter().map(describe).collect()
    }
}
