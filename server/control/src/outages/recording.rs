//! Outages in the ledger: one row each, and an event when it begins and when it ends.

use chrono::TimeDelta;
use ledger::{
    Event, Result, SYSTEM, Tx,
    database::{Sql, millis, time},
    secret::random_id,
};
use model::{Dependency, Seq, SiteName, Time, subject};
use serde::{Deserialize, Serialize};

use super::DELAYED;
use crate::{alerts, revisions};

/// An incident outlasts its outages by this long, so that a flapping dependency makes one.
const INCIDENT_GRACE: TimeDelta = TimeDelta::seconds(10);

const ALERT_AGAIN_AFTER: TimeDelta = TimeDelta::minutes(10);

/// An outage, as whoever saw it knows it so far.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub id: String,
    pub dependency: Dependency,
    pub site: Option<SiteName>,
    pub target: Option<String>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub end_unknown: bool,
    pub cause: String,
    pub failures: i64,
}

impl Sighting {
    pub fn new(dependency: Dependency, started_at: Time, cause: String) -> Self {
        let id = random_id();
        Self {
            id,
            dependency,
            site: None,
            target: None,
            started_at,
            ended_at: None,
            end_unknown: false,
            cause,
            failures: 1,
        }
    }
}

/// Brings an outage's row up to date, and returns whether it is new. A repeat changes nothing.
pub(crate) async fn record(tx: &mut Tx, replica_id: &str, seen: &Sighting) -> Result<bool> {
    let known: Option<(Option<i64>, i64)> =
        sqlx::query_as("UPDATE outages SET failures = $1 WHERE id = $2 RETURNING ended_at, end_unknown")
            .bind(seen.failures)
            .bind(&seen.id)
            .fetch_optional(tx.sql())
            .await?;
    if known.is_none() {
        begin(tx, replica_id, seen).await?;
    }
    // An end that was only guessed gives way to what the replica itself knows.
    let (is_open, was_guessed) =
        known.map_or((true, false), |(ended_at, end_unknown)| (ended_at.is_none(), end_unknown != 0));
    match seen.ended_at {
        Some(at) if is_open || (was_guessed && !seen.end_unknown) => {
            end(tx, &seen.id, at, seen.end_unknown).await?
        }
        None if was_guessed => {
            let reopen = sqlx::query(
                "UPDATE outages SET ended_at = NULL, end_unknown = 0, delayed = NULL WHERE id = $1",
            );
            reopen.bind(&seen.id).execute(tx.sql()).await?;
            tx.append(SYSTEM, &Event::OutageResumed { outage: seen.id.clone() }).await?;
            revisions::outages_changed(tx, seen.started_at).await?;
        }
        _ => {}
    }
    Ok(known.is_none())
}

async fn begin(tx: &mut Tx, replica_id: &str, seen: &Sighting) -> Result<()> {
    let Sighting { id, dependency, site, target, started_at, .. } = seen;
    let cause = seen.cause.replace('\0', "");
    let began = Event::OutageBegan {
        outage: id.clone(),
        dependency: *dependency,
        replica: replica_id.to_owned(),
        at: *started_at,
        cause: cause.clone(),
    };
    let seq = tx.append(SYSTEM, &began).await?;
    let incident = incident_of(tx, replica_id, seen, seq).await?;
    sqlx::query(
        "INSERT INTO outages (id, seq, dependency, site, target, replica, started_at, end_unknown, cause, failures, incident)
         VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $8, $9, $10)",
    )
    .bind(id)
    .bind(seq.0)
    .bind(dependency.as_str())
    .bind(site.as_ref().map(SiteName::as_str))
    .bind(target.as_deref())
    .bind(replica_id)
    .bind(millis(*started_at))
    .bind(cause)
    .bind(seen.failures)
    .bind(incident).execute(tx.sql()).await?;
    revisions::outages_changed(tx, *started_at).await
}

/// The open incident; or, for an outage that is filled in late, a past one that it overlaps; or a new one.
async fn incident_of(tx: &mut Tx, replica_id: &str, seen: &Sighting, seq: Seq) -> Result<i64> {
    let known = sqlx::query_scalar(
        "SELECT seq FROM incidents WHERE ended_at IS NULL OR (ended_at >= $1 AND started_at <= $2) ORDER BY seq LIMIT 1",
    )
    .bind(millis(seen.started_at))
    .bind(seen.ended_at.map(millis))
    .fetch_optional(tx.sql())
    .await?;
    let (incident, verb) = match known {
        Some(incident) if !widens_an_old_incident(tx, incident, seen).await? => return Ok(incident),
        Some(incident) => (incident, "widened"),
        None => {
            let open = sqlx::query("INSERT INTO incidents (seq, started_at) VALUES ($1, $2)");
            open.bind(seq.0).bind(millis(seen.started_at)).execute(tx.sql()).await?;
            (seq.0, "opened")
        }
    };
    let replica: Option<String> = sqlx::query_scalar("SELECT name FROM replicas WHERE id = $1")
        .bind(replica_id)
        .fetch_optional(tx.sql())
        .await?;
    let what = subject(seen.dependency, seen.site.as_ref(), seen.target.as_deref());
    let text = format!(
        "Incident {incident} {verb}: {what} on {}: {}.",
        replica.unwrap_or_default(),
        seen.cause.replace('\0', "")
    );
    alerts::raise(tx, &text).await.map(|()| incident)
}

/// One forgotten outage must not silence the alerts on everything else.
async fn widens_an_old_incident(tx: &mut Tx, incident: i64, seen: &Sighting) -> Result<bool> {
    let query = sqlx::query(
        "SELECT 1 FROM incidents WHERE seq = $1 AND ended_at IS NULL AND started_at < $2
           AND NOT EXISTS (SELECT 1 FROM outages WHERE incident = $1 AND dependency = $3 AND (ended_at IS NULL OR ended_at >= $2))",
    );
    let query = query.bind(incident).bind(millis(tx.now - ALERT_AGAIN_AFTER)).bind(seen.dependency.as_str());
    Ok(query.fetch_optional(tx.sql()).await?.is_some())
}

pub(crate) async fn end(tx: &mut Tx, id: &str, at: Time, end_unknown: bool) -> Result<()> {
    let (failures, started_at) = sqlx::query_as(
        "UPDATE outages SET ended_at = $1, end_unknown = $2 WHERE id = $3 RETURNING failures, started_at",
    )
    .bind(millis(at))
    .bind(i64::from(end_unknown))
    .bind(id)
    .fetch_one(tx.sql())
    .await?;
    let mut count = Sql::new("UPDATE outages AS o SET delayed = ");
    count.push(DELAYED).push(" WHERE id = ").bind(id);
    count.run(tx.sql()).await?;
    tx.append(SYSTEM, &Event::OutageEnded { outage: id.to_owned(), at, failures, end_unknown }).await?;
    revisions::outages_changed(tx, time(started_at)).await
}

/// Ends the outages that a replica saw and has stopped watching.
pub(crate) async fn close_as_unknown(tx: &mut Tx, replica_id: &str, last_heard: Time) -> Result<()> {
    let open: Vec<(String, i64)> =
        sqlx::query_as("SELECT id, started_at FROM outages WHERE ended_at IS NULL AND replica = $1 AND dependency <> 'replica'")
            .bind(replica_id)
            .fetch_all(tx.sql())
            .await?;
    for (id, started_at) in open {
        end(tx, &id, last_heard.max(time(started_at)), true).await?;
    }
    Ok(())
}

#[derive(sqlx::FromRow)]
struct QuietRow {
    incident: i64,
    started_at: i64,
    ended_at: i64,
    outages: i64,
}

pub(crate) async fn end_quiet_incidents(tx: &mut Tx) -> Result<()> {
    let quiet: Vec<QuietRow> = sqlx::query_as(
        "SELECT i.seq AS incident, MIN(o.started_at) AS started_at, MAX(o.ended_at) AS ended_at, COUNT(*) AS outages
         FROM incidents i JOIN outages o ON o.incident = i.seq
         WHERE i.ended_at IS NULL AND NOT EXISTS (SELECT 1 FROM outages WHERE ended_at IS NULL)
         GROUP BY i.seq HAVING MAX(o.ended_at) < $1",
    )
    .bind(millis(tx.now - INCIDENT_GRACE))
    .fetch_all(tx.sql())
    .await?;
    for QuietRow { incident, started_at, ended_at, outages } in quiet {
        let end = sqlx::query("UPDATE incidents SET started_at = $1, ended_at = $2 WHERE seq = $3");
        end.bind(started_at).bind(ended_at).bind(incident).execute(tx.sql()).await?;
        let seconds = (ended_at - started_at) / 1_000;
        alerts::raise(tx, &format!("Incident {incident} ended after {seconds} s. Outages in it: {outages}."))
            .await?;
    }
    Ok(())
}
