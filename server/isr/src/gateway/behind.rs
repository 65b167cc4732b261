//! Fetches that no visitor waits for. They carry no credentials.

use std::sync::Arc;

use http::StatusCode;
use model::{PageState, Unstored};
use tokio::time::Instant;

use super::{
    Gateway,
    fill::{Asking, Fill},
    flights::Memo,
    visit::Visit,
};
use crate::{
    Site,
    config::request_headers::HeaderRole,
    headers,
    lifetime::{Lifetime, Readers},
    page::Page,
    store::Lookup,
};

impl Gateway {
    pub(super) fn refresh_behind(self: &Arc<Self>, site: &Site, visit: &Visit, page: &Arc<Page>) {
        let visit = visit.anonymous(Some(&page.variant));
        if !matches!(site.flights.memo(&visit), Some(Memo::Failed(_) | Memo::Refused)) {
            self.fetch_behind(site, visit, Some(page.clone()), Some(page));
        }
    }

    /// After an answer that was for one visitor. Without this, a site whose visitors all have cookies would store nothing.
    pub(super) fn consider_filling_behind(
        self: &Arc<Self>,
        site: &Site,
        visit: &Visit,
        status: StatusCode,
        verdict: Result<&Lifetime, Unstored>,
    ) {
        if verdict.is_ok() {
            site.stats
                .costs
                .count_credentials(visit.cookies_that_count(), visit.headers_with(HeaderRole::Unfamiliar));
        }
        if !is_safe_to_ask_again(visit, status, verdict) {
            return;
        }
        let was_anonymous = !visit.has_credentials() && !visit.has_unfamiliar_header();
        let visit = visit.anonymous(None);
        match site.flights.memo(&visit) {
            // The answer has just shown that the memo may be out of date.
            Some(Memo::Unstored { was_behind: false, .. }) if was_anonymous => {}
            Some(_) => return,
            None => {}
        }
        match self.store.lookup(site.id, &visit.key.0, &visit.headers) {
            Lookup::Found(page)
                if page.state(Instant::now()) == PageState::Fresh || page.lifetime.ttl.is_zero() => {}
            Lookup::Found(page) => self.fetch_behind(site, visit, Some(page.clone()), Some(&page)),
            Lookup::OtherVariant(page) => self.fetch_behind(site, visit, None, Some(&page)),
            Lookup::Nothing => self.fetch_behind(site, visit, None, None),
        }
    }

    fn fetch_behind(
        self: &Arc<Self>,
        site: &Site,
        mut visit: Visit,
        held: Option<Arc<Page>>,
        sibling: Option<&Page>,
    ) {
        headers::remove_hop_by_hop(&mut visit.headers);
        if let Ok(lead) = site.flights.lead(site.flights.key(&visit, sibling)) {
            let fill =
                Fill { visit: Arc::new(visit), asking: Asking::ForAll, held, recall: true, is_behind: true };
            drop(self.launch(fill, lead));
        }
    }
}

/// A link with a query may act, as one that confirms or votes does, and a guarded API may count failed sign-ins.
fn is_safe_to_ask_again(visit: &Visit, status: StatusCode, verdict: Result<&Lifetime, Unstored>) -> bool {
    let is_plain = !visit.has_key() && visit.key.path_and_query().1.is_empty();
    let is_worth_it = match verdict {
        Ok(lifetime) if lifetime.useful_for().is_zero() => false,
        Ok(lifetime) => {
            lifetime.readers >= Readers::WithCredentials
                || is_plain
                || (lifetime.readers > Readers::WithoutCookies
                    && !visit.has_key()
                    && !visit.has_cookie_that_counts())
        }
        // Many origins say this to any cookie, and share the same page with the others.
        Err(Unstored::Private | Unstored::SetCookie) => {
            is_plain && visit.has_cookie_that_counts() && status == StatusCode::OK
        }
        Err(_) => false,
    };
    is_worth_it && !status.is_client_error() && !(visit.has_credentials() && visit.has_session_label())
}
