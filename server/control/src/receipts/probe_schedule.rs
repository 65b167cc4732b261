//! Which busts are probed, and when.

use ledger::{
    Bust, Result, SYSTEM, Tx,
    jobs::{Kind, When},
};
use model::{BustKind, Mode, Seq, SiteName};

use crate::settings::SiteSettings;

pub const OF_PURGES: Kind = Kind { name: "verification", at_once: 8 };
/// Apart from the others, so that no backlog of purges delays them.
pub const OF_WITHDRAWALS: Kind = Kind { name: "withdrawal verification", at_once: 4 };

pub(crate) async fn add(tx: &mut Tx, site: &SiteSettings, seq: Seq, actor: &str, bust: &Bust) -> Result<()> {
    if let Some(withdrawal) = bust.restores() {
        // The post is meant to be there again.
        return OF_WITHDRAWALS.cancel(tx, withdrawal).await;
    }
    let blocks = bust.blocks_for(seq).is_some();
    // With no edge, the replicas' acknowledgements already say all that a stamp could. A purge that follows
    // a probe is judged by that probe's next round.
    let is_worth_probing = blocks
        || (bust.mode == Mode::Purge
            && bust.own_flush.is_none()
            && actor != SYSTEM
            && site.has_edge_to_probe());
    if !site.verify || !is_worth_probing {
        return Ok(());
    }
    start_rounds(tx, seq, &bust.site, seq).await?;
    let kind = if blocks { OF_WITHDRAWALS } else { OF_PURGES };
    // A withdrawal's trace calls for its probes.
    if bust.kind != BustKind::Withdrawal || !site.trace {
        kind.schedule(tx, seq, Some(&bust.site), When::After(seq)).await?;
    }
    if let Some(widened) = bust.withdrawal.filter(|_| bust.kind == BustKind::Bust) {
        start_rounds(tx, widened, &bust.site, seq).await?;
        kind.restart(tx, widened, Some(&bust.site), When::After(seq)).await?;
    }
    Ok(())
}

async fn start_rounds(tx: &mut Tx, bust: Seq, site: &SiteName, awaits: Seq) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO verifications (bust, site, awaits, round) VALUES ($1, $2, $3, 1)
         ON CONFLICT (bust) DO UPDATE SET awaits = $3, round = 1",
    );
    Ok(upsert.bind(bust.0).bind(site.as_str()).bind(awaits.0).execute(tx.sql()).await.map(drop)?)
}

/// From the first round, once the bust is at rest. One that was never probed, or was restored, is left alone.
/// Returns whether it will be.
pub(crate) async fn probe_again(tx: &mut Tx, bust: Seq) -> Result<bool> {
    let again = sqlx::query_as(
        "UPDATE verifications SET round = 1 WHERE bust = $1
           AND NOT EXISTS (SELECT 1 FROM withdrawals WHERE bust = $1 AND restored_by IS NOT NULL)
         RETURNING site, (SELECT expires FROM busts WHERE seq = $1)",
    );
    let again: Option<(String, i64)> = again.bind(bust.0).fetch_optional(tx.sql()).await?;
    let Some((site, expires)) = again else { return Ok(false) };
    let kind = if expires == 1 { OF_PURGES } else { OF_WITHDRAWALS };
    kind.restart(tx, bust, Some(&ledger::database::parsed(&site)?), When::Now).await.map(|()| true)
}
