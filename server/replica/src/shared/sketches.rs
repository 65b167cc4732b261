//! Finds shared pages by what they say.

use content::{Sketch, Watchlist};
use isr::{Scan, Scanned, Scanner, SharedPage, Site};
use ledger::{
    Result,
    database::{Connection, Database},
};
use model::{Seq, SiteName};
use names::Selection;
use sqlx::FromRow;

const PAGES_PER_READ: i64 = 2_000;

#[derive(FromRow)]
struct SketchRow {
    id: i64,
    url: String,
    checked: i64,
    /// `None` for a page from before sketches, and empty for one with no text.
    sketch: Option<Vec<u8>>,
}

/// The next pages of a site, by id.
async fn after(connection: &mut Connection, site: &SiteName, id: i64) -> Result<Vec<SketchRow>> {
    let rows = sqlx::query_as(
        "SELECT p.id, p.url, p.checked, s.sketch FROM shared_pages p LEFT JOIN shared_sketches s ON s.page = p.id
         WHERE p.id > $1 AND p.site = $2 AND p.url <> '' ORDER BY p.id LIMIT $3",
    );
    Ok(rows.bind(id).bind(site.as_str()).bind(PAGES_PER_READ).fetch_all(connection).await?)
}

/// Of the next pages after `id`: those from before `seq` that may show what a selection seeks, and the last one's
/// id. No body is read under the ledger's lock, so about one page in a hundred goes for nothing.
pub(super) async fn sift(
    connection: &mut Connection,
    (site, selection): (&SiteName, &Selection),
    seq: Seq,
    id: i64,
) -> Result<(Vec<Seq>, Option<i64>)> {
    let (rows, watchlist) =
        (after(connection, site, id).await?, Watchlist::from_iter(selection.showing.iter().cloned()));
    let last = rows.last().map(|row| row.id);
    let may_show = |sketch: Vec<u8>| !sketch.is_empty() && watchlist.may_be_in(&Sketch::from_bytes(sketch));
    let doomed = rows
        .into_iter()
        .filter_map(|row| (row.checked < seq.0 && row.sketch.is_none_or(may_show)).then_some(Seq(row.id)));
    Ok((doomed.collect(), last))
}

pub(crate) async fn scan(database: &Database, site: &Site, scan: Scan) -> Result<Scanned> {
    let (mut scanner, mut wanted, mut last) = (Scanner::new(site, scan), Vec::new(), 0);
    loop {
        let rows = database
            .watched(async { after(&mut *database.snapshot().await?, &site.name, last).await })
            .await?;
        let Some(end) = rows.last() else { break };
        last = end.id;
        for SketchRow { id, url, sketch, .. } in
            rows.into_iter().filter(|row| row.sketch.as_ref().is_none_or(|sketch| !sketch.is_empty()))
        {
            if scanner.wants(&url, sketch.map(Sketch::from_bytes).as_ref()) {
                wanted.push((url, id));
            }
        }
    }
    wanted.sort();
    let host = site.visited_host().unwrap_or_default();
    for (url, id) in wanted {
        if !scanner.has_room_for(&url) {
            break;
        }
        let page = sqlx::query_as("SELECT head, plain FROM shared_pages WHERE id = $1").bind(id);
        let page: Option<(String, Vec<u8>)> =
            database.watched(async { Ok(page.fetch_optional(&database.pool()).await?) }).await?;
        let read = page.and_then(|(head, plain)| SharedPage::read(&head, &plain, &host, &url));
        read.into_iter().for_each(|(address, document)| scanner.read(address, &document));
    }
    Ok(scanner.finish())
}
