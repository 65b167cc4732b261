//! Saves and forgets posts.

use ledger::{
    Bust, Event, Result, Tx, bust_at,
    database::Connection,
    rows::{OnConflict, insert},
};
use model::{Caller, Code, NewPost, Post, SiteName};
use names::Selection;
use serde_json::json;

use crate::{
    busts::Recorder,
    index_names::texts,
    input,
    posts::{LONGEST_ID, find, get},
    revisions,
    sites::Site,
    withdrawals,
};

pub(crate) async fn save(
    recorder: &Recorder,
    tx: &mut Tx,
    caller: &Caller,
    site: &Site,
    id: &str,
    new: NewPost,
) -> Result<Post> {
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
    revisions::posts_changed(tx, site).await?;
    block_new_urls(recorder, tx, &caller.actor, site, id, &selection).await?;
    get(tx.sql(), site, id).await
}

/// A withdrawn post stays withdrawn under a new slug or in a new locale.
async fn block_new_urls(
    recorder: &Recorder,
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
            let status = bust_at(tx.sql(), withdrawal).await?.status;
            let bust = Bust { post: Some(id.to_owned()), withdrawal: Some(withdrawal), status, ..purge };
            recorder.record(tx, actor, bust).await?;
        }
    }
    Ok(())
}

async fn replace_urls(
    connection: &mut Connection,
    site: &SiteName,
    id: &str,
    urls: &[names::UrlRule],
) -> Result<()> {
    sqlx::query("DELETE FROM post_urls WHERE site = $1 AND post = $2")
        .bind(site.as_str())
        .bind(id)
        .execute(&mut *connection)
        .await?;
    let row =
        |url: &names::UrlRule| json!({ "site": site, "post": id, "page": url.page(), "query": url.query() });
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
    revisions::posts_changed(tx, site).await
}
