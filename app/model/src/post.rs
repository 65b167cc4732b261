use serde::{Deserialize, Serialize};

use crate::{SiteName, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
