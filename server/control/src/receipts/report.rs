//! Puts receipts together from a bust's event, its deliveries, and the replicas' cursors.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::{TimeDelta, Utc};
use drivers::Target;
use ledger::{
    Bust, Result,
    database::{Connection, Sql, parsed, time},
};
use model::{BustKind, Deadline, Delivery, DeliveryState, Layer, Pages, Receipt, ReceiptState, Seq};
use sqlx::{FromRow, any::AnyRow};

use super::{
    progress::{self, Ring, Sent, Stage},
    removals::SHARED_STORE,
    store::{self, Tracked},
};

/// What a receipt has beside its progress.
#[derive(FromRow)]
struct BustRow {
    seq: i64,
    body: String,
    report: Option<String>,
    trace: Option<String>,
    restored_by: Option<String>,
}

/// A selection as it was written, which is much quicker to read than one that can match pages.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Spelled {
    tags: Vec<String>,
    urls: Vec<String>,
    prefixes: Vec<String>,
    showing: Vec<serde::de::IgnoredAny>,
}

#[derive(FromRow)]
struct AcknowledgementRow {
    bust: i64,
    replica: String,
    name: String,
    at: i64,
    state: String,
    #[sqlx(rename = "excuse")]
    note: Option<String>,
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

/// Runs a query that ends in the column of a bust, and groups its rows by bust.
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
    sql.is_among(seqs);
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
    const BUSTS: &str = "SELECT e.seq, e.body, v.report, t.report AS trace, restore.id AS restored_by
        FROM events e LEFT JOIN verifications v ON v.bust = e.seq LEFT JOIN traces t ON t.withdrawal = e.seq
        LEFT JOIN withdrawals w ON w.bust = e.seq LEFT JOIN busts restore ON restore.seq = w.restored_by
        WHERE e.seq";
    const ACKNOWLEDGEMENTS: &str =
        "SELECT a.*, r.name FROM acknowledgements a JOIN replicas r ON r.id = a.replica WHERE a.bust";
    const REMOVALS: &str = "SELECT bust, holder, pages FROM removals WHERE bust";

    let mut tracked: HashMap<_, _> =
        store::load_each(connection, seqs).await?.into_iter().map(|bust| (bust.seq.0, bust)).collect();
    let mut busts = by_bust(connection, BUSTS, seqs, |row: &BustRow| row.seq).await?;
    let mut acknowledgements =
        by_bust(connection, ACKNOWLEDGEMENTS, seqs, |row: &AcknowledgementRow| row.bust).await?;
    let mut removals = by_bust(connection, REMOVALS, seqs, |row: &RemovalRow| row.bust).await?;
    let roster: Vec<RosterRow> = if tracked.values().any(|bust| bust.progress.inner_cleared_at.is_none()) {
        sqlx::query_as("SELECT id, name, applied, horizon FROM roster").fetch_all(&mut *connection).await?
    } else {
        Vec::new()
    };

    let mut receipts = Vec::with_capacity(seqs.len());
    for Seq(seq) in seqs {
        let (Some(bust), Some(row)) =
            (tracked.remove(seq), busts.remove(seq).and_then(|mut rows| rows.pop()))
        else {
            continue;
        };
        let holders = Holders {
            acknowledgements: acknowledgements.remove(seq).unwrap_or_default(),
            removed: by_holder(removals.remove(seq).unwrap_or_default(), read_pages)?,
            roster: &roster,
        };
        receipts.push(assemble(bust, row, holders)?);
    }

    // A withdrawn post may have got new URLs since, and a URL may have turned out to redirect.
    let is_withdrawal = |receipt: &&Receipt| receipt.kind == BustKind::Withdrawal;
    let widened: Vec<Seq> = receipts
        .iter()
        .map(|(receipt, _)| receipt)
        .filter(is_withdrawal)
        .map(|receipt| receipt.seq)
        .collect();
    let mut blocked = by_bust(
        connection,
        "SELECT withdrawal, url FROM tombstones WHERE is_copy = 0 AND withdrawal",
        &widened,
        |row: &(i64, String)| row.0,
    )
    .await?;
    for (receipt, _) in &mut receipts {
        let Some(blocked) = blocked.remove(&receipt.seq.0) else { continue };
        let named = HashSet::<_>::from_iter(&receipt.urls);
        let added: BTreeSet<_> =
            blocked.into_iter().map(|(_, url)| url).filter(|url| !named.contains(url)).collect();
        receipt.urls.extend(added);
    }

    let withdrawals: Vec<Seq> = receipts.iter().filter_map(|(_, withdrawal)| *withdrawal).collect();
    let ids =
        by_bust(connection, "SELECT seq, id FROM busts WHERE seq", &withdrawals, |row: &(i64, String)| row.0)
            .await?;
    let id_of = |Seq(seq)| Some(ids.get(&seq)?.first()?.1.clone());
    Ok(receipts
        .into_iter()
        .map(|(receipt, withdrawal)| match receipt.kind {
            BustKind::Restore => Receipt { restores: withdrawal.and_then(id_of), ..receipt },
            _ => Receipt { part_of: withdrawal.and_then(id_of), ..receipt },
        })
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

/// What the replicas and the shared store did about one bust.
struct Holders<'a> {
    acknowledgements: Vec<AcknowledgementRow>,
    removed: BTreeMap<String, Pages>,
    roster: &'a [RosterRow],
}

/// A receipt, and the withdrawal that it restores or adds to.
fn assemble(tracked: Tracked, row: BustRow, mut holders: Holders<'_>) -> Result<(Receipt, Option<Seq>)> {
    let mut bust: Bust<Spelled> = serde_json::from_str(&row.body)?;
    let Spelled { tags, urls, prefixes, showing } = std::mem::take(&mut bust.selection);
    let (state, confirmed_at) = (tracked.progress.state(Utc::now()), tracked.progress.confirmed_at());
    let mut deliveries = holders.describe(&tracked, state)?;
    let old_content_until = confirmed_at.is_none().then(|| holders.deadline(&tracked));
    deliveries.sort_by(|a, b| {
        (a.layer, a.target != Target::WITHDRAW_HOOK, &a.target).cmp(&(
            b.layer,
            b.target != Target::WITHDRAW_HOOK,
            &b.target,
        ))
    });

    // The shared store holds copies of the replicas' pages, so the two counts are not added.
    let shared = holders.removed.remove(SHARED_STORE);
    let in_memory = holders.removed.into_values().reduce(Pages::merge);
    let receipt = Receipt {
        id: tracked.id,
        seq: tracked.seq,
        state,
        kind: bust.kind,
        mode: bust.mode,
        actor: tracked.actor,
        tags,
        urls,
        prefixes,
        mentions: !showing.is_empty(),
        trace: row.trace.as_deref().map(serde_json::from_str).transpose()?,
        unlisted: None,
        accepted_at: time(tracked.at),
        confirmed_at,
        duration_ms: confirmed_at.map(|confirmed| (confirmed - time(tracked.at)).num_milliseconds().max(0)),
        old_content_until,
        verification: row.report.as_deref().map(serde_json::from_str).transpose()?,
        status: bust.status,
        pages: shared.into_iter().chain(in_memory).max_by_key(|pages| pages.count),
        deliveries,
        part_of: None,
        restores: None,
        restored_by: row.restored_by,
        site: bust.site.clone(),
        reason: bust.reason.clone(),
        post: bust.post.clone(),
    };
    Ok((receipt, bust.withdrawal))
}

impl Holders<'_> {
    /// The replicas that have yet to acknowledge.
    fn awaited<'a>(&'a self, bust: &'a Tracked) -> impl Iterator<Item = &'a RosterRow> {
        let progress = &bust.progress;
        let is_awaited = |replica: &&RosterRow| {
            progress.inner_cleared_at.is_none()
                && (progress.awaited(..Ring::Edge) > 0 || replica.applied < progress.fence.seq.0)
                && !self.acknowledgements.iter().any(|row| row.replica == replica.id)
        };
        self.roster.iter().filter(is_awaited)
    }

    /// Only replicas say how long they keep a page, and no time ends the wait for a tombstone.
    fn deadline(&self, bust: &Tracked) -> Deadline {
        let is_known = bust.expires && bust.progress.awaited(..) == 0 && !bust.progress.is_incomplete();
        let longest =
            self.awaited(bust).try_fold(0, |longest, replica| replica.horizon.map(|own| own.max(longest)));
        longest.filter(|_| is_known).map_or(Deadline::Unknown, |longest| {
            Deadline::At(bust.progress.fence.at + TimeDelta::milliseconds(longest))
        })
    }

    fn describe(&self, bust: &Tracked, state: ReceiptState) -> Result<Vec<Delivery>> {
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
            bust.progress.deliveries.iter().map(|delivery| describe(delivery, waiting)).collect();
        for row in &self.acknowledgements {
            let delivery = holder(&row.replica, &row.name, parsed(&row.state)?);
            deliveries.push(Delivery {
                acknowledged_at: Some(time(row.at)),
                note: row.note.clone(),
                ..delivery
            });
        }
        deliveries.extend(self.awaited(bust).map(|replica| {
            if replica.applied >= bust.progress.fence.seq.0 {
                let note = "Applied here. It is applied again when the upstream acknowledges.".to_owned();
                Delivery { note: Some(note), ..holder(&replica.id, &replica.name, DeliveryState::Pending) }
            } else {
                holder(&replica.id, &replica.name, waiting)
            }
        }));
        if self.removed.contains_key(SHARED_STORE) {
            deliveries.push(holder(SHARED_STORE, SHARED_STORE, DeliveryState::Confirmed));
        }
        Ok(deliveries)
    }
}

fn describe(delivery: &progress::Delivery, waiting: DeliveryState) -> Delivery {
    let progress::Delivery { target, last_error, waiver, .. } = delivery;
    let said = |words: &str| Some(words.to_owned());
    let is_acknowledged = delivery.acknowledged_at.is_some();
    let (state, note) = match delivery.stage {
        _ if waiver.is_some() => {
            (DeliveryState::Waived, waiver.as_ref().map(|waiver| waiver.note().to_owned()))
        }
        _ if delivery.is_refused => (DeliveryState::Failed, last_error.clone()),
        Stage::Done if target == Target::ULTIMATE => (DeliveryState::Sent, said("sent, no acknowledgement")),
        Stage::Done => (
            DeliveryState::Confirmed,
            last_error.as_ref().map(|error| format!("After an earlier failure: {error}")),
        ),
        _ if delivery.failures > 0 => (DeliveryState::Retrying, last_error.clone()),
        _ if is_acknowledged => {
            (DeliveryState::Confirmed, said("A second purge follows, for answers that were on their way."))
        }
        _ if delivery.sent == Sent::Clearing => {
            (DeliveryState::Pending, said("Accepted. The target needs some time to carry it out."))
        }
        Stage::Early if delivery.calls > 0 => (
            DeliveryState::Pending,
            said("Purged, and purged again once the layers inside have acknowledged."),
        ),
        Stage::Early => (DeliveryState::Pending, None),
        Stage::Held => (DeliveryState::Pending, said("It is told once the page has been learned.")),
        Stage::Due | Stage::Repeat => (waiting, None),
    };
    Delivery {
        layer: store::layer_of(delivery.ring),
        target: target.clone(),
        state,
        attempts: delivery.attempts,
        calls: delivery.calls,
        acknowledged_at: delivery.acknowledged_at,
        note,
        next_try_at: delivery.next_try_at,
        pages: None,
    }
}
