use model::Seq;
use sqlx::{Any, Executor};

use super::{Cursor, Event};
use crate::Result;

pub(crate) struct Recorded {
    pub cursor: Cursor,
    /// An error if a newer version wrote something that this one does not know.
    pub event: serde_json::Result<Event>,
}

/// The event at `first` and those after it, in order. None, if retention has passed `first`.
pub(crate) async fn events_from(
    database: impl Executor<'_, Database = Any>,
    first: Seq,
    limit: usize,
) -> Result<Vec<Recorded>> {
    let rows: Vec<(i64, String, String)> =
        sqlx::query_as("SELECT seq, hash, body FROM events WHERE seq >= $1 AND $1 > (SELECT pruned FROM ledger_head) ORDER BY seq LIMIT $2")
            .bind(first.0)
            .bind(limit as i64)
            .fetch_all(database)
            .await?;
    let recorded = |(seq, hash, body): (i64, String, String)| Recorded {
        cursor: Cursor { seq: Seq(seq), hash },
        event: serde_json::from_str(&body),
    };
    Ok(rows.into_iter().map(recorded).collect())
}
