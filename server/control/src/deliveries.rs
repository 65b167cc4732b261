//! Carries busts to targets outside the fleet. A delivery is a row, so it outlives any process.
//!
//! Layers clear from the inside out: hook, other upstream targets, replicas, edges. A delivery is
//!
//! - `early` while a layer inside it is not done. It is sent after 2 s all the same, and again
//!   whenever a late replica catches up, but none of that counts;
//! - `due` once they are. A round that begins now counts;
//! - `repeat`, on a cache: a second purge, for answers that were on their way during the first;
//! - `done`.

mod courier;
pub(crate) mod known;
mod stages;

use model::{BustKind, Caller, Code, Layer, Seq};

pub(crate) use courier::{Courier, start};
pub(crate) use stages::{make_edges_due, purge_edges_again};

use crate::{
    Control, Result, Target,
    busts::{self, PATIENCE},
    database::millis,
    input,
    ledger::{Bust, Event, Tx},
    ultimate,
};

/// How many targets of each layer a bust must wait for.
#[derive(Default)]
pub(crate) struct Queued {
    pub upstream: i64,
    pub edges: i64,
}

/// `hook_lane` is there if the site's hook should hear of the bust.
pub(crate) async fn queue(
    control: &Control,
    tx: &mut Tx,
    seq: Seq,
    bust: &Bust,
    hook_lane: Option<String>,
) -> Result<Queued> {
    let mut targets: Vec<_> =
        control.courier.known.lock().iter().filter(|target| target.site == bust.site).cloned().collect();
    targets.retain(|target| match target.name.as_str() {
        Target::WITHDRAW_HOOK => hook_lane.is_some(),
        Target::ULTIMATE => !ultimate::messages(bust).is_empty(),
        _ => bust.own_flush.is_none() || target.layer == Layer::Edge,
    });
    let is_hook = |target: &known::Known| target.name == Target::WITHDRAW_HOOK;
    let has_hook = targets.iter().any(is_hook);
    let mut queued = Queued::default();
    for target in targets {
        let is_innermost = target.layer == Layer::Upstream && (is_hook(&target) || !has_hook);
        let (stage, next_try_at) = if is_innermost { ("due", tx.now) } else { ("early", tx.now + PATIENCE) };
        sqlx::query(
            "INSERT INTO deliveries (bust, target, site, layer, lane, priority, stage, next_try_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(seq.0)
        .bind(&target.name)
        .bind(bust.site.as_str())
        .bind(target.layer.as_str())
        .bind(hook_lane.as_deref().filter(|_| is_hook(&target)))
        .bind(i64::from(bust.kind != BustKind::Withdrawal))
        .bind(stage)
        .bind(millis(next_try_at))
        .execute(tx.sql())
        .await?;
        *if target.layer == Layer::Edge { &mut queued.edges } else { &mut queued.upstream } += 1;
    }
    Ok(queued)
}

/// Tries a bust's failed deliveries again, and all others that the same targets refused.
pub(crate) async fn retry(tx: &mut Tx, caller: &Caller, id: &str) -> Result<Seq> {
    let (seq, bust) = busts::find(tx.sql(), caller, id).await?;
    let retried = sqlx::query(
        "UPDATE deliveries SET refused = 0, failures = 0, next_try_at = $1
         WHERE refused = 1 AND site = $2 AND target IN (SELECT target FROM deliveries WHERE bust = $3 AND refused = 1)",
    )
    .bind(tx.millis())
    .bind(bust.site.as_str())
    .bind(seq.0)
    .execute(tx.sql())
    .await?;
    if retried.rows_affected() == 0 {
        let fix = "Nothing is needed: any other delivery is retried by itself.";
        return Err(Code::Conflict.because(format!("No delivery of {id} has failed."), fix).into());
    }
    tx.append(&caller.actor, &Event::DeliveriesRetried { bust: seq }).await?;
    Ok(seq)
}

/// Stops waiting for a target, on the caller's word.
pub(crate) async fn waive(tx: &mut Tx, caller: &Caller, id: &str, target: &str) -> Result<Seq> {
    let (seq, _) = busts::find(tx.sql(), caller, id).await?;
    let target = input::line("target", target, 255)?;
    if !stages::excuse(tx, seq, target, &format!("Not delivered. {} gave it up.", caller.actor)).await? {
        let cause = format!("No delivery of {id} to {target:?} is open.");
        return Err(Code::NotFound.because(cause, "Take the target's name from the receipt.").into());
    }
    tx.append(&caller.actor, &Event::DeliveryWaived { bust: seq, target: target.to_owned() }).await?;
    Ok(seq)
}
