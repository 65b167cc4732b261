//! Turns an answer that has all arrived into a page, and puts it into the store.

use std::{sync::Arc, time::SystemTime};

use bytes::Bytes;
use http::header;
use model::Unstored;

use super::{Gateway, fill::Fill, visit::Visit};
use crate::{
    OriginError, Site,
    budget::Hold,
    headers::{
        self,
        encoding::{Bodies, QUICK_TO_COMPRESS, unpacked_size},
        tags,
        vary::Variant,
    },
    limits,
    page::{Fetched, Page},
};

impl Gateway {
    /// `hold` counts the body until the page does.
    pub(super) async fn complete(
        &self,
        site: &Site,
        visit: &Visit,
        mut draft: Fetched,
        body: Bytes,
        mut hold: Hold,
    ) -> Result<Arc<Page>, OriginError> {
        let wants_gzip = headers::encoding::accepts_gzip(&visit.headers);
        let is_coded = draft.headers.contains_key(header::CONTENT_ENCODING);
        let is_quick = body.len() <= QUICK_TO_COMPRESS && !is_coded;
        // With no room for its text, a page stays as it came.
        let unpacked = unpacked_size(&body).max(limits::SMALL_BODY).min(self.store.largest_page());
        let largest = if is_coded && hold.grow_to(body.len() + unpacked) { unpacked } else { 0 };
        let encode =
            move || Fetched { bodies: Bodies::new(&mut draft.headers, body, largest, wants_gzip), ..draft };
        let fetched = if is_quick {
            encode()
        } else {
            let _core = self.encoders.acquire().await;
            tokio::task::spawn_blocking(encode)
                .await
                .map_err(|error| OriginError::Broken(error.to_string()))?
        };
        Ok(self.page_from(site, visit, fetched))
    }

    pub(super) fn page_from(&self, site: &Site, visit: &Visit, mut fetched: Fetched) -> Arc<Page> {
        let headers = &mut fetched.headers;
        fetched.variant = Variant::of(headers, &visit.headers).unwrap_or_default();
        tags::hide(headers);
        headers.remove(header::AGE);
        headers.remove(header::CONTENT_LENGTH);
        headers
            .entry(header::DATE)
            .or_insert_with(|| headers::value(httpdate::fmt_http_date(SystemTime::now())));
        Arc::new(Page::new(site, visit.key.clone(), fetched))
    }

    pub(super) fn admit(
        self: &Arc<Self>,
        site: &Site,
        fill: &Fill,
        page: &Arc<Page>,
    ) -> Result<(), Unstored> {
        let visit = &*fill.visit;
        site.flights.forget(visit);
        // Its visitor gets it even if it is void by now.
        self.reader.read_stored(site, page);
        self.put(site, visit, page).inspect_err(|_| page.count_outside(&self.store.budget))?;
        let query = visit.key.path_and_query().1;
        visit.route.stats.count_stored(!query.is_empty());
        if fill.held.is_none()
            && !query.is_empty()
            && !visit.route.lists_its_query()
            && let Some(neighbour) = self.store.neighbour_of(page)
        {
            site.stats.costs.count_parameters(visit.uri.path(), query, neighbour.path_and_query().1);
        }

        self.share(site, visit, page, fill.held.is_some());
        Ok(())
    }

    fn put(&self, site: &Site, visit: &Visit, page: &Arc<Page>) -> Result<(), Unstored> {
        if page.weight > self.store.capacity() {
            return Err(Unstored::TooLarge);
        }
        if page.weight > self.store.budget.room_for_the_store() {
            return Err(Unstored::Busy);
        }
        let rules_are_current = Arc::ptr_eq(&site.rules.load(), &visit.rules);
        let was_dropped = site.flights.dropped_at(&visit.key).is_some_and(|at| at > page.stamp.at);
        (rules_are_current && !was_dropped && self.store.admit(page, &visit.headers))
            .then_some(())
            .ok_or(Unstored::Busted)
    }
}
