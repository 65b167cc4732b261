//! Checks a snapshot's revision, and builds it if that has moved.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use chrono::{TimeDelta, Utc};
use ledger::database::Database;

use super::{
    Publisher, declared,
    edition::{Edition, Row},
    posts, status,
};
use crate::settings::Source;

/// With no request, the revision is checked this often.
const POLL: Duration = Duration::from_secs(2);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// An operator's revision may fail to move, as after a restored backup.
const DECLARED_LIFETIME: TimeDelta = TimeDelta::minutes(5);

/// A source, with what it keeps between reads.
enum Reader {
    Posts,
    Status(status::Days),
    Declared(declared::Reader),
}

impl Reader {
    async fn revision(&mut self, database: &Database, publisher: &Publisher) -> Result<String, String> {
        let built_in = match self {
            Self::Declared(reader) => return reader.revision().await,
            Self::Posts => {
                database
                    .watched(async {
                        posts::revision(&mut *database.pool().acquire().await?, &publisher.site).await
                    })
                    .await
            }
            Self::Status(_) => {
                database
                    .watched(async { status::revision(&mut *database.snapshot().await?, Utc::now()).await })
                    .await
            }
        };
        built_in.map_err(|error| error.to_string())
    }

    /// The rows, with the revision that the same read saw.
    async fn build(
        &mut self,
        database: &Database,
        publisher: &Publisher,
    ) -> Result<(String, Vec<Row>), String> {
        let built_in = match self {
            Self::Declared(reader) => return reader.build().await,
            Self::Posts => {
                database
                    .watched(async { posts::build(&mut *database.snapshot().await?, &publisher.site).await })
                    .await
            }
            Self::Status(days) => {
                database
                    .watched(async {
                        days.build(&mut *database.snapshot().await?, &publisher.site, Utc::now()).await
                    })
                    .await
            }
        };
        built_in.map_err(|error| error.to_string())
    }
}

pub(super) async fn run((database, publisher): (Database, Arc<Publisher>)) -> ledger::Result<()> {
    let new_reader = || match &publisher.settings.source {
        Source::Posts => Reader::Posts,
        Source::Status => Reader::Status(status::Days::default()),
        Source::Declared(declared) => Reader::Declared(declared::Reader::new(declared.clone())),
    };
    let (mut reader, mut failures) = (new_reader(), 0_u64);
    // What came from disk is only a fallback.
    publisher.must_rebuild.store(true, Ordering::SeqCst);
    if publisher.is_configured {
        publisher.wanted.notify_one();
    }
    loop {
        let _ = tokio::time::timeout(
            if publisher.is_configured { POLL } else { Duration::MAX },
            publisher.wanted.notified(),
        )
        .await;
        let (number, began) = (publisher.asked.load(Ordering::SeqCst), Utc::now());
        let is_forced = publisher.must_rebuild.swap(false, Ordering::SeqCst);
        if is_forced {
            reader = new_reader();
        }
        let result = check(&database, &publisher, &mut reader, is_forced).await;
        publisher.state.send_modify(|state| {
            (state.answered, state.error) = (number, result.as_ref().err().cloned());
            state.edition =
                result.as_ref().ok().map(|edition| (edition.clone(), began)).or(state.edition.take());
        });

        let name = &publisher.settings.name;
        match result {
            Ok(_) if std::mem::take(&mut failures) > 0 => {
                tracing::info!(site = %publisher.site, "the snapshot {name} has recovered")
            }
            Ok(_) => {}
            Err(cause) => {
                failures += 1;
                if failures.is_power_of_two() {
                    tracing::warn!(site = %publisher.site, failures, cause, "the snapshot {name} cannot be built");
                }
                publisher.must_rebuild.fetch_or(is_forced, Ordering::SeqCst);
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

async fn check(
    database: &Database,
    publisher: &Publisher,
    reader: &mut Reader,
    is_forced: bool,
) -> Result<Arc<Edition>, String> {
    let last = publisher.state.borrow().edition.as_ref().map(|(edition, _)| edition.clone());
    let revision = reader.revision(database, publisher).await?;
    publisher.state.send_if_modified(|state| {
        state.source_revision = Some((Utc::now(), revision.clone()));
        false
    });
    let is_declared = matches!(reader, Reader::Declared(_));
    let is_current = |last: &&Arc<Edition>| {
        last.revision == revision && !(is_declared && Utc::now() - last.built_at > DECLARED_LIFETIME)
    };
    if let Some(last) = last.as_ref().filter(is_current).filter(|_| !is_forced) {
        return Ok(last.clone());
    }

    let (built_at, began) = (Utc::now(), Instant::now());
    let (revision, rows) = reader.build(database, publisher).await?;
    Ok(Arc::new(Edition {
        revision,
        built_at,
        build_ms: began.elapsed().as_millis() as u64,
        rows,
        source: publisher.source_digest(),
        derived: Default::default(),
    }))
}
