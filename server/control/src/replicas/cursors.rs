//! Replicas' cursors, and the busts that they settle.

use model::{DeliveryState, Seq};

use crate::{
    Result,
    database::Sql,
    deliveries,
    ledger::{Cursor, Standing, Tx},
};

/// Where a replica stands, as it reports.
pub(super) struct Report {
    pub boot: Seq,
    pub applied: Cursor,
    pub config: String,
    pub horizon_ms: Option<i64>,
    pub pages: u64,
    pub bytes: u64,
}

pub(super) enum Heard {
    Yes,
    /// It was attested as stopped, or the ledger is not the one that it followed.
    MustRejoin,
    /// Another process has joined under this replica's identity.
    Superseded,
}

pub(super) async fn acknowledge(tx: &mut Tx, id: &str, report: &Report) -> Result<Heard> {
    let row: Option<(i64, i64, Option<i64>)> =
        sqlx::query_as("SELECT boot, applied, left_at FROM replicas WHERE id = $1")
            .bind(id)
            .fetch_optional(tx.sql())
            .await?;
    // A cursor from before a restored backup would confirm busts that the replica has never seen.
    let is_in_ledger = tx.standing(&report.applied).await? == Standing::Holds;
    let earlier = match row {
        Some((boot, ..)) if is_in_ledger && boot > report.boot.0 => return Ok(Heard::Superseded),
        Some((boot, applied, None)) if is_in_ledger && boot == report.boot.0 => Seq(applied),
        _ => return Ok(Heard::MustRejoin),
    };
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
        settle(tx).await?;
        deliveries::purge_edges_again(tx, earlier, applied).await?;
    }
    Ok(Heard::Yes)
}

/// Notes on each waiting receipt that the replica has moved from its stored cursor to `applied`.
pub(super) async fn note(
    tx: &mut Tx,
    id: &str,
    applied: Seq,
    state: DeliveryState,
    excuse: Option<&str>,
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
    .bind(excuse)
    .bind(applied.0)
    .execute(tx.sql())
    .await?;
    Ok(())
}

/// Moves on the busts that every replica on the roster has reached.
pub(crate) async fn settle(tx: &mut Tx) -> Result<()> {
    let mut reached = finish_inner_layers(tx);
    reached
        .push(" AND fence_seq <= COALESCE((SELECT MIN(applied) FROM roster), ")
        .bind(tx.head.seq.0)
        .push(")");
    move_on(tx, reached).await
}

/// The start of a statement for [`move_on`], up to the condition on the replicas.
pub(super) fn finish_inner_layers(tx: &Tx) -> Sql {
    let mut sql = Sql::new("UPDATE busts SET inner_at = ");
    sql.bind(tx.millis()).push(
        ", confirmed_at = CASE WHEN edges_left = 0 THEN $1 END WHERE inner_at IS NULL AND upstream_left = 0",
    );
    sql
}

/// Confirms those of the busts that have no edge, and sends the others to theirs.
pub(super) async fn move_on(tx: &mut Tx, mut finished: Sql) -> Result<()> {
    finished.push(" RETURNING seq, edges_left");
    let busts: Vec<(i64, i64)> = finished.rows(tx.sql()).await?;
    let (confirmed, with_edges): (Vec<_>, Vec<_>) = busts.into_iter().partition(|(_, edges)| *edges == 0);
    crate::busts::note_confirmed(tx, confirmed.into_iter().map(|(seq, _)| Seq(seq)).collect()).await?;
    deliveries::make_edges_due(tx, &with_edges.into_iter().map(|(seq, _)| seq).collect::<Vec<_>>()).await
}
