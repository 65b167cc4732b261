//! Carries busts to targets outside the fleet. A delivery is a row, so it outlives any process.

mod calls;
pub mod courier;
pub mod known;
pub(crate) mod plans;

use ledger::{Event, Result, Tx};
use model::{Caller, Code, Seq};

use crate::{
    input,
    receipts::{
        ids, probe_schedule,
        progress::{Happened, Step, Waiver},
        store::{self, Tracked},
    },
};

/// Sends again what failed or was given up, and all else that the same targets refused.
pub(crate) async fn retry(tx: &mut Tx, caller: &Caller, id: &str) -> Result<Seq> {
    let (seq, _) = ids::find(tx.sql(), caller, id).await?;
    let own = store::load_each(tx.sql(), &[seq]).await?;
    let refusing =
        own.iter().flat_map(|bust| &bust.progress.deliveries).filter(|delivery| delivery.is_refused);
    let refusing: Vec<_> =
        refusing.map(|delivery| Step::Retry { only: Some(delivery.target.clone()) }).collect();
    let mut alike = store::busts_where(
        "b.seq IN (SELECT other.bust FROM deliveries own JOIN deliveries other ON other.site = own.site
             AND other.target = own.target AND other.refused = 1 AND other.bust <> own.bust WHERE own.refused = 1 AND own.bust = ",
    );
    alike.bind(seq.0).push(")");
    let alike = store::load(tx.sql(), alike).await?;

    if store::advance(tx, own, |_| [Step::Retry { only: None }]).await?.is_empty() {
        let fix = "Nothing is needed: any other delivery is retried by itself.";
        return Err(Code::Conflict
            .because(format!("No delivery of {id} has failed or was given up."), fix)
            .into());
    }
    let retried = store::advance(tx, alike, |_: &Tracked| refusing.clone()).await?;
    for bust in retried.iter().map(|bust| bust.seq).chain([seq]) {
        probe_schedule::probe_again(tx, bust).await?;
    }
    tx.append(&caller.actor, &Event::DeliveriesRetried { bust: seq }).await?;
    Ok(seq)
}

/// Stops waiting for a target, on the caller's word.
pub(crate) async fn give_up(tx: &mut Tx, caller: &Caller, id: &str, target: &str) -> Result<Seq> {
    let (seq, _) = ids::find(tx.sql(), caller, id).await?;
    let target = input::line("target", target, 255)?.to_owned();
    tx.append(&caller.actor, &Event::DeliveryWaived { bust: seq, target: target.clone() }).await?;
    let waiver = Waiver::GivenUp(format!("Not delivered. {} gave it up.", caller.actor));
    if store::advance_one(tx, seq, Step::Delivery(target.clone(), Happened::Waived(waiver))).await?.is_none()
    {
        let cause = format!("No delivery of {id} to {target:?} is open.");
        return Err(Code::NotFound.because(cause, "Take the target's name from the receipt.").into());
    }
    Ok(seq)
}
