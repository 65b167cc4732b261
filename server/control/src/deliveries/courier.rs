//! Makes the calls that are due, to all targets at once and to each one at a time.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::Utc;
use isr::{Health, Impact};
use model::{Dependency, SiteName, subject};
use tokio::{sync::watch, task::JoinSet};

use super::calls;
use crate::{Control, Result, Settings, StartError, Target, database::millis};

const POLL: Duration = Duration::from_millis(250);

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

    pub fn route(&self, site: &str, target: &str) -> Option<&Arc<Route>> {
        self.routes.iter().find(|route| route.site.as_str() == site && route.target.name == target)
    }

    /// Says that something may have become due.
    pub fn nudge(&self) {
        self.nudges.send_replace(());
    }
}

/// While nothing is due it costs one query for each poll, however many sites there are.
pub(crate) async fn run(control: Arc<Control>) -> Result<()> {
    let Control { courier, database, folder, .. } = &*control;
    let (mut nudges, mut calls, mut called) = (courier.nudges.subscribe(), JoinSet::new(), HashMap::new());
    while !courier.routes.is_empty() {
        nudges.mark_unchanged();
        let with_work =
            sqlx::query_as(calls::TARGETS_WITH_WORK).bind(millis(Utc::now())).bind(&folder.replica_id);
        let with_work: Vec<(String, String)> =
            database.watched(async { Ok(with_work.fetch_all(&database.pool()).await?) }).await?;
        for route in with_work.iter().filter_map(|(site, target)| courier.route(site, target)) {
            if !called.values().any(|busy| Arc::ptr_eq(busy, route)) {
                called.insert(calls.spawn(call(control.clone(), route.clone())).id(), route.clone());
            }
        }
        for route in &courier.routes {
            notice_recovery(&control, route).await?;
        }
        tokio::select! {
            Some(ended) = calls.join_next_with_id() => {
                let (id, outcome) = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
                called.remove(&id);
                outcome?;
                control.announce_progress();
            }
            _ = tokio::time::timeout(POLL, nudges.changed()) => {}
        }
    }
    Ok(())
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

async fn call(control: Arc<Control>, route: Arc<Route>) -> Result<()> {
    let Some(rules) = control.gateway.site(&route.site).map(isr::Site::rules) else { return Ok(()) };
    let (holder, to) = (control.folder.replica_id.clone(), route.clone());
    let begin = control.ledger.write(move |tx| {
        Box::pin(async move { calls::begin(tx, &holder, &to.site, &to.target, &rules).await })
    });
    let call = begin.await?;
    let Some(round) = call.round() else { return Ok(()) };
    let bus = control.bus.as_ref().map(|bus| bus as &dyn drivers::Bus);
    let answer = route.target.send(&control.courier.client, bus, &call.items, round).await;
    match &answer {
        Ok(_) => route.health.succeeded(Utc::now),
        Err(failure) => route.health.failed(Utc::now(), &failure.cause, None),
    }
    control
        .ledger
        .write(move |tx| {
            Box::pin(async move { calls::end(tx, &route.site, &route.target, call, answer).await })
        })
        .await
}
