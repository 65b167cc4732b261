//! Carries busts to targets outside the fleet. A delivery is a row, so it outlives any process.

mod webhook;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chrono::Utc;
use futures_util::future::join_all;
use isr::{Health, Impact};
use model::{BustKind, Dependency, Seq, SiteName, subject};
use serde::Serialize;
use sqlx::FromRow;
use tokio::sync::watch;

pub use webhook::{SigningKey, Webhook};

use crate::{
    Control, Result, Settings, StartError,
    busts::{self, texts},
    database::millis,
    ledger::{Bust, Event, SYSTEM, Tx},
    replicas,
};

pub(crate) const WITHDRAW_HOOK: &str = "withdraw_hook";

const POLL: Duration = Duration::from_millis(500);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A claimed delivery is tried again after this long, in case its process died.
const LEASE: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const AT_ONCE: i64 = 8;

pub(crate) struct Courier {
    client: reqwest::Client,
    nudges: watch::Sender<()>,
    pub hooks: BTreeMap<SiteName, (Webhook, Arc<Health>)>,
}

impl Courier {
    pub fn new(settings: &Settings) -> Result<Self, StartError> {
        let client = reqwest::Client::builder()
            .timeout(REQUEST_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("purgeboard/", env!("CARGO_PKG_VERSION")))
            .build()?;
        let hooks = settings.sites.iter().filter_map(|site| {
            let subject = subject(Dependency::Target, Some(&site.name), Some(WITHDRAW_HOOK));
            let health = Arc::new(Health::new(format!("the {subject}"), Impact::Degraded));
            Some((site.name.clone(), (site.withdraw_hook.clone()?, health)))
        });
        Ok(Self { client, nudges: watch::Sender::default(), hooks: hooks.collect() })
    }

    /// Says that there may be something new to deliver.
    pub fn nudge(&self) {
        self.nudges.send_replace(());
    }
}

/// Queues a bust's deliveries, and returns how many upstream targets it must wait for.
pub(crate) async fn queue(
    control: &Control,
    tx: &mut Tx,
    bust: Seq,
    site: &SiteName,
    hook_lane: Option<String>,
) -> Result<i64> {
    let Some(lane) = hook_lane.filter(|_| control.courier.hooks.contains_key(site)) else { return Ok(0) };
    sqlx::query("INSERT INTO deliveries (bust, target, site, lane, attempts, next_try_at) VALUES ($1, $2, $3, $4, 0, $5)")
        .bind(bust.0)
        .bind(WITHDRAW_HOOK)
        .bind(site.as_str())
        .bind(lane)
        .bind(tx.millis())
        .execute(tx.sql())
        .await?;
    Ok(1)
}

pub(crate) fn start(control: &Arc<Control>) {
    for site in control.courier.hooks.keys() {
        let (owner, site) = (control.clone(), site.clone());
        control.spawn(async move {
            let mut nudges = owner.courier.nudges.subscribe();
            loop {
                nudges.mark_unchanged();
                if !matches!(deliver_due(&owner, &site).await, Ok(1..)) {
                    let _ = tokio::time::timeout(POLL, nudges.changed()).await;
                }
            }
        });
    }
}

#[derive(FromRow)]
struct Due {
    bust: i64,
    id: String,
    actor: String,
    body: String,
    attempts: i64,
}

async fn deliver_due(control: &Control, site: &SiteName) -> Result<usize> {
    let due = sqlx::query_as(
        "SELECT d.bust, b.id, b.actor, e.body, d.attempts
         FROM deliveries d JOIN busts b ON b.seq = d.bust JOIN events e ON e.seq = d.bust
         WHERE d.site = $1 AND d.target = $2 AND d.acknowledged_at IS NULL AND d.next_try_at <= $3
           AND NOT EXISTS (SELECT 1 FROM deliveries earlier
               WHERE earlier.lane = d.lane AND earlier.bust < d.bust AND earlier.acknowledged_at IS NULL
                 AND earlier.site = d.site AND earlier.target = d.target)
         ORDER BY d.next_try_at LIMIT $4",
    )
    .bind(site.as_str())
    .bind(WITHDRAW_HOOK)
    .bind(millis(Utc::now()))
    .bind(AT_ONCE);
    let due: Vec<Due> =
        control.database.watched(async { Ok(due.fetch_all(&control.database.pool()).await?) }).await?;
    let tried = join_all(due.into_iter().map(|due| deliver(control, site, due))).await;
    tried.into_iter().try_fold(0, |count, tried| tried.map(|()| count + 1))
}

/// What a `withdraw_hook` is sent.
#[derive(Serialize)]
struct HookMessage<'a> {
    action: &'static str,
    receipt: &'a str,
    site: &'a SiteName,
    post: Option<&'a str>,
    urls: Vec<String>,
    tags: Vec<String>,
    actor: &'a str,
    reason: &'a str,
}

async fn deliver(control: &Control, site: &SiteName, due: Due) -> Result<()> {
    let Some((hook, health)) = control.courier.hooks.get(site) else { return Ok(()) };
    let (seq, attempts) = (Seq(due.bust), due.attempts);
    let bust = busts::from_body(&due.body)?;
    if !control.ledger.write(move |tx| Box::pin(claim(tx, seq, attempts))).await? {
        return Ok(());
    }
    let message = HookMessage {
        action: if bust.kind == BustKind::Restore { "restore" } else { "withdraw" },
        receipt: &due.id,
        site,
        post: bust.post.as_deref(),
        urls: texts(&bust.selection.urls),
        tags: texts(&bust.selection.tags),
        actor: &due.actor,
        reason: &bust.reason,
    };
    match hook.send(&control.courier.client, &due.id, serde_json::to_string(&message)?).await {
        Ok(()) => {
            health.succeeded(Utc::now);
            control.ledger.write(move |tx| Box::pin(acknowledge(tx, seq, bust))).await
        }
        Err(cause) => {
            health.failed(Utc::now(), &cause, None);
            control.ledger.write(move |tx| Box::pin(retry_later(tx, seq, attempts, cause))).await
        }
    }
}

/// Of several processes that saw the same attempt due, one gets it.
async fn claim(tx: &mut Tx, bust: Seq, attempts: i64) -> Result<bool> {
    let claimed = sqlx::query(
        "UPDATE deliveries SET attempts = attempts + 1, next_try_at = $1
         WHERE bust = $2 AND target = $3 AND attempts = $4 AND acknowledged_at IS NULL",
    )
    .bind(millis(tx.now + LEASE))
    .bind(bust.0)
    .bind(WITHDRAW_HOOK)
    .bind(attempts)
    .execute(tx.sql())
    .await?;
    Ok(claimed.rows_affected() == 1)
}

async fn acknowledge(tx: &mut Tx, seq: Seq, bust: Bust) -> Result<()> {
    let first = sqlx::query(
        "UPDATE deliveries SET acknowledged_at = $1 WHERE bust = $2 AND target = $3 AND acknowledged_at IS NULL",
    )
    .bind(tx.millis())
    .bind(seq.0)
    .bind(WITHDRAW_HOOK)
    .execute(tx.sql())
    .await?;
    if first.rows_affected() == 0 {
        return Ok(());
    }
    let Bust { site, selection, mode, .. } = bust;
    let cleared =
        Event::UpstreamCleared { bust: seq, target: WITHDRAW_HOOK.to_owned(), site, selection, mode };
    let fence = tx.append(SYSTEM, &cleared).await?;
    sqlx::query("UPDATE busts SET fence_seq = $1, upstream_left = upstream_left - 1 WHERE seq = $2")
        .bind(fence.0)
        .bind(seq.0)
        .execute(tx.sql())
        .await?;
    replicas::settle(tx).await
}

async fn retry_later(tx: &mut Tx, bust: Seq, earlier_attempts: i64, cause: String) -> Result<()> {
    let backoff = FIRST_RETRY.saturating_mul(1 << earlier_attempts.min(16)).min(LONGEST_RETRY);
    sqlx::query("UPDATE deliveries SET last_error = $1, next_try_at = $2 WHERE bust = $3 AND target = $4")
        .bind(cause)
        .bind(millis(tx.now + backoff.mul_f64(rand::random_range(0.5..1.0))))
        .bind(bust.0)
        .bind(WITHDRAW_HOOK)
        .execute(tx.sql())
        .await?;
    sqlx::query("UPDATE busts SET late_at = $1 WHERE seq = $2 AND late_at > $1")
        .bind(tx.millis())
        .bind(bust.0)
        .execute(tx.sql())
        .await?;
    Ok(())
}
