//! What a walk and the warming after it need of the gateway. An address is a host, a path and a query.

use std::sync::Arc;

use http::{HeaderMap, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use model::PageState;
use tokio::time::Instant;
use url::{Position, Url};

use super::{Gateway, answer::Answer, audience::Browser, visit::key_of};
use crate::{
    Body, OriginError, Site,
    headers::{cache_status::CacheStatus, forwarding::Arrival},
    limits,
    page::Page,
    store::Lookup,
};

/// The host, and the path with its query.
fn split(address: &str) -> (&str, &str) {
    address.split_at(address.find('/').unwrap_or(0))
}

/// The requests that a site's visitors send. Making it once for many addresses saves most of the work.
pub struct Visitors<'a> {
    gateway: &'a Gateway,
    site: &'a Site,
    browsers: Vec<HeaderMap>,
    /// Of the last host that was asked about.
    arrivals: Option<(String, Vec<Arrival>)>,
}

impl Visitors<'_> {
    /// What each kind of visitor would find, the likeliest first.
    fn states(&mut self, address: &str) -> impl Iterator<Item = Option<PageState>> {
        let (Self { gateway, site, browsers, arrivals }, (host, url)) = (self, split(address));
        arrivals.take_if(|(last, _)| last != host);
        let (_, arrivals) = arrivals
            .get_or_insert_with(|| (host.to_owned(), site.audience.arrivals(&site.rules(), Some(host))));
        let (gateway, site, browsers) = (*gateway, *site, &*browsers);
        arrivals.iter().flat_map(move |arrival| {
            browsers
                .iter()
                .map(move |browser| gateway.found(site, arrival, url, browser).map(|(_, state)| state))
        })
    }

    /// Of the page that most visitors would find.
    pub fn state_of(&mut self, address: &str) -> Option<PageState> {
        self.states(address).next().flatten()
    }

    pub fn all_find_it_fresh(&mut self, address: &str) -> bool {
        self.states(address).all(|state| state == Some(PageState::Fresh))
    }
}

impl Site {
    /// The scheme that most visitors use for this URL.
    pub fn usual_scheme(&self, url: &Url) -> &'static str {
        self.arrival_at(Some(url.authority())).scheme
    }
}

impl Gateway {
    /// Whatever the host, it is the origin that is asked. It is told that the request came by the URL's scheme.
    pub async fn download(&self, site: &Site, url: &Url) -> Result<Response<Body>, OriginError> {
        let named = url[Position::BeforeHost..Position::AfterPort].parse().ok();
        let named = named.filter(|host| *host != site.rules().origin.authority);
        let host = named.unwrap_or_else(|| site.arrival_at(None).host);
        let arrival = Arrival::own(if url.scheme() == "https" { "https" } else { "http" }, host);
        self.get_from_origin(site, &arrival, &url[Position::BeforePath..Position::AfterQuery]).await
    }

    pub fn visitors<'a>(&'a self, site: &'a Site) -> Visitors<'a> {
        Visitors { gateway: self, site, browsers: site.audience.browsers(), arrivals: None }
    }

    /// The page that would answer this request without a wait.
    fn found(
        &self,
        site: &Site,
        arrival: &Arrival,
        url: &str,
        request: &HeaderMap,
    ) -> Option<(Arc<Page>, PageState)> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let key = key_of(arrival, &site.rules(), path, query);
        let Lookup::Found(page) = self.store.lookup(site.id, &key.0, request) else { return None };
        let state = page.state(Instant::now());
        (state != PageState::Expired).then_some((page, state))
    }

    /// Fetches each form of a page that visitors ask for and that is not fresh, each after `pace` has ended.
    /// Gives the last status.
    pub async fn warm<Pace: Future<Output = ()>>(
        self: &Arc<Self>,
        site: &Site,
        address: &str,
        pace: impl Fn() -> Pace,
    ) -> Option<StatusCode> {
        let (host, url) = split(address);
        let browsers = [vec![Browser::neutral().fields()], site.audience.browsers()].concat();
        let mut last_status = None;
        for arrival in site.audience.arrivals(&site.rules(), Some(host)) {
            // A stale page is renewed behind its answer, so it is still there for the next browser.
            let mut asked_for: Vec<Arc<Page>> = Vec::new();
            for browser in &browsers {
                if let Some((page, state)) = self.found(site, &arrival, url, browser)
                    && (state == PageState::Fresh
                        || asked_for.iter().any(|asked| asked.variant == page.variant))
                {
                    continue;
                }
                pace().await;
                let answer =
                    self.visit_as("purgeboard-warmer", site, arrival.clone(), url, browser.clone()).await?;
                last_status = Some(answer.response.status());
                read_until_stored(site, answer).await;
                // If this form could not be stored for browsers, neither could the others.
                let Some((page, _)) = self.found(site, &arrival, url, browser) else { break };
                asked_for.push(page);
            }
        }
        last_status
    }
}

/// A page is stored once its body has ended. The body of any other answer may never end.
async fn read_until_stored(site: &Site, answer: Answer) {
    if matches!(answer.status, CacheStatus::Forwarded { unstored: None, .. }) {
        let mut body = Limited::new(answer.response.into_body(), limits::PAGE_BYTES);
        let read = async { while let Some(Ok(_)) = body.frame().await {} };
        let _ = tokio::time::timeout(site.rules().origin_timeout, read).await;
    }
}
