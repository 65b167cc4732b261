//! Replicas' cursors, and the busts that they settle.

use std::ops::Range;

use ledger::{Cursor, Result, Standing, Tx};
use model::{DeliveryState, ReplicaRole, Seq};

use crate::receipts::{
    progress::Step,
    store::{self, Tracked},
};

/// Where a replica stands, as it reports.
pub struct Report {
    pub boot: Seq,
    pub applied: Cursor,
    pub config: String,
    pub horizon_ms: Option<i64>,
    pub pages: u64,
    pub bytes: u64,
}

/// What the ledger makes of a report.
pub enum Reception {
    Accepted,
    /// It was attested as stopped, or the ledger is not the one that it followed.
    MustRejoin,
    /// Another process has joined under this replica's identity.
    Superseded,
}

#[derive(sqlx::FromRow)]
struct CursorRow {
    boot: i64,
    applied: i64,
    left_at: Option<i64>,
    role: String,
    slowest_other: Option<i64>,
}

pub async fn acknowledge(tx: &mut Tx, id: &str, report: &Report) -> Result<Reception> {
    let row = sqlx::query_as(
        "SELECT boot, applied, left_at, role, (SELECT MIN(applied) FROM roster WHERE id <> $1) AS slowest_other
         FROM replicas WHERE id = $1",
    );
    let row: Option<CursorRow> = row.bind(id).fetch_optional(tx.sql()).await?;
    // A cursor from before a restored backup would confirm busts that the replica has never seen.
    let is_in_ledger = tx.standing(&report.applied).await? == Standing::Holds;
    let row = match row.filter(|_| is_in_ledger) {
        Some(row) if row.boot > report.boot.0 => return Ok(Reception::Superseded),
        Some(row) if row.boot == report.boot.0 && row.left_at.is_none() => row,
        _ => return Ok(Reception::MustRejoin),
    };
    let earlier = Seq(row.applied);
    let applied = report.applied.seq;
    if applied > earlier {
        note(tx, id, applied, DeliveryState::Confirmed, None).await?;
    }
    sqlx::query("UPDATE replicas SET applied = $1, heard_at = $2, pages = $3, bytes = $4, config = $5, horizon = $6 WHERE id = $7")
        .bind(applied.0)
        .bind(tx.millis())
        .bind(report.pages.cast_signed())
        .bind(report.bytes.cast_signed())
        .bind(&report.config)
        .bind(report.horizon_ms)
        .bind(id)
        .execute(tx.sql())
        .await?;
    if applied > earlier {
        let own = (row.role != ReplicaRole::Console.as_str()).then_some(applied.0);
        move_on(tx, own.into_iter().chain(row.slowest_other).min(), earlier..applied).await?;
    }
    Ok(Reception::Accepted)
}

/// Notes on each waiting receipt that the replica has moved from its stored cursor to `applied`.
pub(super) async fn note(
    tx: &mut Tx,
    id: &str,
    applied: Seq,
    state: DeliveryState,
    reason: Option<&str>,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO acknowledgements (bust, replica, at, state, excuse)
         SELECT seq, $1, $2, $3, $4 FROM busts
         WHERE inner_at IS NULL AND upstream_left = 0 AND fence_seq <= $5
           AND fence_seq > (SELECT applied FROM roster WHERE id = $1)
         ON CONFLICT DO NOTHING",
    )
    .bind(id)
    .bind(tx.millis())
    .bind(state.as_str())
    .bind(reason)
    .bind(applied.0)
    .execute(tx.sql())
    .await?;
    Ok(())
}

/// Moves on the busts that every replica on the roster has reached.
pub(super) async fn settle(tx: &mut Tx) -> Result<()> {
    let slowest: Option<i64> =
        sqlx::query_scalar("SELECT MIN(applied) FROM roster").fetch_one(tx.sql()).await?;
    move_on(tx, slowest, Seq(0)..Seq(0)).await
}

/// `passed` are the cursors that one replica has just left behind.
async fn move_on(tx: &mut Tx, slowest: Option<i64>, passed: Range<Seq>) -> Result<()> {
    let slowest = slowest.map_or(tx.head.seq, Seq);
    let mut moved = store::busts_where(
        "b.seq IN (SELECT seq FROM busts WHERE inner_at IS NULL AND upstream_left = 0 AND fence_seq <= ",
    );
    moved.bind(slowest.0).push(" UNION ALL SELECT seq FROM busts WHERE inner_at IS NULL AND fence_seq > ");
    moved.bind(passed.start.0).push(" AND fence_seq <= ").bind(passed.end.0);
    moved.push(
        " AND EXISTS (SELECT 1 FROM deliveries WHERE bust = busts.seq AND layer = 'edge' AND attempts > 0))",
    );
    let busts = store::load(tx.sql(), moved).await?;
    let step = |bust: &Tracked| {
        [if bust.progress.fence.seq <= slowest { Step::ReplicasReached } else { Step::ReplicaCaughtUp }]
    };
    store::advance(tx, busts, step).await.map(drop)
}
