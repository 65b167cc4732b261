//! What open consoles follow: how far the ledger has come, what changed, and who else is there.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use model::{Announcement, Caller, Seq, Topic};
use tokio::sync::watch;

use crate::{
    Control, Result,
    database::{Connection, millis},
};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// An operator whom no replica has vouched for in this long has left.
const ABSENT_AFTER_MS: i64 = 7_000;

#[derive(Clone, Copy, Default)]
struct Latest {
    cursor: Seq,
    /// The last event on each topic, or else the event at which this replica joined.
    by_topic: [Seq; Topic::ALL.len()],
}

#[derive(Default)]
pub(crate) struct Changes {
    latest: watch::Sender<Latest>,
    /// The number of consoles that each operator has open on this replica.
    here: watch::Sender<BTreeMap<String, usize>>,
    everywhere: watch::Sender<BTreeSet<String>>,
}

impl Changes {
    pub fn start_over(&self, cursor: Seq) {
        self.latest.send_replace(Latest { cursor, by_topic: [cursor; _] });
    }

    pub fn last_on(&self, topic: Topic) -> Seq {
        self.latest.borrow().by_topic[topic as usize]
    }

    pub fn note(&self, seq: Seq, topic: Topic) {
        self.latest.send_modify(|latest| (latest.cursor, latest.by_topic[topic as usize]) = (seq, seq));
    }
}

/// One open console. It queues nothing: a slow reader gets fewer announcements, each covering more.
pub struct Feed {
    control: Arc<Control>,
    caller: Caller,
    cursor: Option<Seq>,
    resumed_from: Seq,
    latest: watch::Receiver<Latest>,
    progress: watch::Receiver<()>,
    present: watch::Receiver<BTreeSet<String>>,
}

impl Feed {
    /// The first comes at once, and each other after a change or two seconds.
    pub async fn next(&mut self) -> Announcement {
        // A receipt also moves by acknowledgements, which are no events.
        let mut has_progressed = self.cursor.is_none();
        if self.cursor.is_some() {
            tokio::select! {
                _ = self.latest.changed() => {}
                _ = self.progress.changed() => has_progressed = true,
                _ = self.present.changed() => {}
                () = tokio::time::sleep(HEARTBEAT) => {}
            }
        }
        has_progressed |= self.progress.borrow_and_update().has_changed();
        let Latest { cursor, by_topic } = *self.latest.borrow_and_update();
        let last = self.cursor.replace(cursor).unwrap_or(self.resumed_from);
        // A cursor that went back is from another ledger, or from a replica that is further on.
        let is_new = |topic: &Topic| {
            by_topic[*topic as usize] > last || cursor < last || (has_progressed && *topic == Topic::Delivery)
        };
        let is_other = |actor: &&String| **actor != self.caller.actor && self.caller.is_operator();
        Announcement {
            now: Utc::now(),
            cursor,
            changed: Topic::ALL.iter().copied().filter(is_new).collect(),
            present: self.present.borrow_and_update().iter().filter(is_other).cloned().collect(),
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.control.changes.here.send_modify(|here| {
            here.entry(self.caller.actor.clone()).and_modify(|open| *open -= 1);
            here.retain(|_, open| *open > 0);
        });
    }
}

impl Control {
    pub fn feed(self: &Arc<Self>, caller: Caller, resumed_from: Seq) -> Feed {
        let Changes { latest, here, everywhere } = &self.changes;
        if caller.is_operator() {
            here.send_modify(|here| *here.entry(caller.actor.clone()).or_default() += 1);
        }
        let (latest, progress, present) =
            (latest.subscribe(), self.progress.subscribe(), everywhere.subscribe());
        Feed { control: self.clone(), caller, cursor: None, resumed_from, latest, progress, present }
    }

    /// A read that starts after this returns reflects every event up to the cursor.
    pub fn cursor(&self) -> Seq {
        self.changes.latest.borrow().cursor
    }

    /// At or after every command that this replica has answered.
    pub fn last_written(&self) -> Seq {
        *self.ledger.subscribe().borrow()
    }
}

pub(crate) async fn share_presence(control: Arc<Control>) -> Result<()> {
    let mut here = control.changes.here.subscribe();
    loop {
        let actors: Vec<String> = here.borrow_and_update().keys().cloned().collect();
        let (is_anyone_here, replica) = (!actors.is_empty(), control.folder.replica_id.clone());
        let present = control.ledger.write_aside(move |sql| Box::pin(exchange(sql, replica, actors))).await?;
        control.changes.everywhere.send_if_modified(|known| std::mem::replace(known, present) != *known);
        tokio::time::sleep(HEARTBEAT / 4).await;
        let _ = tokio::time::timeout(if is_anyone_here { HEARTBEAT } else { Duration::MAX }, here.changed())
            .await;
    }
}

async fn exchange(
    connection: &mut Connection,
    replica: String,
    actors: Vec<String>,
) -> Result<BTreeSet<String>> {
    let now = millis(Utc::now());
    let forget = sqlx::query("DELETE FROM presence WHERE replica = $1 OR seen_at < $2");
    forget.bind(&replica).bind(now - ABSENT_AFTER_MS).execute(&mut *connection).await?;
    for actor in actors {
        let insert = sqlx::query("INSERT INTO presence (replica, actor, seen_at) VALUES ($1, $2, $3)");
        insert.bind(&replica).bind(actor).bind(now).execute(&mut *connection).await?;
    }
    Ok(sqlx::query_scalar("SELECT actor FROM presence").fetch_all(connection).await?.into_iter().collect())
}
