use std::{collections::HashMap, time::Duration};

use chrono::Utc;
use ledger::{
    Result,
    database::{Connection, Database, parsed, time},
};
use model::{Caller, Code, Held, Seq, SiteName, Sitemap, SitemapFile, Walk, WalkState};
use sqlx::FromRow;

use super::{STALLED_AFTER, tree};
use crate::{
    fleet::Fleet,
    questions::{Question, StoreAnswer},
    sites::Sites,
};

const FILES_SHOWN: usize = 200;

#[derive(FromRow)]
struct WalkRow {
    site: String,
    url: String,
    state: String,
    started_at: i64,
    heartbeat_at: Option<i64>,
    ended_at: Option<i64>,
    progress: String,
}

pub(super) async fn find_walk(connection: &mut Connection, caller: &Caller, id: &str) -> Result<(Seq, Walk)> {
    let seq = Seq(id.parse().unwrap_or(0));
    let query = sqlx::query_as(
        "SELECT w.*, s.site, s.url FROM walks w JOIN sitemaps s ON s.id = w.root WHERE w.id = $1",
    )
    .bind(seq.0);
    let row: Option<WalkRow> = query.fetch_optional(connection).await?;
    let row =
        (row.filter(|row| row.site.parse().is_ok_and(|site| caller.reaches(&site)))).ok_or_else(|| {
            Code::NotFound
                .because(format!("There is no walk {id:?}."), "Only a sitemap's latest 20 are kept.")
        })?;
    let (state, heartbeat_at) = (parsed(&row.state)?, row.heartbeat_at.map(time));
    let walk = Walk {
        id: seq.to_string(),
        site: parsed(&row.site)?,
        url: row.url,
        state,
        started_at: time(row.started_at),
        heartbeat_at,
        is_stalled: state == WalkState::Running
            && heartbeat_at.is_some_and(|at| Utc::now() - at > STALLED_AFTER),
        ended_at: row.ended_at.map(time),
        progress: serde_json::from_str(&row.progress)?,
    };
    Ok((seq, walk))
}

#[derive(FromRow)]
struct RootRow {
    id: i64,
    url: String,
    warm: i64,
    every_ms: Option<i64>,
    next_walk_at: Option<i64>,
    last_walk: i64,
    files: i64,
    held: Option<i64>,
}

async fn roots(connection: &mut Connection, caller: &Caller, site: &SiteName) -> Result<Vec<Sitemap>> {
    let rows: Vec<RootRow> = sqlx::query_as(
        "SELECT s.*, (SELECT MAX(id) FROM walks WHERE root = s.id) AS last_walk,
            (SELECT COUNT(*) FROM sitemap_files WHERE walk = s.walk AND url <> '') AS files,
            (SELECT urls FROM sitemap_files WHERE walk = s.walk AND url = '') AS held
         FROM sitemaps s WHERE site = $1 ORDER BY id",
    )
    .bind(site.as_str())
    .fetch_all(&mut *connection)
    .await?;

    let mut sitemaps = Vec::new();
    for row in rows {
        let mut depths = HashMap::new();
        let shown = |file: tree::File| {
            let depth = file.parent.and_then(|parent| depths.get(&parent)).map_or(0, |depth| depth + 1);
            depths.insert(file.url.clone(), depth);
            SitemapFile { url: file.url, depth, urls: file.urls.cast_unsigned(), error: file.error }
        };
        let files = tree::read(connection, Seq(row.id), FILES_SHOWN)
            .await?
            .into_iter()
            .filter(|file| file.url != tree::HELD)
            .map(shown)
            .collect();
        sitemaps.push(Sitemap {
            id: Seq(row.id),
            site: site.clone(),
            url: row.url,
            warm: row.warm == 1,
            every_ms: row.every_ms,
            next_walk_at: row.next_walk_at.map(time),
            last_walk: find_walk(connection, caller, &row.last_walk.to_string()).await?.1,
            held: row.held.unwrap_or(0).cast_unsigned(),
            file_count: row.files.cast_unsigned(),
            files,
            coverage: Vec::new(),
            unanswered: Vec::new(),
        });
    }
    Ok(sitemaps)
}

#[derive(Clone)]
pub struct SitemapReader {
    pub database: Database,
    pub sites: Sites,
    pub fleet: Fleet,
}

impl SitemapReader {
    pub async fn walk(&self, caller: &Caller, id: &str) -> Result<Walk> {
        self.database
            .watched(async { Ok(find_walk(&mut *self.database.snapshot().await?, caller, id).await?.1) })
            .await
    }

    pub(crate) async fn walk_when_ended(&self, caller: &Caller, id: &str) -> Result<Walk> {
        loop {
            let walk = self.walk(caller, id).await?;
            if walk.state != WalkState::Running {
                return Ok(walk);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub async fn list(&self, caller: &Caller, site: Option<&SiteName>) -> Result<Vec<Sitemap>> {
        let site = self.sites.choose(caller, site)?;
        let mut sitemaps = self
            .database
            .watched(async { roots(&mut *self.database.snapshot().await?, caller, &site.name).await })
            .await?;
        if !sitemaps.is_empty() {
            let pick = |answer| if let StoreAnswer::Coverage(counts) = answer { Some(counts) } else { None };
            let (answers, asked) = self.fleet.ask_all(site, Question::Coverage, pick).await?;
            for sitemap in &mut sitemaps {
                let counts = answers.iter().flat_map(|(_, counts): &(_, Vec<(Seq, Held)>)| counts);
                sitemap.coverage =
                    counts.filter(|(root, _)| *root == sitemap.id).map(|(_, held)| held.clone()).collect();
                sitemap.unanswered.clone_from(&asked.unanswered);
            }
        }
        Ok(sitemaps)
    }
}

/// A file in one of a site's trees.
#[derive(FromRow)]
pub struct Listed {
    pub root: i64,
    pub warm: i64,
    pub url: String,
    pub list: Option<String>,
}

pub async fn listed(database: &Database, site: &SiteName) -> Result<Vec<Listed>> {
    let query = sqlx::query_as(
        "SELECT s.id AS root, s.warm, f.url, f.list FROM sitemaps s JOIN sitemap_files f ON f.walk = s.walk
         WHERE s.site = $1 AND f.url <> '' ORDER BY s.id, f.position",
    );
    database.watched(async { Ok(query.bind(site.as_str()).fetch_all(&database.pool()).await?) }).await
}
