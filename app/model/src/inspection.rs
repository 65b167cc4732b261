use serde::{Deserialize, Serialize};

use crate::{Coverage, Gone, PageRow, Receipt, RouteManifest, SiteName};

/// All that is known of one URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Inspection {
    pub site: SiteName,
    /// The path and query.
    pub url: String,
    pub route: RouteManifest,
    /// Those of its route and of its stored copies.
    pub tags: Vec<String>,
    /// The receipt id of a withdrawal that blocks it.
    pub withdrawal: Option<String>,
    /// The latest bust that named it, one of its tags or a prefix of it, or that flushed the site.
    pub last_bust: Option<Receipt>,
    /// The first stored pages that link to it. `GET /search?links_to=` has all.
    pub linked_from: Vec<crate::SearchHit>,
    pub replicas: Vec<Outlook>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

/// What one replica would do with a request that has no cookie.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Outlook {
    pub replica: String,
    pub key: String,
    pub served: crate::Served,
    pub why: String,
    pub blocked_with: Option<Gone>,
    /// Its copies, under any query, variant or spelling.
    pub pages: Vec<PageRow>,
    /// Of the copy that would answer.
    pub copy: Option<StoredCopy>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StoredCopy {
    pub headers: Vec<String>,
    /// The start of the body, as text.
    pub body: String,
    pub is_whole: bool,
}
