//! Busts that the replica itself asks for.

use std::{sync::Arc, time::Duration};

use control::{busts::Recorder, following::Following, receipts::progress::LATE_AFTER};
use isr::{Gateway, SiteId};
use ledger::{Bust, Event, Ledger, Result};

/// Any visitor who can make the origin invalidate a group could otherwise flood the ledger.
const GROUP_BUST_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct OwnBusts {
    pub ledger: Ledger,
    pub following: Arc<Following>,
    pub recorder: Recorder,
}

impl OwnBusts {
    /// Records a bust of the server's own, however long the database is away, and waits until this
    /// replica has applied it.
    pub(crate) async fn record_until_done(&self, actor: &str, cause: Option<Event>, bust: Bust) {
        loop {
            let (recorder, actor, cause, bust) =
                (self.recorder.clone(), actor.to_owned(), cause.clone(), bust.clone());
            let recorded = self.ledger.write(move |tx| {
                Box::pin(async move {
                    if let Some(cause) = cause {
                        tx.append(&actor, &cause).await?;
                    }
                    recorder.record(tx, &actor, bust).await
                })
            });
            match recorded.await {
                Ok(seq) => {
                    let _ = tokio::time::timeout(LATE_AFTER, self.following.applied(seq)).await;
                    return;
                }
                Err(error) => error.log_unless_outage("record a bust"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Turns a site's `Cache-Group-Invalidation`s into recorded busts.
pub(crate) async fn record_group_invalidations(
    (busts, gateway, id): (OwnBusts, Arc<Gateway>, SiteId),
) -> Result<()> {
    let site = gateway.site_by_id(id);
    loop {
        let batch = site.group_invalidations.next().await;
        let reason = "Cache-Group-Invalidation, or a purge of a rewritten URL".to_owned();
        let bust = Bust::purge(&site.name, batch.selection(), reason);
        busts.record_until_done(&format!("origin:{}", site.name), None, bust).await;
        drop(batch);
        tokio::time::sleep(GROUP_BUST_INTERVAL).await;
    }
}
