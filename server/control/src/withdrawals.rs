//! Withdrawals in force, and their tombstones.

use std::collections::{BTreeMap, HashSet};

use isr::Block;
use ledger::{
    Bust, Result, Tx,
    database::{Connection, Sql, parsed},
    rows::{OnConflict, insert},
    secret::digest,
};
use model::{BustKind, Caller, Code, Gone, Seq, SiteName};
use names::UrlRule;

use crate::{findings, posts, receipts::ids, revisions};

fn queue_of_post(id: &str) -> String {
    digest(&["post", id])
}

/// Names what was withdrawn, so that two withdrawals of the same thing can be told as such.
fn queue_of(bust: &Bust) -> String {
    if let Some(post) = &bust.post {
        return queue_of_post(post);
    }
    let mut urls: Vec<String> =
        bust.selection.urls.iter().map(|url| format!("{}?{}", url.page().as_str(), url.query())).collect();
    urls.sort();
    digest(&["urls", &urls.join("\n")])
}

/// Sets or lifts a bust's tombstones. If the site's hook should hear of it, returns the queue in which messages about
/// the same thing keep their order.
pub(crate) async fn record(tx: &mut Tx, seq: Seq, bust: &Bust) -> Result<Option<String>> {
    let site = bust.site.as_str();
    if let Some(withdrawal) = bust.blocks_for(seq) {
        let (status, urls) = (bust.status.unwrap_or_default(), bust.selection.urls.clone());
        block(tx.sql(), &Block { site: bust.site.clone(), withdrawal, status, urls, ..Block::default() })
            .await?;
    }
    let tells_hook = match (bust.kind, bust.restores()) {
        (BustKind::Withdrawal, _) => {
            let insert = sqlx::query("INSERT INTO withdrawals (bust, site, lane) VALUES ($1, $2, $3)");
            insert.bind(seq.0).bind(site).bind(queue_of(bust)).execute(tx.sql()).await?;
            true
        }
        (_, Some(withdrawal)) => {
            sqlx::query("DELETE FROM tombstones WHERE withdrawal = $1")
                .bind(withdrawal.0)
                .execute(tx.sql())
                .await?;
            let end = sqlx::query("UPDATE withdrawals SET restored_by = $1 WHERE bust = $2");
            end.bind(seq.0).bind(withdrawal.0).execute(tx.sql()).await?;
            !freed(tx.sql(), bust).await?.is_empty()
        }
        _ => return Ok(None),
    };
    revisions::posts_changed(tx, &bust.site).await?;
    // Messages about one post go in order, whether they name it or one of its URLs.
    let owner = match bust.post {
        Some(_) => None,
        None => posts::owner(tx.sql(), &bust.site, &bust.selection.urls).await?,
    };
    Ok(tells_hook.then(|| owner.map_or_else(|| queue_of(bust), |post| queue_of_post(&post))))
}

/// Those of a restore's URLs that the CMS may publish again. A post waits until all of its URLs are free.
pub(crate) async fn freed(connection: &mut Connection, restore: &Bust) -> Result<Vec<UrlRule>> {
    let mut blocked = Sql::new("SELECT page, query FROM tombstones WHERE site = ");
    let pages = restore.selection.urls.iter().map(|url| url.page().as_str());
    blocked.bind(restore.site.as_str()).push(" AND page").is_among_texts(pages);
    let blocked: Vec<(String, String)> = blocked.rows(connection).await?;
    let blocked = HashSet::<_>::from_iter(blocked);
    let is_free = |url: &&UrlRule| {
        [String::new(), url.query()]
            .into_iter()
            .all(|query| !blocked.contains(&(url.page().as_str().to_owned(), query)))
    };
    let freed: Vec<_> = restore.selection.urls.iter().filter(is_free).cloned().collect();
    Ok(if restore.post.is_some() && freed.len() < restore.selection.urls.len() { Vec::new() } else { freed })
}

pub(crate) async fn block(connection: &mut Connection, block: &Block) -> Result<()> {
    #[derive(serde::Serialize)]
    struct TombstoneRow<'a> {
        withdrawal: Seq,
        site: &'a str,
        status: Gone,
        url: &'a str,
        page: &'a str,
        query: String,
        is_copy: i64,
    }
    let row = |(url, is_copy)| TombstoneRow {
        withdrawal: block.withdrawal,
        site: block.site.as_str(),
        status: block.status,
        url: UrlRule::as_str(url),
        page: url.page().as_str(),
        query: url.query(),
        is_copy,
    };
    let rows = block.urls.iter().map(|url| (url, 0)).chain(block.copies.iter().map(|url| (url, 1))).map(row);
    insert(connection, "tombstones", &Vec::from_iter(rows), OnConflict::Ignore).await
}

/// The withdrawals in force that named this post.
pub(crate) async fn of_post(connection: &mut Connection, site: &SiteName, id: &str) -> Result<Vec<Seq>> {
    let busts = sqlx::query_scalar(
        "SELECT bust FROM withdrawals WHERE site = $1 AND lane = $2 AND restored_by IS NULL",
    )
    .bind(site.as_str())
    .bind(queue_of_post(id))
    .fetch_all(connection)
    .await?;
    Ok(busts.into_iter().map(Seq).collect())
}

/// The withdrawal with this receipt id, unless it has been restored.
pub(crate) async fn in_force(connection: &mut Connection, caller: &Caller, id: &str) -> Result<(Seq, Bust)> {
    let (seq, bust) = ids::find(connection, caller, id).await?;
    let restore: Option<Option<String>> = sqlx::query_scalar(
        "SELECT b.id FROM withdrawals w LEFT JOIN busts b ON b.seq = w.restored_by WHERE w.bust = $1",
    )
    .bind(seq.0)
    .fetch_optional(connection)
    .await?;
    let refusal = match restore {
        Some(None) => return Ok((seq, bust)),
        Some(Some(restore)) => Code::Conflict.because(
            format!("The withdrawal {id} has already been restored."),
            format!("See the receipt {restore}."),
        ),
        None => Code::NotFound.because(
            format!("The receipt {id} is not of a withdrawal."),
            "GET /busts?kind=withdrawal lists those.",
        ),
    };
    Err(refusal.into())
}

/// Those that were named, and not its copies.
pub(crate) async fn blocked_urls(connection: &mut Connection, withdrawal: Seq) -> Result<Vec<UrlRule>> {
    let urls = sqlx::query_scalar("SELECT url FROM tombstones WHERE withdrawal = $1 AND is_copy = 0");
    let mut urls: Vec<String> = urls.bind(withdrawal.0).fetch_all(connection).await?;
    urls.sort();
    Ok(urls.into_iter().map(UrlRule::from).collect())
}

/// Every tombstone in force, for a replica that starts.
pub async fn all_tombstones(connection: &mut Connection) -> Result<Vec<Block>> {
    #[derive(sqlx::FromRow)]
    struct TombstoneRow {
        withdrawal: i64,
        site: String,
        status: i64,
        url: String,
        is_copy: i64,
    }
    let rows = sqlx::query_as("SELECT withdrawal, site, status, url, is_copy FROM tombstones");
    let mut blocks = BTreeMap::<i64, Block>::new();
    for TombstoneRow { withdrawal, site, status, url, is_copy } in rows.fetch_all(&mut *connection).await? {
        let status = u16::try_from(status).ok().and_then(|status| status.try_into().ok()).unwrap_or_default();
        let empty = Block { site: parsed(&site)?, withdrawal: Seq(withdrawal), status, ..Block::default() };
        let block = blocks.entry(withdrawal).or_insert(empty);
        if is_copy == 1 { &mut block.copies } else { &mut block.urls }.push(url.into());
    }
    for (withdrawal, knowledge) in findings::all_in_force(connection).await? {
        blocks.entry(withdrawal.0).and_modify(|block| block.subjects = knowledge.subjects);
    }
    let tags: Vec<(i64, String)> = sqlx::query_as(
        "SELECT w.bust, SUBSTR(n.name, 2) FROM withdrawals w CROSS JOIN bust_names n
         WHERE w.restored_by IS NULL AND n.bust = w.bust AND SUBSTR(n.name, 1, 1) = 't'",
    )
    .fetch_all(connection)
    .await?;
    for (withdrawal, tag) in tags {
        blocks.entry(withdrawal).and_modify(|block| block.tags.extend(tag.parse()));
    }
    Ok(blocks.into_values().collect())
}
