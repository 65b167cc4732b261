//! One task does all of a process's writes. It takes those that are waiting, runs each in a
//! savepoint of one transaction, and commits once, so concurrent commands share the wait for the disk.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use chrono::{SubsecRound, Utc};
use futures_util::future::BoxFuture;
use model::{Code, Problem, Seq, Time};
use parking_lot::Mutex;
use sqlx::Executor;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use crate::{
    Error, Event, Result,
    database::{self, Connection, Database, Transaction, millis},
    error::{too_many_waiting, unavailable},
    faults,
    rows::{OnConflict, insert},
    secret::digest,
    tasks::catching_panics,
};

pub const QUEUE: usize = 4_096;
/// PostgreSQL slows down past 64 open savepoints.
const BATCH: usize = 64;
/// A batch takes no more writes after this long, so that it ends well within its deadline.
const BATCH_TIME: std::time::Duration = std::time::Duration::from_millis(100);

/// The actor of what the server does by itself.
pub const SYSTEM: &str = "system:purgeboard";

/// A position in one particular ledger: after a restored backup, the same `seq` has another hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Cursor {
    pub seq: Seq,
    pub hash: String,
}

impl Cursor {
    /// With part of the hash in it, it names no other event after a backup is restored.
    pub fn id(&self) -> String {
        format!("{}-{:.8}", self.seq, self.hash)
    }
}

/// How a cursor relates to the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Holds,
    /// Its event has been removed for its age.
    Pruned,
    /// The ledger has another event there, or ends before it.
    Diverged,
}

/// An event's hash, which covers the one before.
pub(crate) fn chain(previous: &str, seq: Seq, at: i64, actor: &str, body: &str) -> String {
    digest(&[previous, &seq.to_string(), &at.to_string(), actor, body])
}

/// A write's share of the transaction.
pub struct Tx {
    transaction: Transaction,
    pub head: Cursor,
    pub now: Time,
    /// The kinds of job whose runners are woken after the commit.
    pub(crate) jobs_due: HashSet<String>,
}

impl Tx {
    pub fn sql(&mut self) -> &mut Connection {
        &mut self.transaction
    }

    pub fn millis(&self) -> i64 {
        millis(self.now)
    }

    pub async fn standing(&mut self, cursor: &Cursor) -> Result<Standing> {
        if cursor.seq >= self.head.seq {
            return Ok(if *cursor == self.head { Standing::Holds } else { Standing::Diverged });
        }
        let hash: Option<String> = sqlx::query_scalar(
            "SELECT hash FROM events WHERE seq = $1 AND seq > (SELECT pruned FROM ledger_head)",
        )
        .bind(cursor.seq.0)
        .fetch_optional(self.sql())
        .await?;
        Ok(hash.map_or(Standing::Pruned, |hash| {
            if hash == cursor.hash { Standing::Holds } else { Standing::Diverged }
        }))
    }

    pub async fn append(&mut self, actor: &str, event: &Event) -> Result<Seq> {
        self.append_all(&[(actor, event)]).await.map(|_| self.head.seq)
    }

    /// Takes each event with its actor.
    pub async fn append_all(&mut self, events: &[(&str, &Event)]) -> Result<Vec<Cursor>> {
        #[derive(serde::Serialize)]
        struct EventRow<'a> {
            seq: Seq,
            at: i64,
            actor: &'a str,
            topic: model::Topic,
            body: String,
            hash: String,
        }
        let (at, mut rows, mut cursors) = (self.millis(), Vec::new(), Vec::new());
        for &(actor, event) in events {
            let (seq, body) = (self.head.seq.next(), serde_json::to_string(event)?);
            self.head = Cursor { seq, hash: chain(&self.head.hash, seq, at, actor, &body) };
            rows.push(EventRow { seq, at, actor, topic: event.topic(), body, hash: self.head.hash.clone() });
            cursors.push(self.head.clone());
        }
        insert(self.sql(), "events", &rows, OnConflict::Fail).await?;
        Ok(cursors)
    }
}

/// Tells a write's caller what came of it, given what came of the commit.
type Reply = Box<dyn FnOnce(Result<(), Problem>) + Send>;

/// Does a write's work, or tells its caller why there is no transaction.
type Run = Box<dyn for<'a> FnOnce(Result<&'a mut Tx, Problem>) -> BoxFuture<'a, WriteEnd> + Send>;

enum WriteEnd {
    Done(Reply),
    Failed,
    /// The database may have ended the whole transaction, so the batch fails with it.
    MetOutage(sqlx::Error),
}

struct Write {
    /// Whoever sets it first decides: the writer runs the write, or its caller gives it up unrun.
    taken: Arc<AtomicBool>,
    run: Run,
}

#[derive(Clone)]
pub struct Ledger {
    database: Database,
    writes: mpsc::Sender<Write>,
    /// The highest `seq` that this process knows to be committed.
    reached: watch::Sender<Seq>,
    bells: Bells,
}

/// One for each kind of job that this process runs.
type Bells = Arc<Mutex<HashMap<&'static str, Arc<Notify>>>>;

impl Ledger {
    pub fn start(database: Database) -> Self {
        let (writes, queue) = mpsc::channel(QUEUE);
        let (reached, bells) = (watch::Sender::new(Seq(0)), Bells::default());
        tokio::spawn(write_batches(database.clone(), queue, reached.clone(), bells.clone()));
        Self { database, writes, reached, bells }
    }

    pub(crate) fn bell_of(&self, kind: &'static str) -> Arc<Notify> {
        self.bells.lock().entry(kind).or_default().clone()
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// At or after every command that this process has answered.
    pub fn last_written(&self) -> Seq {
        *self.reached.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<Seq> {
        self.reached.subscribe()
    }

    /// For rows that no event depends on, and that a crash may lose. On PostgreSQL it neither waits for
    /// commands nor delays them. SQLite has one lock for all, so there it takes its turn.
    pub async fn write_aside<T, F>(&self, write: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut Connection) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        if self.database.url().is_sqlite() {
            return self.write(move |tx| write(tx.sql())).await;
        }
        let written = async {
            let mut transaction =
                self.database.pool().begin_with("BEGIN; SET LOCAL synchronous_commit = off").await?;
            let value = write(&mut transaction).await?;
            transaction.commit().await?;
            Ok(value)
        };
        self.database.watched(written).await
    }

    /// Runs `write` in a transaction, and returns its value once that is durable. If the write fails or
    /// panics, nothing that it wrote is kept.
    pub async fn write<T, F>(&self, write: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut Tx) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        let (answer, mut answered) = oneshot::channel::<Result<T>>();
        let taken = Arc::new(AtomicBool::new(false));
        let write = Write {
            taken: taken.clone(),
            run: Box::new(move |tx| {
                Box::pin(async move {
                    let result = match tx {
                        Ok(tx) => catching_panics(async move { write(tx).await }).await,
                        Err(problem) => Err(problem.into()),
                    };
                    match result {
                        Ok(value) => WriteEnd::Done(Box::new(move |commit| {
                            let _ = answer.send(commit.map(|()| value).map_err(Error::from));
                        })),
                        Err(Error::Database(cause)) if faults::is_outage(&cause) => {
                            let _ = answer.send(Err(unavailable(faults::describe(&cause)).into()));
                            WriteEnd::MetOutage(cause)
                        }
                        Err(error) => {
                            let _ = answer.send(Err(error));
                            WriteEnd::Failed
                        }
                    }
                })
            }),
        };
        self.writes.try_send(write).map_err(|_| too_many_waiting())?;
        let result = match tokio::time::timeout(database::TIMEOUT, &mut answered).await {
            Ok(result) => result,
            Err(_) if !taken.swap(true, Ordering::AcqRel) => {
                return Err(unavailable("it does not answer").into());
            }
            // The batch has a deadline of its own.
            Err(_) => answered.await,
        };
        // A write is dropped unanswered only when its batch timed out before the commit.
        result.unwrap_or_else(|_| Err(unavailable("it does not answer").into()))
    }
}

async fn write_batches(
    database: Database,
    mut queue: mpsc::Receiver<Write>,
    reached: watch::Sender<Seq>,
    bells: Bells,
) {
    while let Some(first) = queue.recv().await {
        let mut batch = Batch { first: Some(first), replies: Vec::new(), is_committing: false };
        let written = catching_panics(batch.write(&database, &mut queue, &bells));
        let result = database.watched(written).await.map_err(|error| {
            let is_refused = matches!(&error, Error::Database(cause) if !faults::leaves_commit_in_doubt(cause));
            if batch.is_committing && !is_refused {
                Code::OutcomeUnknown.because(
                    format!("The commit was not acknowledged ({error}), so the command may or may not be recorded."),
                    "Repeat it with the same Idempotency-Key to learn which.",
                )
            } else {
                error.into()
            }
        });
        if let Ok(head) = result {
            reached.send_if_modified(|seq| std::mem::replace(seq, head) != head);
        }
        for reply in batch.replies {
            reply(result.clone().map(drop));
        }
        // No transaction began. Those who wait behind would each sit out the same timeout.
        if let (Some(first), Err(problem)) = (batch.first, result) {
            for write in std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok())) {
                (write.run)(Err(problem.clone())).await;
            }
        }
    }
}

struct Batch {
    first: Option<Write>,
    replies: Vec<Reply>,
    is_committing: bool,
}

impl Batch {
    async fn write(
        &mut self,
        database: &Database,
        queue: &mut mpsc::Receiver<Write>,
        bells: &Bells,
    ) -> Result<Seq> {
        let (transaction, seq, hash) = database.lock_head().await?;
        let mut tx =
            Tx { transaction, head: Cursor { seq, hash }, now: Utc::now(), jobs_due: HashSet::new() };
        let began = std::time::Instant::now();
        while self.replies.len() < BATCH
            && began.elapsed() < BATCH_TIME
            && let Some(write) = self.first.take().or_else(|| queue.try_recv().ok())
        {
            if write.taken.swap(true, Ordering::AcqRel) {
                continue;
            }
            let head = tx.head.clone();
            tx.now = Utc::now().trunc_subsecs(3);
            // Savepoints end with the transaction, so releasing each would only cost a round trip.
            tx.sql().execute("SAVEPOINT one_write").await?;
            match (write.run)(Ok(&mut tx)).await {
                WriteEnd::Done(reply) => self.replies.push(reply),
                WriteEnd::MetOutage(cause) => return Err(cause.into()),
                WriteEnd::Failed => {
                    tx.sql().execute("ROLLBACK TO SAVEPOINT one_write").await?;
                    tx.head = head;
                }
            }
        }
        if tx.head.seq != seq {
            sqlx::query("UPDATE ledger_head SET seq = $1, hash = $2")
                .bind(tx.head.seq.0)
                .bind(&tx.head.hash)
                .execute(&mut *tx.transaction)
                .await?;
        }
        self.is_committing = true;
        tx.transaction.commit().await?;
        bells
            .lock()
            .iter()
            .filter(|(kind, _)| tx.jobs_due.contains(**kind))
            .for_each(|(_, bell)| bell.notify_one());
        Ok(tx.head.seq)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DatabaseUrl;

    #[tokio::test]
    async fn a_job_that_panics_is_undone_and_the_others_are_committed() {
        let folder = tempfile::tempdir().unwrap();
        let database =
            Database::new(&DatabaseUrl::in_folder(folder.path()).unwrap(), isr::Impact::Degraded).unwrap();
        database.migrate().await.unwrap();
        let ledger = Ledger::start(database.clone());
        let append = |actor: &'static str| {
            ledger.write(move |tx| {
                Box::pin(async move {
                    let seq = tx.append(actor, &Event::SignedOut).await?;
                    assert!(actor != "faulty", "a bug");
                    Ok(seq)
                })
            })
        };
        let (before, faulty, after) = tokio::join!(append("before"), append("faulty"), append("after"));
        assert_eq!(faulty.unwrap_err().to_string(), "it panicked: a bug");
        assert_eq!([before.unwrap(), after.unwrap(), append("later").await.unwrap()], [1, 2, 3].map(Seq));
        let actors = sqlx::query_scalar::<_, String>("SELECT actor FROM events ORDER BY seq");
        assert_eq!(actors.fetch_all(&database.pool()).await.unwrap(), ["before", "after", "later"]);
    }
}
