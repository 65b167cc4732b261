//! How pages are named and matched: tags, URLs, selections, and the keys that edges know them by.

pub mod address;
pub mod edge_keys;
pub mod implicit_tags;
mod interner;
mod name_list;
mod selection;
mod subject;
mod tag;

pub use address::{FoldedPath, Prefix, UrlRule, companions::COMMON_COMPANIONS, query::TRACKING_PARAMETERS};
pub use edge_keys::purge_keys;
pub use interner::Interner;
pub use name_list::NameList;
pub use selection::{Selection, SelectionError, URL_BYTES};
pub use subject::{Hashes, Subject};
pub use tag::{TAG_BYTES, Tag, escape};
