//! The roster: which replicas a receipt must wait for, and how far each has come.

pub mod cursors;
mod patrol;

use std::collections::HashMap;

use chrono::{TimeDelta, Utc};
use ledger::{
    Event, Result, SYSTEM, Tx,
    database::{Connection, millis, parsed, time},
    leases,
};
use model::{Caller, Code, DeliveryState, Replica, ReplicaRole, ReplicaState, Seq};
use sqlx::FromRow;

use crate::{input, outages};

pub use patrol::patrol;

/// Three missed heartbeats.
const SILENT_AFTER: TimeDelta = TimeDelta::seconds(7);
/// How long a stopped replica stays in the list.
const STOPPED_SHOWN_FOR: TimeDelta = TimeDelta::days(1);

/// A replica that is still on the roster keeps its cursor: it acknowledges once it has emptied itself.
pub async fn enter(tx: &mut Tx, id: &str, name: &str, role: ReplicaRole) -> Result<Seq> {
    let version = env!("CARGO_PKG_VERSION");
    end_boot(tx, id).await?;
    let joined =
        Event::ReplicaJoined { replica: id.to_owned(), name: name.to_owned(), version: version.to_owned() };
    let (boot, now) = (tx.append(SYSTEM, &joined).await?, tx.millis());
    sqlx::query(
        "INSERT INTO replicas (id, name, role, version, boot, applied, heard_at, config, pages, bytes)
         VALUES ($1, $2, $3, $4, $5, $5, $6, '', 0, 0)
         ON CONFLICT (id) DO UPDATE SET name = $2, role = $3, version = $4, boot = $5, heard_at = $6, left_at = NULL,
             applied = CASE WHEN replicas.left_at IS NULL THEN replicas.applied ELSE $5 END",
    )
    .bind(id)
    .bind(name)
    .bind(role.as_str())
    .bind(version)
    .bind(boot.0)
    .bind(now)
    .execute(tx.sql())
    .await?;
    sqlx::query("INSERT INTO boots (seq, replica, started_at) VALUES ($1, $2, $3)")
        .bind(boot.0)
        .bind(id)
        .bind(now)
        .execute(tx.sql())
        .await?;
    Ok(boot)
}

/// Closes what a replica's last boot left open, at the time it was last heard from.
async fn end_boot(tx: &mut Tx, id: &str) -> Result<()> {
    let last: Option<(i64, i64)> =
        sqlx::query_as("SELECT boot, heard_at FROM replicas WHERE id = $1 AND left_at IS NULL")
            .bind(id)
            .fetch_optional(tx.sql())
            .await?;
    let Some((boot, heard_at)) = last else { return Ok(()) };
    sqlx::query("UPDATE boots SET ended_at = $1 WHERE seq = $2")
        .bind(heard_at)
        .bind(boot)
        .execute(tx.sql())
        .await?;
    leases::revoke_all(tx, id).await?;
    outages::close_as_unknown(tx, id, time(heard_at)).await
}

async fn leave(tx: &mut Tx, id: &str, attested_by: Option<&str>) -> Result<()> {
    let reason = attested_by.map_or_else(
        || "It shut down before it acknowledged.".to_owned(),
        |actor| format!("It did not acknowledge. {actor} attested that it is stopped."),
    );
    cursors::note(tx, id, Seq::MAX, DeliveryState::Stopped, Some(&reason)).await?;
    end_boot(tx, id).await?;
    let left = Event::ReplicaLeft { replica: id.to_owned(), attested: attested_by.is_some() };
    tx.append(attested_by.unwrap_or(SYSTEM), &left).await?;
    sqlx::query("UPDATE replicas SET left_at = $1 WHERE id = $2")
        .bind(tx.millis())
        .bind(id)
        .execute(tx.sql())
        .await?;
    cursors::settle(tx).await
}

/// Takes a silent replica off the roster, on the caller's word that it serves nobody.
pub(crate) async fn attest_stopped(tx: &mut Tx, caller: &Caller, id_or_name: &str) -> Result<()> {
    if caller.site.is_some() {
        let cause = "A replica serves every site, and this token is for one.";
        return Err(Code::Forbidden.because(cause, "Use a token for all sites.").into());
    }
    let wanted = input::line("replica", id_or_name, 255)?;
    let mut named = list(tx.sql()).await?;
    named.retain(|replica| {
        replica.state != ReplicaState::Stopped && (replica.id == wanted || replica.name == wanted)
    });
    let silent: Vec<_> = named.iter().filter(|replica| replica.state == ReplicaState::Silent).collect();
    let refusal = match silent[..] {
        [replica] => return leave(tx, &replica.id, Some(&caller.actor)).await,
        [] if named.is_empty() => Code::NotFound.because(
            format!("No replica {wanted:?} is on the roster."),
            "Take its id or name from the list of replicas.",
        ),
        [] => Code::Conflict.because(
            format!(
                "The replica {wanted} was heard from in the last {} seconds.",
                SILENT_AFTER.num_seconds()
            ),
            "Stop it, and try again once it shows as silent.",
        ),
        _ => Code::Conflict
            .because(format!("Several silent replicas are named {wanted}."), "Name one by its id."),
    };
    Err(refusal.into())
}

#[derive(FromRow)]
struct ReplicaRow {
    id: String,
    name: String,
    role: String,
    version: String,
    config: String,
    started_at: i64,
    heard_at: i64,
    applied: i64,
    left_at: Option<i64>,
    lag: i64,
    pages: i64,
    bytes: i64,
}

pub(crate) async fn list(connection: &mut Connection) -> Result<Vec<Replica>> {
    let now = Utc::now();
    let rows: Vec<ReplicaRow> = sqlx::query_as(
        "SELECT r.id, r.name, r.role, r.version, r.config, boots.started_at, r.heard_at, r.applied, r.left_at, r.pages, r.bytes,
             (SELECT COUNT(*) FROM busts WHERE inner_at IS NULL AND fence_seq > r.applied) AS lag
         FROM replicas r JOIN boots ON boots.seq = r.boot WHERE r.left_at IS NULL OR r.left_at > $1 ORDER BY r.boot",
    )
    .bind(millis(now - STOPPED_SHOWN_FOR))
    .fetch_all(connection)
    .await?;

    // In a tie, the config of the replica that started last is taken for the intended one.
    let running = || rows.iter().filter(|row| row.left_at.is_none()).map(|row| row.config.as_str());
    let mut votes = HashMap::<&str, usize>::new();
    running().for_each(|config| *votes.entry(config).or_default() += 1);
    let usual = running().max_by_key(|config| votes[config]).map(str::to_owned);

    let replica = |row: ReplicaRow| {
        Ok(Replica {
            state: match row.left_at {
                Some(_) => ReplicaState::Stopped,
                None if now - time(row.heard_at) > SILENT_AFTER => ReplicaState::Silent,
                None => ReplicaState::Live,
            },
            lag: if row.left_at.is_some() { 0 } else { row.lag },
            has_drifted: row.left_at.is_none() && usual.as_ref() != Some(&row.config),
            id: row.id,
            name: row.name,
            role: parsed(&row.role)?,
            version: row.version,
            config: row.config,
            booted_at: time(row.started_at),
            heard_at: time(row.heard_at),
            cursor: Seq(row.applied),
            pages: row.pages,
            bytes: row.bytes,
        })
    };
    let mut replicas: Vec<_> = rows.into_iter().map(replica).collect::<Result<_>>()?;
    replicas.sort_by_key(|replica| (replica.state == ReplicaState::Stopped, replica.name.clone()));
    Ok(replicas)
}

/// Does nothing if a later boot has taken this one's place.
pub async fn leave_cleanly(tx: &mut Tx, id: &str, boot: Seq) -> Result<()> {
    let is_ours =
        sqlx::query("UPDATE replicas SET heard_at = $1 WHERE id = $2 AND boot = $3 AND left_at IS NULL");
    let is_ours = is_ours.bind(tx.millis()).bind(id).bind(boot.0).execute(tx.sql()).await?;
    if is_ours.rows_affected() == 0 { Ok(()) } else { leave(tx, id, None).await }
}
