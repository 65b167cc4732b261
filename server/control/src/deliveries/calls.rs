//! One call to a target: what goes into it, and what its answer means for each delivery.
//!
//! A lease on the target lets one replica at a time call it, and holds any pause that it asked for.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use drivers::{Accepted, Failure, Item, Target};
use isr::Rules;
use ledger::{Error, Result, Tx, bust_at, leases::Lease};
use model::{Seq, SiteName};
use sqlx::FromRow;

use super::plans;
use crate::receipts::{
    progress::{Happened, Sent, Step, Timing, Waiver},
    store::{self, Tracked},
};

/// Longer than a call, so that it runs out only if its holder died.
const LEASE: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const DELIVERIES_PER_CALL: i64 = 256;

/// The deliveries `d` of the site and target `t` that may be sent at the time `$1`.
macro_rules! sendable {
    () => {
        "d.site = t.site AND d.target = t.target AND d.next_try_at <= $1
         AND NOT EXISTS (SELECT 1 FROM leases WHERE name = 'target:' || t.site || ':' || t.target AND held_until > $1)
         AND NOT EXISTS (SELECT 1 FROM deliveries earlier WHERE earlier.lane = d.lane AND earlier.site = d.site
             AND earlier.bust < d.bust AND earlier.next_try_at IS NOT NULL)"
    };
}

/// The sites and targets of the replica `$2` that have something to send.
pub(super) const TARGETS_WITH_WORK: &str = concat!(
    "SELECT site, target FROM replica_targets t WHERE replica = $2 AND EXISTS (SELECT 1 FROM deliveries d WHERE ",
    sendable!(),
    ")"
);

#[derive(FromRow)]
struct DueRow {
    bust: i64,
    /// 1 for a withdrawal that was restored, once the hook has taken that restore or a later one. A restore
    /// needs no such rule, since its plan has only what is still free.
    overtaken: i64,
}

#[derive(Default)]
pub(super) struct Call {
    pub items: Vec<Item>,
    shares: Vec<Share>,
}

/// One delivery's part in a call.
struct Share {
    bust: Seq,
    round: i64,
    failures: i64,
    /// Its count of items sent, if the call succeeds.
    sent: usize,
    last: Option<Timing>,
}

impl Call {
    /// That of its first delivery. `None` if there is no call to make.
    pub fn round(&self) -> Option<i64> {
        self.shares.first().map(|share| share.round)
    }

    /// Adds as many of these as it can carry, and says how many. What it has already is not sent twice.
    fn pack(&mut self, target: &Target, packed: &mut HashSet<Item>, items: &[Item]) -> usize {
        let fits = |item: &&Item| {
            let is_new = !packed.contains(*item);
            if is_new && !target.takes(&self.items, item) {
                return false;
            }
            if is_new {
                packed.insert((*item).clone());
                self.items.push((*item).clone());
            }
            true
        };
        items.iter().take_while(fits).count()
    }
}

pub(super) fn lease(replica_id: &str, site: &SiteName, target: &Target) -> Lease {
    Lease::new(format!("target:{site}:{}", target.name), replica_id, LEASE)
}

/// Takes the target's lease, and packs as much of what is due into one call as it can carry.
pub(super) async fn begin(
    tx: &mut Tx,
    lease: &Lease,
    site: &SiteName,
    target: &Target,
    rules: &Rules,
) -> Result<Call> {
    let due = sqlx::query_as(concat!(
        "SELECT d.bust, (SELECT COUNT(*) FROM withdrawals w WHERE d.lane IS NOT NULL AND w.bust = d.bust AND EXISTS (
             SELECT 1 FROM deliveries later WHERE later.bust >= w.restored_by AND later.site = d.site
               AND later.target = d.target AND later.calls > 0 AND later.priority <> d.priority)) AS overtaken
         FROM (SELECT CAST($2 AS TEXT) AS site, CAST($3 AS TEXT) AS target) t CROSS JOIN deliveries d WHERE ",
        sendable!(),
        " ORDER BY d.priority, d.next_try_at LIMIT $4"
    ));
    let due: Vec<DueRow> = due
        .bind(tx.millis())
        .bind(site.as_str())
        .bind(&target.name)
        .bind(DELIVERIES_PER_CALL)
        .fetch_all(tx.sql())
        .await?;
    let busts = store::load_each(tx.sql(), &Vec::from_iter(due.iter().map(|row| Seq(row.bust)))).await?;

    let (mut call, mut packed) = (Call::default(), HashSet::new());
    let mut steps = HashMap::<Seq, Vec<Step>>::new();
    for DueRow { bust: seq, overtaken } in due {
        let found = busts.binary_search_by_key(&Seq(seq), |bust| bust.seq).ok().map(|index| &busts[index]);
        let Some((bust, delivery)) = found.and_then(|bust| Some((bust, bust.delivery(&target.name)?))) else {
            continue;
        };
        let steps = steps.entry(bust.seq).or_default();
        if overtaken > 0 {
            steps.push(delivery.step(Happened::Waived(Waiver::Overtaken)));
            continue;
        }
        let (plan, is_new) = match plan_of(tx, bust, target, rules).await {
            Ok(plan) => plan,
            // The others must not wait behind it.
            Err(Error::Unreadable(cause)) => {
                tracing::error!(receipt = bust.id, target = target.name, cause, "a delivery cannot be read");
                steps.push(delivery.refused(&format!("its bust cannot be read: {cause}")));
                continue;
            }
            Err(error) => return Err(error),
        };
        if plan.is_empty() && target.is_hook() {
            steps.push(delivery.step(Happened::Waived(Waiver::Overtaken)));
            continue;
        }
        steps.extend(is_new.then(|| delivery.step(Happened::Planned)));
        let timing = Timing {
            clearing: target.clearing_time(&plan),
            second_purge_after: target.second_purge_after(&plan, rules.origin_timeout),
        };
        let earlier = match delivery.sent {
            Sent::Items(count) if !is_new => count.min(plan.len()),
            Sent::Clearing if !is_new => {
                steps.push(delivery.step(Happened::Cleared { round: delivery.round, timing }));
                continue;
            }
            _ => 0,
        };
        let sent = earlier + call.pack(target, &mut packed, &plan[earlier..]);
        let last = (sent == plan.len()).then_some(timing);
        if sent > earlier || last.is_some() {
            call.shares.push(Share {
                bust: bust.seq,
                round: delivery.round,
                failures: delivery.failures,
                sent,
                last,
            });
            steps.push(delivery.step(Happened::CallBegan));
        }
        if last.is_none() {
            break;
        }
    }
    store::advance(tx, busts, |bust| steps.remove(&bust.seq).unwrap_or_default()).await?;
    if call.round().is_some() {
        lease.take(tx).await?;
    }
    Ok(call)
}

/// Also whether it was only made now, so that nothing of it has been sent.
async fn plan_of(
    tx: &mut Tx,
    tracked: &Tracked,
    target: &Target,
    rules: &Rules,
) -> Result<(Vec<Item>, bool)> {
    if let Some(plan) = plans::stored(tx.sql(), tracked, &target.name).await? {
        return Ok((plan, false));
    }
    let bust = bust_at(tx.sql(), tracked.seq).await?;
    let (plan, row) = plans::make(tx.sql(), (tracked, &bust), target, rules).await?;
    plans::save(tx.sql(), &[row]).await?;
    Ok((plan, true))
}

pub(super) async fn end(
    tx: &mut Tx,
    lease: &Lease,
    target: &Target,
    call: Call,
    answer: Result<Accepted, Failure>,
) -> Result<()> {
    // One time for all, so that they are merged again.
    let retry_in = backoff(call.shares.iter().map(|share| share.failures).min().unwrap_or(0));
    let (now, shares) =
        (tx.now, HashMap::<_, _>::from_iter(call.shares.iter().map(|share| (share.bust, share))));
    let step = |bust: &Tracked| {
        let Share { round, sent, last, .. } = *shares[&bust.seq];
        let happened = match &answer {
            Ok(_) => Happened::CallSucceeded { round, sent, last },
            Err(Failure { cause, is_refusal, retry_after }) => {
                let retry_at = (!is_refusal).then(|| now + retry_in.max(retry_after.unwrap_or_default()));
                Happened::Failed { round, cause: cause.clone(), retry_at }
            }
        };
        [Step::Delivery(target.name.clone(), happened)]
    };
    let busts = store::load_each(tx.sql(), &Vec::from_iter(shares.keys().copied())).await?;
    store::advance(tx, busts, step).await?;
    let pause = match answer {
        Ok(accepted) => accepted.pause,
        Err(Failure { retry_after: Some(pause), .. }) => pause,
        // A hook that fails on one post may well take the next, but a cache that is down takes nothing.
        Err(failure) if target.is_hook() || failure.is_refusal => Duration::ZERO,
        Err(_) => backoff(0),
    };
    lease.release(tx, pause).await.map(drop)
}

fn backoff(failures: i64) -> Duration {
    FIRST_RETRY.saturating_mul(1 << failures.min(16)).min(LONGEST_RETRY).mul_f64(rand::random_range(0.5..1.0))
}
