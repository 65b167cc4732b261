//! A driver with its name and its layer: all that the rest of Purgeboard sees of it.

use std::{any::Any, mem::discriminant, sync::Arc, time::Duration};

use http::HeaderMap;
use isr::{KeyHeader, Rules};
use model::{Layer, SiteName};
use names::Selection;
use url::Url;

use crate::{
    answer::{Accepted, Failure, client},
    config::TargetConfig,
    driver::{Bus, Call, Driver},
    plan::{Item, Notice},
    signing::Webhook,
    vendors::{kind_of, ultimate::Ultimate, withdraw_hook::WithdrawHook},
};

/// Longer than an answer is on its way from a replica to an edge.
const ANSWER_IN_TRANSIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub layer: Layer,
    driver: Arc<dyn Driver>,
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.layer == other.layer && (*self.driver).equals(other.any_driver())
    }
}

impl Target {
    pub const WITHDRAW_HOOK: &str = "withdraw_hook";
    pub const ULTIMATE: &str = "ultimate";

    pub fn from_config(config: &TargetConfig<'_>) -> Result<Self, String> {
        let driver = (kind_of(config)?.read)(config)?;
        let name = config.name();
        let is_plain = (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_plain || [Self::WITHDRAW_HOOK, Self::ULTIMATE].contains(&name.as_str()) {
            return Err(format!(
                "{name:?} cannot name a target: pick up to 64 letters, digits, `-`, `_` or `.`"
            ));
        }
        Ok(Self { name, layer: config.layer, driver })
    }

    pub fn withdraw_hook(hook: Webhook) -> Self {
        Self {
            name: Self::WITHDRAW_HOOK.to_owned(),
            layer: Layer::Upstream,
            driver: Arc::new(WithdrawHook(hook)),
        }
    }

    pub fn ultimate(subject: String) -> Self {
        Self {
            name: Self::ULTIMATE.to_owned(),
            layer: Layer::Upstream,
            driver: Arc::new(Ultimate { subject }),
        }
    }

    fn any_driver(&self) -> &dyn Any {
        &*self.driver
    }

    pub fn is_hook(&self) -> bool {
        self.any_driver().is::<WithdrawHook>()
    }

    /// The subject on which the app speaks and listens, if this is an Ultimate app.
    pub fn ultimate_subject(&self) -> Option<&str> {
        self.any_driver().downcast_ref::<Ultimate>().map(|app| app.subject.as_str())
    }

    /// The header in which this target reads a page's keys, if it is an edge.
    pub fn key_header(&self) -> Option<KeyHeader> {
        (self.layer == Layer::Edge).then(|| self.driver.key_header())
    }

    /// What must be sent for this bust, in every round.
    pub fn plan(&self, notice: &Notice, rules: &Rules) -> Vec<Item> {
        self.driver.plan(notice, rules)
    }

    /// Whether one call can carry `next` as well as `call`. An empty call takes anything.
    pub fn takes(&self, call: &[Item], next: &Item) -> bool {
        call.first()
            .is_none_or(|first| discriminant(first) == discriminant(next) && self.driver.takes(call, next))
    }

    /// Makes one call, packed by [`Self::takes`]. `round` differs each time that a plan is sent anew, and
    /// stays the same for a retry.
    pub async fn send(
        &self,
        client: &reqwest::Client,
        bus: Option<&dyn Bus>,
        call: &[Item],
        round: i64,
    ) -> Result<Accepted, Failure> {
        if call.is_empty() {
            return Ok(Accepted::default());
        }
        self.driver.send(Call { client, bus, items: call, round }).await
    }

    /// How long after its last call a plan has taken effect.
    pub fn clearing_time(&self, plan: &[Item]) -> Duration {
        self.driver.clearing_time(plan)
    }

    /// How long after it took effect a plan is sent once more, since the cache may have been fetching an
    /// old page meanwhile. `longest_fetch` is how long the origin may take to answer.
    pub fn second_purge_after(&self, plan: &[Item], longest_fetch: Duration) -> Option<Duration> {
        let fetch = if self.layer == Layer::Edge { ANSWER_IN_TRANSIT } else { longest_fetch };
        Some(self.driver.second_purge_after(plan)?.max(fetch))
    }

    /// Where this edge can be asked for a page directly, under the site's `Host`.
    pub fn probe_address(&self) -> Option<&Url> {
        self.driver.probe_address().filter(|_| self.layer == Layer::Edge)
    }

    /// Whether an answer from the public address shows that it passed through an edge of this vendor.
    /// `None` if the vendor leaves no mark.
    pub fn shows_in(&self, answer: &HeaderMap) -> Option<bool> {
        self.driver.shows_in(answer).map(|shows| shows && self.layer == Layer::Edge)
    }

    /// Why a purge of this site could be accepted and still leave old pages, and what to change.
    pub fn blind_spot(&self, rules: &Rules) -> Option<String> {
        self.driver.blind_spot(rules)
    }

    /// Makes one harmless call over HTTP, which shows that the target is there and accepts the credential.
    pub async fn try_out(&self, site: &SiteName, rules: &Rules) -> Result<(), String> {
        let client = client().map_err(|error| error.to_string())?;
        let unused =
            Selection { tags: "purgeboard:probe".parse().into_iter().collect(), ..Selection::default() };
        let harmless = Notice::purge(site, unused, &format!("probe-{:016x}", rand::random::<u64>()));
        let call = self.driver.trial(&harmless, rules);
        self.send(&client, None, call.as_slice(), 0).await.map(drop).map_err(|failure| failure.cause)
    }
}
