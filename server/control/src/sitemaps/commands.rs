//! Starts and ends walks, and what operators can do to a sitemap.

use std::time::Duration;

use isr::limits;
use ledger::{
    Bust, Event, Result, SYSTEM, Tx,
    database::{Connection, millis, parsed, time},
    jobs::{Job, Kind, When},
};
use model::{Caller, Code, NewWalk, Problem, Seq, SiteName, WalkState};
use names::Selection;
use url::Url;

use super::{
    STALLED_AFTER,
    list::{List, resolve, target},
    tree::HELD,
};
use crate::{busts::Recorder, input, sites::Site};

/// Two at once, so that one slow origin does not hold up every site.
pub(crate) const WALK: Kind = Kind { name: "sitemap walk", at_once: 2 };
pub(crate) const SCHEDULE: Kind = Kind { name: "sitemap schedule", at_once: 1 };

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const WALKS_KEPT: i64 = 20;
/// More changed URLs than this are busted by a flush.
const MOST_BUSTED: usize = 5 * limits::NAMES_PER_BUST;

fn interval(text: &str) -> Result<Option<i64>, Problem> {
    if text.trim() == "never" {
        return Ok(None);
    }
    let interval = isr::parse_duration(text).and_then(|every| {
        if every < SHORTEST_INTERVAL { Err("it is under a second".to_owned()) } else { Ok(every) }
    });
    interval.map(|every| Some(every.as_millis() as i64)).map_err(|why| {
        Code::InvalidRequest.because(format!("`every` cannot be used: {why}."), "Write 1h, 1d or never.")
    })
}

pub(crate) async fn start(site: &Site, tx: &mut Tx, caller: &Caller, new: NewWalk) -> Result<Seq> {
    let (rules, asked) =
        (site.rules(), input::line("URL", new.url.as_deref().unwrap_or("/robots.txt"), limits::URL_BYTES)?);
    let base = rules.hosts.first().map_or(rules.origin.to_string(), |host| format!("http://{host}"));
    let url = Url::parse(&base)
        .map_err(|_| "the site has no usable host")
        .and_then(|base| resolve(&rules, &base, asked));
    let mut url = url.map_err(|why| {
        Code::InvalidRequest.because(
            format!("The URL {asked:?} cannot be used: {why}."),
            "Give a path, such as /sitemap.xml.",
        )
    })?;
    // The origin is asked in its own scheme anyway, so the two spellings are one root.
    let _ = (url.set_scheme("http"), url.set_username(""), url.set_password(None), url.set_fragment(None));
    let every = new.every.as_deref().map(interval).transpose()?;

    let root = sqlx::query_scalar(
        "INSERT INTO sitemaps (id, site, url, warm) VALUES ($1, $2, $3, COALESCE($4, 0))
         ON CONFLICT (site, url) DO UPDATE SET warm = COALESCE($4, sitemaps.warm) RETURNING id",
    );
    let root = root
        .bind(tx.head.seq.next().0)
        .bind(site.name.as_str())
        .bind(url.as_str())
        .bind(new.warm.map(i64::from));
    let root = Seq(root.fetch_one(tx.sql()).await?);
    if let Some(every) = every {
        sqlx::query("UPDATE sitemaps SET every_ms = $1 WHERE id = $2")
            .bind(every)
            .bind(root.0)
            .execute(tx.sql())
            .await?;
    }
    match running(tx.sql(), root).await? {
        Some((walk, Some(heartbeat))) if heartbeat < millis(tx.now - STALLED_AFTER) => {
            WALK.schedule(tx, walk, Some(&site.name), When::Now).await.map(|()| walk)
        }
        Some((walk, _)) => Err(Code::Conflict
            .because(
                format!("The walk {walk} of this sitemap is still running."),
                "Wait for it, or cancel it.",
            )
            .into()),
        None => begin(tx, &caller.actor, root).await,
    }
}

async fn running(connection: &mut Connection, root: Seq) -> Result<Option<(Seq, Option<i64>)>> {
    let query = sqlx::query_as("SELECT id, heartbeat_at FROM walks WHERE root = $1 AND state = 'running'")
        .bind(root.0);
    Ok(query.fetch_optional(connection).await?.map(|(id, heartbeat)| (Seq(id), heartbeat)))
}

#[derive(sqlx::FromRow)]
struct ScheduleRow {
    site: String,
    url: String,
    next_walk_at: Option<i64>,
}

/// Sets the time of a root's next walk. Returns its site and URL, unless it was deleted.
async fn schedule_next(tx: &mut Tx, root: Seq) -> Result<Option<(SiteName, String)>> {
    let schedule = sqlx::query_as(
        "UPDATE sitemaps SET next_walk_at = $1 + every_ms WHERE id = $2 RETURNING site, url, next_walk_at",
    );
    let row: Option<ScheduleRow> = schedule.bind(tx.millis()).bind(root.0).fetch_optional(tx.sql()).await?;
    let Some(ScheduleRow { site, url, next_walk_at }) = row else { return Ok(None) };
    let site = parsed(&site)?;
    match next_walk_at {
        Some(at) => SCHEDULE.restart(tx, root, Some(&site), When::At(time(at))).await?,
        None => SCHEDULE.cancel(tx, root).await?,
    }
    Ok(Some((site, url)))
}

async fn begin(tx: &mut Tx, actor: &str, root: Seq) -> Result<Seq> {
    let (site, url) = schedule_next(tx, root).await?.ok_or_else(|| no_such_sitemap(root))?;
    let id = tx.append(actor, &Event::WalkStarted { site: site.clone(), url }).await?;
    let insert = sqlx::query(
        "INSERT INTO walks (id, root, state, started_at, progress) VALUES ($1, $2, 'running', $3, '{}')",
    );
    insert.bind(id.0).bind(root.0).bind(tx.millis()).execute(tx.sql()).await?;
    WALK.schedule(tx, id, Some(&site), When::Now).await.map(|()| id)
}

pub(super) async fn start_on_schedule(tx: &mut Tx, job: Job) -> Result<()> {
    let root = job.subject;
    if job.end(tx, None).await?
        && schedule_next(tx, root).await?.is_some()
        && running(tx.sql(), root).await?.is_none()
    {
        begin(tx, SYSTEM, root).await?;
    }
    Ok(())
}

pub(crate) async fn start_all(tx: &mut Tx, caller: &Caller, site: &SiteName) -> Result<()> {
    let idle = sqlx::query_scalar(
        "SELECT id FROM sitemaps WHERE site = $1 AND id NOT IN (SELECT root FROM walks WHERE state = 'running')",
    );
    for root in idle.bind(site.as_str()).fetch_all(tx.sql()).await? {
        begin(tx, &caller.actor, Seq(root)).await?;
    }
    Ok(())
}

/// Also drops whatever the root's tree does not use.
pub(super) async fn end(tx: &mut Tx, actor: &str, walk: Seq, state: WalkState) -> Result<()> {
    let end = sqlx::query_scalar("UPDATE walks SET state = $1, ended_at = $2 WHERE id = $3 RETURNING root");
    let root: i64 = end.bind(state.as_str()).bind(tx.millis()).bind(walk.0).fetch_one(tx.sql()).await?;
    WALK.cancel(tx, walk).await?;
    let (site, tree): (String, i64) =
        sqlx::query_as("SELECT site, COALESCE(walk, 0) FROM sitemaps WHERE id = $1")
            .bind(root)
            .fetch_one(tx.sql())
            .await?;
    for tidy in [
        "DELETE FROM sitemap_files WHERE walk <> $2 AND walk IN (SELECT id FROM walks WHERE root = $1)",
        "DELETE FROM sitemap_lists WHERE root = $1 AND digest NOT IN (SELECT list FROM sitemap_files WHERE walk = $2 AND list IS NOT NULL)",
    ] {
        sqlx::query(tidy).bind(root).bind(tree).execute(tx.sql()).await?;
    }
    let forget = sqlx::query(
        "DELETE FROM walks WHERE root = $1 AND id <> $2 AND id NOT IN (SELECT id FROM walks WHERE root = $1 ORDER BY id DESC LIMIT $3)",
    );
    forget.bind(root).bind(tree).bind(WALKS_KEPT).execute(tx.sql()).await?;
    tx.append(actor, &Event::WalkEnded { site: parsed(&site)?, walk, state }).await.map(drop)
}

pub(crate) async fn cancel(tx: &mut Tx, caller: &Caller, id: &str) -> Result<Seq> {
    let (seq, walk) = super::reads::find_walk(tx.sql(), caller, id).await?;
    if walk.state != WalkState::Running {
        return Err(Code::Conflict
            .because(format!("The walk {id} is already {}.", walk.state), "Nothing is needed.")
            .into());
    }
    end(tx, &caller.actor, seq, WalkState::Cancelled).await.map(|()| seq)
}

async fn find(connection: &mut Connection, caller: &Caller, root: Seq) -> Result<(SiteName, String)> {
    let found: Option<(String, String)> = sqlx::query_as("SELECT site, url FROM sitemaps WHERE id = $1")
        .bind(root.0)
        .fetch_optional(connection)
        .await?;
    let found = found
        .and_then(|(site, url)| Some((site.parse().ok()?, url)))
        .filter(|(site, _)| caller.reaches(site));
    Ok(found.ok_or_else(|| no_such_sitemap(root))?)
}

fn no_such_sitemap(root: Seq) -> Problem {
    Code::NotFound.because(format!("There is no sitemap {root}."), "Take its id from the list of sitemaps.")
}

/// Its walks, files, lists and schedule go with it. Its pages stay in the store.
pub(crate) async fn delete(tx: &mut Tx, caller: &Caller, root: Seq) -> Result<()> {
    let (site, url) = find(tx.sql(), caller, root).await?;
    if let Some((walk, _)) = running(tx.sql(), root).await? {
        WALK.cancel(tx, walk).await?;
    }
    SCHEDULE.cancel(tx, root).await?;
    sqlx::query("DELETE FROM sitemaps WHERE id = $1").bind(root.0).execute(tx.sql()).await?;
    tx.append(&caller.actor, &Event::SitemapDeleted { site, url }).await.map(drop)
}

pub(crate) async fn approve_removals(
    recorder: &Recorder,
    tx: &mut Tx,
    caller: &Caller,
    root: Seq,
) -> Result<()> {
    let (site, url) = find(tx.sql(), caller, root).await?;
    if running(tx.sql(), root).await?.is_some() {
        return Err(Code::Conflict
            .because("The sitemap is being walked, and the URLs may be back.", "Wait for the walk to end.")
            .into());
    }
    let held = sqlx::query_scalar(
        "DELETE FROM sitemap_files WHERE url = $1 AND walk = (SELECT walk FROM sitemaps WHERE id = $2) RETURNING list",
    );
    let held: Option<String> = held.bind(HELD).bind(root.0).fetch_optional(tx.sql()).await?;
    let held = held.ok_or_else(|| {
        Code::Conflict.because("No removal of this sitemap is waiting.", "Nothing is needed.")
    })?;
    let list = List::read(tx.sql(), root, &held).await?;
    tx.append(&caller.actor, &Event::RemovalsApproved { site: site.clone(), url }).await?;
    bust_all(recorder, tx, &caller.actor, &site, &list, "Left the sitemap").await
}

pub(super) async fn bust_all(
    recorder: &Recorder,
    tx: &mut Tx,
    actor: &str,
    site: &SiteName,
    list: &List,
    reason: &str,
) -> Result<()> {
    let urls: Vec<_> =
        list.entries().take(MOST_BUSTED + 1).map(|(address, _)| target(address).to_owned().into()).collect();
    let selections = match urls.len() {
        ..=MOST_BUSTED => urls
            .chunks(limits::NAMES_PER_BUST)
            .map(|urls| Selection { urls: urls.to_vec(), ..Selection::default() })
            .collect(),
        _ => vec![Selection::whole_site()],
    };
    for selection in selections {
        recorder.record(tx, actor, Bust::purge(site, selection, reason.to_owned())).await?;
    }
    Ok(())
}
