//! An app on the Ultimate framework, which clears its own cache when it hears tags on the bus.

use std::time::Duration;

use async_trait::async_trait;
use isr::Rules;
use names::{Selection, Tag};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{
    answer::{Accepted, Failure},
    driver::{Call, Driver},
    plan::{Item, Notice},
};

/// Keeps a message of the longest tags under NATS's 1 MiB, even if JSON escapes every byte of them.
const TAGS_PER_MESSAGE: usize = 500;
/// The app acknowledges nothing, so it is given this long.
const CLEARING_TIME: Duration = Duration::from_secs(1);

#[derive(PartialEq)]
pub(crate) struct Ultimate {
    pub subject: String,
}

/// What the app is told of a bust. It knows nothing of URLs, and its own busts come with no `tags`.
pub fn messages(selection: &Selection, tags: Option<&[Tag]>) -> Vec<String> {
    let plain = |tag: &Tag| percent_decode_str(tag.as_str()).decode_utf8_lossy().into_owned();
    match tags {
        None => Vec::new(),
        Some(_) if selection.whole_site => vec![json!({ "flush": "all" }).to_string()],
        Some(tags) => (tags.chunks(TAGS_PER_MESSAGE))
            .map(|tags| Value::from_iter(tags.iter().map(plain)).to_string())
            .collect(),
    }
}

#[async_trait]
impl Driver for Ultimate {
    fn plan(&self, notice: &Notice, _: &Rules) -> Vec<Item> {
        let bodies = messages(&notice.selection, notice.ultimate_tags.as_deref());
        bodies.into_iter().map(|body| Item::Message { id: String::new(), body }).collect()
    }

    async fn send(&self, call: Call<'_>) -> Result<Accepted, Failure> {
        let [Item::Message { body, .. }] = call.items else { return Err(Failure::foreign_plan()) };
        let bus = call.bus.ok_or_else(|| Failure::passing("the bus is away"))?;
        bus.publish(&self.subject, body).await.map_err(Failure::passing)?;
        Ok(Accepted::default())
    }

    /// An empty plan is a bust that was heard from the app, whose instances may still be clearing.
    fn clearing_time(&self, _: &[Item]) -> Duration {
        CLEARING_TIME
    }

    fn second_purge_after(&self, _: &[Item]) -> Option<Duration> {
        None
    }
}
