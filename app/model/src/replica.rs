use serde::{Deserialize, Serialize};

use crate::{Seq, Time, words::words};

words! {
    pub enum ReplicaState {
        Live = "live",
        /// On the roster, but its heartbeat has stopped. It keeps receipts `partial`.
        Silent = "silent",
        Stopped = "stopped",
    }
}

words! {
    #[derive(Default)]
    pub enum ReplicaRole {
        #[default]
        Both = "both",
        Gateway = "gateway",
        /// It serves no pages, so no receipt waits for it.
        Console = "console",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Replica {
    pub id: String,
    pub name: String,
    pub state: ReplicaState,
    pub role: ReplicaRole,
    pub version: String,
    /// A digest of its sites' rules and targets.
    pub config: String,
    /// Its config is not the one that most running replicas have.
    pub has_drifted: bool,
    pub booted_at: Time,
    pub heard_at: Time,
    /// The last event that it acknowledged.
    pub cursor: Seq,
    /// The busts that it has yet to acknowledge.
    pub lag: i64,
    pub pages: i64,
    pub bytes: i64,
}
