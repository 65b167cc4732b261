//! What follows a new edition: its copy on disk, its line in the history, and the bust of its tags.

use std::{sync::Arc, time::Duration};

use ledger::{Bust, Error, Event, Ledger, Result, Tx, database::millis, error::none_in_outage};
use model::{Caller, Code, SiteName};
use names::Selection;
use similar::{Algorithm, ChangeTag};
use tokio::sync::watch;

use super::{Publisher, Publishers, State, edition::Edition};
use crate::{busts::Recorder, data_folder::Files};

const REVISIONS_KEPT: i64 = 10;
const DIFF_LINES: usize = 20;
const DIFF_TIME: Duration = Duration::from_millis(50);

fn file(publisher: &Publisher) -> String {
    format!("snapshot {} {}.json", publisher.site, publisher.settings.name)
}

/// One that other queries built may hold what the operator has since taken out.
pub(super) fn load(files: &Files, publisher: &Publisher) {
    let edition: Option<Arc<Edition>> = files.read(&file(publisher)).unwrap_or_else(|_| {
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

pub(super) async fn keep_on_disk((files, publisher): (Files, Arc<Publisher>)) -> Result<()> {
    let (mut states, mut last) = (publisher.state.subscribe(), None);
    while let Some(edition) = next(&mut states, last.as_ref()).await.filter(|_| publisher.is_configured) {
        files.write(&file(&publisher), &edition).await.map_err(Error::Disk)?;
        last = Some(edition);
    }
    Ok(())
}

pub(super) async fn record((ledger, recorder, publisher): (Ledger, Recorder, Arc<Publisher>)) -> Result<()> {
    let (mut states, mut last) = (publisher.state.subscribe(), None);
    while let Some(edition) = next(&mut states, last.as_ref()).await {
        let (recorder, publisher, new, diff) =
            (recorder.clone(), publisher.clone(), edition.clone(), diff(last.as_deref(), &edition));
        let noted = ledger
            .write(move |tx| Box::pin(async move { note(tx, &recorder, &publisher, &new, diff).await }));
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
    recorder: &Recorder,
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
        recorder.record(tx, &format!("snapshot:{name}"), Bust { mode, ..purge }).await?;
    }
    Ok(())
}

pub(crate) async fn ask_rebuild(
    publishers: &Publishers,
    tx: &mut Tx,
    caller: &Caller,
    site: SiteName,
    name: String,
) -> Result<()> {
    if !publishers.of(&site).any(|publisher| publisher.settings.name == name) {
        return Err(Code::NotFound
            .because(
                format!("The site {site} has no snapshot {name:?}."),
                "Take its name from the list of snapshots.",
            )
            .into());
    }
    tx.append(&caller.actor, &Event::RebuildAsked { site, snapshot: name }).await.map(drop)
}
