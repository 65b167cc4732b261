//! Removes what is older than the retention, a small batch for each commit.
//!
//! The checkpoint moves first, and the chain is whole after it. A bust that still matters keeps its rows
//! behind the checkpoint, until a later pass finds that it no longer does.

use std::time::Duration;

use ledger::{Event, Ledger, Result, SYSTEM, Tx, database::Sql};
use model::Seq;

const BATCH: i64 = 500;
const INTERVAL: Duration = Duration::from_secs(3_600);
/// A replica that was heard from this lately is waited for, since passing it would empty it.
const FOLLOWING_MS: i64 = 60_000;

/// The events in a range that can go: not a withdrawal in force, or a bust that anything waits for.
const UNNEEDED: &str =
    " AND NOT EXISTS (SELECT 1 FROM withdrawals WHERE bust = e.seq AND restored_by IS NULL)
    AND NOT EXISTS (SELECT 1 FROM busts WHERE seq = e.seq AND confirmed_at IS NULL)
    AND NOT EXISTS (SELECT 1 FROM deliveries WHERE bust = e.seq AND stage <> 'done')
    AND NOT EXISTS (SELECT 1 FROM jobs j JOIN verifications v ON v.bust = j.subject WHERE j.subject = e.seq)";

pub async fn keep((ledger, retention): (Ledger, Duration)) -> Result<()> {
    loop {
        pass(&ledger, retention).await?;
        tokio::time::sleep(retention.min(INTERVAL)).await;
    }
}

async fn pass(ledger: &Ledger, retention: Duration) -> Result<()> {
    let before = chrono::Utc::now().timestamp_millis() - retention.as_millis() as i64;
    let mut after = Some(0);
    while let Some(from) = after {
        let began = std::time::Instant::now();
        after = ledger.write(move |tx| Box::pin(take_turn(tx, from, before))).await?;
        // Commands get the writer for at least half of the time.
        tokio::time::sleep(began.elapsed()).await;
    }
    ledger.write(move |tx| Box::pin(forget_history(tx, before))).await
}

#[derive(sqlx::FromRow)]
struct EventRow {
    seq: i64,
    at: i64,
    hash: String,
}

/// Looks at the next events after `from`, and returns the last of them unless none was old enough.
async fn take_turn(tx: &mut Tx, from: i64, before: i64) -> Result<Option<i64>> {
    let bounds = sqlx::query_as(
        "SELECT pruned, COALESCE((SELECT MIN(applied) FROM replicas WHERE left_at IS NULL AND heard_at > $1), seq) FROM ledger_head",
    );
    let (pruned, followed): (i64, i64) = bounds.bind(tx.millis() - FOLLOWING_MS).fetch_one(tx.sql()).await?;
    let next =
        sqlx::query_as("SELECT seq, at, hash FROM events WHERE seq > $1 AND seq < $2 ORDER BY seq LIMIT $3");
    let next: Vec<EventRow> = next.bind(from).bind(followed).bind(BATCH).fetch_all(tx.sql()).await?;
    let Some(EventRow { seq: last, hash, .. }) =
        next.into_iter().take_while(|event| event.at < before).last()
    else {
        return Ok(None);
    };

    if last > pruned {
        sqlx::query("UPDATE ledger_head SET pruned = $1, pruned_hash = $2")
            .bind(last)
            .bind(&hash)
            .execute(tx.sql())
            .await?;
        tx.append(SYSTEM, &Event::Pruned { through: Seq(last), hash }).await?;
    }
    let mut events = Sql::new("DELETE FROM events AS e WHERE seq > ");
    events.bind(from).push(" AND seq <= ").bind(last).push(UNNEEDED);
    events.run(tx.sql()).await?;
    for (table, bust) in [
        ("busts", "seq"),
        ("bust_names", "bust"),
        ("withdrawals", "bust"),
        ("deliveries", "bust"),
        ("delivery_plans", "bust"),
        ("verifications", "bust"),
        ("traces", "withdrawal"),
        ("trails", "withdrawal"),
        ("acknowledgements", "bust"),
        ("removals", "bust"),
    ] {
        let mut rows = Sql::new("DELETE FROM ");
        rows.push(table)
            .push(" AS t WHERE ")
            .push(bust)
            .push(" > ")
            .bind(from)
            .push(" AND ")
            .push(bust)
            .push(" <= ")
            .bind(last);
        rows.push(" AND NOT EXISTS (SELECT 1 FROM events e WHERE e.seq = t.").push(bust).push(")");
        rows.run(tx.sql()).await?;
    }
    Ok(Some(last))
}

async fn forget_history(tx: &mut Tx, before: i64) -> Result<()> {
    for statement in [
        "DELETE FROM outages WHERE incident IN (SELECT seq FROM incidents WHERE ended_at < $1)",
        "DELETE FROM notes WHERE incident IN (SELECT seq FROM incidents WHERE ended_at < $1)",
        "DELETE FROM incidents WHERE ended_at < $1",
        "DELETE FROM boots WHERE ended_at < $1 AND seq NOT IN (SELECT boot FROM replicas)",
    ] {
        sqlx::query(statement).bind(before).execute(tx.sql()).await?;
    }
    Ok(())
}
