//! Carries walks out. Every write checks the job, so one that was taken over or cancelled can write nothing more.

use std::{
    collections::{HashSet, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use futures_util::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use ledger::{
    Error, Ledger, Result, SYSTEM, Tx,
    database::{parsed, time},
    error::none_in_outage,
    jobs::{Job, Runner},
    secret::random_id,
};
use model::{Code, Fault, Progress, Seq, SiteName, WalkState};
use parking_lot::Mutex;
use url::Url;

use super::{
    SAMPLE,
    commands::{self, bust_all},
    difference::{Comparison, Difference},
    download::{Contents, Downloader, Stored},
    list::{OTHER_HOST, Skipped, address},
    tree::{self, File, HELD, MOST_FILES},
};
use crate::{
    busts::Recorder,
    origins::Origins,
    sites::{Site, Sites},
};

const HEARTBEAT: Duration = Duration::from_millis(500);
const FILES_AT_ONCE: usize = 4;
const FILES_PER_WRITE: usize = 1_000;
const DEEPEST: usize = 5;
const MOST_URLS: u64 = 10_000_000;
/// Children that hang would otherwise keep other walks waiting for days.
const LONGEST: Duration = Duration::from_secs(3_600);
/// So few are removed without asking, however small the sitemap.
const FEW: u64 = 3;

/// What all walks share.
pub struct Walkers {
    pub ledger: Ledger,
    pub sites: Sites,
    pub recorder: Recorder,
    pub origins: Arc<dyn Origins>,
    pub spool_folder: PathBuf,
}

impl Walkers {
    pub fn start(self, runner: &Runner<'_>) {
        runner.run(commands::SCHEDULE, self.ledger.clone(), |ledger, job| async move {
            ledger.write(move |tx| Box::pin(commands::start_on_schedule(tx, job))).await
        });
        runner.run(commands::WALK, Arc::new(self), take_up);
    }
}

struct Walker {
    walkers: Arc<Walkers>,
    job: Job,
    root: Seq,
    site: SiteName,
    url: Url,
    progress: Mutex<Progress>,
}

#[derive(sqlx::FromRow)]
struct RootRow {
    id: i64,
    site: String,
    url: String,
}

#[derive(sqlx::FromRow)]
struct ListRow {
    digest: String,
    urls: i64,
    skipped: String,
}

async fn take_up(walkers: Arc<Walkers>, job: Job) -> Result<()> {
    let own = job.clone();
    let root = walkers.ledger.write(move |tx| {
        Box::pin(async move {
            // A replica from before the table of jobs goes on with it for as long as it is the `owner`.
            let beat = sqlx::query(
                "UPDATE walks SET heartbeat_at = $1, owner = NULL WHERE id = $2 AND state = 'running'",
            );
            if beat.bind(tx.millis()).bind(own.subject.0).execute(tx.sql()).await?.rows_affected() == 0 {
                return own.end(tx, None).await.map(|_| None);
            }
            let root = sqlx::query_as(
                "SELECT s.id, s.site, s.url FROM walks w JOIN sitemaps s ON s.id = w.root WHERE w.id = $1",
            );
            Ok(root.bind(own.subject.0).fetch_optional(tx.sql()).await?)
        })
    });
    let Some(RootRow { id, site, url }) = root.await? else { return Ok(()) };
    let (site, url) = (parsed(&site)?, url.parse().map_err(|_| Error::Unreadable(url))?);
    Walker { walkers, job, root: Seq(id), site, url, progress: Mutex::default() }.carry_out().await
}

impl Walker {
    /// If the database fails, the heartbeat stops and the walk is taken over.
    async fn carry_out(self) -> Result<()> {
        let Some(site) = self.walkers.sites.get(&self.site) else { return Ok(()) };
        let beat = async {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                none_in_outage(self.write(|_| Box::pin(async { Ok(()) })).await)?;
            }
        };
        let ended: Result<()> = tokio::select! {
            ended = beat => ended,
            ended = self.walk(site) => ended.inspect_err(|error| {
                tracing::warn!(%error, "the walk of {} was interrupted", self.url);
            }),
        };
        match ended {
            // It was cancelled, deleted or taken over.
            Err(Error::Refused(problem)) if problem.code == Code::Conflict => Ok(()),
            ended => ended,
        }
    }

    /// Also stores the progress, as a heartbeat.
    async fn write<F>(&self, write: F) -> Result<()>
    where
        F: for<'a> FnOnce(&'a mut Tx) -> BoxFuture<'a, Result<()>> + Send + 'static,
    {
        let (own, progress) = (self.job.clone(), serde_json::to_string(&*self.progress.lock())?);
        let owned = self.walkers.ledger.write(move |tx| {
            Box::pin(async move {
                let beat = sqlx::query(
                    "UPDATE walks SET heartbeat_at = $1, progress = $2 WHERE id = $3 AND state = 'running'",
                );
                if !own.is_wanted(tx).await?
                    || beat
                        .bind(tx.millis())
                        .bind(progress)
                        .bind(own.subject.0)
                        .execute(tx.sql())
                        .await?
                        .rows_affected()
                        == 0
                {
                    return Err(Code::Conflict.because("The walk was cancelled or taken over.", "").into());
                }
                write(tx).await
            })
        });
        owned.await
    }

    async fn walk(&self, site: &Site) -> Result<()> {
        let (database, root) = (self.walkers.ledger.database(), self.root);
        let before = async {
            let mut read = database.snapshot().await?;
            let lists = sqlx::query_as("SELECT digest, urls, skipped FROM sitemap_lists WHERE root = $1")
                .bind(root.0);
            let lists: Vec<ListRow> = lists.fetch_all(&mut *read).await?;
            let last = sqlx::query_as(
                "SELECT w.progress, w.started_at FROM sitemaps s JOIN walks w ON w.id = s.walk WHERE s.id = $1",
            )
            .bind(root.0);
            let last: Option<(String, i64)> = last.fetch_optional(&mut *read).await?;
            Ok((lists, last, tree::read(&mut read, root, 2 * MOST_FILES).await?))
        };
        let (lists, last, old) = database.watched(before).await?;
        let stored = |ListRow { digest, urls, skipped }| {
            Ok((digest, Stored { urls: urls.cast_unsigned(), skipped: serde_json::from_str(&skipped)? }))
        };
        let known = lists.into_iter().map(stored).collect::<Result<_>>()?;

        let found = self
            .crawl(&Downloader::new(&*self.walkers.origins, &self.walkers.spool_folder, site, known))
            .await?;
        if let Some(cause) = self.root_failure(&found) {
            self.progress.lock().error = Some(cause);
            let id = self.job.subject;
            return self.write(move |tx| Box::pin(commands::end(tx, SYSTEM, id, WalkState::Failed))).await;
        }

        let new = tree::merge(&found, &old);
        let (old_lists, new_lists) = (tree::lists(&old), tree::lists(&new));
        let (last, old_at) = match last {
            Some((progress, started_at)) => (Some(serde_json::from_str(&progress)?), time(started_at)),
            None => (None, Utc::now()),
        };
        let difference = match last.filter(|_| old_lists == new_lists) {
            Some(Progress { urls, lastmod_ignored, .. }) => {
                Difference { urls, lastmod_ignored, ..Difference::default() }
            }
            None => {
                let ignores_hosts = site.rules().hosts.is_empty();
                let comparison = Comparison { database, root, ignores_hosts };
                comparison.between(&old_lists, old_at, &new_lists).await?
            }
        };
        self.finish(new, difference).await
    }

    /// `robots.txt` only points at the real roots, so there it is they that count.
    fn root_failure(&self, found: &[File]) -> Option<String> {
        let (root, rest) = found.split_first()?;
        if root.error.is_some() || self.url.path() != "/robots.txt" {
            return root.error.clone();
        }
        let first =
            self.progress.lock().failed.first().map(|fault| format!("{}: {}", fault.url, fault.cause));
        first.filter(|_| rest.iter().all(|file| file.error.is_some()))
    }

    async fn crawl(&self, downloader: &Downloader<'_>) -> Result<Vec<File>> {
        let mut seen = HashSet::from([address(&self.url).to_owned()]);
        let mut queue = VecDeque::from([(self.url.clone(), None, 0)]);
        let (mut reading, mut files) = (FuturesUnordered::new(), Vec::new());
        self.progress.lock().sitemaps_discovered = 1;
        let began = std::time::Instant::now();
        loop {
            while reading.len() < FILES_AT_ONCE
                && let Some((url, parent, depth)) = queue.pop_front()
            {
                let refusal = match () {
                    () if depth > DEEPEST => Some(format!("indexes are nested more than {DEEPEST} deep")),
                    () if files.len() >= MOST_FILES || self.progress.lock().urls >= MOST_URLS => {
                        Some("the walk has reached 50,000 files or 10 million URLs".to_owned())
                    }
                    () if began.elapsed() > LONGEST => Some("the walk has taken an hour".to_owned()),
                    () => None,
                };
                reading.push(async move {
                    let contents = match refusal {
                        Some(why) => Err(why),
                        None => downloader.read(&url).await,
                    };
                    Ok::<_, Error>((self.store(contents).await?, url, parent, depth))
                });
            }
            let Some((contents, url, parent, depth)) = reading.next().await.transpose()? else {
                return Ok(files);
            };

            let mut progress = self.progress.lock();
            let Progress { failed, failed_count, skipped, skipped_count, urls, .. } = &mut *progress;
            let add = |count: &mut u64, sample: &mut Vec<Fault>, more: Skipped| {
                *count += more.count;
                sample.extend(more.sample);
                sample.truncate(SAMPLE);
            };
            let mut file =
                File { url: url.to_string(), parent, list: None, urls: 0, error: None, is_partial: false };
            match contents {
                Err(cause) => {
                    let cause = format!("{:.1000}", cause.replace('\0', ""));
                    add(
                        failed_count,
                        failed,
                        Skipped {
                            count: 1,
                            sample: vec![Fault { url: file.url.clone(), cause: cause.clone() }],
                        },
                    );
                    file.error = Some(cause);
                }
                Ok(Contents::Index { children, refused }) => {
                    file.is_partial = refused.sample.iter().any(|fault| fault.cause != OTHER_HOST);
                    add(failed_count, failed, refused);
                    let unseen = children.into_iter().filter(|child| seen.insert(address(child).to_owned()));
                    queue.extend(unseen.map(|child| (child, Some(file.url.clone()), depth + 1)));
                }
                Ok(Contents::Pages { digest, stored, .. }) => {
                    add(skipped_count, skipped, stored.skipped);
                    *urls += stored.urls;
                    (file.list, file.urls) = (Some(digest), stored.urls.cast_signed());
                }
            }
            files.push(file);
            (progress.sitemaps_processed, progress.sitemaps_discovered) =
                (files.len() as u64, seen.len() as u64);
        }
    }

    async fn store(&self, mut contents: Result<Contents, String>) -> Result<Result<Contents, String>> {
        if let Ok(Contents::Pages { digest, stored, packed }) = &mut contents
            && let Some(packed) = packed.take()
        {
            self.store_list(digest.clone(), stored, packed).await?;
        }
        Ok(contents)
    }

    async fn store_list(&self, digest: String, stored: &Stored, packed: Vec<u8>) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO sitemap_lists (root, digest, urls, skipped, entries) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        );
        let insert = insert
            .bind(self.root.0)
            .bind(digest)
            .bind(stored.urls.cast_signed())
            .bind(serde_json::to_string(&stored.skipped)?)
            .bind(packed);
        self.write(move |tx| Box::pin(async move { Ok(insert.execute(tx.sql()).await.map(drop)?) })).await
    }

    async fn finish(&self, mut files: Vec<File>, mut difference: Difference) -> Result<()> {
        let (id, root, removed) = (self.job.subject, self.root, difference.removed.count);
        let allowed =
            self.walkers.sites.get(&self.site).map_or(0, |site| site.settings.sitemaps.max_removed_percent);
        let listed_before = difference.urls - difference.created + removed;
        if removed > FEW && removed * 100 > listed_before * u64::from(allowed) {
            // They stay in the tree, so the next walk misses them again or finds them back.
            let (digest, held) = (format!("held-{}", random_id()), std::mem::take(&mut difference.removed));
            self.store_list(
                digest.clone(),
                &Stored { urls: removed, skipped: Skipped::default() },
                held.list.pack(),
            )
            .await?;
            files.push(File {
                url: HELD.to_owned(),
                parent: None,
                list: Some(digest),
                urls: removed.cast_signed(),
                error: None,
                is_partial: false,
            });
            self.progress.lock().held = removed;
            tracing::warn!(
                "{removed} of {listed_before} URLs have left {}; their removal waits for an operator",
                self.url
            );
        }

        let clear = sqlx::query("DELETE FROM sitemap_files WHERE walk = $1").bind(id.0);
        self.write(move |tx| Box::pin(async move { Ok(clear.execute(tx.sql()).await.map(drop)?) })).await?;
        for (index, files) in files.chunks(FILES_PER_WRITE).map(<[File]>::to_vec).enumerate() {
            self.write(move |tx| {
                Box::pin(async move { tree::write(tx.sql(), id, index * FILES_PER_WRITE, &files).await })
            })
            .await?;
        }

        difference.report(&mut self.progress.lock());
        let (recorder, site) = (self.walkers.recorder.clone(), self.site.clone());
        let swap = self.write(move |tx| {
            Box::pin(async move {
                let actor = format!("sitemap:walk-{id}");
                bust_all(&recorder, tx, &actor, &site, &difference.removed.list, "Left the sitemap").await?;
                bust_all(
                    &recorder,
                    tx,
                    &actor,
                    &site,
                    &difference.updated.list,
                    "A new lastmod in the sitemap",
                )
                .await?;
                sqlx::query("UPDATE sitemaps SET walk = $1 WHERE id = $2")
                    .bind(id.0)
                    .bind(root.0)
                    .execute(tx.sql())
                    .await?;
                commands::end(tx, SYSTEM, id, WalkState::Completed).await
            })
        });
        swap.await
    }
}
