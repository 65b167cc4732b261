//! What a delivery sends. It is worked out once and stored, so that no later change of config makes it skip an item.

use std::sync::Arc;

use drivers::{Item, Notice, Target};
use isr::Rules;
use ledger::{
    Bust, Result,
    database::Connection,
    rows::{OnConflict, insert},
};
use model::{BustKind, Layer, Seq};
use names::{Selection, Tag};
use serde::Serialize;

use crate::{
    findings::{
        self,
        trails::{self, Which},
    },
    receipts::{progress::Ring, store::Tracked},
    withdrawals,
};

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
    let mut selection = Selection::clone(&bust.selection);
    match bust.kind {
        BustKind::Restore if target.is_hook() => {
            selection.urls = withdrawals::freed(connection, bust).await?
        }
        BustKind::Withdrawal => selection = of_withdrawal(connection, tracked.seq, bust, target).await?,
        _ => selection = Selection::clone(&bust.reach()),
    }
    let has_nothing_to_say = target.is_hook() && selection.urls.is_empty();
    if target.layer == Layer::Upstream {
        selection.tags.retain(|tag| tag.as_str() != Tag::OF_FILTERED_FEEDS);
    }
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

/// It may have got new URLs since it was recorded, and its trace adds more.
async fn of_withdrawal(
    connection: &mut Connection,
    seq: Seq,
    bust: &Bust,
    target: &Target,
) -> Result<Selection> {
    let mut urls = withdrawals::blocked_urls(connection, seq).await?;
    if target.is_hook() {
        return Ok(Selection::clone(&bust.selection).and(Selection { urls, ..Selection::default() }));
    }
    // An edge drops all its text by one key, but an upstream cache has to be told each page.
    let which = if target.layer == Layer::Edge { Which::Copies } else { Which::Touched };
    urls.extend(trails::urls(connection, seq, which).await?);
    Ok(Selection::clone(&*findings::reach(connection, seq, bust).await?)
        .and(Selection { urls, ..Selection::default() }))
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

/// Those from this ring outwards are made anew when they are next sent. A hook that may have heard keeps its message.
pub(crate) async fn forget(connection: &mut Connection, bust: Seq, innermost: Ring) -> Result<()> {
    let forget = sqlx::query(
        "DELETE FROM delivery_plans WHERE bust = $1 AND target IN (SELECT target FROM deliveries WHERE bust = $1
             AND (layer = 'edge' OR ($2 = 1 AND (target <> $3 OR attempts = 0))))",
    );
    let forget = forget.bind(bust.0).bind(i64::from(innermost < Ring::Edge)).bind(Target::WITHDRAW_HOOK);
    Ok(forget.execute(connection).await.map(drop)?)
}
