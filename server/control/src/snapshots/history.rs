//! What follows a new edition: its copy on disk, its line in the history, and the bust of its tags.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use isr::{Selection, Site};
use model::{Caller, Code, Revision, ServedSnapshot, SiteName, Snapshot, SnapshotState, Time};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, ChangeTag};
use tokio::sync::watch;

use super::{Found, Publisher, State, edition::Edition};
use crate::{
    Control, Error, Result, busts,
    database::{millis, time},
    error::none_in_outage,
    fleet::{Question, StoreAnswer},
    ledger::{Bust, Event, Tx},
};

const REVISIONS_KEPT: i64 = 10;
const DIFF_LINES: usize = 20;
const DIFF_TIME: Duration = Duration::from_millis(50);

fn file(publisher: &Publisher) -> String {
    format!("snapshot {} {}.json", publisher.site, publisher.settings.name)
}

/// One that other queries built may hold what the operator has since taken out.
pub(super) fn load(control: &Control, publisher: &Publisher) {
    let edition: Option<Arc<Edition>> = control.folder.files().read(&file(publisher)).unwrap_or_else(|_| {
        tracing::warn!(
            "{:?} in the data folder cannot be read, so the snapshot starts with no fallback",
            file(publisher)
        );
        None
    });
    let edition = edition.filter(|edition| edition.source == publisher.source_digest());
    publisher
        .state
        .send_modify(|state| state.edition = edition.map(|edition| (edition.clone(), edition.built_at)));
}

/// The first edition that is not `last`.
async fn next(states: &mut watch::Receiver<State>, last: Option<&Arc<Edition>>) -> Option<Arc<Edition>> {
    let is_new = |state: &State| {
        state.edition.as_ref().is_some_and(|(edition, _)| last.is_none_or(|last| !Arc::ptr_eq(last, edition)))
    };
    Some(states.wait_for(is_new).await.ok()?.edition.as_ref()?.0.clone())
}

pub(super) async fn keep_on_disk(control: Arc<Control>, publisher: Arc<Publisher>) -> Result<()> {
    let (mut states, mut last) = (publisher.state.subscribe(), None);
    while let Some(edition) = next(&mut states, last.as_ref()).await.filter(|_| publisher.is_configured) {
        control.folder.files().write(&file(&publisher), &edition).await.map_err(Error::Disk)?;
        last = Some(edition);
    }
    Ok(())
}

pub(super) async fn record(control: Arc<Control>, publisher: Arc<Publisher>) -> Result<()> {
    let (mut states, mut last) = (publisher.state.subscribe(), None);
    while let Some(edition) = next(&mut states, last.as_ref()).await {
        let (owner, publisher, new, diff) =
            (control.clone(), publisher.clone(), edition.clone(), diff(last.as_deref(), &edition));
        let noted = control
            .ledger
            .write(move |tx| Box::pin(async move { note(tx, &owner, &publisher, &new, diff).await }));
        match none_in_outage(noted.await)? {
            Some(()) => last = Some(edition),
            None => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
    Ok(())
}

fn diff(old: Option<&Edition>, new: &Edition) -> Vec<String> {
    let [old, new] = [old, Some(new)].map(|edition| {
        edition.iter().flat_map(|edition| &edition.rows).map(|row| row.get()).collect::<Vec<_>>()
    });
    let steps = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old,
        &new,
        Some(std::time::Instant::now() + DIFF_TIME),
    );
    let mut changes = steps
        .iter()
        .flat_map(|step| step.iter_changes(&old, &new))
        .filter(|change| change.tag() != ChangeTag::Equal);
    let mut lines: Vec<_> = changes
        .by_ref()
        .take(DIFF_LINES)
        .map(|change| format!("{} {:.400}", change.tag(), change.value()))
        .collect();
    lines.extend(Some(changes.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    lines
}

/// Each replica builds its own, and the first to bring a revision here speaks for the fleet.
async fn note(
    tx: &mut Tx,
    control: &Control,
    publisher: &Publisher,
    edition: &Edition,
    diff: Vec<String>,
) -> Result<()> {
    let (site, name, revision) =
        (publisher.site.as_str(), &publisher.settings.name, edition.revision.replace('\0', ""));
    let latest = sqlx::query_as(
        "SELECT revision, seen_at FROM editions WHERE site = $1 AND snapshot = $2 ORDER BY seen_at DESC LIMIT 1",
    );
    let latest: Option<(String, i64)> = latest.bind(site).bind(name).fetch_optional(tx.sql()).await?;
    if latest
        .as_ref()
        .is_some_and(|(latest, seen_at)| *latest == revision || *seen_at > millis(edition.built_at))
    {
        return Ok(());
    }
    let seen_at = latest.as_ref().map_or(0, |(_, seen_at)| seen_at + 1).max(millis(edition.built_at));
    let insert = sqlx::query(
        "INSERT INTO editions (site, snapshot, seen_at, revision, diff) VALUES ($1, $2, $3, $4, $5)",
    );
    insert
        .bind(site)
        .bind(name)
        .bind(seen_at)
        .bind(&revision)
        .bind(serde_json::to_string(&diff)?)
        .execute(tx.sql())
        .await?;
    let forget = sqlx::query(
        "DELETE FROM editions WHERE site = $1 AND snapshot = $2
           AND seen_at NOT IN (SELECT seen_at FROM editions WHERE site = $1 AND snapshot = $2 ORDER BY seen_at DESC LIMIT $3)",
    );
    forget.bind(site).bind(name).bind(REVISIONS_KEPT).execute(tx.sql()).await?;

    if let Some(mode) = publisher.settings.on_change.filter(|_| latest.is_some()) {
        let selection = Selection { tags: publisher.settings.tags.clone(), ..Selection::default() };
        let purge = Bust::purge(&publisher.site, selection, format!("Revision {revision}"));
        busts::record(control, tx, &format!("snapshot:{name}"), Bust { mode, ..purge }).await?;
    }
    Ok(())
}

pub(crate) async fn ask_rebuild(
    control: &Control,
    tx: &mut Tx,
    caller: &Caller,
    site: Option<&SiteName>,
    name: String,
) -> Result<()> {
    let site = control.site(caller, site)?.name.clone();
    if !control.snapshots.iter().any(|publisher| publisher.is(&site, &name)) {
        return Err(Code::NotFound
            .because(
                format!("The site {site} has no snapshot {name:?}."),
                "Take its name from the list of snapshots.",
            )
            .into());
    }
    tx.append(&caller.actor, &Event::RebuildAsked { site, snapshot: name }).await.map(drop)
}

/// One snapshot on one replica.
#[derive(Serialize, Deserialize)]
pub(crate) struct Seen {
    name: String,
    source_revision: Option<(Time, String)>,
    served: ServedSnapshot,
}

impl Publisher {
    async fn look(&self, site: &Site, replica: &str) -> Seen {
        let (state, edition) = match self.find(site).await {
            Found::Fresh(edition) => (SnapshotState::Fresh, Some(edition)),
            Found::Fallback { edition, .. } => (SnapshotState::Fallback, Some(edition)),
            Found::Nothing => (SnapshotState::Cold, None),
        };
        let State { error, source_revision, .. } = self.state.borrow().clone();
        let served = ServedSnapshot {
            replica: replica.to_owned(),
            state,
            revision: edition.as_ref().map(|edition| edition.revision.clone()),
            built_at: edition.as_ref().map(|edition| edition.built_at),
            build_ms: edition.as_ref().map(|edition| edition.build_ms),
            bytes: edition.map(|edition| edition.bytes()),
            last_error: error.or_else(|| {
                (state != SnapshotState::Fresh).then(|| "the source took over a second".to_owned())
            }),
        };
        Seen { name: self.settings.name.clone(), source_revision, served }
    }
}

impl Control {
    pub(crate) async fn own_snapshots(&self, site: &Site) -> Vec<Seen> {
        let publishers = self.snapshots.iter().filter(|publisher| publisher.site == site.name);
        join_all(publishers.map(|publisher| publisher.look(site, &self.settings.replica)).collect::<Vec<_>>())
            .await
    }

    pub async fn snapshots(&self, caller: &Caller) -> Result<Vec<Snapshot>> {
        let mut snapshots = Vec::new();
        for site in self.sites(caller) {
            let pick = |answer| if let StoreAnswer::Snapshots(seen) = answer { Some(seen) } else { None };
            let (answers, coverage) = self.ask_all(site, Question::Snapshots, pick).await?;
            for Publisher { settings, .. } in
                self.snapshots.iter().map(Arc::as_ref).filter(|publisher| publisher.site == site.name)
            {
                let seen: Vec<_> = answers
                    .iter()
                    .flat_map(|(_, seen)| seen)
                    .filter(|seen| seen.name == settings.name)
                    .collect();
                snapshots.push(Snapshot {
                    name: settings.name.clone(),
                    site: site.name.clone(),
                    public: settings.public,
                    source_revision: seen
                        .iter()
                        .filter_map(|seen| seen.source_revision.clone())
                        .max()
                        .map(|(_, revision)| revision),
                    replicas: seen.iter().map(|seen| seen.served.clone()).collect(),
                    recent: self.database.watched(self.recent_revisions(&site.name, &settings.name)).await?,
                    coverage: coverage.clone(),
                });
            }
        }
        Ok(snapshots)
    }

    async fn recent_revisions(&self, site: &SiteName, name: &str) -> Result<Vec<Revision>> {
        let query = sqlx::query_as(
            "SELECT revision, seen_at, diff FROM editions WHERE site = $1 AND snapshot = $2 ORDER BY seen_at DESC",
        );
        let rows: Vec<(String, i64, String)> =
            query.bind(site.as_str()).bind(name).fetch_all(&self.database.pool()).await?;
        rows.into_iter()
            .map(|(revision, seen_at, diff)| {
                Ok(Revision { revision, seen_at: time(seen_at), diff: serde_json::from_str(&diff)? })
            })
            .collect()
    }
}
