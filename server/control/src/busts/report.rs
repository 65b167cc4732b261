//! Puts receipts together from a bust's event, its deliveries, and the replicas' cursors.

use std::collections::{BTreeMap, HashMap};

use chrono::Utc;
use model::{Deadline, Delivery, DeliveryState, Layer, Pages, Receipt, ReceiptState, Seq};
use sqlx::{FromRow, any::AnyRow};

use crate::{
    Result, Target,
    database::{Connection, Sql, millis, parsed, time},
    ledger::Bust,
    shared,
};

#[derive(FromRow)]
struct BustRow {
    seq: i64,
    id: String,
    actor: String,
    at: i64,
    fence_seq: i64,
    fence_at: i64,
    edges_left: i64,
    expires: i64,
    inner_at: Option<i64>,
    verdict: Option<String>,
    report: Option<String>,
    upstream_left: i64,
    late_at: i64,
    confirmed_at: Option<i64>,
    body: String,
    restored_by: Option<String>,
}

/// A selection as it was written, which is much quicker to read than one that can match pages.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Spelled {
    tags: Vec<String>,
    urls: Vec<String>,
    prefixes: Vec<String>,
}

#[derive(FromRow)]
struct DeliveryRow {
    bust: i64,
    target: String,
    layer: String,
    stage: String,
    attempts: i64,
    calls: i64,
    failures: i64,
    refused: i64,
    last_error: Option<String>,
    next_try_at: Option<i64>,
    acknowledged_at: Option<i64>,
    excuse: Option<String>,
}

#[derive(FromRow)]
struct AcknowledgementRow {
    bust: i64,
    replica: String,
    name: String,
    at: i64,
    state: String,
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
    horizon: Option<i64>,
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
    let seqs = serde_json::to_string(&seqs.iter().map(|seq| [seq]).collect::<Vec<_>>())?;
    sql.push("SELECT CAST(value ->> 0 AS BIGINT) FROM json_each(").bind(seqs).push("))");
    for row in sql.rows(connection).await? {
        grouped.entry(bust_of(&row)).or_default().push(row);
    }
    Ok(grouped)
}

/// The receipts of these busts, in the same order. The number of queries does not depend on theirs.
pub(crate) async fn receipts(connection: &mut Connection, seqs: &[Seq]) -> Result<Vec<Receipt>> {
    read(connection, seqs, |pages| serde_json::from_str(pages)).await
}

/// As [`receipts`], for a table: without the lists that may hold thousands of names.
pub(crate) async fn abridged(connection: &mut Connection, seqs: &[Seq]) -> Result<Vec<Receipt>> {
    #[derive(serde::Deserialize)]
    struct Counted {
        count: u64,
    }
    let count_alone = |pages: &str| {
        serde_json::from_str(pages).map(|Counted { count }| Pages { count, ..Pages::default() })
    };
    Ok(read(connection, seqs, count_alone).await?.into_iter().map(Receipt::abridged).collect())
}

type ReadPages = fn(&str) -> serde_json::Result<Pages>;

async fn read(connection: &mut Connection, seqs: &[Seq], read_pages: ReadPages) -> Result<Vec<Receipt>> {
    const BUSTS: &str =
        "SELECT b.seq, b.id, b.actor, b.at, b.fence_seq, b.fence_at, b.edges_left, b.expires, b.inner_at,
        b.verdict, b.upstream_left, b.late_at, b.confirmed_at, e.body, v.report, restore.id AS restored_by
        FROM busts b JOIN events e ON e.seq = b.seq LEFT JOIN verifications v ON v.bust = b.seq
        LEFT JOIN withdrawals w ON w.bust = b.seq LEFT JOIN busts restore ON restore.seq = w.restored_by
        WHERE b.seq IN (";
    const DELIVERIES: &str = "SELECT * FROM deliveries WHERE bust IN (";
    const ACKNOWLEDGEMENTS: &str =
        "SELECT a.*, r.name FROM acknowledgements a JOIN replicas r ON r.id = a.replica WHERE a.bust IN (";
    const REMOVALS: &str = "SELECT bust, holder, pages FROM removals WHERE bust IN (";

    let mut busts = by_bust(connection, BUSTS, seqs, |row: &BustRow| row.seq).await?;
    let mut deliveries = by_bust(connection, DELIVERIES, seqs, |row: &DeliveryRow| row.bust).await?;
    let mut acknowledgements =
        by_bust(connection, ACKNOWLEDGEMENTS, seqs, |row: &AcknowledgementRow| row.bust).await?;
    let mut removals = by_bust(connection, REMOVALS, seqs, |row: &RemovalRow| row.bust).await?;
    let roster: Vec<RosterRow> = if busts.values().flatten().any(|bust| bust.confirmed_at.is_none()) {
        sqlx::query_as("SELECT id, name, applied, horizon FROM roster").fetch_all(&mut *connection).await?
    } else {
        Vec::new()
    };

    let mut receipts = Vec::with_capacity(seqs.len());
    for Seq(seq) in seqs {
        let Some(row) = busts.remove(seq).and_then(|mut rows| rows.pop()) else { continue };
        let progress = Progress {
            deliveries: deliveries.remove(seq).unwrap_or_default(),
            acknowledgements: acknowledgements.remove(seq).unwrap_or_default(),
            removed: by_holder(removals.remove(seq).unwrap_or_default(), read_pages)?,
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

fn by_holder(rows: Vec<RemovalRow>, read_pages: ReadPages) -> Result<BTreeMap<String, Pages>> {
    let mut removed = BTreeMap::<String, Pages>::new();
    for RemovalRow { holder, pages, .. } in rows {
        let pages = read_pages(&pages)?;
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
    let mut bust: Bust<Spelled> = serde_json::from_str(&row.body)?;
    let Spelled { tags, urls, prefixes } = std::mem::take(&mut bust.selection);
    let state = match row.confirmed_at {
        Some(_) => row.verdict.as_deref().map_or(Ok(ReceiptState::Confirmed), parsed)?,
        None if row.late_at <= millis(Utc::now()) => ReceiptState::Partial,
        None => ReceiptState::Pending,
    };
    let mut deliveries = progress.describe(&row, state)?;
    let old_content_until = row.confirmed_at.is_none().then(|| progress.deadline(&row));
    deliveries.sort_by(|a, b| {
        (a.layer, a.target != Target::WITHDRAW_HOOK, &a.target).cmp(&(
            b.layer,
            b.target != Target::WITHDRAW_HOOK,
            &b.target,
        ))
    });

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
        tags,
        urls,
        prefixes,
        unlisted: None,
        accepted_at: time(row.at),
        confirmed_at: row.confirmed_at.map(time),
        duration_ms: row.confirmed_at.map(|confirmed| (confirmed - row.at).max(0)),
        old_content_until,
        verification: row.report.as_deref().map(serde_json::from_str).transpose()?,
        status: bust.status,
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
    /// The replicas that have yet to acknowledge.
    fn awaited<'a>(&'a self, bust: &'a BustRow) -> impl Iterator<Item = &'a RosterRow> {
        (self.roster.iter())
            .filter(|replica| {
                bust.inner_at.is_none() && (bust.upstream_left > 0 || replica.applied < bust.fence_seq)
            })
            .filter(|replica| !self.acknowledgements.iter().any(|row| row.replica == replica.id))
    }

    /// Only replicas say how long they keep a page, and no time ends the wait for a tombstone.
    fn deadline(&self, bust: &BustRow) -> Deadline {
        let is_known = bust.expires == 1 && bust.upstream_left == 0 && bust.edges_left == 0;
        let longest =
            self.awaited(bust).try_fold(0, |longest, replica| replica.horizon.map(|own| own.max(longest)));
        longest
            .filter(|_| is_known)
            .map_or(Deadline::Unknown, |longest| Deadline::At(time(bust.fence_at + longest)))
    }

    fn describe(&self, bust: &BustRow, state: ReceiptState) -> Result<Vec<Delivery>> {
        let waiting =
            if state == ReceiptState::Partial { DeliveryState::Late } else { DeliveryState::Pending };
        let holder = |id: &str, name: &str, state| Delivery {
            layer: Layer::Replica,
            target: name.to_owned(),
            state,
            attempts: 1,
            calls: (state == DeliveryState::Confirmed).into(),
            acknowledged_at: None,
            note: None,
            next_try_at: None,
            pages: self.removed.get(id).map(|pages| pages.count),
        };
        let mut deliveries: Vec<_> =
            self.deliveries.iter().map(|row| row.describe(waiting)).collect::<Result<_>>()?;
        for row in &self.acknowledgements {
            let delivery = holder(&row.replica, &row.name, parsed(&row.state)?);
            deliveries.push(Delivery {
                acknowledged_at: Some(time(row.at)),
                note: row.excuse.clone(),
                ..delivery
            });
        }
        deliveries.extend(self.awaited(bust).map(|replica| {
            if replica.applied >= bust.fence_seq {
                let note = "Applied here. It is applied again when the upstream acknowledges.".to_owned();
                Delivery { note: Some(note), ..holder(&replica.id, &replica.name, DeliveryState::Pending) }
            } else {
                holder(&replica.id, &replica.name, waiting)
            }
        }));
        if self.removed.contains_key(shared::HOLDER) {
            deliveries.push(holder(shared::HOLDER, shared::HOLDER, DeliveryState::Confirmed));
        }
        Ok(deliveries)
    }
}

impl DeliveryRow {
    fn describe(&self, waiting: DeliveryState) -> Result<Delivery> {
        let said = |words: &str| Some(words.to_owned());
        let (state, note) = match self.stage.as_str() {
            _ if self.excuse.is_some() => (DeliveryState::Waived, self.excuse.clone()),
            _ if self.refused == 1 => (DeliveryState::Failed, self.last_error.clone()),
            "done" if self.target == Target::ULTIMATE => {
                (DeliveryState::Sent, said("sent, no acknowledgement"))
            }
            "done" => (
                DeliveryState::Confirmed,
                self.last_error.as_ref().map(|error| format!("After an earlier failure: {error}")),
            ),
            _ if self.failures > 0 => (DeliveryState::Retrying, self.last_error.clone()),
            "repeat" => (
                DeliveryState::Confirmed,
                said("A second purge follows, for answers that were on their way."),
            ),
            "early" if self.calls > 0 => (
                DeliveryState::Pending,
                said("Purged, and purged again once the layers inside have acknowledged."),
            ),
            "early" => (DeliveryState::Pending, None),
            _ => (waiting, None),
        };
        Ok(Delivery {
            layer: parsed(&self.layer)?,
            target: self.target.clone(),
            state,
            attempts: self.attempts,
            calls: self.calls,
            acknowledged_at: self.acknowledged_at.map(time),
            note,
            next_try_at: self.next_try_at.map(time),
            pages: None,
        })
    }
}
