//! Collapses concurrent fetches of one page into one.
//!
//! The first request leads, and the fetch runs in its own task, so a leader who hangs up fails
//! nobody. Waiters get a [`Landing`]. If the task dies, that is [`Landing::Unshared`].

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::{BuildHasher, Hasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use http::StatusCode;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::{sync::watch, time::Instant};

use super::visit::Visit;
use crate::{
    limits,
    page::{Key, Page},
};

const MEMOS: usize = 20_000;

/// Requests with credentials fly apart from the others, who never wait on what a cookie causes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FlightKey {
    key: Key,
    has_credentials: bool,
    variant: u64,
}

#[derive(Clone)]
pub(super) enum Landing {
    /// It may have been voided on the way.
    Page(Arc<Page>),
    /// The page came from the shared store and is now in memory.
    Recalled,
    Failed(StatusCode),
    /// The answer was for the leader alone: each waiter makes its own request.
    Unshared,
}

/// What the last fetch of a page showed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Memo {
    Failed(StatusCode),
    /// A 4xx that says nothing about the held page.
    Refused,
    Unstored(model::Unstored),
}

type Board = Arc<Mutex<HashMap<FlightKey, Flight>>>;

pub(crate) struct Flights {
    board: Board,
    launched: AtomicU64,
    /// By hash: a collision costs one collapse or one second, never a wrong page.
    memos: Cache<u64, (Memo, Instant)>,
    /// When each page was last dropped on this replica alone.
    dropped: Cache<u64, Instant>,
    hasher: RandomState,
}

impl Default for Flights {
    fn default() -> Self {
        Self {
            board: Board::default(),
            launched: AtomicU64::new(0),
            memos: Cache::new(MEMOS),
            dropped: Cache::new(MEMOS),
            hasher: RandomState::new(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Flight {
    /// How many flights were launched before it.
    pub number: u64,
    landing: watch::Receiver<Option<Landing>>,
}

impl Flight {
    pub async fn landing(mut self) -> Landing {
        let landed = self.landing.wait_for(Option::is_some).await;
        landed.ok().and_then(|landing| landing.clone()).unwrap_or(Landing::Unshared)
    }
}

/// The lead of a flight. Dropping it takes the flight off the board.
pub(super) struct Lead {
    board: Board,
    key: FlightKey,
    landing: watch::Sender<Option<Landing>>,
}

impl Lead {
    pub fn land(self, landing: Landing) {
        let waiters = self.landing.clone();
        // Off the board first, so a waiter who has to fetch again does not join it a second time.
        drop(self);
        waiters.send_replace(Some(landing));
    }
}

impl Drop for Lead {
    fn drop(&mut self) {
        self.board.lock().remove(&self.key);
    }
}

impl Flights {
    /// `sibling` is any stored page of the URL. It tells which request fields pick the variant.
    pub(super) fn key(&self, visit: &Visit, sibling: Option<&Page>) -> FlightKey {
        let mut hasher = self.hasher.build_hasher();
        if let Some(sibling) = sibling {
            sibling.variant.hash_request(&visit.headers, &mut hasher);
        }
        FlightKey { key: visit.key.clone(), has_credentials: visit.has_credentials, variant: hasher.finish() }
    }

    /// A flight with this number or a higher one begins its fetch after now.
    pub(super) fn next_number(&self) -> u64 {
        self.launched.load(Ordering::SeqCst)
    }

    /// Leads a new flight, or returns the one under way.
    pub(super) fn lead(&self, key: FlightKey) -> Result<Lead, Flight> {
        match self.board.lock().entry(key) {
            Entry::Occupied(flight) => Err(flight.get().clone()),
            Entry::Vacant(slot) => {
                let (landing, waiters) = watch::channel(None);
                let lead = Lead { board: self.board.clone(), key: slot.key().clone(), landing };
                slot.insert(Flight {
                    number: self.launched.fetch_add(1, Ordering::SeqCst),
                    landing: waiters,
                });
                Ok(lead)
            }
        }
    }

    pub(super) fn remember(&self, key: &Key, has_credentials: bool, memo: Memo) {
        let span: Duration = match memo {
            Memo::Failed(_) | Memo::Refused => limits::COOLDOWN,
            Memo::Unstored(_) => limits::UNSTORED_MEMORY,
        };
        self.memos.insert(self.hasher.hash_one((key, has_credentials)), (memo, Instant::now() + span));
    }

    pub(super) fn is_fetching(&self, key: &Key) -> bool {
        self.board.lock().keys().any(|flight| flight.key == *key)
    }

    pub(super) fn note_dropped(&self, key: &Key) {
        self.dropped.insert(self.hasher.hash_one(key), Instant::now());
    }

    pub(super) fn dropped_at(&self, key: &Key) -> Option<Instant> {
        self.dropped.get(&self.hasher.hash_one(key))
    }

    pub(super) fn forget(&self, visit: &Visit) {
        self.memos.remove(&self.hasher.hash_one((&visit.key, visit.has_credentials)));
    }

    pub(super) fn memo(&self, key: &Key, has_credentials: bool) -> Option<Memo> {
        let (memo, until) = self.memos.get(&self.hasher.hash_one((key, has_credentials)))?;
        (Instant::now() < until).then_some(memo)
    }
}
