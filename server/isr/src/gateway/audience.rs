//! Who visits a site: under which schemes and hosts, and with which browsers. Pages are stored by those,
//! so the gateway's own requests must look the same to be of any use.

mod browser;
mod places;
mod tally;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

use http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;

pub(super) use self::browser::Browser;
use self::{
    places::{Place, Places, name_of},
    tally::Tally,
};
use crate::{
    Rules, Site,
    headers::{cache_status::CacheStatus, forwarding::Arrival},
};

/// Between two calls of [`Site::renew_samples`]. Every other request pays one atomic read.
const SAMPLES: u32 = 100;
const MOST_BROWSERS: usize = 4;
const LONGEST_FIELD: usize = 256;

/// The usual places and browsers of a site's visitors, in a form that outlives a restart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Habits {
    places: Vec<Place>,
    browsers: Vec<Browser>,
}

impl Habits {
    /// Whether it has a place or browser that `other` lacks.
    pub fn goes_beyond(&self, other: &Self) -> bool {
        self.places.iter().any(|place| !other.places.contains(place))
            || self.browsers.iter().any(|browser| !other.browsers.contains(browser))
    }
}

pub(crate) struct Audience {
    samples_left: AtomicU32,
    sampled_misses: AtomicU64,
    places: Mutex<Places>,
    browsers: Mutex<Tally<Browser>>,
}

pub(super) struct Sample(Place, Option<Browser>);

impl Audience {
    pub fn new(may_be_https: bool) -> Self {
        Self {
            samples_left: SAMPLES.into(),
            sampled_misses: AtomicU64::new(0),
            places: Mutex::new(Places::new(may_be_https)),
            browsers: Mutex::default(),
        }
    }

    pub(super) fn sample(&self, arrival: &Arrival, request: &HeaderMap) -> Option<Sample> {
        self.samples_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok()?;
        let field = |name| {
            request.get(name)?.to_str().ok().filter(|value| value.len() <= LONGEST_FIELD).map(str::to_owned)
        };
        let browser = field(header::ACCEPT)
            .filter(|accept| accept.starts_with("text/html"))
            .map(|accept| Browser { accept, language: field(header::ACCEPT_LANGUAGE) });
        let host = Some(arrival.host.as_str()).filter(|host| host.len() <= LONGEST_FIELD)?.to_owned();
        Some(Sample(Place { is_https: arrival.scheme == "https", host }, browser))
    }

    /// A visitor who was redirected or refused has not found the site.
    pub(super) fn count(&self, sample: Option<Sample>, status: StatusCode, outcome: CacheStatus) {
        let has_found_it = status.is_success() || status == StatusCode::NOT_MODIFIED;
        let Some(Sample(place, browser)) = sample.filter(|_| has_found_it) else { return };
        self.places.lock().count(place, browser.is_some());
        browser.into_iter().for_each(|browser| self.browsers.lock().add(browser, 1));
        if matches!(outcome, CacheStatus::Forwarded { unstored: None, .. }) {
            self.sampled_misses.fetch_add(1, Relaxed);
        }
    }

    /// Where visitors ask for a page that a URL names under this host, the likeliest first. Never empty.
    pub(super) fn arrivals(&self, rules: &Rules, named: Option<&str>) -> Vec<Arrival> {
        // Generators often write the origin's own address, at which no visitor comes.
        let named = named.map(str::to_ascii_lowercase);
        let named = named.filter(|host| **host != rules.origin.authority && rules.answers_for(name_of(host)));
        let places = self.places.lock().likeliest(rules, named.as_deref());
        let mut arrivals: Vec<_> = places.iter().filter_map(Place::arrival).collect();
        if arrivals.is_empty() {
            arrivals.push(Arrival::own("http", rules.origin.authority.clone()));
        }
        arrivals
    }

    /// The fields that visitors open a page with, the likeliest first.
    pub(super) fn browsers(&self) -> Vec<HeaderMap> {
        let met = self.usual_browsers();
        let common = Browser::common(met.iter().find_map(|browser| browser.language.as_deref()));
        met.iter().chain(&common).map(Browser::fields).collect()
    }

    fn usual_browsers(&self) -> Vec<Browser> {
        self.browsers.lock().leaders(|_| true).take(MOST_BROWSERS).cloned().collect()
    }
}

impl Site {
    /// Where visitors are expected until some have come.
    pub fn expect_visitors_at(&self, public_url: &Url) {
        let place =
            Place { is_https: public_url.scheme() == "https", host: public_url.authority().to_owned() };
        self.audience.places.lock().published_at = Some(place);
    }

    /// Where visitors are expected if nothing else names the site.
    pub fn note_listening_at(&self, mut address: SocketAddr) {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let host = address.to_string();
        let host = host.strip_suffix(":80").unwrap_or(&host).to_owned();
        self.audience.places.lock().listening_at = Some(Place { is_https: false, host });
    }

    /// Lets the next requests be looked at. Call it a few times a second.
    pub fn renew_samples(&self) {
        self.audience.samples_left.store(SAMPLES, Relaxed);
    }

    /// How many of the sampled requests had to fill the store.
    pub fn sampled_misses(&self) -> u64 {
        self.audience.sampled_misses.load(Relaxed)
    }

    pub fn habits(&self) -> Habits {
        let places = self.audience.places.lock().usual().cloned().collect();
        Habits { places, browsers: self.audience.usual_browsers() }
    }

    /// Takes up what an earlier run saw, so lightly that new visitors soon outweigh it.
    pub fn recall_habits(&self, habits: Habits) {
        self.audience.places.lock().recall(habits.places, !habits.browsers.is_empty());
        habits.browsers.into_iter().for_each(|browser| self.audience.browsers.lock().add(browser, 1));
    }

    /// The `Host` under which most visitors have found the site.
    pub fn visited_host(&self) -> Option<String> {
        self.audience.places.lock().usual().next().map(|place| place.host.clone())
    }

    /// Where most visitors ask for a page that a URL names under this host.
    pub(super) fn arrival_at(&self, host: Option<&str>) -> Arrival {
        self.audience.arrivals(&self.rules(), host).swap_remove(0)
    }
}
