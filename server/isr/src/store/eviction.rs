//! Which page goes when the store is full. It is S3-FIFO, with a queue of its own for errors.
//!
//! A new page waits in a short queue, and stays only if it is asked for again. So pages that are asked for
//! once, however many, push out each other and not those that are in demand.

use super::ranked::PageId;

/// Errors and newcomers each keep this part of the store's bytes for themselves.
const SHORT_QUEUE_PARTS: usize = 10;
/// The store has at least this many bytes for each page that is remembered after it has gone.
const BYTES_PER_GHOST: usize = 128;
const NOWHERE: PageId = PageId::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Queue {
    Errors,
    Newcomers,
    Proven,
}

#[derive(Clone, Copy)]
struct Link {
    older: PageId,
    newer: PageId,
    weight: u32,
    queue: Queue,
}

#[derive(Clone, Copy)]
struct Ends {
    oldest: PageId,
    newest: PageId,
    bytes: usize,
}

pub(super) struct Eviction {
    /// By page id.
    links: Vec<Link>,
    queues: [Ends; 3],
    /// Part of the rank of pages that have left. One that comes back has been asked for again.
    ghosts: Vec<u16>,
    most_ghosts: usize,
}

fn fingerprint(rank: u64) -> u16 {
    (rank >> 48) as u16 | 1
}

impl Eviction {
    pub fn new(store_size: usize) -> Self {
        Self {
            links: Vec::new(),
            queues: [Ends { oldest: NOWHERE, newest: NOWHERE, bytes: 0 }; 3],
            ghosts: Vec::new(),
            most_ghosts: (store_size / BYTES_PER_GHOST).max(1),
        }
    }

    pub fn insert(&mut self, id: PageId, rank: u64, weight: usize, is_error: bool) {
        let queue = if self.ghosts.get(rank as usize % self.most_ghosts) == Some(&fingerprint(rank)) {
            Queue::Proven
        } else if is_error {
            Queue::Errors
        } else {
            Queue::Newcomers
        };
        self.push(id, queue, weight.try_into().unwrap_or(u32::MAX));
    }

    pub fn remove(&mut self, id: PageId, rank: u64) {
        // Errors come in floods, which would make the table forget the pages that matter.
        if self.unlink(id).queue != Queue::Errors {
            if self.ghosts.is_empty() {
                self.ghosts = vec![0; self.most_ghosts];
            }
            self.ghosts[rank as usize % self.most_ghosts] = fingerprint(rank);
        }
    }

    /// `was_asked_for` tells whether a page had a hit since the last time that it was asked.
    pub fn next(&mut self, was_asked_for: impl Fn(PageId) -> bool) -> Option<PageId> {
        let share = self.queues.iter().map(|ends| ends.bytes).sum::<usize>() / SHORT_QUEUE_PARTS;
        loop {
            let is_over_its_share = |queue: &Queue| self.queues[*queue as usize].bytes > share;
            let overfull = [Queue::Errors, Queue::Newcomers].into_iter().filter(is_over_its_share);
            let id = (overfull.chain([Queue::Proven, Queue::Errors, Queue::Newcomers]))
                .map(|queue| self.queues[queue as usize].oldest)
                .find(|id| *id != NOWHERE)?;
            if !was_asked_for(id) {
                return Some(id);
            }
            let Link { weight, .. } = self.unlink(id);
            self.push(id, Queue::Proven, weight);
        }
    }

    fn push(&mut self, id: PageId, queue: Queue, weight: u32) {
        let ends = &mut self.queues[queue as usize];
        let link = Link { older: ends.newest, newer: NOWHERE, weight, queue };
        self.links.resize(self.links.len().max(id as usize + 1), link);
        self.links[id as usize] = link;
        *self.links.get_mut(link.older as usize).map_or(&mut ends.oldest, |older| &mut older.newer) = id;
        ends.newest = id;
        ends.bytes += weight as usize;
    }

    fn unlink(&mut self, id: PageId) -> Link {
        let link @ Link { older, newer, .. } = self.links[id as usize];
        let ends = &mut self.queues[link.queue as usize];
        *self.links.get_mut(older as usize).map_or(&mut ends.oldest, |older| &mut older.newer) = newer;
        *self.links.get_mut(newer as usize).map_or(&mut ends.newest, |newer| &mut newer.older) = older;
        ends.bytes -= link.weight as usize;
        link
    }
}
