//! A replica from before the table of jobs may leave work with no job, for as long as it runs.

use ledger::{Result, Tx};

use crate::{
    alerts::SENDING,
    receipts::probe_schedule::{OF_PURGES, OF_WITHDRAWALS},
    sitemaps::commands::{SCHEDULE, WALK},
};

/// Each replica calls it as it joins, so the last one to be upgraded takes over what is left.
pub async fn adopt(tx: &mut Tx) -> Result<()> {
    let add = sqlx::query(
        "INSERT INTO jobs (kind, subject, site, due_at)
         SELECT CASE WHEN b.expires = 1 THEN $1 ELSE $2 END, v.bust, v.site, v.next_at
         FROM verifications v JOIN busts b ON b.seq = v.bust WHERE v.next_at IS NOT NULL
         UNION ALL SELECT $3, w.id, s.site, 0 FROM walks w JOIN sitemaps s ON s.id = w.root WHERE w.state = 'running'
         UNION ALL SELECT $4, id, site, next_walk_at FROM sitemaps WHERE next_walk_at IS NOT NULL
         UNION ALL SELECT $5, 0, NULL, 0 WHERE EXISTS (SELECT 1 FROM alerts)
         ON CONFLICT DO NOTHING",
    );
    let kinds = [OF_PURGES, OF_WITHDRAWALS, WALK, SCHEDULE, SENDING];
    kinds.into_iter().fold(add, |add, kind| add.bind(kind.name)).execute(tx.sql()).await?;
    let take_away = sqlx::query("UPDATE verifications SET next_at = NULL WHERE next_at IS NOT NULL");
    Ok(take_away.execute(tx.sql()).await.map(drop)?)
}
