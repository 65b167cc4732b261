//! The `posts` snapshot: a site's published posts, built from one read and stamped with its revision.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use chrono::Utc;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use isr::{Documents, etag_matches};
use model::{Caller, Problem, SiteName, Snapshot, Time};
use serde::Serialize;
use sqlx::{Any, Executor};
use tokio::{sync::Mutex, time::Instant};

use crate::{Control, Result, Settings, database::Database, ledger::Tx, posts, secret::digest};

const POSTS: &str = "posts";
/// How many posts the console shows of a snapshot.
const EXCERPT: usize = 20;

/// Call it in the transaction that changes which posts a site has published, after its event.
pub(crate) async fn move_revision(tx: &mut Tx, site: &SiteName) -> Result<()> {
    sqlx::query(
        "INSERT INTO revisions (site, snapshot, seq) VALUES ($1, $2, $3)
         ON CONFLICT (site, snapshot) DO UPDATE SET seq = excluded.seq",
    )
    .bind(site.as_str())
    .bind(POSTS)
    .bind(tx.head.seq.0)
    .execute(tx.sql())
    .await?;
    Ok(())
}

async fn revision(database: impl Executor<'_, Database = Any>, site: &SiteName) -> Result<i64> {
    let seq = sqlx::query_scalar("SELECT seq FROM revisions WHERE site = $1 AND snapshot = $2")
        .bind(site.as_str())
        .bind(POSTS)
        .fetch_optional(database)
        .await?;
    Ok(seq.unwrap_or(0))
}

#[derive(Serialize)]
struct Document<'a> {
    site: &'a SiteName,
    revision: &'a str,
    posts: &'a [PublicPost],
}

/// Tags are left out: they tell how the site is built.
#[derive(Serialize)]
struct PublicPost {
    id: String,
    title: String,
    urls: Vec<String>,
    updated_at: Time,
}

struct Built {
    revision: i64,
    body: Bytes,
    summary: Snapshot,
}

type Found = Result<Arc<Built>, Problem>;

struct Slot {
    public: bool,
    /// When the last check began, and what it found. The lock makes requests share checks and builds.
    checked: Mutex<Option<(Instant, Found)>>,
}

pub(crate) struct Snapshots {
    database: Database,
    slots: BTreeMap<SiteName, Slot>,
}

impl Snapshots {
    pub fn new(database: Database, settings: &Settings) -> Self {
        let slot = |public| Slot { public, checked: Mutex::default() };
        Self {
            database,
            slots: settings
                .sites
                .iter()
                .map(|site| (site.name.clone(), slot(site.posts_are_public)))
                .collect(),
        }
    }

    async fn current(&self, site: &SiteName, slot: &Slot) -> Result<Arc<Built>, Problem> {
        let arrived = Instant::now();
        let mut checked = slot.checked.lock().await;
        // A check that began before this request could have missed a write that it has seen.
        if let Some((_, found)) = checked.as_ref().filter(|(began, _)| *began > arrived) {
            return found.clone();
        }
        let began = Instant::now();
        let last = checked.as_ref().and_then(|(_, found)| found.clone().ok());
        let check = async {
            let revision = revision(&self.database.pool(), site).await?;
            match last.filter(|last| last.revision == revision) {
                Some(last) => Ok(last),
                None => self.build(site, slot.public).await.map(Arc::new),
            }
        };
        let found = self.database.watched(check).await.map_err(Problem::from);
        checked.insert((began, found)).1.clone()
    }

    async fn build(&self, site: &SiteName, public: bool) -> Result<Built> {
        let mut read = self.database.snapshot().await?;
        let revision = revision(&mut *read, site).await?;
        let posts: Vec<_> = (posts::published(&mut read, site).await?.into_iter())
            .map(|post| PublicPost {
                id: post.id,
                title: post.title,
                urls: post.urls,
                updated_at: post.updated_at,
            })
            .collect();
        let document = Document { site, revision: &revision.to_string(), posts: &posts };
        let body = serde_json::to_string(&document)?;
        let summary = Snapshot {
            name: POSTS.to_owned(),
            site: site.clone(),
            public,
            revision: revision.to_string(),
            // From the content, since a restored backup uses revisions again.
            etag: format!("\"{}\"", &digest(&[&body])[..32]),
            built_at: Utc::now(),
            bytes: body.len() as u64,
            excerpt: serde_json::to_string_pretty(&Document {
                posts: &posts[..posts.len().min(EXCERPT)],
                ..document
            })?,
            excerpt_is_whole: posts.len() <= EXCERPT,
        };
        Ok(Built { revision, body: body.into(), summary })
    }
}

impl Documents for Snapshots {
    fn get<'a>(
        &'a self,
        site: &'a SiteName,
        path: &'a str,
        request: &'a HeaderMap,
    ) -> BoxFuture<'a, Option<Response<Bytes>>> {
        Box::pin(async move {
            let slot = self
                .slots
                .get(site)
                .filter(|slot| slot.public && path.strip_prefix("snapshots/") == Some(POSTS))?;
            let response = Response::builder().header(header::CONTENT_TYPE, "application/json");
            let Ok(built) = self.current(site, slot).await else {
                let body = Bytes::from_static(br#"{"code":"unavailable"}"#);
                let response = response
                    .status(StatusCode::SERVICE_UNAVAILABLE)
                    .header(header::CACHE_CONTROL, "no-store");
                return response.body(body).ok();
            };
            let etag = HeaderValue::try_from(&built.summary.etag).ok()?;
            let (status, body) = if etag_matches(request, &etag) {
                (StatusCode::NOT_MODIFIED, Bytes::new())
            } else {
                (StatusCode::OK, built.body.clone())
            };
            response
                .status(status)
                .header(header::ETAG, etag)
                .header(header::CACHE_CONTROL, "no-cache")
                .body(body)
                .ok()
        })
    }
}

impl Control {
    pub async fn snapshots(&self, caller: &Caller) -> Result<Vec<Snapshot>> {
        let mut summaries = Vec::new();
        for (site, slot) in self.snapshots.slots.iter().filter(|(site, _)| caller.reaches(site)) {
            summaries.push(self.snapshots.current(site, slot).await?.summary.clone());
        }
        Ok(summaries)
    }
}
