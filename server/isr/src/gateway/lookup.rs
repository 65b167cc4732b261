//! Answers a read from the store, from a fetch under way, or from a fetch of its own.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use http::StatusCode;
use model::{PageState, Unstored};
use tokio::time::Instant;

use super::{
    Gateway,
    answer::{Answer, own_answer},
    fill::{Fill, Filled},
    flights::{Landing, Lead, Memo},
    visit::Visit,
};
use crate::{
    Site,
    headers::cache_status::{CacheStatus, Forward},
    page::Page,
    store::Lookup,
};

/// A request waits for so many other fetches at most, and then makes its own.
const WAITS: usize = 3;

/// Why the store could not answer.
struct Miss {
    why: Forward,
    /// The expired page that a fetch would renew.
    held: Option<Arc<Page>>,
    /// Any page of the same URL.
    sibling: Option<Arc<Page>>,
}

impl Gateway {
    pub(super) async fn look_up(self: &Arc<Self>, site: &Site, visit: Visit) -> Answer {
        match self.answer_from_store(site, &visit) {
            Ok(answer) => answer,
            // Boxed, so that a hit's future stays small.
            Err(miss) => Box::pin(self.fetch(site, Arc::new(visit), miss)).await,
        }
    }

    fn answer_from_store(self: &Arc<Self>, site: &Site, visit: &Visit) -> Result<Answer, Miss> {
        let page = match self.store.lookup(site.id, &visit.key.0, &visit.headers) {
            Lookup::Found(page) if visit.may_share(&page) => page,
            Lookup::Found(page) => {
                return Err(Miss { why: Forward::Request, held: None, sibling: Some(page) });
            }
            Lookup::OtherVariant(page) => {
                return Err(Miss { why: Forward::VaryMiss, held: None, sibling: Some(page) });
            }
            Lookup::Nothing => return Err(Miss { why: Forward::UriMiss, held: None, sibling: None }),
        };
        let now = Instant::now();
        // Then a refresh in the background, which has none, would never renew it.
        let is_only_for_credentials =
            || page.variant.is_personal() || (visit.has_credentials && page.needs_credentials.load(Relaxed));
        match page.state(now) {
            PageState::Fresh => return Ok(Answer::hit(&page, visit, now)),
            PageState::Stale if !is_only_for_credentials() => {
                self.refresh_behind(site, visit.anonymous(), &page);
                return Ok(Answer::hit(&page, visit, now));
            }
            PageState::Stale | PageState::Expired => {}
        }
        let is_useful = page.lifetime.keep_expired || page.may_answer_on_error(now);
        if !is_useful {
            self.store.drop_page(&page);
        }
        Err(Miss { why: Forward::Stale, held: is_useful.then(|| page.clone()), sibling: Some(page) })
    }

    fn refresh_behind(self: &Arc<Self>, site: &Site, visit: Visit, page: &Arc<Page>) {
        if !matches!(site.flights.memo(&visit.key, false), Some(Memo::Failed(_) | Memo::Refused))
            && let Ok(lead) = site.flights.lead(site.flights.key(&visit, Some(page)))
        {
            let fill =
                Fill { visit: Arc::new(visit), held: Some(page.clone()), recall: true, verbatim: false };
            drop(self.launch(fill, lead));
        }
    }

    fn launch(self: &Arc<Self>, fill: Fill, lead: Lead) -> tokio::task::JoinHandle<Filled> {
        let gateway = self.clone();
        tokio::spawn(async move {
            let has_credentials = fill.visit.has_credentials;
            let filled = gateway.fill(fill).await;
            lead.land(match &filled {
                Filled::Page { page, .. } => Landing::Page(page.clone()),
                Filled::Recalled => Landing::Recalled,
                // The leader's own cookie may be what failed.
                Filled::Failed { response, .. } if !has_credentials => Landing::Failed(response.status()),
                Filled::Failed { .. } | Filled::Unstored { .. } => Landing::Unshared,
            });
            filled
        })
    }

    async fn fetch(self: &Arc<Self>, site: &Site, visit: Arc<Visit>, mut miss: Miss) -> Answer {
        let first_later_flight = site.flights.next_number();
        let mut waits_left = WAITS;
        loop {
            let memo = site.flights.memo(&visit.key, visit.has_credentials);
            if let Some(Memo::Failed(status)) = site.flights.memo(&visit.key, false) {
                return self.stale_or(&visit, failure(status, CacheStatus::Cooldown));
            }
            let is_unstored = matches!(memo, Some(Memo::Unstored(_)));
            let must_validate = miss.held.as_ref().is_some_and(|page| page.lifetime.ttl.is_zero());
            let fill = Fill {
                visit: visit.clone(),
                verbatim: is_unstored && miss.held.is_none(),
                held: miss.held,
                recall: waits_left == WAITS,
            };
            let flight = (waits_left > 0 && !is_unstored && !must_validate)
                .then(|| site.flights.lead(site.flights.key(&visit, miss.sibling.as_deref())));
            let answer = match flight {
                None => self.answer_leader(&visit, miss.why, self.fill(fill).await).await,
                Some(Ok(lead)) => {
                    // A flight may have landed between the lookup and now.
                    if let Some(page) = self.usable(&visit, |page, now| page.state(now) == PageState::Fresh) {
                        lead.land(Landing::Recalled);
                        return Answer::hit(&page, &visit, Instant::now());
                    }
                    match self.launch(fill, lead).await {
                        Ok(filled) => self.answer_leader(&visit, miss.why, filled).await,
                        Err(_) => {
                            Some(failure(StatusCode::INTERNAL_SERVER_ERROR, collapsed_failure(miss.why)))
                        }
                    }
                }
                Some(Err(flight)) => {
                    let began_later = flight.number >= first_later_flight;
                    let landing = flight.landing().await;
                    if matches!(landing, Landing::Unshared) {
                        waits_left = 0;
                    }
                    self.answer_waiter(&visit, miss.why, landing, began_later)
                }
            };
            waits_left = waits_left.saturating_sub(1);
            let (path, query) = visit.key.path_and_query();
            if let Some(status) = site.tombstones.blocks(path, query) {
                return Answer::withdrawn(status);
            }
            match answer.map_or_else(|| self.answer_from_store(site, &visit), Ok) {
                Ok(answer) => return answer,
                Err(again) => miss = again,
            }
        }
    }

    /// `None` if the store should be asked again.
    async fn answer_leader(
        self: &Arc<Self>,
        visit: &Arc<Visit>,
        why: Forward,
        mut filled: Filled,
    ) -> Option<Answer> {
        // A visitor who wants one range of a large file should not be sent all of it.
        if let Filled::Unstored { reason: Unstored::TooLarge, verbatim: false, .. } = filled
            && visit.headers.contains_key(http::header::RANGE)
        {
            filled =
                self.fill(Fill { visit: visit.clone(), held: None, recall: false, verbatim: true }).await;
        }
        let forwarded = |status, unstored| CacheStatus::Forwarded { why, status, collapsed: false, unstored };
        Some(match filled {
            Filled::Recalled => return None,
            Filled::Page { page, status, unstored } => {
                let unstored = self.is_busted(&page).then_some(Unstored::Busted).or(unstored);
                Answer::fetched(&page, visit, forwarded(Some(status), unstored))
            }
            Filled::Unstored { response, reason, .. } => {
                Answer { status: forwarded(Some(response.status()), Some(reason)), response }
            }
            Filled::Failed { response, status } => self.stale_or(
                visit,
                Answer { response, status: forwarded(status, Some(Unstored::OriginFailed)) },
            ),
        })
    }

    /// `None` if the landing is of no use to this waiter.
    fn answer_waiter(
        &self,
        visit: &Visit,
        why: Forward,
        landing: Landing,
        began_later: bool,
    ) -> Option<Answer> {
        match landing {
            Landing::Page(page) if visit.may_share(&page) && page.variant.matches(&visit.headers) => {
                let busted = self.is_busted(&page);
                // A fetch that began after the waiter arrived is as good as its own would have been.
                let is_good = began_later || (!busted && page.state(Instant::now()) != PageState::Expired);
                let unstored = busted.then_some(Unstored::Busted);
                let status = CacheStatus::Forwarded { why, status: None, collapsed: true, unstored };
                is_good.then(|| Answer::fetched(&page, visit, status))
            }
            Landing::Failed(status) => Some(self.stale_or(visit, failure(status, collapsed_failure(why)))),
            Landing::Page(_) | Landing::Recalled | Landing::Unshared => None,
        }
    }

    pub(super) fn is_busted(&self, page: &Page) -> bool {
        self.store.fence.check(page).is_err() || page.marked_by().is_some()
    }

    fn usable(&self, visit: &Visit, when: impl Fn(&Page, Instant) -> bool) -> Option<Arc<Page>> {
        match self.store.lookup(visit.site, &visit.key.0, &visit.headers) {
            Lookup::Found(page) if visit.may_share(&page) && when(&page, Instant::now()) => Some(page),
            _ => None,
        }
    }

    /// The held page is looked up anew, since a purge may have come while the fetch failed.
    fn stale_or(&self, visit: &Visit, failure: Answer) -> Answer {
        self.usable(visit, Page::may_answer_on_error)
            .map_or(failure, |page| Answer::hit(&page, visit, Instant::now()))
    }
}

/// Another visitor's error page may hold their data, so only its status is passed on.
fn failure(status: StatusCode, cache_status: CacheStatus) -> Answer {
    Answer {
        response: own_answer(status, "The site could not answer. Try again shortly."),
        status: cache_status,
    }
}

fn collapsed_failure(why: Forward) -> CacheStatus {
    CacheStatus::Forwarded { why, status: None, collapsed: true, unstored: Some(Unstored::OriginFailed) }
}
