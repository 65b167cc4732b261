//! Reads the ledger, applies each event to the gateway, and writes back how far it has come.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use isr::Swept;
use model::{Pages, Seq};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
    time::{Instant, timeout},
};

use super::Report;
use crate::{
    Control, Result,
    busts::{self, withdrawals},
    ledger::{Cursor, Recorded, events_from},
};

/// With no word of a new event, the ledger is read this often.
const POLL: Duration = Duration::from_millis(500);
const HEARTBEAT: Duration = Duration::from_secs(2);
const EVENTS_PER_READ: usize = 500;
/// Most sweeps end within this, and their counts then share the acknowledgement's commit.
const QUICK_SWEEP: Duration = Duration::from_millis(1);

/// What the rest of the process may know of its follower.
#[derive(Default)]
pub(crate) struct Following {
    applied: watch::Sender<Seq>,
    pub acknowledged: watch::Sender<Seq>,
    boot: AtomicI64,
    halted: Mutex<Option<String>>,
    look_now: Notify,
}

impl Following {
    /// Waits until the gateway has applied an event that is known to be in the ledger.
    pub async fn applied(&self, seq: Seq) {
        let mut applied = self.applied.subscribe();
        if *applied.borrow() < seq {
            self.look_now.notify_one();
            let _ = applied.wait_for(|applied| *applied >= seq).await;
        }
    }

    pub fn watch_applied(&self) -> watch::Receiver<Seq> {
        self.applied.subscribe()
    }

    pub fn boot(&self) -> Seq {
        Seq(self.boot.load(Ordering::Relaxed))
    }

    /// Why the replica no longer stores pages or acknowledges busts.
    pub fn halted(&self) -> Option<String> {
        self.halted.lock().clone()
    }
}

pub(crate) struct Follower {
    control: Arc<Control>,
    cursor: Cursor,
    /// The last event applied before any that could not be understood.
    understood: Seq,
    /// For each event that is not yet swept, the bust that it counts for.
    unswept: HashMap<Seq, Seq>,
    sweep: Option<JoinHandle<Vec<Swept>>>,
    /// Counts that are not yet in the database: bust, event, pages.
    counted: Vec<(Seq, Seq, Pages)>,
    next_heartbeat: Instant,
}

impl Follower {
    pub async fn join(control: Arc<Control>) -> Result<Self> {
        let mut follower = Self {
            control,
            cursor: Cursor::default(),
            understood: Seq(0),
            unswept: HashMap::new(),
            sweep: None,
            counted: Vec::new(),
            next_heartbeat: Instant::now(),
        };
        let (id, name) =
            (follower.control.folder.replica_id.clone(), follower.control.settings.replica.clone());
        let joined = follower.control.ledger.write(move |tx| {
            Box::pin(async move {
                super::join(tx, &id, &name).await?;
                Ok((tx.head.clone(), withdrawals::all_tombstones(tx.sql()).await?))
            })
        });
        let (cursor, tombstones) = joined.await?;
        let (gateway, following) = (&follower.control.gateway, &follower.control.following);
        gateway.skip_to(cursor.seq);
        gateway.apply(cursor.seq, &tombstones);
        following.boot.store(cursor.seq.0, Ordering::Relaxed);
        following.applied.send_replace(cursor.seq);
        following.acknowledged.send_replace(cursor.seq);
        (follower.understood, follower.cursor) = (cursor.seq, cursor);
        Ok(follower)
    }

    pub async fn run(mut self) {
        let mut reached = self.control.ledger.subscribe();
        loop {
            reached.mark_unchanged();
            // The database's health has the error, and logs it.
            if self.step().await.is_err() {
                tokio::time::sleep(POLL).await;
                continue;
            }
            let control = self.control.clone();
            tokio::select! {
                _ = reached.changed() => {}
                () = control.following.look_now.notified() => {}
                () = self.finish_sweep(), if self.sweep.is_some() => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }

    async fn step(&mut self) -> Result<()> {
        while self.read().await? == EVENTS_PER_READ {}
        self.start_sweep();
        let _ = timeout(QUICK_SWEEP, self.finish_sweep()).await;
        let is_behind = *self.control.following.acknowledged.borrow() < self.understood;
        if is_behind || !self.counted.is_empty() || Instant::now() >= self.next_heartbeat {
            self.acknowledge().await?;
        }
        Ok(())
    }

    /// Applies the next events, and returns how many it read.
    async fn read(&mut self) -> Result<usize> {
        let database = &self.control.database;
        let events =
            database.watched(events_from(&database.pool(), self.cursor.seq, EVENTS_PER_READ)).await?;
        let read = events.len();
        let mut events = events.into_iter();
        if events.next().is_none_or(|last_applied| last_applied.cursor != self.cursor) {
            self.halt(
                "The ledger no longer holds the last event that this replica applied. Restart the replica.",
            );
            return Ok(0);
        }
        for Recorded { cursor, event } in events {
            match event {
                Ok(event) => {
                    let gateway = &self.control.gateway;
                    gateway.apply(cursor.seq, &event.effects(cursor.seq));
                    let counts_for =
                        event.receipt(cursor.seq).filter(|(_, site)| gateway.site(site).is_some());
                    self.unswept.extend(counts_for.map(|(bust, _)| (cursor.seq, bust)));
                }
                Err(error) => {
                    self.halt(&format!("Event {} cannot be read ({error}). Upgrade the replica.", cursor.seq))
                }
            }
            if self.control.following.halted().is_none() {
                self.understood = cursor.seq;
            }
            self.cursor = cursor;
        }
        self.control
            .following
            .applied
            .send_if_modified(|seq| std::mem::replace(seq, self.cursor.seq) != self.cursor.seq);
        Ok(read)
    }

    /// From now on every request goes to the origin, and tombstones stay in force.
    fn halt(&self, why: &str) {
        let mut halted = self.control.following.halted.lock();
        if halted.is_none() {
            self.control.gateway.stop_storing();
            tracing::error!("this replica has stopped storing pages and acknowledging busts: {why}");
            *halted = Some(why.to_owned());
        }
    }

    fn start_sweep(&mut self) {
        if self.sweep.is_none() && !self.unswept.is_empty() {
            let gateway = self.control.gateway.clone();
            self.sweep = Some(tokio::task::spawn_blocking(move || gateway.store().take_swept()));
        }
    }

    async fn finish_sweep(&mut self) {
        let Some(sweep) = &mut self.sweep else { return };
        for Swept { seq, pages } in sweep.await.unwrap_or_default() {
            self.counted.extend(self.unswept.remove(&seq).map(|bust| (bust, seq, pages)));
        }
        self.sweep = None;
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let (pages, bytes) = self.control.gateway.store().held();
        let report = Report { boot: self.control.following.boot(), applied: self.understood, pages, bytes };
        let (id, counted) = (self.control.folder.replica_id.clone(), self.counted.clone());
        let on_roster = self.control.ledger.write(move |tx| {
            Box::pin(async move {
                for (bust, event, pages) in counted {
                    busts::count_removed(tx.sql(), bust, &id, event, &pages).await?;
                }
                super::acknowledge(tx, &id, &report).await
            })
        });
        if on_roster.await? {
            self.control.following.acknowledged.send_replace(self.understood);
        } else {
            self.halt("It is no longer on the roster. Restart the replica.");
        }
        self.counted.clear();
        self.next_heartbeat = Instant::now() + HEARTBEAT;
        Ok(())
    }
}
