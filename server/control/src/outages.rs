//! Outages in the ledger: one row each, and an event when it begins and when it ends.

mod monitor;
mod timeline;

use model::{Caller, ListQuery, Listing, Outage, SiteName, Time, bad_cursor, page_size};
use sqlx::FromRow;

pub(crate) use monitor::watch;

use crate::{
    Control, Result,
    database::{Connection, Sql, millis, parsed, time},
    ledger::{Event, SYSTEM, Tx},
};

/// Brings an outage's row up to date. Recording the same state twice changes nothing.
async fn record(tx: &mut Tx, replica_id: &str, outage: &Outage) -> Result<()> {
    let known: Option<(Option<i64>, i64)> =
        sqlx::query_as("SELECT ended_at, end_unknown FROM outages WHERE id = $1")
            .bind(&outage.id)
            .fetch_optional(tx.sql())
            .await?;
    if known.is_none() {
        let began = Event::OutageBegan {
            outage: outage.id.clone(),
            dependency: outage.dependency,
            replica: replica_id.to_owned(),
            at: outage.started_at,
            cause: outage.cause.clone(),
        };
        let seq = tx.append(SYSTEM, &began).await?;
        sqlx::query(
            "INSERT INTO outages (id, seq, dependency, site, target, replica, started_at, end_unknown, cause, failures)
             VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $8, 0)",
        )
        .bind(&outage.id)
        .bind(seq.0)
        .bind(outage.dependency.as_str())
        .bind(outage.site.as_ref().map(SiteName::as_str))
        .bind(outage.target.as_deref())
        .bind(replica_id)
        .bind(millis(outage.started_at))
        .bind(outage.cause.replace('\0', ""))
        .execute(tx.sql())
        .await?;
    }
    sqlx::query("UPDATE outages SET failures = $1 WHERE id = $2")
        .bind(outage.failures)
        .bind(&outage.id)
        .execute(tx.sql())
        .await?;
    // An end that was only guessed gives way to the real one.
    let may_end = known.is_none_or(|(ended_at, end_unknown)| {
        ended_at.is_none() || (end_unknown != 0 && !outage.end_unknown)
    });
    match outage.ended_at {
        Some(at) if may_end => end(tx, &outage.id, at, outage.failures, outage.end_unknown).await,
        _ => Ok(()),
    }
}

async fn end(tx: &mut Tx, id: &str, at: Time, failures: i64, end_unknown: bool) -> Result<()> {
    tx.append(SYSTEM, &Event::OutageEnded { outage: id.to_owned(), at, failures, end_unknown }).await?;
    sqlx::query("UPDATE outages SET ended_at = $1, end_unknown = $2 WHERE id = $3")
        .bind(millis(at))
        .bind(i64::from(end_unknown))
        .bind(id)
        .execute(tx.sql())
        .await?;
    Ok(())
}

/// Ends the outages of a replica that has stopped watching them.
pub(crate) async fn close_as_unknown(tx: &mut Tx, replica_id: &str, last_heard: Time) -> Result<()> {
    let open: Vec<(String, i64, i64)> = sqlx::query_as(
        "SELECT id, started_at, failures FROM outages WHERE ended_at IS NULL AND replica = $1",
    )
    .bind(replica_id)
    .fetch_all(tx.sql())
    .await?;
    for (id, started_at, failures) in open {
        end(tx, &id, last_heard.max(time(started_at)), failures, true).await?;
    }
    Ok(())
}

#[derive(FromRow)]
struct OutageRow {
    id: String,
    seq: i64,
    dependency: String,
    site: Option<String>,
    target: Option<String>,
    name: String,
    started_at: i64,
    ended_at: Option<i64>,
    end_unknown: i64,
    cause: String,
    failures: i64,
}

/// The outages that concern a site, or all. The caller adds conditions.
fn select(site: Option<&SiteName>) -> Sql {
    let mut sql = Sql::new(
        "SELECT o.id, o.seq, o.dependency, o.site, o.target, r.name, o.started_at, o.ended_at, o.end_unknown,
             o.cause, o.failures
         FROM outages o JOIN replicas r ON r.id = o.replica WHERE 1 = 1",
    );
    if let Some(site) = site {
        sql.push(" AND (o.site IS NULL OR o.site = ").bind(site.as_str()).push(")");
    }
    sql
}

/// The latest `limit` outages that a query finds.
async fn latest(connection: &mut Connection, mut sql: Sql, limit: usize) -> Result<Listing<Outage>> {
    sql.push(" ORDER BY o.started_at DESC, o.seq DESC LIMIT ").bind(limit as i64 + 1);
    let rows = Listing::window(sql.rows(connection).await?, limit, |row: &OutageRow| {
        format!("{}.{}", row.started_at, row.seq)
    });
    let outage = |row: OutageRow| {
        Ok(Outage {
            id: row.id,
            dependency: parsed(&row.dependency)?,
            site: row.site.as_deref().map(parsed).transpose()?,
            target: row.target,
            replica: row.name,
            started_at: time(row.started_at),
            ended_at: row.ended_at.map(time),
            end_unknown: row.end_unknown != 0,
            cause: row.cause,
            failures: row.failures,
        })
    };
    Ok(Listing { items: rows.items.into_iter().map(outage).collect::<Result<_>>()?, next: rows.next })
}

pub(crate) async fn open(connection: &mut Connection, site: Option<&SiteName>) -> Result<Vec<Outage>> {
    let mut sql = select(site);
    sql.push(" AND o.ended_at IS NULL");
    Ok(latest(connection, sql, 100).await?.items)
}

impl Control {
    /// The latest to begin comes first.
    pub async fn outages(&self, caller: &Caller, query: &ListQuery) -> Result<Listing<Outage>> {
        let limit = page_size(query.limit)?;
        let mut sql = select(self.site_filter(caller, query.site.as_ref())?.as_ref());
        if let Some(cursor) = &query.cursor {
            let position = cursor
                .split_once('.')
                .and_then(|(at, seq)| Some((at.parse::<i64>().ok()?, seq.parse::<i64>().ok()?)));
            let (started_at, seq) = position.ok_or_else(|| bad_cursor(cursor))?;
            sql.push(" AND (o.started_at, o.seq) < (").bind(started_at).push(", ").bind(seq).push(")");
        }
        self.database.watched(async { latest(&mut *self.database.snapshot().await?, sql, limit).await }).await
    }
}
