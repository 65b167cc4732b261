//! Which busts are probed, and when.

use ledger::{Bust, Result, SYSTEM, Tx, database::Sql};
use model::{BustKind, Mode, Seq};

use crate::settings::SiteSettings;

pub(crate) async fn add(tx: &mut Tx, site: &SiteSettings, seq: Seq, actor: &str, bust: &Bust) -> Result<()> {
    if let Some(withdrawal) = bust.restores() {
        // The post is meant to be there again.
        sqlx::query("UPDATE verifications SET next_at = NULL WHERE bust = $1")
            .bind(withdrawal.0)
            .execute(tx.sql())
            .await?;
        return Ok(());
    }
    // With no edge, the replicas' acknowledgements already say all that a stamp could. A purge that follows
    // a probe is judged by that probe's next round.
    let is_worth_probing = bust.blocks_for(seq).is_some()
        || (bust.mode == Mode::Purge
            && bust.own_flush.is_none()
            && actor != SYSTEM
            && site.has_edge_to_probe());
    let widened = bust.withdrawal.filter(|_| bust.kind == BustKind::Bust);
    for probed in [seq].into_iter().chain(widened).filter(|_| site.verify && is_worth_probing) {
        sqlx::query(
            "INSERT INTO verifications (bust, site, awaits, round, next_at) VALUES ($1, $2, $3, 1, $4)
             ON CONFLICT (bust) DO UPDATE SET awaits = $3, round = 1, next_at = $4",
        )
        .bind(probed.0)
        .bind(bust.site.as_str())
        .bind(seq.0)
        .bind(tx.millis())
        .execute(tx.sql())
        .await?;
    }
    Ok(())
}

/// Once what has been sent again has cleared every layer.
pub(crate) async fn probe_again(tx: &mut Tx, busts: &[Seq]) -> Result<()> {
    let mut again = Sql::new("UPDATE verifications SET awaits = bust, round = 1, next_at = ");
    again.bind(tx.millis()).push(" WHERE bust").is_among(busts);
    again.push(" AND NOT EXISTS (SELECT 1 FROM withdrawals w WHERE w.bust = verifications.bust AND w.restored_by IS NOT NULL)");
    again.run(tx.sql()).await
}
