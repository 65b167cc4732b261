//! Any other cache, through a service of the operator's that is told of each bust.

use std::sync::Arc;

use async_trait::async_trait;
use isr::Rules;
use model::Layer;
use names::purge_keys;
use serde_json::json;

use crate::{
    answer::{Accepted, Failure},
    config::TargetConfig,
    driver::{Call, Configured, Driver, Kind},
    plan::{Item, Notice, texts},
    signing::Webhook,
};

pub(super) const KIND: Kind = Kind { name: "webhook", keys: &["url", "secret_env", "secret_file"], read };

#[derive(PartialEq)]
struct PurgeWebhook {
    name: String,
    layer: Layer,
    receiver: Webhook,
}

fn read(config: &TargetConfig<'_>) -> Configured {
    let receiver = Webhook { url: config.url(None)?, key: config.secret("secret")? };
    Ok(Arc::new(PurgeWebhook { name: config.name(), layer: config.layer, receiver }))
}

#[async_trait]
impl Driver for PurgeWebhook {
    fn plan(&self, notice: &Notice, _: &Rules) -> Vec<Item> {
        let Notice { site, selection, receipt, .. } = notice;
        let body = json!({
            "action": "purge", "receipt": receipt, "site": site, "layer": self.layer, "mode": notice.mode,
            "tags": texts(&selection.tags), "urls": texts(&selection.urls),
            "prefixes": texts(&selection.prefixes), "everything": selection.whole_site,
            "keys": if self.layer == Layer::Edge { purge_keys(site, selection) } else { Vec::new() },
        });
        vec![Item::Message { id: format!("{receipt}-{}", self.name), body: body.to_string() }]
    }

    async fn send(&self, call: Call<'_>) -> Result<Accepted, Failure> {
        let [Item::Message { id, body }] = call.items else { return Err(Failure::foreign_plan()) };
        // Each round has its own id, or the receiver would drop the second purge as a repeat.
        self.receiver.post(call.client, &format!("{id}-{}", call.round), body).await
    }

    fn trial(&self, harmless: &Notice, _: &Rules) -> Option<Item> {
        Some(Webhook::trial(harmless))
    }
}
