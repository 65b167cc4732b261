//! Reads bodies: their words and links, feeds and sitemaps, and whether they show a withdrawn page.
//!
//! Everything here is a pure function, and takes time and memory in proportion to its input.

mod commonplace;
mod copies;
mod document;
mod evidence;
pub mod feeds;
mod learning;
pub mod nearness;
mod phrase;
pub mod sitemap;
mod sketch;
mod watchlist;
mod words;

pub use commonplace::{Census, Commonplace};
pub use document::{Document, Hosts, Kind, Link, Relation, Source, is_readable};
pub use evidence::Sighting;
pub use learning::{add_text, has_text, learn};
pub use phrase::Phrase;
pub use sketch::Sketch;
pub use watchlist::Watchlist;
