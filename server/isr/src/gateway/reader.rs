//! Reads answers after they have left, for their sketches and for mentions. No visitor waits for it.

use std::{
    sync::{Arc, OnceLock, Weak},
    thread::{self, Thread},
    time::Duration,
};

use bytes::Bytes;
use content::{Document, Source};
use http::{HeaderMap, StatusCode, response::Parts};
use parking_lot::Mutex;

use super::{Gateway, visit::Visit};
use crate::{
    Body, Site, SiteId,
    body::watched,
    page::{Address, Page, QUICK_TO_READ, unpacked},
    watch::Moment,
};

/// Past this, a page gets its sketch when a trace first needs it.
const MOST_PAGES: usize = 1 << 18;
/// Of the answers that wait to be read and are not stored, and of one of them.
const MOST_UNSTORED_BYTES: usize = 8 << 20;
const UNSTORED_PAGE_BYTES: usize = 1 << 20;
/// So that a stream of misses does not wake it for each.
const BETWEEN_BATCHES: Duration = Duration::from_millis(10);
/// It looks this often whether its gateway is still there.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

pub(super) struct Reader {
    gateway: Weak<Gateway>,
    queue: Arc<Mutex<Queue>>,
    thread: OnceLock<Option<Thread>>,
}

#[derive(Default)]
struct Queue {
    stored: Vec<Weak<Page>>,
    /// Some of those, so that one that is purged before its turn is still looked through for mentions.
    held: Vec<Arc<Page>>,
    held_bytes: usize,
    unstored: Vec<Unstored>,
    /// Of those too that are still arriving.
    unstored_bytes: usize,
}

struct Unstored {
    site: SiteId,
    address: Address,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// Hands an answer to the reader when its body ends, or is dropped.
struct Passing(Arc<Gateway>, Option<Unstored>);

impl Passing {
    fn add(&mut self, chunk: &Bytes) {
        let Some(answer) =
            self.1.as_mut().filter(|answer| answer.body.len() + chunk.len() <= UNSTORED_PAGE_BYTES)
        else {
            return;
        };
        let mut queue = self.0.reader.queue.lock();
        if queue.unstored_bytes + chunk.len() <= MOST_UNSTORED_BYTES {
            queue.unstored_bytes += chunk.len();
            drop(queue);
            answer.body.extend_from_slice(chunk);
        }
    }
}

impl Drop for Passing {
    fn drop(&mut self) {
        if let Some(answer) = self.1.take().filter(|answer| !answer.body.is_empty()) {
            self.0.reader.push(|queue| queue.unstored.push(answer));
        }
    }
}

impl Reader {
    pub fn new(gateway: Weak<Gateway>) -> Self {
        Self { gateway, queue: Arc::default(), thread: OnceLock::new() }
    }

    pub fn read_stored(&self, site: &Site, page: &Arc<Page>) {
        if page.is_text && !page.key.is_data() {
            let is_watched = site.watch.is_on();
            self.push(|queue| {
                queue.stored.extend((queue.stored.len() < MOST_PAGES).then(|| Arc::downgrade(page)));
                if is_watched && queue.held_bytes + page.weight <= MOST_UNSTORED_BYTES {
                    queue.held_bytes += page.weight;
                    queue.held.push(page.clone());
                }
            });
        }
    }

    fn push(&self, add: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        let was_empty = queue.stored.is_empty() && queue.unstored.is_empty();
        add(&mut queue);
        drop(queue);
        if was_empty {
            self.thread.get_or_init(|| self.start()).iter().for_each(Thread::unpark);
        }
    }

    fn start(&self) -> Option<Thread> {
        let (gateway, queue) = (self.gateway.clone(), self.queue.clone());
        let started = thread::Builder::new().name("page reader".to_owned()).spawn(move || {
            crate::step_back(15);
            while gateway.strong_count() > 0 {
                thread::sleep(BETWEEN_BATCHES);
                // One page that cannot be read must not end the reading of all others.
                match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read_batch(&gateway, &queue)))
                {
                    Ok(0) => thread::park_timeout(LONGEST_SLEEP),
                    Ok(_) => {}
                    Err(_) => tracing::error!("reading a page panicked"),
                }
            }
        });
        started
            .inspect_err(|error| tracing::error!(%error, "pages cannot be read in the background"))
            .ok()
            .map(|it| it.thread().clone())
    }
}

/// Returns how many it read.
fn read_batch(gateway: &Weak<Gateway>, queue: &Mutex<Queue>) -> usize {
    let (stored, unstored, _held) = {
        let mut queue = queue.lock();
        queue.unstored_bytes -= queue.unstored.iter().map(|answer| answer.body.len()).sum::<usize>();
        queue.held_bytes = 0;
        (
            std::mem::take(&mut queue.stored),
            std::mem::take(&mut queue.unstored),
            std::mem::take(&mut queue.held),
        )
    };
    let Some(gateway) = gateway.upgrade() else { return 0 };
    for Unstored { site, address, headers, body } in &unstored {
        let (site, host) = (gateway.site_by_id(*site), address.host.as_deref().unwrap_or_default());
        let document =
            Document::read(Source { host, url: &address.url, headers, body: &unpacked(headers, body) });
        site.watch.screen(&document, &site.rules().own_hosts(), Some(address), Moment::AfterItLeft);
    }
    for page in stored.iter().filter_map(Weak::upgrade) {
        let site = gateway.site_by_id(page.site);
        let is_screened = page.status.is_success() && site.watch.is_on();
        match is_screened.then(|| page.address()).flatten() {
            Some(address) => {
                _ = site.watch.screen(
                    &page.document(),
                    &site.rules().own_hosts(),
                    Some(&address),
                    Moment::Stored,
                )
            }
            None if page.bodies.weight() <= QUICK_TO_READ => _ = page.sketched(),
            // Reading it takes several times its size, so that waits until a trace needs it.
            None => {}
        }
    }
    stored.len() + unstored.len()
}

impl Gateway {
    /// For an answer that is not stored. It is looked through for mentions once it has been sent.
    pub(super) fn read_in_passing(
        self: &Arc<Self>,
        site: &Site,
        visit: &Visit,
        answer: &Parts,
        body: Body,
    ) -> Body {
        let is_wanted = answer.status == StatusCode::OK
            && site.watch.is_on()
            && content::is_readable(visit.uri.path(), &answer.headers);
        let Some(address) = is_wanted.then(|| visit.public_address(&answer.headers)).flatten() else {
            return body;
        };
        let unstored = Unstored { site: site.id, address, headers: answer.headers.clone(), body: Vec::new() };
        let mut passing = Passing(self.clone(), Some(unstored));
        watched(body, move |chunk| {
            passing.add(chunk);
            Ok(())
        })
    }
}
