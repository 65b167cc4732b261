//! What each store removed for a bust.

use ledger::{
    Result,
    database::Connection,
    rows::{OnConflict, insert},
};
use model::{Pages, Seq};
use serde::Serialize;

/// The shared store's name on receipts.
pub const SHARED_STORE: &str = "shared store";

/// Notes the pages that `holder` removed. Each count comes after its bust, and the event that was applied.
pub async fn count(connection: &mut Connection, holder: &str, counts: &[(Seq, Seq, Pages)]) -> Result<()> {
    #[derive(Serialize)]
    struct RemovalRow<'a> {
        bust: Seq,
        holder: &'a str,
        event: Seq,
        pages: String,
    }
    let row = |(bust, event, pages): &(Seq, Seq, Pages)| {
        Ok(RemovalRow { bust: *bust, holder, event: *event, pages: serde_json::to_string(pages)? })
    };
    let rows = counts.iter().map(row).collect::<Result<Vec<_>>>()?;
    insert(connection, "removals", &rows, OnConflict::Replace(&["bust", "holder", "event"])).await
}
