//! Outages: spans in which one replica could not use one dependency.

mod incidents;
pub mod monitor;
mod recording;
mod timeline;

use ledger::{
    Result,
    database::{Connection, Database, Sql, parsed, time},
};
use model::{Caller, ListQuery, Listing, Outage, Seq, SiteName, bad_cursor, page_size};
use sqlx::FromRow;

pub(crate) use incidents::add_note;

pub(crate) use recording::{Sighting, close_as_unknown, end, end_quiet_incidents, record};

use crate::sites::Sites;

/// Counts the busts that the outage `o` delayed. A target's outage begins with the failure of a bust
/// that came before it, so there the deliveries tell.
const DELAYED: &str = "CASE
    WHEN o.dependency IN ('bus', 'database', 'replica') THEN
        (SELECT COUNT(*) FROM busts b WHERE b.at >= o.started_at AND b.at <= COALESCE(o.ended_at, 9223372036854775807))
    WHEN o.dependency = 'target' THEN
        (SELECT COUNT(*) FROM busts b JOIN deliveries d ON d.bust = b.seq AND d.target = o.target
         WHERE b.at >= o.started_at - 60000 AND b.at <= COALESCE(o.ended_at, 9223372036854775807) AND b.site = o.site
           AND d.last_error IS NOT NULL AND COALESCE(d.acknowledged_at, o.started_at) >= o.started_at)
    ELSE 0 END";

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
    delayed: i64,
    incident: i64,
}

/// The outages that concern a site, or all. The caller adds conditions.
fn select(site: Option<&SiteName>) -> Sql {
    let mut sql = Sql::new(
        "SELECT o.id, o.seq, o.dependency, o.site, o.target, r.name, o.started_at, o.ended_at, o.end_unknown,
             o.cause, o.failures, o.incident, COALESCE(o.delayed, ",
    );
    sql.push(DELAYED).push(") AS delayed FROM outages o JOIN replicas r ON r.id = o.replica WHERE 1 = 1");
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
            delayed_busts: row.delayed,
            incident: Seq(row.incident),
        })
    };
    Ok(Listing { items: rows.items.into_iter().map(outage).collect::<Result<_>>()?, next: rows.next })
}

pub(crate) async fn open(connection: &mut Connection, site: Option<&SiteName>) -> Result<Vec<Outage>> {
    let mut sql = select(site);
    sql.push(" AND o.ended_at IS NULL");
    Ok(latest(connection, sql, 100).await?.items)
}

pub struct OutageReader {
    pub database: Database,
    pub sites: Sites,
    pub has_bus: bool,
}

impl OutageReader {
    /// The latest to begin comes first.
    pub async fn list(&self, caller: &Caller, query: &ListQuery) -> Result<Listing<Outage>> {
        let limit = page_size(query.limit)?;
        let mut sql = select(self.sites.filter(caller, query.site.as_ref())?.as_ref());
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
