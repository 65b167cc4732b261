use serde::{Deserialize, Serialize};

use crate::{SiteName, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub id: String,
    pub site: SiteName,
    pub title: String,
    pub urls: Vec<String>,
    pub tags: Vec<String>,
    pub updated_at: Time,
    /// The receipt id of a withdrawal in force that blocks one of the post's URLs.
    pub withdrawal: Option<String>,
}

/// A public JSON document, as the console describes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub name: String,
    pub site: SiteName,
    pub public: bool,
    /// Text, because a revision can pass 2^53.
    pub revision: String,
    pub etag: String,
    pub built_at: Time,
    pub bytes: u64,
    /// The start of the document, indented.
    pub excerpt: String,
    pub excerpt_is_whole: bool,
}
