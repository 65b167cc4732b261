use std::{collections::BTreeSet, time::Duration};

use names::{Selection, Tag};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::limits;

/// How long a reply waits for its bust, so that the writer's next request sees the change.
const WAIT: Duration = Duration::from_millis(1_500);

/// The tags that an origin invalidated with `Cache-Group-Invalidation`, merged until the ledger
/// takes them as one bust.
#[derive(Default)]
pub struct GroupInvalidations {
    waiting: Mutex<Option<Batch>>,
    arrived: Notify,
}

/// Dropping it lets the replies go.
pub struct Batch {
    tags: BTreeSet<Tag>,
    replies: watch::Sender<()>,
}

impl Batch {
    /// More tags than a bust takes become a flush, so that none is lost.
    pub fn selection(&self) -> Selection {
        if self.tags.len() > limits::NAMES_PER_BUST {
            return Selection::whole_site();
        }
        Selection { tags: self.tags.iter().cloned().collect(), ..Selection::default() }
    }
}

impl GroupInvalidations {
    pub(crate) async fn submit(&self, tags: Vec<Tag>) {
        if tags.is_empty() {
            return;
        }
        let mut released = {
            let mut waiting = self.waiting.lock();
            let batch = waiting
                .get_or_insert_with(|| Batch { tags: BTreeSet::new(), replies: watch::Sender::new(()) });
            if batch.tags.len() <= limits::NAMES_PER_BUST {
                batch.tags.extend(tags);
            }
            batch.replies.subscribe()
        };
        self.arrived.notify_one();
        let _ = tokio::time::timeout(WAIT, released.changed()).await;
    }

    pub async fn next(&self) -> Batch {
        loop {
            if let Some(batch) = self.waiting.lock().take() {
                return batch;
            }
            self.arrived.notified().await;
        }
    }
}
