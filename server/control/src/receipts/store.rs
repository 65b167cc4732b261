//! Keeps each bust's [`Progress`] in `busts` and `deliveries`. Nothing else writes those tables.

use std::collections::BTreeMap;

use drivers::Target;
use ledger::{
    Bust, Cursor, Error, Event, Result, SYSTEM, Tx, bust_at,
    database::{Connection, Sql, millis, parsed, time},
    jobs,
    rows::{OnConflict, insert},
};
use model::{BustKind, Layer, ReceiptState, Seq, Time};
use serde::Serialize;
use sqlx::FromRow;

use super::progress::{Delivery, Moment, Outcome, Progress, Ring, Sent, Stage, Step, Verdict, Waiver};
use crate::findings;

const STAGES: [(Stage, &str); 5] = [
    (Stage::Early, "early"),
    (Stage::Due, "due"),
    (Stage::Repeat, "repeat"),
    (Stage::Done, "done"),
    (Stage::Held, "held"),
];
/// In `sent`.
const CLEARING: i64 = -1;

/// A bust's row, with its deliveries.
#[derive(Clone)]
pub(crate) struct Tracked {
    pub seq: Seq,
    pub id: String,
    pub site: String,
    pub kind: BustKind,
    pub actor: String,
    pub at: i64,
    /// It changes no tombstone, so time alone can make a silent replica harmless.
    pub expires: bool,
    /// The hook's messages that share it go in order.
    hook_queue: Option<String>,
    pub progress: Progress,
}

#[derive(FromRow, Serialize)]
struct BustRow {
    seq: i64,
    id: String,
    site: String,
    kind: String,
    actor: String,
    at: i64,
    expires: i64,
    fence_seq: i64,
    fence_at: i64,
    upstream_left: i64,
    edges_left: i64,
    late_at: i64,
    inner_at: Option<i64>,
    /// When it settled, confirmed or not.
    confirmed_at: Option<i64>,
    /// Its state, if that is settled and other than `confirmed`. `still_served` stays while it is open again.
    verdict: Option<String>,
    #[serde(skip)]
    delivery_count: i64,
}

#[derive(FromRow, Serialize)]
struct DeliveryRow {
    bust: i64,
    target: String,
    site: String,
    layer: String,
    #[sqlx(rename = "lane")]
    #[serde(rename = "lane")]
    hook_queue: Option<String>,
    priority: i64,
    stage: String,
    round: i64,
    sent: i64,
    attempts: i64,
    calls: i64,
    failures: i64,
    refused: i64,
    last_error: Option<String>,
    next_try_at: Option<i64>,
    acknowledged_at: Option<i64>,
    #[sqlx(rename = "excuse")]
    #[serde(rename = "excuse")]
    waiver_note: Option<String>,
}

pub(crate) fn ring_of(target: &str, layer: Layer) -> Ring {
    match layer {
        Layer::Edge => Ring::Edge,
        _ if target == Target::WITHDRAW_HOOK => Ring::Hook,
        _ => Ring::Upstream,
    }
}

pub(crate) fn layer_of(ring: Ring) -> Layer {
    if ring == Ring::Edge { Layer::Edge } else { Layer::Upstream }
}

impl Tracked {
    pub fn begin(
        tx: &Tx,
        at: &Cursor,
        actor: &str,
        bust: &Bust,
        targets: Vec<(String, Ring)>,
        hook_queue: Option<String>,
    ) -> Self {
        Self {
            seq: at.seq,
            id: at.id(),
            site: bust.site.to_string(),
            kind: bust.kind,
            actor: actor.to_owned(),
            at: tx.millis(),
            expires: bust.kind != BustKind::Withdrawal && bust.withdrawal.is_none(),
            hook_queue,
            progress: Progress::begin(Moment { seq: at.seq, at: tx.now }, targets),
        }
    }

    pub fn delivery(&self, target: &str) -> Option<&Delivery> {
        self.progress.deliveries.iter().find(|delivery| delivery.target == target)
    }

    /// No job waits for a plain purge that only replicas hear of, and those come in thousands.
    fn may_be_probed(&self) -> bool {
        !self.expires || self.actor == SYSTEM || !self.progress.deliveries.is_empty()
    }

    fn row(&self, now: Time) -> BustRow {
        let progress = &self.progress;
        let state = match progress.verdict {
            Some(Verdict::StillServed) => Some(ReceiptState::StillServed),
            _ => Some(progress.state(now))
                .filter(|state| state.is_settled() && *state != ReceiptState::Confirmed),
        };
        BustRow {
            seq: self.seq.0,
            id: self.id.clone(),
            site: self.site.clone(),
            kind: self.kind.to_string(),
            actor: self.actor.clone(),
            at: self.at,
            expires: self.expires.into(),
            fence_seq: progress.fence.seq.0,
            fence_at: millis(progress.fence.at),
            upstream_left: progress.awaited(..Ring::Edge) as i64,
            edges_left: progress.awaited(Ring::Edge..) as i64,
            late_at: millis(progress.late_at),
            inner_at: progress.inner_cleared_at.map(millis),
            confirmed_at: progress.settled_at.map(millis),
            verdict: state.map(|state| state.to_string()),
            delivery_count: progress.deliveries.len() as i64,
        }
    }

    fn delivery_row(&self, delivery: &Delivery) -> DeliveryRow {
        DeliveryRow {
            bust: self.seq.0,
            target: delivery.target.clone(),
            site: self.site.clone(),
            layer: layer_of(delivery.ring).to_string(),
            hook_queue: self.hook_queue.clone().filter(|_| delivery.ring == Ring::Hook),
            // Withdrawals go first.
            priority: (self.kind != BustKind::Withdrawal).into(),
            stage: STAGES[delivery.stage as usize].1.to_owned(),
            round: delivery.round,
            sent: if let Sent::Items(count) = delivery.sent { count as i64 } else { CLEARING },
            attempts: delivery.attempts,
            calls: delivery.calls,
            failures: delivery.failures,
            refused: delivery.is_refused.into(),
            last_error: delivery.last_error.clone(),
            next_try_at: delivery.next_try_at.map(millis),
            acknowledged_at: delivery.acknowledged_at.map(millis),
            waiver_note: delivery.waiver.as_ref().map(|waiver| waiver.note().to_owned()),
        }
    }
}

impl TryFrom<BustRow> for Tracked {
    type Error = Error;

    fn try_from(row: BustRow) -> Result<Self> {
        let verdict = match row.verdict.as_deref().map(parsed).transpose()? {
            Some(ReceiptState::Verified) => Some(Verdict::Verified),
            Some(ReceiptState::StillServed) => Some(Verdict::StillServed),
            _ => None,
        };
        Ok(Self {
            seq: Seq(row.seq),
            id: row.id,
            site: row.site,
            kind: parsed(&row.kind)?,
            actor: row.actor,
            at: row.at,
            expires: row.expires == 1,
            hook_queue: None,
            progress: Progress {
                fence: Moment { seq: Seq(row.fence_seq), at: time(row.fence_at) },
                late_at: time(row.late_at),
                inner_cleared_at: row.inner_at.map(time),
                settled_at: row.confirmed_at.map(time),
                verdict,
                deliveries: Vec::new(),
            },
        })
    }
}

impl TryFrom<DeliveryRow> for Delivery {
    type Error = Error;

    fn try_from(row: DeliveryRow) -> Result<Self> {
        let stage = STAGES.iter().find(|(_, word)| *word == row.stage);
        Ok(Self {
            ring: ring_of(&row.target, parsed(&row.layer)?),
            stage: stage
                .ok_or_else(|| Error::Unreadable(format!("a delivery has the stage {:?}", row.stage)))?
                .0,
            target: row.target,
            round: row.round,
            sent: usize::try_from(row.sent).map_or(Sent::Clearing, Sent::Items),
            attempts: row.attempts,
            calls: row.calls,
            failures: row.failures,
            is_refused: row.refused == 1,
            last_error: row.last_error,
            next_try_at: row.next_try_at.map(time),
            acknowledged_at: row.acknowledged_at.map(time),
            waiver: row.waiver_note.map(|note| {
                if note == Waiver::Overtaken.note() { Waiver::Overtaken } else { Waiver::GivenUp(note) }
            }),
        })
    }
}

/// The start of a query for [`load`]. The caller adds a condition on `b`.
pub(crate) fn busts_where(condition: &'static str) -> Sql {
    let mut sql = Sql::new(
        "SELECT b.seq, b.id, b.site, b.kind, b.actor, b.at, b.fence_seq, b.fence_at, b.expires,
             b.upstream_left, b.edges_left, b.late_at, b.inner_at,
             b.confirmed_at, b.verdict, (SELECT COUNT(*) FROM deliveries d WHERE d.bust = b.seq) AS delivery_count
         FROM busts b WHERE ",
    );
    sql.push(condition);
    sql
}

/// In the order of the ledger.
pub(crate) async fn load(connection: &mut Connection, query: Sql) -> Result<Vec<Tracked>> {
    let rows: Vec<BustRow> = query.rows(connection).await?;
    let delivered: Vec<_> =
        rows.iter().filter(|row| row.delivery_count > 0).map(|row| Seq(row.seq)).collect();
    let mut busts: BTreeMap<_, Tracked> =
        rows.into_iter().map(|row| Ok((row.seq, row.try_into()?))).collect::<Result<_>>()?;
    if !delivered.is_empty() {
        let mut query = Sql::new(
            "SELECT bust, target, site, layer, lane, priority, stage, round, sent, attempts, calls, failures, refused, last_error,
                 next_try_at, acknowledged_at, excuse FROM deliveries WHERE bust",
        );
        query.is_among(&delivered);
        for mut row in query.rows::<DeliveryRow>(connection).await? {
            let Some(bust) = busts.get_mut(&row.bust) else { continue };
            bust.hook_queue = bust.hook_queue.take().or(row.hook_queue.take());
            bust.progress.deliveries.push(row.try_into()?);
        }
    }
    Ok(busts.into_values().collect())
}

pub(crate) async fn load_each(connection: &mut Connection, seqs: &[Seq]) -> Result<Vec<Tracked>> {
    let mut query = busts_where("b.seq");
    query.is_among(seqs);
    if seqs.is_empty() { Ok(Vec::new()) } else { load(connection, query).await }
}

/// With one statement for each table, however many there are.
pub(crate) async fn save(tx: &mut Tx, busts: &[Tracked]) -> Result<()> {
    let rows: Vec<_> = busts.iter().map(|bust| bust.row(tx.now)).collect();
    insert(tx.sql(), "busts", &rows, OnConflict::Replace(&["seq"])).await?;
    let deliveries: Vec<_> = busts
        .iter()
        .flat_map(|bust| bust.progress.deliveries.iter().map(|each| bust.delivery_row(each)))
        .collect();
    insert(tx.sql(), "deliveries", &deliveries, OnConflict::Replace(&["bust", "target"])).await
}

/// Takes each bust through its steps, and records what comes of them. Returns those that changed.
pub(crate) async fn advance<S>(
    tx: &mut Tx,
    busts: Vec<Tracked>,
    mut steps: impl FnMut(&Tracked) -> S,
) -> Result<Vec<Tracked>>
where
    S: IntoIterator<Item = Step>,
{
    let (mut changed, mut confirmed, mut incomplete, mut reopened) =
        (Vec::<Tracked>::new(), Vec::new(), Vec::new(), Vec::new());
    for mut bust in busts {
        let (before, seq) = (bust.progress.clone(), bust.seq);
        for step in Vec::from_iter(steps(&bust)) {
            for outcome in bust.progress.step(&step, Moment { seq: tx.head.seq.next(), at: tx.now }) {
                match outcome {
                    Outcome::UpstreamCleared(target) => {
                        let cleared = bust_at(tx.sql(), seq).await?;
                        let selection = findings::reach(tx.sql(), seq, &cleared).await?;
                        let Bust { site, mode, .. } = cleared;
                        tx.append(
                            SYSTEM,
                            &Event::UpstreamCleared { bust: seq, target, site, selection, mode },
                        )
                        .await?;
                    }
                    Outcome::UpstreamSkipped(target) => {
                        tx.append(SYSTEM, &Event::UpstreamSkipped { bust: seq, target }).await?;
                    }
                    Outcome::Reopened => reopened.push(seq),
                    Outcome::Confirmed => confirmed.push(seq),
                    Outcome::LeftIncomplete => incomplete.push(seq),
                }
            }
        }
        changed.extend((bust.progress != before).then_some(bust));
    }
    if !confirmed.is_empty() {
        tx.append(SYSTEM, &Event::Confirmed { busts: confirmed }).await?;
    }
    if !incomplete.is_empty() {
        tx.append(SYSTEM, &Event::LeftIncomplete { busts: incomplete }).await?;
    }
    if !reopened.is_empty() {
        let mut forget = Sql::new("DELETE FROM acknowledgements WHERE bust");
        forget.is_among(&reopened);
        forget.run(tx.sql()).await?;
    }
    let quiet = changed.iter().filter(|bust| bust.may_be_probed() && bust.progress.is_quiet());
    jobs::wake(tx, &Vec::from_iter(quiet.map(|bust| bust.seq))).await?;
    save(tx, &changed).await.map(|()| changed)
}

/// One step of one bust. `None` if it changed nothing.
pub(crate) async fn advance_one(tx: &mut Tx, seq: Seq, step: Step) -> Result<Option<Tracked>> {
    let bust = load_each(tx.sql(), &[seq]).await?;
    Ok(advance(tx, bust, |_| [step.clone()]).await?.pop())
}
