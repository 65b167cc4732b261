//! Looks after what a silent replica cannot. Every replica does it, and each step can be repeated.

use std::time::Duration;

use chrono::Utc;
use ledger::{
    Ledger, Result, Tx,
    database::{millis, time},
};
use model::{DeliveryState, Dependency};

use super::SILENT_AFTER;
use crate::{
    outages,
    receipts::{progress::Step, store},
    signals::Signals,
};

const INTERVAL: Duration = Duration::from_secs(1);

pub async fn patrol((ledger, signals): (Ledger, Signals)) -> Result<()> {
    // After the database was away everyone looks silent, until they have had time to report.
    let mut in_touch_since = Utc::now();
    loop {
        tokio::time::sleep(INTERVAL).await;
        let now = Utc::now();
        let has_work = sqlx::query(
            "SELECT 1 FROM replicas WHERE left_at IS NULL AND heard_at < $1
             UNION ALL SELECT 1 FROM incidents WHERE ended_at IS NULL LIMIT 1",
        )
        .bind(millis(now - SILENT_AFTER));
        let has_work = ledger
            .database()
            .watched(async { Ok(has_work.fetch_optional(&ledger.database().pool()).await?) })
            .await?;
        if ledger.database().health().is_in_outage() {
            in_touch_since = Utc::now();
        } else if has_work.is_some() {
            let may_accuse = now - in_touch_since > SILENT_AFTER;
            ledger.write(move |tx| Box::pin(make_rounds(tx, may_accuse))).await?;
            signals.announce_progress();
        }
    }
}

#[derive(sqlx::FromRow)]
struct SilentRow {
    id: String,
    name: String,
    heard_at: i64,
}

async fn make_rounds(tx: &mut Tx, may_accuse: bool) -> Result<()> {
    let returned: Vec<(String, i64)> = sqlx::query_as(
        "SELECT o.id, COALESCE(r.left_at, r.heard_at) FROM outages o JOIN replicas r ON r.id = o.replica
         WHERE o.ended_at IS NULL AND o.dependency = 'replica' AND (r.heard_at > o.started_at OR r.left_at IS NOT NULL)",
    )
    .fetch_all(tx.sql())
    .await?;
    for (outage, at) in returned {
        outages::end(tx, &outage, time(at), false).await?;
    }

    let silent: Vec<SilentRow> =
        sqlx::query_as("SELECT id, name, heard_at FROM replicas WHERE left_at IS NULL AND heard_at < $1")
            .bind(millis(tx.now - SILENT_AFTER))
            .fetch_all(tx.sql())
            .await?;
    for SilentRow { id, name, heard_at } in silent.iter().filter(|_| may_accuse) {
        let cause = "its heartbeat stopped".to_owned();
        let outage = outages::Sighting {
            id: format!("{id}-{heard_at}"),
            ..outages::Sighting::new(Dependency::Replica, time(*heard_at), cause)
        };
        if outages::record(tx, id, &outage).await? {
            tracing::warn!("the replica {name} is silent");
            outages::close_as_unknown(tx, id, time(*heard_at)).await?;
        }
    }
    if !silent.is_empty() {
        let_time_settle(tx).await?;
    }
    outages::end_quiet_incidents(tx).await
}

/// A purge stops waiting for a silent replica once every page that it could hold has expired.
async fn let_time_settle(tx: &mut Tx) -> Result<()> {
    sqlx::query(
        "INSERT INTO acknowledgements (bust, replica, at, state, excuse)
         SELECT b.seq, r.id, $1, $2, 'It did not acknowledge, but every page that it held has expired.'
         FROM roster r JOIN busts b ON b.fence_seq > r.applied
         WHERE r.heard_at < $3 AND b.inner_at IS NULL AND b.upstream_left = 0 AND b.expires = 1 AND b.fence_at + r.horizon < $1
         ON CONFLICT DO NOTHING",
    )
    .bind(tx.millis())
    .bind(DeliveryState::Expired.as_str())
    .bind(millis(tx.now - SILENT_AFTER))
    .execute(tx.sql())
    .await?;
    let mut expired = store::busts_where(
        "b.inner_at IS NULL AND b.upstream_left = 0 AND b.expires = 1 AND NOT EXISTS (SELECT 1 FROM roster r
             WHERE r.applied < b.fence_seq AND (r.horizon IS NULL OR b.fence_at + r.horizon >= ",
    );
    expired.bind(tx.millis()).push(" OR r.heard_at >= ").bind(millis(tx.now - SILENT_AFTER)).push("))");
    let busts = store::load(tx.sql(), expired).await?;
    store::advance(tx, busts, |_| [Step::ReplicasReached]).await.map(drop)
}
