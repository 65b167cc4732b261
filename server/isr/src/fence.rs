//! The fence decides whether a page was fetched before a bust that names it.
//!
//! ```text
//! cursor   40 ──────── 41 (purge post:5) ──────── 42
//! fetch     ├─ stamp 40 ──────────────▶ answer tagged post:5: 41 > 40, so it is void
//! ```
//!
//! A bust only leaves a mark under each name that it holds, so it takes the same time however many
//! pages it voids.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    sync::atomic::{AtomicI64, AtomicU32, Ordering},
};

use ahash::HashMap;
use content::Hosts;
use model::{Mode, Seq};
use names::Selection;
use parking_lot::RwLock;
use smallvec::SmallVec;
use tokio::time::Instant;

use crate::{
    SiteId,
    page::{Page, Sought},
    stamp::{Name, Stamp},
};

const BUCKETS: usize = 8_192;
/// About what a subject weighs, without its text.
const MARKS_PER_SUBJECT: usize = 16;

pub(crate) struct Fence {
    cursor: AtomicI64,
    /// Stamps of another epoch are void, since their `seq` may be from another ledger. While it is
    /// odd the fence is closed, and no stamp is good.
    epoch: AtomicU32,
    marks: RwLock<Marks>,
    /// The last bust of any name in each bucket, and last that of any prefix or subject. It clears most pages with no lock.
    latest: Box<[AtomicI64]>,
    marks_per_generation: usize,
}

#[derive(Default)]
struct Marks {
    /// Busts up to here are forgotten, so no page that was last checked before it is good.
    floor: Seq,
    old: Generation,
    young: Generation,
}

#[derive(Default)]
struct Generation {
    /// For each name, its busts in order.
    busts: HashMap<u64, SmallVec<[(Seq, Mode); 1]>>,
    prefix_lengths: BTreeSet<usize>,
    /// The busts that name pages by what they say, in order.
    by_content: Vec<(Seq, Mode, SiteId, Sought)>,
    marks: usize,
    last: Seq,
}

impl Generation {
    fn by_content_after(&self, checked: Seq) -> &[(Seq, Mode, SiteId, Sought)] {
        &self.by_content[self.by_content.partition_point(|(seq, ..)| *seq <= checked)..]
    }
}

/// A page is void: because of this bust, or because it lies below the floor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Void(pub Option<Seq>);

impl Fence {
    pub fn new(marks_per_generation: usize) -> Self {
        Self {
            cursor: AtomicI64::new(0),
            epoch: AtomicU32::new(0),
            marks: RwLock::default(),
            latest: (0..=BUCKETS).map(|_| AtomicI64::new(0)).collect(),

            marks_per_generation,
        }
    }

    pub fn cursor(&self) -> Seq {
        Seq(self.cursor.load(Ordering::Acquire))
    }

    /// Call it after the event's marks are set: a page checked at this cursor is not checked again.
    pub fn advance(&self, cursor: Seq) {
        self.cursor.fetch_max(cursor.0, Ordering::AcqRel);
    }

    pub fn stamp(&self) -> Stamp {
        // The epoch is read first, so a new one never comes with the old one's cursor.
        let epoch = self.epoch.load(Ordering::SeqCst);
        Stamp { epoch, seq: self.cursor(), at: Instant::now() }
    }

    /// Whether no event has been applied since a stamp.
    pub fn is_at(&self, stamp: Stamp) -> bool {
        self.cursor() == stamp.seq && self.is_in_epoch(stamp)
    }

    pub fn is_in_epoch(&self, stamp: Stamp) -> bool {
        stamp.epoch.is_multiple_of(2) && stamp.epoch == self.epoch.load(Ordering::SeqCst)
    }

    /// Voids every page, until the fence is reopened.
    pub fn close(&self) {
        self.epoch.fetch_or(1, Ordering::SeqCst);
    }

    /// Starts afresh at a cursor, which may be lower than before. Every earlier stamp stays void.
    pub fn reopen(&self, cursor: Seq) {
        self.close();
        let mut marks = self.marks.write();
        *marks = Marks { floor: cursor, ..Marks::default() };
        self.latest.iter().for_each(|latest| latest.store(cursor.0, Ordering::SeqCst));
        self.cursor.store(cursor.0, Ordering::SeqCst);
        self.epoch.fetch_add(1, Ordering::SeqCst);
    }

    /// Returns whether a generation filled up. Its marks are forgotten when the next one does, so
    /// every page should be checked before then.
    pub fn mark(
        &self,
        seq: Seq,
        site: SiteId,
        selection: &Selection,
        mode: Mode,
        hosts: impl FnOnce() -> Hosts,
    ) -> bool {
        let sought = (!selection.showing.is_empty()).then(|| Sought::new(&selection.showing, hosts()));
        let names = (selection.whole_site.then_some(Name::Site).into_iter())
            .chain(selection.tags_reached().map(|tag| Name::Tag(tag.as_str())))
            .chain(selection.urls.iter().map(|url| Name::Url(url.page().as_str())))
            .chain(selection.prefixes.iter().map(|prefix| Name::Prefix(prefix.folded().as_bytes())));
        let hashes: Vec<u64> = names.map(|name| name.on(site)).collect();

        let mut marks = self.marks.write();
        for bucket in hashes
            .iter()
            .map(|hash| *hash as usize % BUCKETS)
            .chain((!selection.prefixes.is_empty() || sought.is_some()).then_some(BUCKETS))
        {
            self.latest[bucket].store(seq.0, Ordering::SeqCst);
        }
        let young = &mut marks.young;
        young.last = seq;
        young.marks += hashes.len()
            + selection
                .showing
                .iter()
                .map(|subject| MARKS_PER_SUBJECT + subject.runs.len() / 4)
                .sum::<usize>();
        young.by_content.extend(sought.map(|sought| (seq, mode, site, sought)));
        young.prefix_lengths.extend(selection.prefixes.iter().map(|prefix| prefix.folded().len()));
        for hash in hashes {
            young.busts.entry(hash).or_default().push((seq, mode));
        }
        if young.marks < self.marks_per_generation {
            return false;
        }
        let filled = std::mem::take(young);
        let forgotten = std::mem::replace(&mut marks.old, filled);
        marks.floor = marks.floor.max(forgotten.last);
        drop(marks);
        true
    }

    /// Whether a bust since then has named pages by what they say, which an unfinished body cannot tell.
    pub fn has_sought_since(&self, site: SiteId, stamp: Stamp) -> bool {
        let marks = self.marks.read();
        [&marks.old, &marks.young]
            .into_iter()
            .flat_map(|each| each.by_content_after(stamp.seq))
            .any(|(.., own, _)| *own == site)
    }

    /// Compares a page with the busts since it was last checked. A stale bust marks the page.
    pub fn check(&self, page: &Page) -> Result<(), Void> {
        let cursor = self.cursor();
        let checked = page.checked();
        if checked >= cursor && self.is_in_epoch(page.stamp) {
            return Ok(());
        }
        let mut buckets = page.names.iter().map(|name| *name as usize % BUCKETS).chain([BUCKETS]);
        if buckets.all(|bucket| self.latest[bucket].load(Ordering::SeqCst) <= checked.0)
            && self.is_in_epoch(page.stamp)
        {
            page.set_checked(cursor);
            return Ok(());
        }
        let marks = self.marks.read();
        if checked < marks.floor || !self.is_in_epoch(page.stamp) {
            return Err(Void(None));
        }
        let (mut voided_by, mut marked_by, read) = (Seq::MAX, Seq::MAX, OnceCell::new());
        let voids = |mode| mode == Mode::Purge || page.lifetime.purge_only;
        for generation in [&marks.old, &marks.young].into_iter().filter(|each| each.last > checked) {
            for name in page.names.iter().copied().chain(prefixes(page, &generation.prefix_lengths)) {
                let Some(busts) = generation.busts.get(&name) else {
                    continue;
                };
                for &(seq, mode) in &busts[busts.partition_point(|(seq, _)| *seq <= checked)..] {
                    if voids(mode) {
                        voided_by = voided_by.min(seq);
                        break;
                    }
                    marked_by = marked_by.min(seq);
                }
            }
            for (seq, mode, site, sought) in generation.by_content_after(checked) {
                let earliest = if voids(*mode) { &mut voided_by } else { &mut marked_by };
                if *seq < *earliest && *site == page.site && page.shows(*seq, sought, &read) {
                    *earliest = *seq;
                }
            }
        }
        if voided_by < Seq::MAX {
            return Err(Void(Some(voided_by)));
        }
        if marked_by < Seq::MAX {
            page.mark_stale(marked_by);
        }
        page.set_checked(cursor);
        Ok(())
    }
}

fn prefixes<'a>(page: &'a Page, lengths: &'a BTreeSet<usize>) -> impl Iterator<Item = u64> {
    page.paths().filter(|_| !lengths.is_empty()).flat_map(|path| {
        let path = path.as_str().as_bytes();
        lengths.range(..=path.len()).map(|&length| Name::Prefix(&path[..length]).on(page.site))
    })
}
