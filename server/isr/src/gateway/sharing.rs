//! Pages on their way to and from the shared store.

use std::sync::Arc;

use model::PageState;
use tokio::time::Instant;

use super::{Gateway, visit::Visit};
use crate::{
    SharedWrite, Site, limits,
    page::{Key, Page},
    stamp::Stamp,
};

impl Site {
    /// Keeps a page that is dropped here from coming back, from a fetch under way or the shared store.
    pub(super) fn forget(&self, key: &Key) {
        self.flights.note_dropped(key);
        if let Some(shared) = self.shared.get() {
            shared.forget(&key.0);
        }
    }
}

impl Gateway {
    pub(super) fn share(self: &Arc<Self>, site: &Site, visit: &Visit, page: &Arc<Page>, replaces_one: bool) {
        // It would put a visitor's cookie into the database.
        let Some(shared) = site.shared.get().filter(|_| !page.variant.is_personal()) else { return };
        if page.lifetime.useful_for().is_zero() {
            if replaces_one {
                site.forget(&visit.key);
            }
            return;
        }
        let (gateway, held) = (self.clone(), page.clone());
        let recheck = move || {
            let cursor = gateway.cursor();
            (!gateway.is_busted(&held)).then_some(cursor)
        };
        if let Some(write) = SharedWrite::of(page, &visit.rules, &visit.route, recheck) {
            shared.write(write);
        }
    }

    /// Brings a page from the shared store into memory. A stale one will do only if none is held.
    pub(super) async fn recall(&self, site: &Site, visit: &Visit, holds_one: bool) -> bool {
        let Some(shared) = site.shared.get() else { return false };
        // Its deletion from the shared store may still be on its way.
        let was_dropped =
            site.flights.dropped_at(&visit.key).is_some_and(|at| at.elapsed() < limits::UNSTORED_MEMORY);
        if was_dropped || site.flights.memo(visit).is_some() {
            return false;
        }
        let stamp = self.store.fence.stamp();
        let found = (shared.read(&visit.key.0).await.into_iter())
            .filter_map(|page| {
                let stamp = Stamp { seq: page.checked, ..stamp };
                page.into_fetched(&visit.rules, visit.uri.path(), &visit.route, stamp)
            })
            .find(|fetched| fetched.variant.matches(&visit.headers))
            .map(|fetched| Arc::new(Page::new(site, visit.key.clone(), fetched)));
        let is_admitted = |page: &Arc<Page>| {
            let now = Instant::now();
            self.store.fence.check(page).is_ok()
                && (page.state(now) == PageState::Fresh || (!holds_one && page.may_answer_on_error(now)))
                && visit.may_read(page)
                && self.store.admit(page, &visit.headers)
        };
        found
            .filter(is_admitted)
            .inspect(|page| self.reader.read_stored(self.site_by_id(page.site), page))
            .is_some()
    }
}
