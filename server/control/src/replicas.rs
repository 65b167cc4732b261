//! The roster: which replicas a receipt must wait for, and how far each has come.

mod follower;

use chrono::{TimeDelta, Utc};
use model::{Caller, Code, Replica, ReplicaState, Seq};
use sqlx::FromRow;

pub(crate) use follower::{Follower, Following};

use crate::{
    Control, Result,
    database::{Connection, time},
    input,
    ledger::{Event, SYSTEM, Tx},
    outages,
};

/// Five missed heartbeats.
const SILENT_AFTER: TimeDelta = TimeDelta::seconds(10);
/// How long a stopped replica stays in the list.
const STOPPED_SHOWN_FOR: TimeDelta = TimeDelta::days(1);

/// Puts a replica on the roster at the ledger's head. It must serve no page from before that.
async fn join(tx: &mut Tx, id: &str, name: &str) -> Result<Seq> {
    let version = env!("CARGO_PKG_VERSION");
    let joined =
        Event::ReplicaJoined { replica: id.to_owned(), name: name.to_owned(), version: version.to_owned() };
    end_boot(tx, id).await?;
    let (boot, now) = (tx.append(SYSTEM, &joined).await?, tx.millis());
    // A boot after a crash stands in for the one before it.
    note_acknowledgements(tx, id, boot, None).await?;
    sqlx::query(
        "INSERT INTO replicas (id, name, version, boot, applied, heard_at, pages, bytes)
         VALUES ($1, $2, $3, $4, $4, $5, 0, 0)
         ON CONFLICT (id) DO UPDATE SET name = $2, version = $3, boot = $4, applied = $4, heard_at = $5,
             left_at = NULL, pages = 0, bytes = 0",
    )
    .bind(id)
    .bind(name)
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
    settle(tx).await?;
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
    outages::close_as_unknown(tx, id, time(heard_at)).await
}

/// Where a replica stands, as it reports.
struct Report {
    boot: Seq,
    applied: Seq,
    pages: u64,
    bytes: u64,
}

/// Returns false if this boot is no longer the one on the roster.
async fn acknowledge(tx: &mut Tx, id: &str, report: &Report) -> Result<bool> {
    let on_roster = sqlx::query("UPDATE replicas SET heard_at = $1, pages = $2, bytes = $3 WHERE id = $4 AND boot = $5 AND left_at IS NULL")
        .bind(tx.millis())
        .bind(report.pages.cast_signed())
        .bind(report.bytes.cast_signed())
        .bind(id)
        .bind(report.boot.0)
        .execute(tx.sql())
        .await?;
    if on_roster.rows_affected() == 0 {
        return Ok(false);
    }
    note_acknowledgements(tx, id, report.applied, None).await?;
    sqlx::query("UPDATE replicas SET applied = $1 WHERE id = $2")
        .bind(report.applied.0)
        .bind(id)
        .execute(tx.sql())
        .await?;
    settle(tx).await?;
    Ok(true)
}

/// Notes on each waiting receipt that the replica has moved from its stored cursor to `applied`.
async fn note_acknowledgements(tx: &mut Tx, id: &str, applied: Seq, excuse: Option<&str>) -> Result<()> {
    sqlx::query(
        "INSERT INTO acknowledgements (bust, replica, at, excuse)
         SELECT seq, $1, $2, $3 FROM busts
         WHERE confirmed_at IS NULL AND upstream_left = 0 AND fence_seq <= $4
           AND fence_seq > (SELECT applied FROM replicas WHERE id = $1 AND left_at IS NULL)
         ON CONFLICT DO NOTHING",
    )
    .bind(id)
    .bind(tx.millis())
    .bind(excuse)
    .bind(applied.0)
    .execute(tx.sql())
    .await?;
    Ok(())
}

/// Confirms the busts that every replica on the roster has reached.
pub(crate) async fn settle(tx: &mut Tx) -> Result<()> {
    sqlx::query(
        "UPDATE busts SET confirmed_at = $1
         WHERE confirmed_at IS NULL AND upstream_left = 0
           AND fence_seq <= COALESCE((SELECT MIN(applied) FROM replicas WHERE left_at IS NULL), $2)",
    )
    .bind(tx.millis())
    .bind(tx.head.seq.0)
    .execute(tx.sql())
    .await?;
    Ok(())
}

async fn leave(tx: &mut Tx, id: &str, attested_by: Option<&str>) -> Result<()> {
    let excuse = attested_by.map_or_else(
        || "It shut down before it acknowledged.".to_owned(),
        |actor| format!("It did not acknowledge. {actor} attested that it is stopped."),
    );
    note_acknowledgements(tx, id, Seq::MAX, Some(&excuse)).await?;
    end_boot(tx, id).await?;
    let left = Event::ReplicaLeft { replica: id.to_owned(), attested: attested_by.is_some() };
    tx.append(attested_by.unwrap_or(SYSTEM), &left).await?;
    sqlx::query("UPDATE replicas SET left_at = $1 WHERE id = $2")
        .bind(tx.millis())
        .bind(id)
        .execute(tx.sql())
        .await?;
    settle(tx).await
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
    version: String,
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
        "SELECT r.id, r.name, r.version, boots.started_at, r.heard_at, r.applied, r.left_at, r.pages, r.bytes,
             (SELECT COUNT(*) FROM busts WHERE confirmed_at IS NULL AND fence_seq > r.applied) AS lag
         FROM replicas r JOIN boots ON boots.seq = r.boot WHERE r.left_at IS NULL OR r.left_at > $1",
    )
    .bind((now - STOPPED_SHOWN_FOR).timestamp_millis())
    .fetch_all(connection)
    .await?;
    let replica = |row: ReplicaRow| Replica {
        state: match row.left_at {
            Some(_) => ReplicaState::Stopped,
            None if now - time(row.heard_at) > SILENT_AFTER => ReplicaState::Silent,
            None => ReplicaState::Live,
        },
        lag: if row.left_at.is_some() { 0 } else { row.lag },
        id: row.id,
        name: row.name,
        version: row.version,
        booted_at: time(row.started_at),
        heard_at: time(row.heard_at),
        cursor: Seq(row.applied),
        pages: row.pages,
        bytes: row.bytes,
    };
    let mut replicas: Vec<_> = rows.into_iter().map(replica).collect();
    replicas.sort_by(|a, b| {
        (a.state == ReplicaState::Stopped, &a.name).cmp(&(b.state == ReplicaState::Stopped, &b.name))
    });
    Ok(replicas)
}

impl Control {
    pub async fn replicas(&self) -> Result<Vec<Replica>> {
        self.database.watched(async { list(&mut *self.database.snapshot().await?).await }).await
    }

    pub(crate) async fn leave(&self) -> Result<()> {
        let (id, boot) = (self.folder.replica_id.clone(), self.following.boot());
        let job = self.ledger.write(move |tx| {
            Box::pin(async move {
                let is_ours = sqlx::query(
                    "UPDATE replicas SET heard_at = $1 WHERE id = $2 AND boot = $3 AND left_at IS NULL",
                )
                .bind(tx.millis())
                .bind(&id)
                .bind(boot.0)
                .execute(tx.sql())
                .await?;
                if is_ours.rows_affected() == 0 { Ok(()) } else { leave(tx, &id, None).await }
            })
        });
        job.await
    }
}
