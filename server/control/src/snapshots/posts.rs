//! The `posts` snapshot: a site's published posts, newest first.

use ledger::{Result, database::Connection};
use model::{SiteName, Time};
use serde::Serialize;

use super::edition::Row;
use crate::{posts, revisions};

/// Tags are left out: they tell how the site is built.
#[derive(Serialize)]
struct PublicPost {
    id: String,
    title: String,
    urls: Vec<String>,
    updated_at: Time,
}

pub(super) async fn revision(connection: &mut Connection, site: &SiteName) -> Result<String> {
    revisions::read(connection, &revisions::of_posts(site)).await
}

pub(super) async fn build(read: &mut Connection, site: &SiteName) -> Result<(String, Vec<Row>)> {
    let revision = revision(read, site).await?;
    let row = |post: model::Post| {
        serde_json::value::to_raw_value(&PublicPost {
            id: post.id,
            title: post.title,
            urls: post.urls,
            updated_at: post.updated_at,
        })
    };
    Ok((revision, posts::published(read, site).await?.into_iter().map(row).collect::<Result<_, _>>()?))
}
