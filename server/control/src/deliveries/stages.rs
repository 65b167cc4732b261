//! Moves deliveries from one stage to the next.

use std::time::Duration;

use chrono::{DurationRound, TimeDelta};
use model::{Layer, Seq};

use crate::{
    Result, Target,
    database::{Sql, VALUES_PER_LIST, millis},
    ledger::{Bust, Event, SYSTEM, Tx},
    replicas,
};

/// Longer than an answer is on its way, and than a shield takes to hear of a purge.
const SECOND_PURGE_AFTER: TimeDelta = TimeDelta::seconds(2);

/// The start of a statement that makes deliveries begin a new round now. The caller adds conditions.
fn start_over(tx: &Tx, stage: &'static str) -> Sql {
    let mut sql = Sql::new("UPDATE deliveries SET round = round + 1, sent = 0, refused = 0, stage = ");
    sql.bind(stage).push(", next_try_at = ").bind(tx.millis()).push(" WHERE stage = 'early'");
    sql
}

/// Every layer inside the edges has acknowledged these busts.
pub(crate) async fn make_edges_due(tx: &mut Tx, busts: &[i64]) -> Result<()> {
    for busts in busts.chunks(VALUES_PER_LIST) {
        let mut sql = start_over(tx, "due");
        sql.push(" AND bust IN (").each(busts, |list, bust| {
            list.bind(*bust);
        });
        sql.push(")");
        sql.run(tx.sql()).await?;
    }
    Ok(())
}

/// A replica has moved from `from` to `to`. Late busts in between may have left its old pages at the edge.
pub(crate) async fn purge_edges_again(tx: &mut Tx, from: Seq, to: Seq) -> Result<()> {
    let mut sql = start_over(tx, "early");
    sql.push(" AND layer = 'edge' AND attempts > 0 AND bust IN (SELECT seq FROM busts WHERE inner_at IS NULL AND fence_seq > ");
    sql.bind(from.0).push(" AND fence_seq <= ").bind(to.0).push(")");
    sql.run(tx.sql()).await
}

/// Rounded up to a second, so that the second purges of several busts share a call.
fn repeat_time(tx: &Tx, delay: TimeDelta) -> Option<i64> {
    tx.now.checked_add_signed(delay)?.duration_round_up(TimeDelta::seconds(1)).ok().map(millis)
}

/// A round has sent all of its items. `longest_fetch` is how long the origin may take to answer.
pub(super) async fn complete(
    tx: &mut Tx,
    seq: Seq,
    bust: &Bust,
    target: &Target,
    stage: &str,
    longest_fetch: Duration,
) -> Result<()> {
    let (next_stage, next_try_at) = match (stage, target.layer) {
        ("early", _) => ("early", None),
        ("due", Layer::Edge) => ("repeat", repeat_time(tx, SECOND_PURGE_AFTER)),
        // It may have been fetching the old page during the purge, and have stored it since.
        ("due", _) if target.second_purge_after(&[], longest_fetch).is_some() => {
            ("repeat", TimeDelta::from_std(longest_fetch).ok().and_then(|delay| repeat_time(tx, delay)))
        }
        _ => ("done", None),
    };
    // Another edge may stand in front of this one, and each stands in front of an upstream.
    if matches!((stage, target.layer), ("due", Layer::Edge) | ("repeat", Layer::Upstream)) {
        sqlx::query(
            "UPDATE deliveries SET stage = 'repeat', next_try_at = $1, round = round + 1, sent = 0
             WHERE bust = $2 AND layer = 'edge' AND stage IN ('repeat', 'done') AND excuse IS NULL AND failures = 0",
        )
        .bind(repeat_time(tx, SECOND_PURGE_AFTER))
        .bind(seq.0)
        .execute(tx.sql())
        .await?;
    }
    let counts = stage == "due";
    sqlx::query(
        "UPDATE deliveries SET stage = $1, next_try_at = $2, round = round + 1, sent = 0,
             acknowledged_at = COALESCE(acknowledged_at, $3)
         WHERE bust = $4 AND target = $5",
    )
    .bind(next_stage)
    .bind(next_try_at)
    .bind(counts.then_some(tx.millis()))
    .bind(seq.0)
    .bind(&target.name)
    .execute(tx.sql())
    .await?;

    if target.layer == Layer::Upstream {
        let Bust { site, selection, mode, .. } = bust.clone();
        let fence = tx
            .append(
                SYSTEM,
                &Event::UpstreamCleared { bust: seq, target: target.name.clone(), site, selection, mode },
            )
            .await?;
        sqlx::query("UPDATE busts SET fence_seq = $1, fence_at = $2 WHERE seq = $3")
            .bind(fence.0)
            .bind(tx.millis())
            .bind(seq.0)
            .execute(tx.sql())
            .await?;
    }
    if counts { stop_waiting_for(tx, seq, &target.name, target.layer.as_str()).await } else { Ok(()) }
}

/// Ends a delivery without sending it. Returns false if it was not open.
pub(super) async fn excuse(tx: &mut Tx, seq: Seq, target: &str, excuse: &str) -> Result<bool> {
    let open: Option<(String, Option<i64>)> = sqlx::query_as(
        "UPDATE deliveries SET stage = 'done', next_try_at = NULL, round = round + 1, refused = 0, excuse = $1
         WHERE bust = $2 AND target = $3 AND stage <> 'done' RETURNING layer, acknowledged_at",
    )
    .bind(excuse)
    .bind(seq.0)
    .bind(target)
    .fetch_optional(tx.sql())
    .await?;
    // Nothing waits for a second purge.
    let Some((layer, None)) = open else { return Ok(open.is_some()) };
    if layer == Layer::Upstream.as_str() {
        // A new event for the replicas to reach, so that the receipt shows each one's acknowledgement.
        let fence =
            tx.append(SYSTEM, &Event::UpstreamSkipped { bust: seq, target: target.to_owned() }).await?;
        sqlx::query("UPDATE busts SET fence_seq = $1 WHERE seq = $2")
            .bind(fence.0)
            .bind(seq.0)
            .execute(tx.sql())
            .await?;
    }
    stop_waiting_for(tx, seq, target, &layer).await.map(|()| true)
}

async fn stop_waiting_for(tx: &mut Tx, seq: Seq, target: &str, layer: &str) -> Result<()> {
    if layer == Layer::Edge.as_str() {
        let confirmed_at: Option<i64> = sqlx::query_scalar(
            "UPDATE busts SET edges_left = edges_left - 1,
                 confirmed_at = CASE WHEN edges_left = 1 AND inner_at IS NOT NULL THEN $1 END
             WHERE seq = $2 RETURNING confirmed_at",
        )
        .bind(tx.millis())
        .bind(seq.0)
        .fetch_one(tx.sql())
        .await?;
        return crate::busts::note_confirmed(tx, Vec::from_iter(confirmed_at.map(|_| seq))).await;
    }
    if target == Target::WITHDRAW_HOOK {
        let mut others = start_over(tx, "due");
        others.push(" AND layer = 'upstream' AND bust = ").bind(seq.0);
        others.run(tx.sql()).await?;
    }
    sqlx::query("UPDATE busts SET upstream_left = upstream_left - 1 WHERE seq = $1")
        .bind(seq.0)
        .execute(tx.sql())
        .await?;
    replicas::settle(tx).await
}
