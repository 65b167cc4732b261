//! Puts what a trace found into effect.

use std::sync::Arc;

use isr::Block;
use ledger::{Event, Result, SYSTEM, Tx, bust_at};
use model::{Seq, TraceStage};
use names::{Selection, UrlRule};

use crate::{
    deliveries::plans,
    findings::{self, Knowledge},
    receipts::{
        probe_schedule,
        progress::{Ring, Step},
        store,
    },
    revisions, withdrawals,
};

/// What is blocked from now on.
#[derive(Default)]
pub(super) struct Additions {
    pub urls: Vec<UrlRule>,
    pub copies: Vec<UrlRule>,
}

/// Blocks the additions, and has every layer drop what shows the pages. When that is done they are checked.
pub(super) async fn purge(
    tx: &mut Tx,
    withdrawal: Seq,
    knowledge: &mut Knowledge,
    additions: Additions,
) -> Result<()> {
    let seq = block(tx, withdrawal, additions, knowledge.selection()).await?;
    plans::forget(tx.sql(), withdrawal, Ring::Hook).await?;
    let tracked = store::load_each(tx.sql(), &[withdrawal]).await?;
    store::advance(tx, tracked, |_| [Step::Traced(seq), Step::Learned]).await?;
    (knowledge.stage, knowledge.purges) = (TraceStage::Looking, knowledge.purges + 1);
    if !probe_schedule::probe_again(tx, withdrawal).await? {
        knowledge.stage = TraceStage::Watching;
        knowledge.note(model::Trace::UNVERIFIED);
    }
    findings::save(tx, withdrawal, knowledge).await.map(drop)
}

/// Only the replicas hear of this. They drop the additions, and what `also` names.
pub(super) async fn block(
    tx: &mut Tx,
    withdrawal: Seq,
    additions: Additions,
    also: Selection,
) -> Result<Seq> {
    let (bust, Additions { urls, copies }) = (bust_at(tx.sql(), withdrawal).await?, additions);
    let (site, status) = (bust.site, bust.status.unwrap_or_default());
    let block = Block { site: site.clone(), withdrawal, status, urls, copies, ..Block::default() };
    withdrawals::block(tx.sql(), &block).await?;
    let Block { urls, copies, .. } = block;
    let selection = Arc::new(Selection { urls: [&urls[..], &copies].concat(), ..also });
    let blocks_more = !selection.urls.is_empty();
    let seq = tx
        .append(SYSTEM, &Event::Traced { withdrawal, site: site.clone(), status, urls, copies, selection })
        .await?;
    if blocks_more {
        revisions::posts_changed(tx, &site).await?;
    }
    Ok(seq)
}
