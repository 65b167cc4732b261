use std::sync::Arc;

use model::{Mode, Seq, SiteName};
use names::Selection;

use crate::Block;

/// What a ledger event does to a replica.
#[derive(Debug, Clone)]
pub enum Effect {
    Bust {
        site: SiteName,
        selection: Arc<Selection>,
        mode: Mode,
    },
    /// Sets tombstones, which stay until their withdrawal is lifted.
    Block(Block),
    Lift {
        site: SiteName,
        withdrawal: Seq,
    },
}
