//! What a stored page says.

use std::{
    borrow::Cow,
    cell::OnceCell,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use content::{Document, Hosts, Sketch, Source, Watchlist, sitemap};
use http::{HeaderMap, header};
use model::Seq;
use names::{
    Subject,
    address::{query, split_url},
};
use serde::{Deserialize, Serialize};

use super::{Page, sketch_bytes};
use crate::headers::vary::Variant;

/// A hit does not wait for a larger page to be read. If its sketch cannot clear it, it is void.
pub(crate) const QUICK_TO_READ: usize = 512 << 10;

/// How to ask for one variant of a page again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// A path and query.
    pub url: String,
    /// `None` for the usual one.
    pub host: Option<String>,
    pub fields: Vec<(String, String)>,
}

impl Address {
    pub fn of(url: &str) -> Self {
        Self { url: url.to_owned(), ..Self::default() }
    }

    /// A router's form of a page stands for the page. `None` if the variant is somebody's own.
    pub(crate) fn of_variant(host: Option<&str>, url: &str, variant: &Variant) -> Option<Self> {
        let (path, query) = split_url(url);
        let query = query::joined(query::parameters(query).filter(|each| !each.is_of_a_router()));
        let url = if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") };
        Some(Self { url, host: host.map(str::to_owned), fields: variant.public_fields()? })
    }
}

/// Undoes an answer's coding. Of a damaged or unfinished body it gives what can be read.
pub(crate) fn unpacked<'a>(headers: &HeaderMap, body: &'a [u8]) -> Cow<'a, [u8]> {
    if !headers.contains_key(header::CONTENT_ENCODING) {
        return body.into();
    }
    let mut text = Vec::new();
    let _ = sitemap::unpack(body, headers, &mut text);
    text.truncate(crate::limits::PAGE_BYTES);
    text.into()
}

/// The subjects of one bust, ready to be looked for.
pub(crate) struct Sought {
    watchlist: Watchlist<usize>,
    hosts: Hosts,
}

impl Sought {
    pub fn new(subjects: &[Arc<Subject>], hosts: Hosts) -> Self {
        Self { watchlist: subjects.iter().cloned().collect(), hosts }
    }
}

impl Page {
    /// `None` if it has none that could be shown to an operator.
    pub fn address(&self) -> Option<Address> {
        let (host, url) = self.key.split();
        let address = Address::of_variant((!self.key.is_entry()).then_some(host), url, &self.variant);
        address.filter(|_| !self.key.is_data())
    }

    /// Also leaves the page with its sketch.
    pub fn document(&self) -> Document {
        let (headers, body) = (self.header_map(), self.bodies.plain_in_passing());
        let (host, url) = self.key.split();
        let host = if self.key.is_entry() { "" } else { host };
        let document =
            Document::read(Source { host, url, headers: &headers, body: &unpacked(&headers, &body) });
        if self.sketch.get().is_none() {
            let _ = self.sketch.set(Sketch::of(&document, sketch_bytes(&self.bodies)));
        }
        document
    }

    pub fn sketched(&self) -> Option<&Sketch> {
        if self.is_text && self.sketch.get().is_none() {
            self.document();
        }
        self.sketch.get()
    }

    /// Whether the bust at `seq` takes it for what it says. `read` keeps its document from one bust to the next.
    pub fn shows(&self, seq: Seq, sought: &Sought, read: &OnceCell<Document>) -> bool {
        // Data that pages are rendered from is kept in a form that only the framework can read.
        if self.key.is_data() || self.shown_to.load(Relaxed) == seq.0 {
            return true;
        }
        if !self.is_text || self.sketch.get().is_some_and(|sketch| !sought.watchlist.may_be_in(sketch)) {
            return false;
        }
        let is_shown = self.bodies.weight() > QUICK_TO_READ
            || !sought.watchlist.sightings(read.get_or_init(|| self.document()), &sought.hosts).is_empty();
        if is_shown {
            self.shown_to.store(seq.0, Relaxed);
        }
        is_shown
    }
}
