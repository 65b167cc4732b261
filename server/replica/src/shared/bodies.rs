//! Gets a page's body into its row.
//!
//! On PostgreSQL it goes in as a *draft*, without the ledger's lock. A draft has a random key and no names, so no
//! replica of any version reads it. Only filing it takes the lock, and that is when the fence is asked.

use chrono::{TimeDelta, Utc};
use isr::SharedPage;
use ledger::{
    Ledger, Result,
    database::{Connection, millis},
    secret::random_id,
};
use model::{Seq, SiteName};

/// One that a failed turn leaves behind is then deleted like any expired page.
const DRAFT_LIFETIME: TimeDelta = TimeDelta::minutes(1);

/// What a page is found and removed by.
#[derive(Default)]
pub(super) struct Filing<'a> {
    pub key_digest: &'a str,
    pub variant: &'a str,
    pub url: &'a str,
    pub checked: Seq,
    pub expires_at: i64,
    pub bytes: i64,
}

/// The drafts of one turn. They share a key, and each one's variant is its place in the turn.
#[derive(Clone)]
pub(super) struct Drafts {
    pub key: String,
}

impl Drafts {
    pub async fn write(ledger: &Ledger, pages: Vec<(usize, SiteName, SharedPage)>) -> Result<Self> {
        let (key, expires_at) = (random_id(), millis(Utc::now() + DRAFT_LIFETIME));
        let written = ledger.write_aside(move |connection| {
            Box::pin(async move {
                for (place, site, page) in pages {
                    let variant = &place.to_string();
                    let draft = Filing { key_digest: &key, variant, expires_at, ..Filing::default() };
                    insert(connection, &site, &draft, &page).await?;
                }
                Ok(Self { key })
            })
        });
        written.await
    }

    /// Returns the page's id, unless the draft was deleted for room.
    pub async fn file(
        &self,
        connection: &mut Connection,
        place: usize,
        filing: &Filing<'_>,
    ) -> Result<Option<i64>> {
        let filed = sqlx::query_scalar(
            "UPDATE shared_pages SET key_digest = $1, variant = $2, url = $3, checked = $4, expires_at = $5, bytes = $6
             WHERE key_digest = $7 AND variant = $8 RETURNING id",
        );
        Ok(filing.bind_to(filed).bind(&self.key).bind(place.to_string()).fetch_optional(connection).await?)
    }
}

/// Returns the page's id.
pub(super) async fn insert(
    connection: &mut Connection,
    site: &SiteName,
    filing: &Filing<'_>,
    page: &SharedPage,
) -> Result<i64> {
    let inserted = sqlx::query_scalar(
        "INSERT INTO shared_pages (key_digest, variant, url, checked, expires_at, bytes, site, head, plain, gzip)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id",
    );
    let inserted = filing.bind_to(inserted).bind(site.as_str()).bind(&page.head);
    Ok(inserted.bind(&page.plain[..]).bind(page.gzip.as_deref()).fetch_one(connection).await?)
}

type IdQuery<'q> = sqlx::query::QueryScalar<'q, sqlx::Any, i64, sqlx::any::AnyArguments>;

impl<'a> Filing<'a> {
    /// As `$1` to `$6`.
    fn bind_to(&self, query: IdQuery<'a>) -> IdQuery<'a> {
        let found_by = query.bind(self.key_digest).bind(self.variant).bind(self.url);
        found_by.bind(self.checked.0).bind(self.expires_at).bind(self.bytes)
    }
}
