//! The first release filed a data file or a resized image under its own path alone, so a purge of its page would miss it.

use control::index_names::path_name;
use ledger::{
    Ledger, Result,
    rows::{OnConflict, insert},
};
use names::{FoldedPath, address::split_url};
use serde_json::json;
use sqlx::FromRow;

#[derive(FromRow)]
struct OldPage {
    id: i64,
    site: String,
    url: String,
}

/// Its pages are those with no sketch.
pub(super) async fn file_old_companions(ledger: &Ledger) -> Result<()> {
    let file = ledger.write(|tx| {
        Box::pin(async move {
            let old = sqlx::query_as(
                "SELECT id, site, url FROM shared_pages WHERE id IN (SELECT id FROM shared_pages EXCEPT SELECT page FROM shared_sketches)
                 AND url <> ''",
            );
            let mut rows = Vec::new();
            for OldPage { id, site, url } in old.fetch_all(tx.sql()).await? {
                let (path, query) = split_url(&url);
                let own = FoldedPath::of(path);
                let pages = [Some(own.page_with(query)), own.likely_page(query)].into_iter().flatten();
                let new = pages.filter(|page| page.as_str().trim_end_matches('/') != path.trim_end_matches('/'));
                rows.extend(new.map(|page| json!({ "site": site, "name": path_name(page.as_str()), "page": id })));
            }
            insert(tx.sql(), "shared_names", &rows, OnConflict::Ignore).await
        })
    });
    file.await
}
