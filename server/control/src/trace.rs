//! Finds a withdrawn page under other URLs, and keeps at it until none shows it.
//!
//! ```text
//! withdrawal ─▶ learning ─▶ hook ─▶ checking ─▶ probes ─▶ verdict ─▶ watching
//!                  │                  ▲   │                             │
//!                  └────▶ purging ────┘   └──▶ purging ◀────────────────┘
//! ```

mod checking;
pub(crate) mod commands;
mod learning;
mod offers;
mod pages;
mod places;
mod purging;
mod survey;
mod watching;

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use content::Watchlist;
use futures_util::{StreamExt, stream};
use isr::{Address, Look, Way};
use ledger::{
    Ledger,
    jobs::{Runner, When},
};

use crate::{
    findings::{LEARNING, WATCH},
    fleet::Fleet,
    following::Following,
    origins::Origins,
    signals::Signals,
    sites::{Site, Sites},
};

pub(crate) use self::checking::Checked;

/// For one withdrawal. A small PHP server has about as many workers.
const LOOKS_AT_ONCE: usize = 4;
const LOOK_TIMEOUT: Duration = Duration::from_secs(10);

const SOONEST_RETRY: TimeDelta = TimeDelta::seconds(3);
const LATEST_RETRY: TimeDelta = TimeDelta::hours(6);

/// The longer nothing has changed, the less often the origin is asked.
fn next_look(since: Option<model::Time>) -> When {
    let now = Utc::now();
    When::At(now + ((now - since.unwrap_or(now)) / 10).clamp(SOONEST_RETRY, LATEST_RETRY))
}

pub struct Tracer {
    pub ledger: Ledger,
    pub sites: Sites,
    pub fleet: Fleet,
    pub origins: Arc<dyn Origins>,
    pub following: Arc<Following>,
    pub signals: Signals,
}

impl Tracer {
    pub fn start(self: &Arc<Self>, runner: &Runner<'_>) {
        runner.run(LEARNING, self.clone(), learning::learn);
        runner.run(WATCH, self.clone(), watching::look_at_open_mentions);
    }

    /// Fetches each, and gives what `judge` makes of it, in order.
    async fn look_at<T>(
        &self,
        site: &Site,
        addresses: Vec<Address>,
        (way, wait): (Way<'_>, Duration),
        judge: impl Fn(Address, Look) -> T,
    ) -> Vec<T> {
        let look = |address: Address| async {
            let look = self.origins.look(&site.name, &address, way, wait).await;
            judge(address, look)
        };
        stream::iter(addresses).map(look).buffered(LOOKS_AT_ONCE).collect().await
    }
}

type Subjects = Watchlist<usize>;
