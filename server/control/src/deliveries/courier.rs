//! One task for each target: it packs due deliveries into a call, makes it, and records the result.
//! A lease on the target lets one replica at a time do so, and holds any pause that it asked for.

use std::{collections::HashSet, sync::Arc, time::Duration};

use chrono::Utc;
use drivers::{Accepted, Failure, Item, Notice};
use isr::{Health, Impact};
use model::{Dependency, Seq, SiteName, subject};
use sqlx::FromRow;
use tokio::sync::watch;

use super::stages;
use crate::{
    Control, Result, Settings, StartError, Target, busts,
    database::millis,
    ledger::{Bust, Tx},
};

const POLL: Duration = Duration::from_millis(250);
/// Longer than a call, so that it runs out only if its holder died.
const LEASE: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const DELIVERIES_PER_CALL: i64 = 256;

pub(crate) struct Courier {
    pub client: reqwest::Client,
    pub routes: Vec<Arc<Route>>,
    pub known: parking_lot::Mutex<Vec<super::known::Known>>,
    nudges: watch::Sender<()>,
}

/// The way to one target of one site.
pub(crate) struct Route {
    pub site: SiteName,
    pub target: Target,
    pub health: Arc<Health>,
}

impl Courier {
    pub fn new(settings: &Settings) -> Result<Self, StartError> {
        let route = |site: &SiteName, target: &Target| {
            let subject = subject(Dependency::Target, Some(site), Some(&target.name));
            let health = Arc::new(Health::new(format!("the target {subject}"), Impact::Degraded));
            Arc::new(Route { site: site.clone(), target: target.clone(), health })
        };
        let routes = settings
            .sites
            .iter()
            .flat_map(|site| site.targets.iter().map(|target| route(&site.name, target)));
        Ok(Self {
            client: drivers::client()?,
            routes: routes.collect(),
            known: Default::default(),
            nudges: watch::Sender::default(),
        })
    }

    /// Says that something may have become due.
    pub fn nudge(&self) {
        self.nudges.send_replace(());
    }
}

pub(crate) fn start(control: &Arc<Control>) {
    for route in &control.courier.routes {
        let name = crate::TaskName::of_site("deliveries", &route.site).about(&route.target.name);
        control.spawn_keeping(name, route.clone(), |owner, route| async move {
            let mut nudges = owner.courier.nudges.subscribe();
            loop {
                nudges.mark_unchanged();
                if matches!(deliver(&owner, &route).await, Ok(true)) {
                    owner.announce_progress();
                } else {
                    let _ = notice_recovery(&owner, &route).await;
                    let _ = tokio::time::timeout(POLL, nudges.changed()).await;
                }
            }
        });
    }
}

/// Another replica may have made the retry, or an operator may have given it up.
async fn notice_recovery(control: &Control, route: &Route) -> Result<()> {
    if route.health.down_and_last_tried().is_none() {
        return Ok(());
    }
    let failing = sqlx::query(
        "SELECT 1 FROM deliveries WHERE site = $1 AND target = $2 AND next_try_at IS NOT NULL AND failures > 0
         UNION ALL SELECT 1 FROM deliveries WHERE site = $1 AND target = $2 AND refused = 1 LIMIT 1",
    );
    let failing = failing.bind(route.site.as_str()).bind(&route.target.name);
    if control
        .database
        .watched(async { Ok(failing.fetch_optional(&control.database.pool()).await?) })
        .await?
        .is_none()
    {
        route.health.succeeded(Utc::now);
    }
    Ok(())
}

#[derive(FromRow)]
struct Due {
    bust: i64,
    id: String,
    actor: String,
    body: String,
    stage: String,
    round: i64,
    sent: i64,
    failures: i64,
    overtaken: i64,
}

/// One delivery's part in a call.
struct Share {
    due: Due,
    bust: Bust,
    /// Its count of items sent, if the call succeeds.
    sent: usize,
    is_last: bool,
}

/// Makes one call, if anything is due. Returns whether it did.
async fn deliver(control: &Arc<Control>, route: &Arc<Route>) -> Result<bool> {
    let is_due = sqlx::query(
        "SELECT 1 FROM deliveries d WHERE site = $1 AND target = $2 AND next_try_at <= $3
           AND NOT EXISTS (SELECT 1 FROM targets WHERE site = $1 AND target = $2 AND busy_until > $3)
           AND NOT EXISTS (SELECT 1 FROM deliveries earlier WHERE earlier.lane = d.lane AND earlier.site = d.site
               AND earlier.bust < d.bust AND earlier.next_try_at IS NOT NULL)
         LIMIT 1",
    )
    .bind(route.site.as_str())
    .bind(&route.target.name)
    .bind(millis(Utc::now()));
    if control
        .database
        .watched(async { Ok(is_due.fetch_optional(&control.database.pool()).await?) })
        .await?
        .is_none()
    {
        return Ok(false);
    }

    let (owner, claimed) = (control.clone(), route.clone());
    let (call, shares) =
        control.ledger.write(move |tx| Box::pin(async move { claim(tx, &owner, &claimed).await })).await?;
    if shares.is_empty() {
        return Ok(false);
    }
    let bus = control.bus.as_ref().map(|bus| bus as &dyn drivers::Bus);
    let result = route.target.send(&control.courier.client, bus, &call, shares[0].due.round).await;
    match &result {
        Ok(_) => route.health.succeeded(Utc::now),
        Err(failure) => route.health.failed(Utc::now(), &failure.cause, None),
    }
    let (route, longest_fetch) = (
        route.clone(),
        control.gateway.site(&route.site).map(|site| site.rules().origin_timeout).unwrap_or_default(),
    );
    control
        .ledger
        .write(move |tx| Box::pin(async move { record(tx, &route, shares, result, longest_fetch).await }))
        .await?;
    Ok(true)
}

/// Takes the target's lease, and packs as much of what is due into one call as it can carry.
async fn claim(tx: &mut Tx, control: &Control, route: &Route) -> Result<(Vec<Item>, Vec<Share>)> {
    let Route { site, target, .. } = route;
    let due: Vec<Due> = sqlx::query_as(
        "SELECT d.bust, b.id, b.actor, e.body, d.stage, d.round, d.sent, d.failures,
             (SELECT COUNT(*) FROM deliveries later WHERE later.lane = d.lane AND later.site = d.site
                 AND later.bust > d.bust AND later.calls > 0 AND later.priority <> d.priority) AS overtaken
         FROM deliveries d JOIN busts b ON b.seq = d.bust JOIN events e ON e.seq = d.bust
         WHERE d.site = $1 AND d.target = $2 AND d.next_try_at <= $3
           AND NOT EXISTS (SELECT 1 FROM targets WHERE site = $1 AND target = $2 AND busy_until > $3)
           AND NOT EXISTS (SELECT 1 FROM deliveries earlier WHERE earlier.lane = d.lane AND earlier.site = d.site
               AND earlier.bust < d.bust AND earlier.next_try_at IS NOT NULL)
         ORDER BY d.priority, d.next_try_at LIMIT $4",
    )
    .bind(site.as_str())
    .bind(&target.name)
    .bind(tx.millis())
    .bind(DELIVERIES_PER_CALL)
    .fetch_all(tx.sql())
    .await?;

    let Some(rules) = control.gateway.site(site).map(isr::Site::rules) else { return Ok(Default::default()) };
    let (mut call, mut packed, mut shares) = (Vec::new(), HashSet::new(), Vec::new());
    for due in due {
        if due.overtaken > 0 {
            stages::excuse(
                tx,
                Seq(due.bust),
                &target.name,
                "Not delivered: a later message has overtaken it.",
            )
            .await?;
            continue;
        }
        let bust = busts::from_body(&due.body)?;
        let notice = Notice {
            site: bust.site.clone(),
            kind: bust.kind,
            mode: bust.mode,
            selection: bust.selection.clone(),
            post: bust.post.clone(),
            reason: bust.reason.clone(),
            actor: due.actor.clone(),
            receipt: due.id.clone(),
            ultimate_tags: bust.for_framework.clone(),
        };
        let items = target.plan(&notice, &rules);
        let (total, earlier) = (items.len(), due.sent as usize);
        let mut sent = earlier;
        for item in items.into_iter().skip(earlier) {
            if !packed.contains(&item) {
                if !target.takes(&call, &item) {
                    break;
                }
                packed.insert(item.clone());
                call.push(item);
            }
            sent += 1;
        }
        let is_last = sent >= total;
        if sent > earlier || is_last {
            shares.push(Share { due, bust, sent, is_last });
        }
        if !is_last {
            break;
        }
    }
    if !shares.is_empty() {
        occupy(tx, route, Some(&control.folder.replica_id), LEASE).await?;
    }
    for Share { due, .. } in &shares {
        sqlx::query("UPDATE deliveries SET attempts = attempts + 1 WHERE bust = $1 AND target = $2")
            .bind(due.bust)
            .bind(&target.name)
            .execute(tx.sql())
            .await?;
    }
    Ok((call, shares))
}

async fn occupy(tx: &mut Tx, route: &Route, holder: Option<&str>, span: Duration) -> Result<()> {
    sqlx::query(
        "INSERT INTO targets (site, target, holder, busy_until) VALUES ($1, $2, $3, $4)
         ON CONFLICT (site, target) DO UPDATE SET holder = excluded.holder, busy_until = excluded.busy_until",
    )
    .bind(route.site.as_str())
    .bind(&route.target.name)
    .bind(holder)
    .bind(millis(tx.now + span))
    .execute(tx.sql())
    .await?;
    Ok(())
}

fn backoff(failures: i64) -> Duration {
    FIRST_RETRY.saturating_mul(1 << failures.min(16)).min(LONGEST_RETRY).mul_f64(rand::random_range(0.5..1.0))
}

async fn record(
    tx: &mut Tx,
    route: &Route,
    shares: Vec<Share>,
    result: Result<Accepted, Failure>,
    longest_fetch: Duration,
) -> Result<()> {
    let target = &route.target;
    let pace = result.as_ref().map_or(Duration::ZERO, |accepted| accepted.pause);
    let Err(failure) = result else {
        for Share { due, bust, sent, is_last } in shares {
            let round: Option<i64> = sqlx::query_scalar(
                "UPDATE deliveries SET calls = calls + 1, failures = 0, sent = CASE WHEN round = $1 THEN $2 ELSE sent END
                 WHERE bust = $3 AND target = $4 RETURNING round",
            )
            .bind(due.round)
            .bind(sent as i64)
            .bind(due.bust)
            .bind(&target.name)
            .fetch_optional(tx.sql())
            .await?;
            if is_last && round == Some(due.round) {
                stages::complete(tx, Seq(due.bust), &bust, target, &due.stage, longest_fetch).await?;
            }
        }
        return occupy(tx, route, None, pace).await;
    };

    // One time for all, so that they are merged again.
    let failures = shares.iter().map(|share| share.due.failures).min().unwrap_or(0);
    let pause = backoff(failures).max(failure.retry_after.unwrap_or_default());
    for Share { due, .. } in &shares {
        sqlx::query(
            "UPDATE deliveries SET failures = failures + 1, last_error = $1, refused = $2, next_try_at = $3
             WHERE bust = $4 AND target = $5 AND round = $6",
        )
        .bind(&failure.cause)
        .bind(i64::from(failure.is_refusal))
        .bind((!failure.is_refusal).then(|| millis(tx.now + pause)))
        .bind(due.bust)
        .bind(&target.name)
        .bind(due.round)
        .execute(tx.sql())
        .await?;
        sqlx::query("UPDATE busts SET late_at = $1 WHERE seq = $2 AND late_at > $1")
            .bind(tx.millis())
            .bind(due.bust)
            .execute(tx.sql())
            .await?;
    }
    // A hook that fails on one post may well take the next, but a cache that is down takes nothing.
    let own_pause = if target.is_hook() || failure.is_refusal { Duration::ZERO } else { backoff(0) };
    occupy(tx, route, None, failure.retry_after.unwrap_or(own_pause)).await
}
