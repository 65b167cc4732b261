//! Posts: what a CMS has published, each with the URLs and tags that a withdrawal needs.

use ledger::{
    Result,
    database::{Connection, Database, Sql, parsed, time},
};
use model::{
    BustsQuery, Caller, Code, Listing, Post, Posts, PostsQuery, Problem, SiteName, bad_cursor, page_size,
};
use sqlx::FromRow;

use crate::{
    input,
    receipts::lists::{self, Scope},
    sites::Sites,
};

pub(crate) const LONGEST_ID: usize = 255;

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
    urls: &[names::UrlRule],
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

pub struct PostReader {
    pub database: Database,
    pub sites: Sites,
}

impl PostReader {
    pub async fn find(&self, caller: &Caller, site: Option<&SiteName>, id: &str) -> Result<Post> {
        let site = &self.sites.choose(caller, site)?.name;
        self.database.watched(async { get(&mut *self.database.snapshot().await?, site, id).await }).await
    }

    pub async fn list(&self, caller: &Caller, query: &PostsQuery) -> Result<Listing<Post>> {
        let site = &self.sites.choose(caller, query.site.as_ref())?.name;
        self.database.watched(async { list(&mut *self.database.snapshot().await?, site, query).await }).await
    }

    pub async fn with_withdrawals(&self, caller: &Caller, query: &PostsQuery) -> Result<Posts> {
        let site = &self.sites.choose(caller, query.site.as_ref())?.name;
        let read = async {
            let mut read = self.database.snapshot().await?;
            let latest = BustsQuery { limit: Some(20), ..BustsQuery::default() };
            Ok(Posts {
                site: site.clone(),
                posts: list(&mut read, site, query).await?,
                withdrawals: lists::list(&mut read, Some(site), &latest, Scope::WithdrawalsInForce).await?,
            })
        };
        self.database.watched(read).await
    }
}
