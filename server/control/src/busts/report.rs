//! Puts receipts together from a bust's event, its deliveries, and the replicas' cursors.

use std::collections::{BTreeMap, HashMap};

use chrono::Utc;
use model::{Deadline, Delivery, DeliveryState, Layer, Pages, Receipt, ReceiptState, Seq};
use sqlx::{FromRow, any::AnyRow};

use super::{from_body, texts};
use crate::{
    Result,
    database::{Connection, Sql, millis, time},
    shared,
};

#[derive(FromRow)]
struct BustRow {
    seq: i64,
    id: String,
    actor: String,
    at: i64,
    fence_seq: i64,
    upstream_left: i64,
    late_at: i64,
    confirmed_at: Option<i64>,
    body: String,
    restored_by: Option<String>,
}

#[derive(FromRow)]
struct DeliveryRow {
    bust: i64,
    target: String,
    attempts: i64,
    last_error: Option<String>,
    next_try_at: i64,
    acknowledged_at: Option<i64>,
}

#[derive(FromRow)]
struct AcknowledgementRow {
    bust: i64,
    replica: String,
    name: String,
    at: i64,
    excuse: Option<String>,
}

#[derive(FromRow)]
struct RemovalRow {
    bust: i64,
    holder: String,
    pages: String,
}

#[derive(FromRow)]
struct RosterRow {
    id: String,
    name: String,
    applied: i64,
}

/// Runs a query that ends in `IN (`, and groups its rows by bust.
async fn by_bust<T>(
    connection: &mut Connection,
    query: &'static str,
    seqs: &[Seq],
    bust_of: impl Fn(&T) -> i64,
) -> Result<HashMap<i64, Vec<T>>>
where
    T: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
{
    let mut grouped: HashMap<i64, Vec<T>> = HashMap::new();
    if seqs.is_empty() {
        return Ok(grouped);
    }
    let mut sql = Sql::new(query);
    sql.each(seqs, |list, seq| {
        list.bind(seq.0);
    });
    sql.push(")");
    for row in sql.rows(connection).await? {
        grouped.entry(bust_of(&row)).or_default().push(row);
    }
    Ok(grouped)
}

/// The receipts of these busts, in the same order. The number of queries does not depend on theirs.
pub(super) async fn receipts(connection: &mut Connection, seqs: &[Seq]) -> Result<Vec<Receipt>> {
    const BUSTS: &str = "SELECT b.seq, b.id, b.actor, b.at, b.fence_seq, b.upstream_left, b.late_at,
            b.confirmed_at, e.body, restore.id AS restored_by
        FROM busts b JOIN events e ON e.seq = b.seq
        LEFT JOIN withdrawals w ON w.bust = b.seq LEFT JOIN busts restore ON restore.seq = w.restored_by
        WHERE b.seq IN (";
    const DELIVERIES: &str = "SELECT bust, target, attempts, last_error, next_try_at, acknowledged_at FROM deliveries WHERE bust IN (";
    const ACKNOWLEDGEMENTS: &str = "SELECT a.bust, a.replica, r.name, a.at, a.excuse
        FROM acknowledgements a JOIN replicas r ON r.id = a.replica WHERE a.bust IN (";
    const REMOVALS: &str = "SELECT bust, holder, pages FROM removals WHERE bust IN (";

    let mut busts = by_bust(connection, BUSTS, seqs, |row: &BustRow| row.seq).await?;
    let mut deliveries = by_bust(connection, DELIVERIES, seqs, |row: &DeliveryRow| row.bust).await?;
    let mut acknowledgements =
        by_bust(connection, ACKNOWLEDGEMENTS, seqs, |row: &AcknowledgementRow| row.bust).await?;
    let mut removals = by_bust(connection, REMOVALS, seqs, |row: &RemovalRow| row.bust).await?;
    let roster: Vec<RosterRow> = if busts.values().flatten().any(|bust| bust.confirmed_at.is_none()) {
        sqlx::query_as("SELECT id, name, applied FROM replicas WHERE left_at IS NULL")
            .fetch_all(&mut *connection)
            .await?
    } else {
        Vec::new()
    };

    let mut receipts = Vec::with_capacity(seqs.len());
    for Seq(seq) in seqs {
        let Some(row) = busts.remove(seq).and_then(|mut rows| rows.pop()) else { continue };
        let progress = Progress {
            deliveries: deliveries.remove(seq).unwrap_or_default(),
            acknowledgements: acknowledgements.remove(seq).unwrap_or_default(),
            removed: by_holder(removals.remove(seq).unwrap_or_default())?,
            roster: &roster,
        };
        receipts.push(assemble(row, progress)?);
    }

    let restored: Vec<Seq> = receipts.iter().filter_map(|(_, withdrawal)| *withdrawal).collect();
    let ids =
        by_bust(connection, "SELECT seq, id FROM busts WHERE seq IN (", &restored, |row: &(i64, String)| {
            row.0
        })
        .await?;
    let id_of = |Seq(seq)| Some(ids.get(&seq)?.first()?.1.clone());
    Ok(receipts
        .into_iter()
        .map(|(receipt, ends)| Receipt { restores: ends.and_then(id_of), ..receipt })
        .collect())
}

fn by_holder(rows: Vec<RemovalRow>) -> Result<BTreeMap<String, Pages>> {
    let mut removed = BTreeMap::<String, Pages>::new();
    for RemovalRow { holder, pages, .. } in rows {
        let pages: Pages = serde_json::from_str(&pages)?;
        let merged = removed.remove(&holder).into_iter().fold(pages, Pages::merge);
        removed.insert(holder, merged);
    }
    Ok(removed)
}

struct Progress<'a> {
    deliveries: Vec<DeliveryRow>,
    acknowledgements: Vec<AcknowledgementRow>,
    removed: BTreeMap<String, Pages>,
    roster: &'a [RosterRow],
}

/// A receipt, and the withdrawal that it restores.
fn assemble(row: BustRow, mut progress: Progress<'_>) -> Result<(Receipt, Option<Seq>)> {
    let bust = from_body(&row.body)?;
    let state = match row.confirmed_at {
        Some(_) => ReceiptState::Confirmed,
        None if row.late_at <= millis(Utc::now()) => ReceiptState::Partial,
        None => ReceiptState::Pending,
    };
    let mut deliveries = progress.describe(&row, state);
    deliveries.sort_by(|a, b| (a.layer, &a.target).cmp(&(b.layer, &b.target)));

    // The shared store holds copies of the replicas' pages, so the two counts are not added.
    let shared = progress.removed.remove(shared::HOLDER);
    let in_memory = progress.removed.into_values().reduce(Pages::merge);
    let receipt = Receipt {
        id: row.id,
        seq: Seq(row.seq),
        state,
        kind: bust.kind,
        mode: bust.mode,
        actor: row.actor,
        tags: texts(&bust.selection.tags),
        urls: texts(&bust.selection.urls),
        prefixes: texts(&bust.selection.prefixes),
        accepted_at: time(row.at),
        confirmed_at: row.confirmed_at.map(time),
        duration_ms: row.confirmed_at.map(|confirmed| (confirmed - row.at).max(0)),
        old_content_until: row.confirmed_at.is_none().then_some(Deadline::Unknown),
        pages: shared.into_iter().chain(in_memory).max_by_key(|pages| pages.count),
        deliveries,
        restores: None,
        restored_by: row.restored_by,
        site: bust.site.clone(),
        reason: bust.reason.clone(),
        post: bust.post.clone(),
    };
    Ok((receipt, bust.restores()))
}

impl Progress<'_> {
    fn describe(&self, bust: &BustRow, state: ReceiptState) -> Vec<Delivery> {
        let waiting =
            if state == ReceiptState::Partial { DeliveryState::Late } else { DeliveryState::Pending };
        let holder = |id: &str, name: &str, state| Delivery {
            layer: Layer::Replica,
            target: name.to_owned(),
            state,
            attempts: 1,
            acknowledged_at: None,
            note: None,
            next_try_at: None,
            pages: self.removed.get(id).map(|pages| pages.count),
        };

        let upstream = self.deliveries.iter().map(|row| Delivery {
            layer: Layer::Upstream,
            target: row.target.clone(),
            state: match (row.acknowledged_at, &row.last_error) {
                (Some(_), _) => DeliveryState::Confirmed,
                (None, Some(_)) => DeliveryState::Retrying,
                (None, None) => waiting,
            },
            attempts: row.attempts,
            acknowledged_at: row.acknowledged_at.map(time),
            note: row.last_error.clone(),
            next_try_at: row.acknowledged_at.is_none().then(|| time(row.next_try_at)),
            pages: None,
        });
        let acknowledged = self.acknowledgements.iter().map(|row| {
            let state = if row.excuse.is_some() { DeliveryState::Stopped } else { DeliveryState::Confirmed };
            Delivery {
                acknowledged_at: Some(time(row.at)),
                note: row.excuse.clone(),
                ..holder(&row.replica, &row.name, state)
            }
        });
        let awaited = (self.roster.iter())
            .filter(|replica| {
                bust.confirmed_at.is_none() && (bust.upstream_left > 0 || replica.applied < bust.fence_seq)
            })
            .filter(|replica| !self.acknowledgements.iter().any(|row| row.replica == replica.id))
            .map(|replica| {
                if replica.applied >= bust.fence_seq {
                    let note = "Applied here. It is applied again when the upstream acknowledges.".to_owned();
                    Delivery {
                        note: Some(note),
                        ..holder(&replica.id, &replica.name, DeliveryState::Pending)
                    }
                } else {
                    holder(&replica.id, &replica.name, waiting)
                }
            });
        let shared = (self.removed.contains_key(shared::HOLDER))
            .then(|| holder(shared::HOLDER, shared::HOLDER, DeliveryState::Confirmed));
        upstream.chain(acknowledged).chain(awaited).chain(shared).collect()
    }
}
