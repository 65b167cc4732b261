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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replica {
    pub id: String,
    pub name: String,
    pub state: ReplicaState,
    pub version: String,
    pub booted_at: Time,
    pub heard_at: Time,
    /// The last event that it acknowledged.
    pub cursor: Seq,
    /// The busts that it has yet to acknowledge.
    pub lag: i64,
    pub pages: i64,
    pub bytes: i64,
}
