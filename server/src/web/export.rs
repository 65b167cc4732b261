//! Every receipt that a filter finds, streamed. If a read fails on the way, the transfer breaks off.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::header;
use model::{BustsQuery, Listing, Receipt};

use super::{
    extract::{Call, QueryString},
    openapi::{Described, Operation},
    refusal::Refusal,
};

const RECEIPTS_PER_READ: usize = 500;
const COLUMNS: &str = "id,accepted_at,site,kind,mode,state,actor,reason,post,tags,urls,prefixes,confirmed_at,duration_ms,pages,deliveries\r\n";

pub struct Export(Response);

impl IntoResponse for Export {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Described for Export {
    fn describe(operation: &mut Operation<'_>) {
        operation.answers("200", "Every receipt that matches, one on each row");
    }
}

pub async fn csv(call: Call, QueryString(query): QueryString<BustsQuery>) -> Result<Export, Refusal> {
    // The byte-order mark makes spreadsheets read it as UTF-8.
    export(call, query, "csv", "text/csv; charset=utf-8", format!("\u{feff}{COLUMNS}"), csv_rows).await
}

pub async fn json_lines(call: Call, QueryString(query): QueryString<BustsQuery>) -> Result<Export, Refusal> {
    let lines = |receipts: &[Receipt]| {
        receipts.iter().try_fold(Vec::new(), |mut text, receipt| {
            serde_json::to_writer(&mut text, receipt)?;
            text.push(b'\n');
            Ok(text)
        })
    };
    export(call, query, "jsonl", "application/jsonl", String::new(), lines).await
}

async fn export(
    call: Call,
    query: BustsQuery,
    extension: &str,
    media_type: &str,
    heading: String,
    write: fn(&[Receipt]) -> anyhow::Result<Vec<u8>>,
) -> Result<Export, Refusal> {
    let read = move |cursor| {
        let (call, query) =
            (call.clone(), BustsQuery { cursor, limit: Some(RECEIPTS_PER_READ), ..query.clone() });
        async move { call.replica.receipts.list(&call.caller, &query).await }
    };
    // Read before the answer begins, so that a bad filter is an error and not an empty file.
    let first = read(None).await?;
    let rest = stream::try_unfold(first.next, move |cursor| {
        let window = cursor.map(|cursor| read(Some(cursor)));
        async move {
            let Some(window) = window else { return Ok(None) };
            let Listing { items, next } = window.await?;
            anyhow::Ok(Some((write(&items)?, next)))
        }
    });
    let body = Body::from_stream(stream::iter([Ok(heading.into_bytes()), write(&first.items)]).chain(rest));
    let disposition = format!("attachment; filename=\"busts.{extension}\"");
    Ok(Export(
        ([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)], body)
            .into_response(),
    ))
}

fn csv_rows(receipts: &[Receipt]) -> anyhow::Result<Vec<u8>> {
    // Each cell is quoted, or a spreadsheet that splits at semicolons would find formulas inside them.
    let mut rows = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    let time = |time: model::Time| time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
    for receipt in receipts {
        let deliveries: Vec<_> =
            receipt.deliveries.iter().map(|each| format!("{}: {}", each.target, each.state)).collect();
        let cells = [
            receipt.id.clone(),
            time(receipt.accepted_at),
            receipt.site.to_string(),
            receipt.kind.to_string(),
            receipt.mode.to_string(),
            receipt.state.to_string(),
            receipt.actor.clone(),
            receipt.reason.clone(),
            receipt.post.clone().unwrap_or_default(),
            receipt.tags.join(" "),
            receipt.urls.join(" "),
            receipt.prefixes.join(" "),
            receipt.confirmed_at.map(time).unwrap_or_default(),
            receipt.duration_ms.map(|millis| millis.to_string()).unwrap_or_default(),
            receipt.pages.as_ref().map(|pages| pages.count.to_string()).unwrap_or_default(),
            deliveries.join(", "),
        ];
        rows.write_record(cells.map(defused))?;
    }
    Ok(rows.into_inner()?)
}

/// A spreadsheet shows a cell that starts with an apostrophe as text.
fn defused(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{cell}")
    } else {
        cell
    }
}
