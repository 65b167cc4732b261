//! Makes the calls that are due, to all targets at once and to each one at a time.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::Utc;
use drivers::Target;
use isr::{Health, Impact};
use ledger::{Ledger, Result, database::millis};
use model::{Dependency, SiteName, subject};
use tokio::task::JoinSet;

use super::calls;
use crate::{
    signals::Signals,
    sites::{Site, Sites},
};

const POLL: Duration = Duration::from_millis(250);

pub struct Courier {
    pub ledger: Ledger,
    pub sites: Sites,
    pub signals: Signals,
    pub replica_id: String,
    pub client: reqwest::Client,
    pub bus: Option<Arc<dyn drivers::Bus>>,
    pub routes: Vec<Arc<Route>>,
}

/// The way to one target of one site.
pub struct Route {
    pub site: SiteName,
    pub target: Target,
    pub health: Arc<Health>,
}

impl Route {
    pub fn all(sites: &Sites) -> Vec<Arc<Self>> {
        let route = |(site, target): (&SiteName, &Target)| {
            let subject = subject(Dependency::Target, Some(site), Some(&target.name));
            let health = Arc::new(Health::new(format!("the target {subject}"), Impact::Degraded));
            Arc::new(Self { site: site.clone(), target: target.clone(), health })
        };
        sites.targets().map(route).collect()
    }
}

impl Courier {
    fn route(&self, site: &str, target: &str) -> Option<&Arc<Route>> {
        self.routes.iter().find(|route| route.site.as_str() == site && route.target.name == target)
    }
}

pub async fn run(courier: Arc<Courier>) -> Result<()> {
    let mut calls = JoinSet::new();
    let ended = dispatch(courier, &mut calls).await;
    // A call that was cut off would hold its target's lease until that ran out.
    while calls.join_next().await.is_some() {}
    ended
}

/// While nothing is due it costs one query for each poll, however many sites there are.
async fn dispatch(courier: Arc<Courier>, calls: &mut JoinSet<Result<()>>) -> Result<()> {
    let database = courier.ledger.database();
    let (mut nudges, mut called) = (courier.signals.deliveries_due(), HashMap::new());
    while !courier.routes.is_empty() {
        nudges.mark_unchanged();
        let with_work =
            sqlx::query_as(calls::TARGETS_WITH_WORK).bind(millis(Utc::now())).bind(&courier.replica_id);
        let with_work: Vec<(String, String)> =
            database.watched(async { Ok(with_work.fetch_all(&database.pool()).await?) }).await?;
        for route in with_work.iter().filter_map(|(site, target)| courier.route(site, target)) {
            if !called.values().any(|busy| Arc::ptr_eq(busy, route)) {
                called.insert(calls.spawn(call(courier.clone(), route.clone())).id(), route.clone());
            }
        }
        for route in &courier.routes {
            notice_recovery(&courier, route).await?;
        }
        tokio::select! {
            Some(ended) = calls.join_next_with_id() => {
                let (id, outcome) = ended?;
                called.remove(&id);
                outcome?;
                courier.signals.announce_progress();
            }
            _ = tokio::time::timeout(POLL, nudges.changed()) => {}
        }
    }
    Ok(())
}

/// Another replica may have made the retry, or an operator may have given it up.
async fn notice_recovery(courier: &Courier, route: &Route) -> Result<()> {
    if route.health.down_and_last_tried().is_none() {
        return Ok(());
    }
    let failing = sqlx::query(
        "SELECT 1 FROM deliveries WHERE site = $1 AND target = $2 AND next_try_at IS NOT NULL AND failures > 0
         UNION ALL SELECT 1 FROM deliveries WHERE site = $1 AND target = $2 AND refused = 1 LIMIT 1",
    );
    let failing = failing.bind(route.site.as_str()).bind(&route.target.name);
    if courier
        .ledger
        .database()
        .watched(async { Ok(failing.fetch_optional(&courier.ledger.database().pool()).await?) })
        .await?
        .is_none()
    {
        route.health.succeeded(Utc::now);
    }
    Ok(())
}

async fn call(courier: Arc<Courier>, route: Arc<Route>) -> Result<()> {
    let Some(rules) = courier.sites.get(&route.site).map(Site::rules) else { return Ok(()) };
    let lease = calls::lease(&courier.replica_id, &route.site, &route.target);
    let (to_take, to) = (lease.clone(), route.clone());
    let begin = courier.ledger.write(move |tx| {
        Box::pin(async move { calls::begin(tx, &to_take, &to.site, &to.target, &rules).await })
    });
    let call = begin.await?;
    let Some(round) = call.round() else { return Ok(()) };

    let answer = route.target.send(&courier.client, courier.bus.as_deref(), &call.items, round).await;
    match &answer {
        Ok(_) => route.health.succeeded(Utc::now),
        Err(failure) => route.health.failed(Utc::now(), &failure.cause, None),
    }
    courier
        .ledger
        .write(move |tx| Box::pin(async move { calls::end(tx, &lease, &route.target, call, answer).await }))
        .await
}
