use serde::{Deserialize, Serialize};

use crate::{Coverage, SiteName, Time, words::words};

/// A public JSON document, as the console describes it. Revisions are text, since they can pass 2^53.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Snapshot {
    pub name: String,
    pub site: SiteName,
    pub public: bool,
    /// As the replica that read it last found it.
    pub source_revision: Option<String>,
    pub replicas: Vec<ServedSnapshot>,
    /// Newest first.
    pub recent: Vec<Revision>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

words! {
    pub enum SnapshotState {
        Fresh = "fresh",
        /// The source failed or was slow, so the last good one answers.
        Fallback = "fallback",
        /// There is nothing to answer with.
        Cold = "cold",
    }
}

/// What one replica answers with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ServedSnapshot {
    pub replica: String,
    pub state: SnapshotState,
    pub revision: Option<String>,
    pub built_at: Option<Time>,
    pub build_ms: Option<u64>,
    pub bytes: Option<u64>,
    pub last_error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Revision {
    pub revision: String,
    pub seen_at: Time,
    /// Rows that came, with `+`, and went, with `-`.
    pub diff: Vec<String>,
}
