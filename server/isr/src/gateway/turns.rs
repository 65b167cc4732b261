//! Caps the requests that one site's origin works on. The others wait their turn.
//!
//! A request passes three gates, each wider than the last: one for its folder, one for its route's section,
//! and one for the site. So whatever is slow fills only its own gate, and queues only behind itself.

use std::{collections::hash_map::Entry, sync::Arc};

use ahash::{HashMap, RandomState};
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Rules, budget::Hold, limits};

/// Of the site's cap and queue, for a folder, a section and the site.
const SIXTEENTHS: [usize; 3] = [9, 12, 16];

/// The gates that are in use, each with the number of requests in it or before it.
type Gates = Arc<Mutex<HashMap<u64, (Arc<Semaphore>, usize)>>>;

#[derive(Default)]
pub(crate) struct Turns {
    gates: Gates,
    hasher: RandomState,
}

/// Dropping it lets the next request go.
pub(super) struct Turn {
    gates: Gates,
    joined: SmallVec<[u64; 3]>,
    passed: SmallVec<[OwnedSemaphorePermit; 3]>,
}

impl Turns {
    /// `None` if the queue is full, there is no room to `hold` a waiting request, or the wait takes longer than
    /// the origin may.
    pub(super) async fn take(
        &self,
        rules: &Rules,
        path: &str,
        hold: impl FnOnce() -> Option<Hold>,
    ) -> Option<Turn> {
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let (section, folder) = match (segments.next(), segments.next()) {
            // Pages at the top are one section, and the home page another.
            (first, None) => (first.map(|_| ""), first),
            both => both,
        };
        // With the cap in its name, a reload opens new gates.
        let (cap, route) = (rules.origin_concurrency, &rules.routes.find(path).path);
        let names = [
            self.hasher.hash_one((cap, route, section, folder)),
            self.hasher.hash_one((cap, route, section)),
            self.hasher.hash_one(cap),
        ];
        let mut turn = Turn { gates: self.gates.clone(), joined: SmallVec::new(), passed: SmallVec::new() };
        let semaphores = turn.join(names, cap)?;
        turn.passed
            .extend(semaphores.iter().map_while(|semaphore| semaphore.clone().try_acquire_owned().ok()));
        let passed = turn.passed.len();
        if passed == semaphores.len() {
            return Some(turn);
        }
        let _hold = hold()?;
        let wait = async {
            for semaphore in semaphores.into_iter().skip(passed) {
                turn.passed.push(semaphore.acquire_owned().await.ok()?);
            }
            Some(())
        };
        tokio::time::timeout(rules.origin_timeout, wait).await.ok()??;
        Some(turn)
    }
}

impl Turn {
    fn join(&mut self, names: [u64; 3], cap: usize) -> Option<SmallVec<[Arc<Semaphore>; 3]>> {
        let mut gates = self.gates.lock();
        let join = |(name, sixteenths): (u64, usize)| {
            let part = |whole: usize| (whole * sixteenths / 16).max(1);
            let (semaphore, members) =
                gates.entry(name).or_insert_with(|| (Semaphore::new(part(cap)).into(), 0));
            *members += 1;
            self.joined.push(name);
            (*members <= part(cap + limits::ORIGIN_QUEUE)).then(|| semaphore.clone())
        };
        names.into_iter().zip(SIXTEENTHS).map(join).collect()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut gates = self.gates.lock();
        for name in &self.joined {
            if let Entry::Occupied(mut gate) = gates.entry(*name) {
                gate.get_mut().1 -= 1;
                if gate.get().1 == 0 {
                    gate.remove();
                }
            }
        }
    }
}
