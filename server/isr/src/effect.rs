use std::sync::Arc;

use model::{Mode, Seq, SiteName};

use crate::{Selection, UrlRule};

/// What a ledger event does to a replica.
#[derive(Debug, Clone)]
pub enum Effect {
    Bust {
        site: SiteName,
        selection: Arc<Selection>,
        mode: Mode,
    },
    /// Sets tombstones, which stay until their withdrawal is lifted.
    Block {
        site: SiteName,
        withdrawal: Seq,
        urls: Vec<UrlRule>,
    },
    Lift {
        site: SiteName,
        withdrawal: Seq,
    },
}
