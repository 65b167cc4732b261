//! Tells the CMS to unpublish or republish.

use std::time::Duration;

use async_trait::async_trait;
use isr::Rules;
use model::BustKind;
use serde_json::json;

use crate::{
    answer::{Accepted, Failure},
    driver::{Call, Driver},
    plan::{Item, Notice, texts},
    signing::Webhook,
};

#[derive(PartialEq)]
pub(crate) struct WithdrawHook(pub Webhook);

#[async_trait]
impl Driver for WithdrawHook {
    fn plan(&self, notice: &Notice, _: &Rules) -> Vec<Item> {
        let Notice { site, selection, post, reason, actor, receipt, .. } = notice;
        let body = json!({
            "action": if notice.kind == BustKind::Restore { "restore" } else { "withdraw" },
            "receipt": receipt, "site": site, "post": post, "actor": actor, "reason": reason,
            "urls": texts(&selection.urls), "tags": texts(&selection.tags),
        });
        vec![Item::Message { id: receipt.clone(), body: body.to_string() }]
    }

    /// The id is the same in every round, so that the CMS acts once.
    async fn send(&self, call: Call<'_>) -> Result<Accepted, Failure> {
        let [Item::Message { id, body }] = call.items else { return Err(Failure::foreign_plan()) };
        self.0.post(call.client, id, body).await
    }

    fn second_purge_after(&self, _: &[Item]) -> Option<Duration> {
        None
    }

    fn trial(&self, harmless: &Notice, _: &Rules) -> Option<Item> {
        Some(Webhook::trial(harmless))
    }
}
