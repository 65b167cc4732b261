//! What a delivery sends. It is worked out once and stored, so that no later change of config makes it skip an item.

use std::sync::Arc;

use drivers::{Item, Notice, Target};
use isr::Rules;
use ledger::{
    Bust, Result,
    database::Connection,
    rows::{OnConflict, insert},
};
use model::{BustKind, Layer};
use names::Selection;
use serde::Serialize;

use crate::{receipts::store::Tracked, withdrawals};

#[derive(Serialize)]
pub(crate) struct PlanRow {
    bust: i64,
    target: String,
    items: String,
}

pub(crate) async fn make(
    connection: &mut Connection,
    (tracked, bust): (&Tracked, &Bust),
    target: &Target,
    rules: &Rules,
) -> Result<(Vec<Item>, PlanRow)> {
    let urls = match bust.kind {
        BustKind::Restore if target.is_hook() => Some(withdrawals::freed(connection, bust).await?),
        // The post may have got new URLs since.
        BustKind::Withdrawal if bust.post.is_some() && target.key_header().is_some() => {
            Some(withdrawals::blocked_urls(connection, tracked.seq).await?).filter(|urls| !urls.is_empty())
        }
        _ => None,
    };
    let has_nothing_to_say = urls.as_ref().is_some_and(Vec::is_empty);
    let mut selection = Selection::clone(&bust.selection);
    selection.urls = urls.unwrap_or(selection.urls);
    // A target further in knows the tags that it hides from the gateway.
    selection.whole_site &= bust.kind == BustKind::Flush || target.layer == Layer::Edge;
    let notice = Notice {
        site: bust.site.clone(),
        kind: bust.kind,
        mode: bust.mode,
        selection: Arc::new(selection),
        post: bust.post.clone(),
        reason: bust.reason.clone(),
        actor: tracked.actor.clone(),
        receipt: tracked.id.clone(),
        ultimate_tags: bust.for_framework.clone(),
    };
    let items = if has_nothing_to_say { Vec::new() } else { target.plan(&notice, rules) };
    let row =
        PlanRow { bust: tracked.seq.0, target: target.name.clone(), items: serde_json::to_string(&items)? };
    Ok((items, row))
}

pub(crate) async fn save(connection: &mut Connection, plans: &[PlanRow]) -> Result<()> {
    insert(connection, "delivery_plans", plans, OnConflict::Replace(&["bust", "target"])).await
}

/// `None` if the replica that took the bust did not have this target, or if it must be made anew.
pub(super) async fn stored(
    connection: &mut Connection,
    bust: &Tracked,
    target: &str,
) -> Result<Option<Vec<Item>>> {
    // A URL may have been withdrawn again while the hook was failing.
    if bust.kind == BustKind::Restore && target == Target::WITHDRAW_HOOK {
        return Ok(None);
    }
    let items = sqlx::query_scalar("SELECT items FROM delivery_plans WHERE bust = $1 AND target = $2");
    let items: Option<String> = items.bind(bust.seq.0).bind(target).fetch_optional(connection).await?;
    Ok(items.as_deref().map(serde_json::from_str).transpose()?)
}

/// The edges' are made anew when they are next sent.
pub(crate) async fn forget_those_of_edges(connection: &mut Connection, bust: model::Seq) -> Result<()> {
    let forget = sqlx::query(
        "DELETE FROM delivery_plans WHERE bust = $1 AND target IN (SELECT target FROM deliveries WHERE bust = $1 AND layer = 'edge')",
    );
    Ok(forget.bind(bust.0).execute(connection).await.map(drop)?)
}
