use model::Seq;
use sqlx::{Any, Executor, FromRow};

use crate::{
    Bust, Cursor, Error, Event, Result,
    database::Connection,
    evolution::{NotUnderstood, Reading, read_strictly},
};

pub struct Recorded {
    pub cursor: Cursor,
    pub reading: Result<Reading, NotUnderstood>,
}

#[derive(FromRow)]
struct EventRow {
    seq: i64,
    hash: String,
    topic: String,
    body: String,
}

/// The event at `first` and those after it, in order. None, if retention has passed `first`.
pub async fn events_from(
    database: impl Executor<'_, Database = Any>,
    first: Seq,
    limit: usize,
) -> Result<Vec<Recorded>> {
    let rows: Vec<EventRow> =
        sqlx::query_as("SELECT seq, hash, topic, body FROM events WHERE seq >= $1 AND $1 > (SELECT pruned FROM ledger_head) ORDER BY seq LIMIT $2")
            .bind(first.0)
            .bind(limit as i64)
            .fetch_all(database)
            .await?;
    let recorded = |EventRow { seq, hash, topic, body }| Recorded {
        cursor: Cursor { seq: Seq(seq), hash },
        reading: Reading::of(&topic, &body),
    };
    Ok(rows.into_iter().map(recorded).collect())
}

/// Reads a bust back from the body of its event.
pub fn bust_in(body: &str) -> Result<Bust> {
    match read_strictly(body)? {
        Event::Bust(bust) | Event::ContentBust(bust) => Ok(bust),
        other => Err(Error::Unreadable(format!("expected a bust, found an event about {}", other.topic()))),
    }
}

pub async fn bust_at(connection: &mut Connection, seq: Seq) -> Result<Bust> {
    let body = sqlx::query_scalar::<_, String>("SELECT body FROM events WHERE seq = $1").bind(seq.0);
    bust_in(&body.fetch_one(connection).await?)
}
