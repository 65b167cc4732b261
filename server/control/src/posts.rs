//! Posts: what a CMS has published, each with the URLs and tags that a withdrawal needs.

use isr::Selection;
use model::{Caller, Code, Listing, NewPost, Post, PostsQuery, Problem, SiteName, bad_cursor, page_size};
use serde_json::json;
use sqlx::FromRow;

use crate::{
    Control, Result,
    busts::{self, texts, withdrawals},
    database::{
        Connection, Sql, parsed,
        rows::{OnConflict, insert},
        time,
    },
    input,
    ledger::{Bust, Event, Tx},
    snapshots,
};

const LONGEST_ID: usize = 255;

/// Each post, with the newest withdrawal in force that blocks one of its URLs.
const SELECT: &str = "SELECT p.site, p.id, p.position, p.title, p.urls, p.tags, p.updated_at,
        (SELECT b.id FROM post_urls u
         JOIN tombstones t ON t.site = u.site AND t.page = u.page AND (t.query = '' OR t.query = u.query)
         JOIN busts b ON b.seq = t.withdrawal
         WHERE u.site = p.site AND u.post = p.id ORDER BY b.seq DESC LIMIT 1) AS withdrawal
    FROM posts p WHERE p.site = ";

#[derive(FromRow)]
struct PostRow {
    site: String,
    id: String,
    position: i64,
    title: String,
    urls: String,
    tags: String,
    updated_at: i64,
    withdrawal: Option<String>,
}

impl PostRow {
    fn into_post(self) -> Result<Post> {
        Ok(Post {
            id: self.id,
            site: parsed(&self.site)?,
            title: self.title,
            urls: serde_json::from_str(&self.urls)?,
            tags: serde_json::from_str(&self.tags)?,
            updated_at: time(self.updated_at),
            withdrawal: self.withdrawal,
        })
    }
}

fn select(site: &SiteName) -> Sql {
    let mut sql = Sql::new(SELECT);
    sql.bind(site.as_str());
    sql
}

fn missing(id: &str) -> Problem {
    Code::NotFound.because(
        format!("There is no post with the id {id:?}."),
        "Register it with PUT /api/v1/posts/{id}, or withdraw its URLs instead.",
    )
}

pub(crate) async fn find(connection: &mut Connection, site: &SiteName, id: &str) -> Result<Option<Post>> {
    let mut sql = select(site);
    sql.push(" AND p.id = ").bind(input::line("post's id", id, LONGEST_ID)?);
    sql.rows(connection).await?.pop().map(PostRow::into_post).transpose()
}

pub(crate) async fn get(connection: &mut Connection, site: &SiteName, id: &str) -> Result<Post> {
    Ok(find(connection, site, id).await?.ok_or_else(|| missing(id))?)
}

/// The id of a post that has the first of these URLs.
pub(crate) async fn owner(
    connection: &mut Connection,
    site: &SiteName,
    urls: &[isr::UrlRule],
) -> Result<Option<String>> {
    let Some(url) = urls.first() else { return Ok(None) };
    let query = sqlx::query_scalar(
        "SELECT post FROM post_urls WHERE site = $1 AND page = $2 AND query = $3 ORDER BY post LIMIT 1",
    );
    Ok(query
        .bind(site.as_str())
        .bind(url.page().as_str())
        .bind(url.query())
        .fetch_optional(connection)
        .await?)
}

/// Newest first, by when each was first saved.
pub(crate) async fn list(
    connection: &mut Connection,
    site: &SiteName,
    query: &PostsQuery,
) -> Result<Listing<Post>> {
    let limit = page_size(query.limit)?;
    let before = query.cursor.as_deref().map(|cursor| cursor.parse::<i64>().map_err(|_| bad_cursor(cursor)));
    let mut sql = select(site);
    sql.filter(" AND p.position < ", before.transpose()?);
    if let Some(search) = query.search.as_deref().filter(|search| !search.trim().is_empty()) {
        let literal = input::line("search", search, 255)?.to_lowercase();
        let literal = literal.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        sql.push(" AND p.search LIKE ").bind(format!("%{literal}%")).push(" ESCAPE '!'");
    }
    sql.push(" ORDER BY p.position DESC LIMIT ").bind(limit as i64 + 1);
    let rows = Listing::window(sql.rows(connection).await?, limit, |row: &PostRow| row.position.to_string());
    Ok(Listing {
        items: rows.items.into_iter().map(PostRow::into_post).collect::<Result<_>>()?,
        next: rows.next,
    })
}

/// Every post that no withdrawal blocks, in the order of [`list`].
pub(crate) async fn published(connection: &mut Connection, site: &SiteName) -> Result<Vec<Post>> {
    let mut sql = select(site);
    sql.push(" ORDER BY p.position DESC");
    let rows: Vec<PostRow> = sql.rows(connection).await?;
    rows.into_iter().filter(|row| row.withdrawal.is_none()).map(PostRow::into_post).collect()
}

pub(crate) async fn save(
    control: &Control,
    tx: &mut Tx,
    caller: &Caller,
    id: &str,
    new: NewPost,
) -> Result<Post> {
    let site = control.site(caller, new.site.as_ref())?;
    let id = input::line("post's id", id, LONGEST_ID)?;
    let title = input::line("title", &new.title, 1_000)?;
    let selection = input::selection(site, &new.tags, &new.urls, &[])?;
    if selection.urls.is_empty() {
        let cause = "A post without a URL could not be withdrawn.";
        return Err(Code::EmptySelection.because(cause, "List its address in each locale in `urls`.").into());
    }
    let (site, urls, tags) = (&site.name, texts(&selection.urls), texts(&selection.tags));
    let old = find(tx.sql(), site, id).await?;
    if let Some(old) = old.filter(|old| old.title == title && old.urls == urls && old.tags == tags) {
        return Ok(old);
    }

    let upsert = sqlx::query(
        "INSERT INTO posts (site, id, title, search, urls, tags, updated_at, position)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (site, id) DO UPDATE SET title = excluded.title, search = excluded.search,
             urls = excluded.urls, tags = excluded.tags, updated_at = excluded.updated_at",
    )
    .bind(site.as_str())
    .bind(id)
    .bind(title)
    .bind(format!("{title} {id}").to_lowercase())
    .bind(serde_json::to_string(&urls)?)
    .bind(serde_json::to_string(&tags)?)
    .bind(tx.millis());
    let saved =
        Event::PostSaved { site: site.clone(), id: id.to_owned(), title: title.to_owned(), urls, tags };
    let seq = tx.append(&caller.actor, &saved).await?;
    upsert.bind(seq.0).execute(tx.sql()).await?;
    replace_urls(tx.sql(), site, id, &selection.urls).await?;
    snapshots::posts_changed(tx, site).await?;
    block_new_urls(control, tx, &caller.actor, site, id, &selection).await?;
    get(tx.sql(), site, id).await
}

/// A withdrawn post stays withdrawn under a new slug or in a new locale.
async fn block_new_urls(
    control: &Control,
    tx: &mut Tx,
    actor: &str,
    site: &SiteName,
    id: &str,
    post: &Selection,
) -> Result<()> {
    for withdrawal in withdrawals::of_post(tx.sql(), site, id).await? {
        let blocked = withdrawals::blocked_urls(tx.sql(), withdrawal).await?;
        let blocked: std::collections::HashSet<&str> = blocked.iter().map(|url| url.as_str()).collect();
        let urls: Vec<_> = post.urls.iter().filter(|url| !blocked.contains(url.as_str())).cloned().collect();
        if !urls.is_empty() {
            let purge = Bust::purge(
                site,
                Selection { urls, ..post.clone() },
                "New URLs of a withdrawn post".to_owned(),
            );
            let status = crate::ledger::bust_at(tx.sql(), withdrawal).await?.status;
            let bust = Bust { post: Some(id.to_owned()), withdrawal: Some(withdrawal), status, ..purge };
            busts::record(control, tx, actor, bust).await?;
        }
    }
    Ok(())
}

async fn replace_urls(
    connection: &mut Connection,
    site: &SiteName,
    id: &str,
    urls: &[isr::UrlRule],
) -> Result<()> {
    sqlx::query("DELETE FROM post_urls WHERE site = $1 AND post = $2")
        .bind(site.as_str())
        .bind(id)
        .execute(&mut *connection)
        .await?;
    let row =
        |url: &isr::UrlRule| json!({ "site": site, "post": id, "page": url.page(), "query": url.query() });
    insert(connection, "post_urls", &Vec::from_iter(urls.iter().map(row)), OnConflict::Fail).await
}

/// Forgets a post. Its pages and any withdrawal of it are left as they are.
pub(crate) async fn delete(tx: &mut Tx, actor: &str, site: &SiteName, id: &str) -> Result<()> {
    let id = get(tx.sql(), site, id).await?.id;
    sqlx::query("DELETE FROM posts WHERE site = $1 AND id = $2")
        .bind(site.as_str())
        .bind(&id)
        .execute(tx.sql())
        .await?;
    replace_urls(tx.sql(), site, &id, &[]).await?;
    tx.append(actor, &Event::PostDeleted { site: site.clone(), id }).await?;
    snapshots::posts_changed(tx, site).await
}

impl Control {
    pub async fn post(&self, caller: &Caller, site: Option<&SiteName>, id: &str) -> Result<Post> {
        let site = &self.site(caller, site)?.name;
        self.database.watched(async { get(&mut *self.database.snapshot().await?, site, id).await }).await
    }

    pub async fn posts(&self, caller: &Caller, query: &PostsQuery) -> Result<Listing<Post>> {
        let site = &self.site(caller, query.site.as_ref())?.name;
        self.database.watched(async { list(&mut *self.database.snapshot().await?, site, query).await }).await
    }
}
