//! Commands wait here for their receipts to be confirmed. One task reads for all of them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ledger::{
    Result,
    database::{Database, Sql, TIMEOUT},
};
use model::{Code, Receipt, Seq};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, timeout},
};

use super::{progress::LATE_AFTER, report};
use crate::{following::Following, signals::Signals};

/// How often it looks for acknowledgements from other processes, when the bus does not tell.
const POLL: Duration = Duration::from_millis(50);
const RECEIPTS_PER_READ: usize = 256;

pub struct Waiting {
    database: Database,
    following: Arc<Following>,
    signals: Signals,
    waiters: Mutex<Vec<Waiter>>,
    arrived: Notify,
}

struct Waiter {
    seq: Seq,
    deadline: Instant,
    /// It was not confirmed when it was last read.
    is_slow: bool,
    reply: oneshot::Sender<Receipt>,
}

impl Waiting {
    pub fn new(database: Database, following: Arc<Following>, signals: Signals) -> Self {
        Self { database, following, signals, waiters: Mutex::default(), arrived: Notify::new() }
    }

    pub(crate) fn is_anyone(&self) -> bool {
        !self.waiters.lock().is_empty()
    }

    pub(crate) async fn receipt_when_confirmed(&self, seq: Seq) -> Result<Receipt> {
        let (reply, replied) = oneshot::channel();
        self.waiters.lock().push(Waiter {
            seq,
            deadline: Instant::now() + LATE_AFTER,
            is_slow: false,
            reply,
        });
        self.arrived.notify_one();
        self.signals.nudge_courier();
        let unreadable = || {
            Code::OutcomeUnknown.because(
                format!("The command was recorded as event {seq}, but its receipt cannot be read now."),
                "Repeat it with the same Idempotency-Key to get the receipt.",
            )
        };
        Ok(timeout(LATE_AFTER + TIMEOUT, replied).await.ok().and_then(Result::ok).ok_or_else(unreadable)?)
    }
}

pub async fn run(waiting: Arc<Waiting>) -> Result<()> {
    let Waiting { waiters, arrived, .. } = &*waiting;
    let (mut progress, mut own) = (waiting.signals.progress(), waiting.following.acknowledged.subscribe());
    loop {
        tokio::select! {
            () = arrived.notified() => {}
            _ = own.changed() => {}
            _ = progress.changed() => {}
            () = tokio::time::sleep(POLL), if waiting.is_anyone() => {}
        }
        progress.mark_unchanged();
        // Nothing is confirmed before this replica acknowledges, and that is known without a query.
        let (acknowledged, now) = (*own.borrow_and_update(), Instant::now());
        let due: Vec<_> = waiters
            .lock()
            .extract_if(.., |waiter| waiter.seq <= acknowledged || waiter.deadline <= now)
            .collect();
        if !due.is_empty() {
            let unanswered = waiting.database.watched(answer(&waiting.database, due, now)).await;
            waiters.lock().extend(unanswered?);
        }
    }
}

/// Returns those who must wait on.
async fn answer(database: &Database, mut waiters: Vec<Waiter>, now: Instant) -> Result<Vec<Waiter>> {
    let (mut read, mut unanswered) = (database.snapshot().await?, Vec::new());
    // Behind a silent replica thousands may wait, and whole receipts are not read for them each time.
    let slow: Vec<_> = waiters.iter().filter(|waiter| waiter.is_slow).map(|waiter| waiter.seq).collect();
    if slow.len() > 1 {
        let mut settled = Sql::new("SELECT seq FROM busts WHERE seq");
        settled.is_among(&slow).push(" AND confirmed_at IS NOT NULL ORDER BY seq");
        let settled: Vec<(i64,)> = settled.rows(&mut read).await?;
        unanswered.extend(waiters.extract_if(.., |waiter| {
            waiter.is_slow && waiter.deadline > now && settled.binary_search(&(waiter.seq.0,)).is_err()
        }));
    }
    while !waiters.is_empty() {
        let some: Vec<_> = waiters.drain(..waiters.len().min(RECEIPTS_PER_READ)).collect();
        let seqs: Vec<_> = some.iter().map(|waiter| waiter.seq).collect();
        let receipts: HashMap<_, _> = report::receipts(&mut read, &seqs)
            .await?
            .into_iter()
            .map(|receipt| (receipt.seq, receipt))
            .collect();
        for waiter in some {
            match receipts.get(&waiter.seq) {
                Some(receipt) if !receipt.state.is_settled() && waiter.deadline > now => {
                    unanswered.push(Waiter { is_slow: true, ..waiter })
                }
                Some(receipt) => _ = waiter.reply.send(receipt.clone()),
                None => {}
            }
        }
    }
    Ok(unanswered)
}
