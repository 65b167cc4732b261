//! What open consoles follow: how far the ledger has come, what changed, and who else is there.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use ledger::{
    Ledger, Result,
    database::{Connection, millis},
};
use model::{Announcement, Caller, Seq, Topic};
use tokio::sync::watch;

use crate::{
    following::{Following, Latest},
    signals::Signals,
};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// An operator whom no replica has vouched for in this long has left.
const ABSENT_AFTER_MS: i64 = 7_000;

pub struct Live {
    following: Arc<Following>,
    signals: Signals,
    /// The number of consoles that each operator has open on this replica.
    here: watch::Sender<BTreeMap<String, usize>>,
    everywhere: watch::Sender<BTreeSet<String>>,
}

/// One open console. It queues nothing: a slow reader gets fewer announcements, each covering more.
pub struct Feed {
    live: Arc<Live>,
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
        self.live.here.send_modify(|here| {
            here.entry(self.caller.actor.clone()).and_modify(|open| *open -= 1);
            here.retain(|_, open| *open > 0);
        });
    }
}

impl Live {
    pub fn new(following: Arc<Following>, signals: Signals) -> Self {
        Self { following, signals, here: watch::Sender::default(), everywhere: watch::Sender::default() }
    }

    pub fn feed(self: &Arc<Self>, caller: Caller, resumed_from: Seq) -> Feed {
        let Self { following, signals, here, everywhere } = &**self;
        if caller.is_operator() {
            here.send_modify(|here| *here.entry(caller.actor.clone()).or_default() += 1);
        }
        let (latest, progress, present) =
            (following.watch_latest(), signals.progress(), everywhere.subscribe());
        Feed { live: self.clone(), caller, cursor: None, resumed_from, latest, progress, present }
    }
}

pub async fn share_presence((live, ledger, replica_id): (Arc<Live>, Ledger, String)) -> Result<()> {
    let mut here = live.here.subscribe();
    loop {
        let actors: Vec<String> = here.borrow_and_update().keys().cloned().collect();
        let (is_anyone_here, replica) = (!actors.is_empty(), replica_id.clone());
        let present = ledger.write_aside(move |sql| Box::pin(exchange(sql, replica, actors))).await?;
        live.everywhere.send_if_modified(|known| std::mem::replace(known, present) != *known);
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
