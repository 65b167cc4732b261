//! What every vendor implements.

use std::{any::Any, sync::Arc, time::Duration};

use async_trait::async_trait;
use http::HeaderMap;
use isr::{KeyHeader, Rules};
use url::Url;

use crate::{
    answer::{Accepted, Failure},
    config::TargetConfig,
    plan::{Item, Notice},
};

/// A value of `kind` in the config, and how its table becomes a driver.
pub(crate) struct Kind {
    pub name: &'static str,
    /// Besides `kind` and `name`.
    pub keys: &'static [&'static str],
    pub read: fn(&TargetConfig<'_>) -> Configured,
}

pub(crate) type Configured = Result<Arc<dyn Driver>, String>;

#[async_trait]
pub(crate) trait Driver: Comparable + Send + Sync {
    /// The header in which it reads a page's keys as an edge. That also sets their separator and limit.
    fn key_header(&self) -> KeyHeader {
        KeyHeader::SurrogateKey
    }

    /// What must be sent for this bust, with items of one kind next to each other.
    fn plan(&self, notice: &Notice, rules: &Rules) -> Vec<Item>;

    /// Whether one call can carry `next` as well. `call` is not empty, and is of `next`'s kind.
    fn takes(&self, _call: &[Item], _next: &Item) -> bool {
        false
    }

    /// Makes one call. Every purge is a hard one: after a soft one a cache may still answer with the old page.
    async fn send(&self, call: Call<'_>) -> Result<Accepted, Failure>;

    /// How long after its last call the plan has taken effect.
    fn clearing_time(&self, _plan: &[Item]) -> Duration {
        Duration::ZERO
    }

    /// The least that the vendor needs before the plan is sent once more. `None` if it never is.
    fn second_purge_after(&self, _plan: &[Item]) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    /// Where its pages can be asked for directly.
    fn probe_address(&self) -> Option<&Url> {
        None
    }

    /// Whether an answer bears the vendor's mark. `None` if it has none.
    fn shows_in(&self, _answer: &HeaderMap) -> Option<bool> {
        None
    }

    /// Why a purge of this site could be accepted and still leave old pages, and what to change.
    fn blind_spot(&self, _rules: &Rules) -> Option<String> {
        None
    }

    /// A call that changes nothing. `harmless` purges a tag that no page has.
    fn trial(&self, harmless: &Notice, rules: &Rules) -> Option<Item> {
        self.plan(harmless, rules).into_iter().next()
    }
}

/// One call to make, and the means to make it.
pub(crate) struct Call<'a> {
    pub client: &'a reqwest::Client,
    pub bus: Option<&'a dyn Bus>,
    /// At least one, and no more than the driver takes.
    pub items: &'a [Item],
    /// Differs each time that a plan is sent anew, but not for a retry.
    pub round: i64,
}

/// The message bus, for targets that listen there.
#[async_trait]
pub trait Bus: Send + Sync {
    /// Returns once the server has the message.
    async fn publish(&self, subject: &str, message: &str) -> Result<(), String>;
}

/// `PartialEq` for trait objects, by which a reload sees that a target has changed.
pub(crate) trait Comparable: Any {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<T: PartialEq + Any> Comparable for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}
