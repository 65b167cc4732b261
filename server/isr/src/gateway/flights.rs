//! Collapses concurrent fetches of one page into one.
//!
//! The first request leads, and the fetch runs in its own task, so a leader who hangs up fails
//! nobody. Waiters get a [`Landing`]. If the task dies, that is [`Landing::Unshared`]. A flight whose body
//! is still arriving stays on the board, so that later requests read along.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::{BuildHasher, Hash, Hasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use http::{HeaderValue, StatusCode, header};
use parking_lot::Mutex;
use quick_cache::{Weighter, sync::Cache};
use tokio::{sync::watch, time::Instant};

use super::{download::Download, visit::Visit};
use crate::{
    limits,
    page::{Key, Page},
};

const MEMOS: usize = 20_000;
/// Without an error page.
const MEMO_BYTES: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FlightKey {
    key: Key,
    /// Of the subject, and of the fields that the page is known to vary on.
    variant: u64,
}

#[derive(Clone)]
pub(super) enum Landing {
    /// It may have been voided on the way.
    Page(Arc<Page>),
    Arriving(Arc<Download>),
    /// The page came from the shared store and is now in memory.
    Recalled,
    Failed(Failure),
    /// The answer was for the leader alone: each waiter makes its own request.
    Unshared,
}

#[derive(Clone)]
pub(super) enum Failure {
    /// The origin gave none, so the gateway answers with this status.
    NoAnswer(StatusCode),
    /// The origin's error page.
    Page(Arc<Page>),
    /// The origin's error page may hold something of the visitor's.
    Unshared,
}

/// What the last fetch of a page showed.
#[derive(Clone)]
pub(super) enum Memo {
    Failed(Failure),
    /// A 4xx that says nothing about the held page.
    Refused,
    Unstored {
        reason: model::Unstored,
        was_behind: bool,
    },
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<u64, (Memo, Instant)> for ByBytes {
    fn weight(&self, _: &u64, (memo, _): &(Memo, Instant)) -> u64 {
        (MEMO_BYTES + if let Memo::Failed(Failure::Page(page)) = memo { page.weight } else { 0 }) as u64
    }
}

/// What a memo is about. Requests with an unfamiliar header are apart, so that it costs the others nothing.
type Subject<'a> = (&'a Key, Option<&'a HeaderValue>, bool);

fn subject(visit: &Visit) -> Subject<'_> {
    (&visit.key, visit.headers.get(header::COOKIE), visit.has_unfamiliar_header())
}

type Board = Arc<Mutex<HashMap<FlightKey, Flight>>>;

pub(crate) struct Flights {
    board: Board,
    launched: AtomicU64,
    /// By a keyed hash, so that long URLs take no room.
    memos: Cache<u64, (Memo, Instant), ByBytes>,
    /// When each page was last dropped on this replica alone.
    dropped: Cache<u64, Instant>,
    hasher: RandomState,
}

impl Default for Flights {
    fn default() -> Self {
        Self {
            board: Board::default(),
            launched: AtomicU64::new(0),
            // Few expected items make few shards, each with room for an error page.
            memos: Cache::with_weighter(128, (MEMOS * MEMO_BYTES) as u64, ByBytes),
            dropped: Cache::new(MEMOS),
            hasher: RandomState::new(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Flight {
    /// How many flights were launched before it.
    pub number: u64,
    key: FlightKey,
    landing: watch::Receiver<Option<Landing>>,
}

impl Flight {
    pub async fn landing(&self) -> Landing {
        let mut landing = self.landing.clone();
        let landed = landing.wait_for(Option::is_some).await;
        landed.ok().and_then(|landing| landing.clone()).unwrap_or(Landing::Unshared)
    }
}

/// The lead of a flight. Dropping it takes the flight off the board.
pub(super) struct Lead {
    board: Board,
    key: FlightKey,
    number: u64,
    landing: watch::Sender<Option<Landing>>,
}

impl Lead {
    pub fn announce(&self, landing: Landing) {
        self.landing.send_replace(Some(landing));
    }

    pub fn land(self, landing: Landing) {
        let waiters = self.landing.clone();
        // Off the board first, so a waiter who has to fetch again does not join it a second time.
        drop(self);
        waiters.send_replace(Some(landing));
    }
}

impl Drop for Lead {
    fn drop(&mut self) {
        take_off(&self.board, &self.key, self.number);
    }
}

/// A later flight may have its place by now.
fn take_off(board: &Board, key: &FlightKey, number: u64) {
    let mut board = board.lock();
    if board.get(key).is_some_and(|flight| flight.number == number) {
        board.remove(key);
    }
}

impl Flights {
    /// `sibling` is any stored page of the URL. It tells which request fields pick the variant.
    pub(super) fn key(&self, visit: &Visit, sibling: Option<&Page>) -> FlightKey {
        let mut hasher = self.hasher.build_hasher();
        subject(visit).hash(&mut hasher);
        if let Some(sibling) = sibling {
            sibling.variant.hash_request(&visit.headers, &mut hasher);
        }
        FlightKey { key: visit.key.clone(), variant: hasher.finish() }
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
                let (key, number) = (slot.key().clone(), self.launched.fetch_add(1, Ordering::SeqCst));
                slot.insert(Flight { number, key: key.clone(), landing: waiters });
                Ok(Lead { board: self.board.clone(), key, number, landing })
            }
        }
    }

    pub(super) fn under_way(&self, key: &FlightKey) -> Option<Flight> {
        self.board.lock().get(key).cloned()
    }

    /// Lets it go on for those who have joined it, and nobody else.
    pub(super) fn retire(&self, flight: &Flight) {
        take_off(&self.board, &flight.key, flight.number);
    }

    pub(super) fn remember(&self, visit: &Visit, memo: Memo) {
        let span: Duration = match memo {
            Memo::Failed(_) | Memo::Refused => limits::COOLDOWN,
            Memo::Unstored { .. } => limits::UNSTORED_MEMORY,
        };
        self.memos.insert(self.hasher.hash_one(subject(visit)), (memo, Instant::now() + span));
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
        self.memos.remove(&self.hasher.hash_one(subject(visit)));
    }

    pub(super) fn memo(&self, visit: &Visit) -> Option<Memo> {
        self.memo_about(subject(visit))
    }

    pub(super) fn memo_about(&self, subject: Subject<'_>) -> Option<Memo> {
        let (memo, until) = self.memos.get(&self.hasher.hash_one(subject))?;
        (Instant::now() < until).then_some(memo)
    }
}
