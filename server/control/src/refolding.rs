//! Brings stored foldings of URLs up to date.
//!
//! Tombstones and posts are matched by their `page` and `query` columns, which hold a URL as the version that
//! wrote the row folded it. Every replica checks them when it joins, and not only the first of a new version:
//! older replicas go on writing rows until they are upgraded themselves.

use std::collections::{BTreeSet, HashMap};

use ledger::{
    Result, Tx,
    database::{Connection, Database, parsed},
};
use names::UrlRule;
use serde::Serialize;
use sqlx::FromRow;

use crate::{index_names::path_name, revisions};

#[derive(PartialEq, Eq, PartialOrd, Ord, FromRow, Serialize)]
struct Folding {
    page: String,
    query: String,
}

impl Folding {
    fn of(url: &str) -> Self {
        let rule = UrlRule::from(url.to_owned());
        Self { page: rule.page().as_str().to_owned(), query: rule.query() }
    }
}

#[derive(FromRow, Serialize)]
struct Tombstone {
    withdrawal: i64,
    url: String,
    site: String,
    #[sqlx(flatten)]
    #[serde(flatten)]
    folding: Folding,
}

#[derive(FromRow, Serialize)]
struct PostUrl {
    site: String,
    post: String,
    #[sqlx(flatten)]
    #[serde(flatten)]
    folding: Folding,
}

#[derive(FromRow)]
struct Post {
    site: String,
    id: String,
    urls: String,
}

/// It seldom is, so this reads without the ledger's lock.
pub async fn is_needed(database: &Database) -> Result<bool> {
    let check = async {
        let mut read = database.snapshot().await?;
        Ok(!refolded_tombstones(&mut read).await?.is_empty() || !refolded_posts(&mut read).await?.is_empty())
    };
    database.watched(check).await
}

pub async fn refold(tx: &mut Tx) -> Result<()> {
    let tombstones = refolded_tombstones(tx.sql()).await?;
    let post_urls = refolded_posts(tx.sql()).await?;
    store_tombstones(tx.sql(), &tombstones).await?;
    store_post_urls(tx.sql(), &post_urls).await?;

    // A tombstone may now cover a post that it did not.
    let sites = tombstones.iter().map(|row| &row.site).chain(post_urls.iter().map(|row| &row.site));
    for site in BTreeSet::from_iter(sites) {
        revisions::posts_changed(tx, &parsed(site)?).await?;
    }
    Ok(())
}

/// The tombstones that are out of date, as they should be.
async fn refolded_tombstones(connection: &mut Connection) -> Result<Vec<Tombstone>> {
    let stored: Vec<Tombstone> = sqlx::query_as("SELECT withdrawal, url, site, page, query FROM tombstones")
        .fetch_all(connection)
        .await?;
    let refolded = |tombstone: Tombstone| {
        let folding = Folding::of(&tombstone.url);
        (folding != tombstone.folding).then_some(Tombstone { folding, ..tombstone })
    };
    Ok(stored.into_iter().filter_map(refolded).collect())
}

/// Every URL of the posts that are out of date, as it should be.
async fn refolded_posts(connection: &mut Connection) -> Result<Vec<PostUrl>> {
    let rows: Vec<PostUrl> =
        sqlx::query_as("SELECT site, post, page, query FROM post_urls").fetch_all(&mut *connection).await?;
    let mut stored = HashMap::<_, BTreeSet<_>>::new();
    for PostUrl { site, post, folding } in rows {
        stored.entry((site, post)).or_default().insert(folding);
    }

    let posts: Vec<Post> = sqlx::query_as("SELECT site, id, urls FROM posts").fetch_all(connection).await?;
    let mut refolded = Vec::new();
    for Post { site, id, urls } in posts {
        let urls: Vec<String> = serde_json::from_str(&urls)?;
        let foldings: BTreeSet<_> = urls.iter().map(|url| Folding::of(url)).collect();
        if stored.get(&(site.clone(), id.clone())) != Some(&foldings) {
            let row = |folding| PostUrl { site: site.clone(), post: id.clone(), folding };
            refolded.extend(foldings.into_iter().map(row));
        }
    }
    Ok(refolded)
}

async fn store_tombstones(connection: &mut Connection, tombstones: &[Tombstone]) -> Result<()> {
    sqlx::query(
        "UPDATE tombstones SET page = value ->> 'page', query = value ->> 'query' FROM json_each($1)
         WHERE withdrawal = CAST(value ->> 'withdrawal' AS BIGINT) AND url = value ->> 'url'",
    )
    .bind(serde_json::to_string(tombstones)?)
    .execute(&mut *connection)
    .await?;

    // So that a search of the receipts by URL still finds the withdrawal.
    let names: Vec<_> = tombstones.iter().map(|row| (path_name(&row.folding.page), row.withdrawal)).collect();
    sqlx::query(
        "INSERT INTO bust_names (name, bust) SELECT value ->> 0, CAST(value ->> 1 AS BIGINT) FROM json_each($1)
         WHERE TRUE ON CONFLICT DO NOTHING",
    )
    .bind(serde_json::to_string(&names)?)
    .execute(connection)
    .await?;
    Ok(())
}

async fn store_post_urls(connection: &mut Connection, urls: &[PostUrl]) -> Result<()> {
    let urls = serde_json::to_string(urls)?;
    for statement in [
        "DELETE FROM post_urls WHERE (site, post) IN (SELECT value ->> 'site', value ->> 'post' FROM json_each($1))",
        "INSERT INTO post_urls (site, post, page, query)
         SELECT value ->> 'site', value ->> 'post', value ->> 'page', value ->> 'query' FROM json_each($1)",
    ] {
        sqlx::query(statement).bind(&urls).execute(&mut *connection).await?;
    }
    Ok(())
}
