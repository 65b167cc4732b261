//! Watches this replica's dependencies, and gets their outages into the ledger.
//!
//! An outage goes to a spool on disk first, since the database may be the thing that is away.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chrono::{SubsecRound, TimeDelta, Utc};
use isr::{Failing, Health, Transition};
use ledger::{Error, Ledger, Result, StartError, tasks::Tasks};
use model::{Dependency, SiteName, Time};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::Sighting;
use crate::data_folder::{DataFolder, Files};

const SPOOL: &str = "outages.json";
const TICK: Duration = Duration::from_millis(250);
/// An open outage's count of failures is written at most this often.
const UPDATE_INTERVAL: TimeDelta = TimeDelta::seconds(2);
#[derive(Clone)]
pub struct Watched {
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

/// The outages that the ledger lacks, by id.
type Spool = watch::Sender<BTreeMap<String, Spooled>>;

pub fn watch(
    tasks: &Tasks,
    ledger: &Ledger,
    folder: &DataFolder,
    watched: Vec<Watched>,
) -> Result<(), StartError> {
    let mut unsent: BTreeMap<String, Spooled> = folder.files().read(SPOOL)?.unwrap_or_default();
    for Spooled { outage, at } in unsent.values_mut().filter(|spooled| spooled.outage.ended_at.is_none()) {
        (outage.ended_at, outage.end_unknown) = (Some(*at), true);
    }
    let spool = Spool::new(unsent);
    tasks.spawn_keeping("outage watch", (watched, spool.clone()), |mut kept| async move {
        let (watched, spool) = &mut *kept;
        observe(watched, spool).await
    });
    tasks.spawn_with("outage spool", (folder.files().clone(), spool.clone()), keep_on_disk);
    tasks.spawn_with("outage recording", (ledger.clone(), folder.replica_id.clone(), spool), send);
    Ok(())
}

async fn observe(watched: &mut [Watched], spool: &Spool) -> Result<()> {
    loop {
        let now = Utc::now();
        for spooled in watched.iter_mut().filter_map(|each| each.poll(now)) {
            spool.send_modify(|unsent| _ = unsent.insert(spooled.outage.id.clone(), spooled));
        }
        tokio::time::sleep(TICK).await;
    }
}

async fn keep_on_disk((files, spool): (Files, Spool)) -> Result<()> {
    let mut unsent = spool.subscribe();
    // It is only compared, so a file that cannot be read is written over.
    let mut on_disk = files.read(SPOOL).ok().map(Option::unwrap_or_default);
    loop {
        let latest = unsent.borrow_and_update().clone();
        if on_disk.as_ref() != Some(&latest) {
            files.write(SPOOL, &latest).await.map_err(Error::Disk)?;
            on_disk = Some(latest);
        }
        let _ = unsent.changed().await;
    }
}

impl Watched {
    pub fn new(
        dependency: Dependency,
        site: Option<&SiteName>,
        target: Option<&str>,
        health: &Arc<Health>,
    ) -> Self {
        Self {
            dependency,
            site: site.cloned(),
            target: target.map(str::to_owned),
            health: health.clone(),
            open: None,
        }
    }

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

async fn send((ledger, replica_id, spool): (Ledger, String, Spool)) -> Result<()> {
    let mut unsent = spool.subscribe();
    loop {
        let next =
            unsent.borrow_and_update().values().min_by_key(|spooled| spooled.outage.started_at).cloned();
        let Some(spooled) = next else {
            let _ = unsent.changed().await;
            continue;
        };
        let (replica, outage) = (replica_id.clone(), spooled.outage.clone());
        ledger.write(move |tx| Box::pin(async move { super::record(tx, &replica, &outage).await })).await?;
        spool.send_modify(|unsent| unsent.retain(|_, newer| *newer != spooled));
    }
}
