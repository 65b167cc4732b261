//! What an open console is told over its socket.

use serde::{Deserialize, Serialize};

use crate::{Seq, Time, words::words};

/// The code that a socket is closed with once its credential is no longer good.
pub const ACCESS_ENDED: u16 = 4_401;

words! {
    /// A kind of thing that changes.
    pub enum Topic {
        Bust = "bust",
        Delivery = "delivery",
        Post = "post",
        Config = "config",
        Replica = "replica",
        Outage = "outage",
        Access = "access",
        Snapshot = "snapshot",
        Sitemap = "sitemap",
        Ledger = "ledger",
    }
}

/// One comes at least every two seconds, so silence means that the socket is dead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    pub now: Time,
    pub cursor: Seq,
    /// Since the last announcement, or since the cursor that the socket resumed from.
    pub changed: Vec<Topic>,
    /// The other operators who have a console open.
    pub present: Vec<String>,
}

/// The answer to a form that the live console sends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Accepted {
    /// A view whose cursor has reached this shows the command's effect.
    pub seq: Seq,
    /// The page that shows it.
    pub page: String,
}
