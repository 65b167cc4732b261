//! Watches this replica's dependencies, and gets their outages into the ledger.
//!
//! An outage goes to a spool on disk first, since the database may be the thing that is away.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chrono::{SubsecRound, TimeDelta, Utc};
use isr::{Failing, Health, Transition};
use model::{Dependency, SiteName, Time};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::Sighting;
use crate::{Control, StartError};

const SPOOL: &str = "outages.json";
const TICK: Duration = Duration::from_millis(250);
/// An open outage's count of failures is written at most this often.
const UPDATE_INTERVAL: TimeDelta = TimeDelta::seconds(2);
/// An origin in an outage is tried when no visitor has needed it for this long.
const PROBE_AFTER: TimeDelta = TimeDelta::seconds(3);

pub(crate) struct Watched {
    pub dependency: Dependency,
    pub site: Option<SiteName>,
    pub target: Option<String>,
    pub health: Arc<Health>,
    /// The open outage, as it was last spooled.
    open: Option<Spooled>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Spooled {
    outage: Sighting,
    at: Time,
}

#[derive(Default)]
struct Spool {
    unsent: Mutex<BTreeMap<String, Spooled>>,
    grew: Notify,
}

pub(crate) fn watch(control: &Arc<Control>) -> Result<(), StartError> {
    let mut unsent: BTreeMap<String, Spooled> = control.folder.files().read(SPOOL)?.unwrap_or_default();
    for Spooled { outage, at } in unsent.values_mut().filter(|spooled| spooled.outage.ended_at.is_none()) {
        (outage.ended_at, outage.end_unknown) = (Some(*at), true);
    }
    let spool = Arc::new(Spool { unsent: Mutex::new(unsent), grew: Notify::new() });

    control.spawn(observe(control.clone(), control.dependencies(), spool.clone()));
    control.spawn(send(control.clone(), spool));
    for index in 0..control.gateway.sites().len() {
        control.spawn(probe(control.clone(), index));
    }
    Ok(())
}

impl Control {
    pub(crate) fn dependencies(&self) -> Vec<Watched> {
        let watched =
            |dependency, site: Option<&SiteName>, target: Option<&String>, health: &Arc<Health>| Watched {
                dependency,
                site: site.cloned(),
                target: target.cloned(),
                health: health.clone(),
                open: None,
            };
        (self
            .gateway
            .sites()
            .iter()
            .map(|site| watched(Dependency::Origin, Some(&site.name), None, &site.health)))
        .chain([watched(Dependency::Database, None, None, self.database.health())])
        .chain(self.bus.iter().map(|bus| watched(Dependency::Bus, None, None, &bus.health)))
        .chain(self.courier.routes.iter().map(|route| {
            watched(Dependency::Target, Some(&route.site), Some(&route.target.name), &route.health)
        }))
        .collect()
    }
}

async fn observe(control: Arc<Control>, mut watched: Vec<Watched>, spool: Arc<Spool>) {
    let mut on_disk = BTreeMap::new();
    loop {
        let now = Utc::now();
        let unsent = {
            let mut unsent = spool.unsent.lock();
            for spooled in watched.iter_mut().filter_map(|each| each.poll(now)) {
                unsent.insert(spooled.outage.id.clone(), spooled);
                spool.grew.notify_one();
            }
            unsent.clone()
        };
        if unsent != on_disk {
            if let Err(error) = control.folder.files().write(SPOOL, &unsent).await {
                tracing::error!(%error, "cannot spool an outage to the data folder");
            }
            on_disk = unsent;
        }
        tokio::time::sleep(TICK).await;
    }
}

impl Watched {
    /// The outage's new state, if it is worth writing.
    fn poll(&mut self, now: Time) -> Option<Spooled> {
        let (Failing { since, cause, failures }, ended_at) = match self.health.poll(now)? {
            Transition::Began(failing) => (failing, None),
            Transition::Ended { failing, at } => (failing, Some(at)),
            Transition::Continues(failing) => {
                let last = self.open.as_ref()?;
                if failing.failures == last.outage.failures || now - last.at < UPDATE_INTERVAL {
                    return None;
                }
                (failing, None)
            }
        };
        let first = self.open.take().map_or_else(
            || Sighting::new(self.dependency, since.trunc_subsecs(3), cause),
            |open| open.outage,
        );
        let outage =
            Sighting { site: self.site.clone(), target: self.target.clone(), ended_at, failures, ..first };
        let spooled = Spooled { outage, at: now };
        self.open = ended_at.is_none().then(|| spooled.clone());
        Some(spooled)
    }
}

async fn send(control: Arc<Control>, spool: Arc<Spool>) {
    loop {
        let next = spool.unsent.lock().values().min_by_key(|spooled| spooled.outage.started_at).cloned();
        let Some(spooled) = next else {
            spool.grew.notified().await;
            continue;
        };
        let (replica, outage) = (control.folder.replica_id.clone(), spooled.outage.clone());
        match control
            .ledger
            .write(move |tx| Box::pin(async move { super::record(tx, &replica, &outage).await }))
            .await
        {
            Ok(_) => spool.unsent.lock().retain(|_, newer| *newer != spooled),
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

async fn probe(control: Arc<Control>, index: usize) {
    let site = &control.gateway.sites()[index];
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if site.health.down_and_last_tried().is_some_and(|tried| Utc::now() - tried >= PROBE_AFTER) {
            control.gateway.probe_origin(site).await;
        }
    }
}
