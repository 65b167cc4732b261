//! How far this process has followed the ledger. Its follower writes here, and the rest reads.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicI64, Ordering},
};

use model::{Seq, Topic};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

#[derive(Clone, Copy, Default)]
pub(crate) struct Latest {
    pub cursor: Seq,
    /// The last event on each topic, or else the event at which this replica joined.
    pub by_topic: [Seq; Topic::ALL.len()],
}

#[derive(Default)]
pub struct Following {
    latest: watch::Sender<Latest>,
    applied: watch::Sender<Seq>,
    pub acknowledged: watch::Sender<Seq>,
    pub look_now: Notify,
    /// The replicas that were attested as stopped while this one ran, and have not joined since.
    pub attested: Mutex<HashSet<String>>,
    boot: AtomicI64,
    ledger_id: Mutex<String>,
    halted: Mutex<Option<String>>,
}

impl Following {
    /// It stands at `cursor`, whether or not it can reach the ledger.
    pub fn start_at(&self, ledger_id: &str, cursor: Seq) {
        ledger_id.clone_into(&mut self.ledger_id.lock());
        self.latest.send_replace(Latest { cursor, by_topic: [cursor; _] });
    }

    pub fn note_joined(&self, ledger_id: &str, boot: Seq, head: Seq) {
        self.start_at(ledger_id, head);
        *self.halted.lock() = None;
        self.boot.store(boot.0, Ordering::Relaxed);
        self.applied.send_replace(head);
        self.acknowledged.send_replace(Seq(0));
    }

    /// `topic` is `None` for an event that cannot be read.
    pub fn note_applied(&self, seq: Seq, topic: Option<Topic>) {
        if let Some(topic) = topic {
            self.latest.send_modify(|latest| (latest.cursor, latest.by_topic[topic as usize]) = (seq, seq));
        }
        self.applied.send_replace(seq);
    }

    /// Returns whether this is news.
    pub fn note_halted(&self, why: &str) -> bool {
        let mut halted = self.halted.lock();
        let is_news = halted.is_none();
        halted.get_or_insert_with(|| why.to_owned());
        is_news
    }

    /// Waits until it has applied an event that is known to be in the ledger.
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

    pub(crate) fn watch_latest(&self) -> watch::Receiver<Latest> {
        self.latest.subscribe()
    }

    /// A read that starts after this returns reflects every event up to the cursor.
    pub fn cursor(&self) -> Seq {
        self.latest.borrow().cursor
    }

    pub(crate) fn last_on(&self, topic: Topic) -> Seq {
        self.latest.borrow().by_topic[topic as usize]
    }

    pub fn boot(&self) -> Seq {
        Seq(self.boot.load(Ordering::Relaxed))
    }

    /// False while a replica that started without its database has yet to reach it.
    pub fn has_joined(&self) -> bool {
        self.boot() > Seq(0)
    }

    /// Lets a trace read a blocked page through the Next.js handler. Only replicas know the ledger's id.
    pub fn learning_key(&self) -> String {
        ledger::secret::digest(&["learning", &self.ledger_id()])
    }

    pub fn ledger_id(&self) -> String {
        self.ledger_id.lock().clone()
    }

    /// Why the replica no longer stores pages or acknowledges busts.
    pub fn halted(&self) -> Option<String> {
        self.halted.lock().clone()
    }
}
