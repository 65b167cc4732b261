//! What each replica serves of each snapshot.

use futures_util::future::join_all;
use ledger::{
    Result,
    database::{Database, time},
};
use model::{Caller, Revision, ServedSnapshot, SiteName, Snapshot, SnapshotState};

use super::{Found, Publisher, Publishers, State};
use crate::{
    fleet::Fleet,
    questions::{Question, Seen, StoreAnswer},
    sites::Sites,
};

impl Publisher {
    async fn look(&self, site: &isr::Site, replica: &str) -> Seen {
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

impl Publishers {
    /// On this replica.
    pub async fn look(&self, site: &isr::Site, replica: &str) -> Vec<Seen> {
        join_all(Vec::from_iter(self.of(&site.name).map(|publisher| publisher.look(site, replica)))).await
    }
}

pub struct SnapshotReader {
    pub database: Database,
    pub sites: Sites,
    pub fleet: Fleet,
    pub publishers: Publishers,
}

#[derive(sqlx::FromRow)]
struct EditionRow {
    revision: String,
    seen_at: i64,
    diff: String,
}

impl SnapshotReader {
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Snapshot>> {
        let mut snapshots = Vec::new();
        for site in self.sites.seen_by(caller) {
            let pick = |answer| if let StoreAnswer::Snapshots(seen) = answer { Some(seen) } else { None };
            let (answers, coverage) = self.fleet.ask_all(site, Question::Snapshots, pick).await?;
            for Publisher { settings, .. } in self.publishers.of(&site.name) {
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
        let rows: Vec<EditionRow> =
            query.bind(site.as_str()).bind(name).fetch_all(&self.database.pool()).await?;
        rows.into_iter()
            .map(|EditionRow { revision, seen_at, diff }| {
                Ok(Revision { revision, seen_at: time(seen_at), diff: serde_json::from_str(&diff)? })
            })
            .collect()
    }
}
