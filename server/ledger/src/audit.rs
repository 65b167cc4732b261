//! Recomputes the chain of hashes.

use model::{Seq, Topic};
use sqlx::FromRow;

use crate::{
    DatabaseUrl, Event, Reading, Result, StartError,
    database::{Connection, Database},
    writer::chain,
};

const EVENTS_PER_READ: i64 = 2_000;

/// A chain that holds.
pub struct Audited {
    /// The events up to here were removed by retention.
    pub pruned: Seq,
    pub head: Seq,
    pub hash: String,
    /// Where the head that was kept elsewhere stands.
    pub known_at: Option<Seq>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Breach {
    #[error("event {0} is missing")]
    Missing(Seq),
    #[error("event {0} was edited: its hash does not match its content and the event before it")]
    Edited(Seq),
    #[error("the events up to {0} are gone, and no event says that retention removed them")]
    Checkpoint(Seq),
    #[error(
        "no event has the given hash: the chain was rewritten or cut short, or retention has passed that event"
    )]
    UnknownHead,
}

/// Changes nothing, and may run beside the server.
pub async fn audit(
    database: &DatabaseUrl,
    known: Option<&str>,
) -> Result<Result<Audited, Breach>, StartError> {
    let database = Database::existing(database).await?;
    let verdict = async { verify(&mut *database.snapshot().await?, known).await }.await;
    database.close().await;
    verdict
        .map_err(|error| StartError::Database { url: database.url().to_string(), cause: error.to_string() })
}

#[derive(FromRow)]
struct EventRow {
    seq: i64,
    at: i64,
    actor: String,
    topic: String,
    body: String,
    hash: String,
}

#[derive(sqlx::FromRow)]
struct HeadRow {
    seq: i64,
    hash: String,
    pruned: i64,
    pruned_hash: String,
}

/// Hashes cover the stored text, so events of later versions are checked like any other.
async fn verify(connection: &mut Connection, known: Option<&str>) -> Result<Result<Audited, Breach>> {
    let HeadRow { seq: head, hash: head_hash, pruned, pruned_hash } =
        sqlx::query_as("SELECT seq, hash, pruned, pruned_hash FROM ledger_head")
            .fetch_one(&mut *connection)
            .await?;
    let checkpoint =
        Ok(Reading::Understood(Event::Pruned { through: Seq(pruned), hash: pruned_hash.clone() }));
    let (mut last, mut previous, mut is_vouched) = (Seq(pruned), pruned_hash, pruned == 0);
    let mut known_at = (known == Some(&previous)).then_some(last);
    loop {
        let events: Vec<EventRow> = sqlx::query_as(
            "SELECT seq, at, actor, topic, body, hash FROM events WHERE seq > $1 ORDER BY seq LIMIT $2",
        )
        .bind(last.0)
        .bind(EVENTS_PER_READ)
        .fetch_all(&mut *connection)
        .await?;
        if events.is_empty() {
            break;
        }
        for EventRow { seq, at, actor, topic, body, hash } in events {
            last = last.next();
            if Seq(seq) != last {
                return Ok(Err(Breach::Missing(last)));
            }
            if hash != chain(&previous, last, at, &actor, &body) {
                return Ok(Err(Breach::Edited(last)));
            }
            is_vouched |= topic == Topic::Ledger.as_str() && Reading::of(&topic, &body) == checkpoint;
            known_at = known_at.or((known == Some(&hash)).then_some(last));
            previous = hash;
        }
    }
    Ok(if last.0 < head {
        Err(Breach::Missing(last.next()))
    } else if previous != head_hash {
        Err(Breach::Edited(last))
    } else if !is_vouched {
        Err(Breach::Checkpoint(Seq(pruned)))
    } else if known.is_some() && known_at.is_none() {
        Err(Breach::UnknownHead)
    } else {
        Ok(Audited { pruned: Seq(pruned), head: last, hash: previous, known_at })
    })
}
