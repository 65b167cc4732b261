//! Purges that arrive together are recorded together, with one statement for each table.

use std::{sync::Arc, time::Duration};

use model::{Code, Problem};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use crate::{
    Control, Result,
    commands::{Applied, Order},
    error::too_many_waiting,
    ledger::QUEUE,
};

const MOST_ORDERS: usize = 256;
/// So many names keep a job well within the writer's deadline.
const MOST_NAMES: usize = 20_000;
/// While visitors keep the gateway this busy, a stream of purges is recorded only this often. Much of a
/// round's cost is the same for one purge as for a hundred, and that time goes to hits instead.
const BUSY_REQUESTS_A_SECOND: f64 = 10_000.0;
const ROUND_WHILE_BUSY: Duration = Duration::from_millis(100);

/// `None` if the order repeats a key of its own round, and so must wait for the next.
type Reply = oneshot::Sender<Result<Option<Applied>, Problem>>;

pub(crate) struct Pool(mpsc::Sender<(Order, Reply)>);
pub(crate) struct Orders(mpsc::Receiver<(Order, Reply)>);

pub(crate) fn new() -> (Pool, Orders) {
    let (pool, orders) = mpsc::channel(QUEUE);
    (Pool(pool), Orders(orders))
}

impl Pool {
    pub async fn record(&self, order: Order) -> Result<Applied> {
        loop {
            let (reply, replied) = oneshot::channel();
            self.0.try_send((order.clone(), reply)).map_err(|_| too_many_waiting())?;
            let stopped = |_| {
                Code::OutcomeUnknown
                    .because("The server is stopping.", "Repeat it with the same Idempotency-Key.")
            };
            if let Some(applied) = replied.await.map_err(stopped)?? {
                return Ok(applied);
            }
        }
    }
}

pub(crate) async fn run(control: Arc<Control>, Orders(queue): &mut Orders) {
    let (mut last_round, mut served) = (Instant::now(), 0);
    while let Some(first) = queue.recv().await {
        let requests = control.gateway.requests() - served;
        let is_busy = requests as f64 > BUSY_REQUESTS_A_SECOND * last_round.elapsed().as_secs_f64();
        // One caller alone, who waits for each answer, is never held back.
        if is_busy && queue.len() < MOST_ORDERS && (!queue.is_empty() || control.waiting.is_anyone()) {
            tokio::time::sleep_until(last_round + ROUND_WHILE_BUSY).await;
        }
        (last_round, served) = (Instant::now(), control.gateway.requests());

        let (mut names, mut round) = (first.0.names(), vec![first]);
        while round.len() < MOST_ORDERS
            && names < MOST_NAMES
            && let Ok(next) = queue.try_recv()
        {
            names += next.0.names();
            round.push(next);
        }
        let (owner, (orders, mut replies)) =
            (control.clone(), round.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
        match control
            .ledger
            .write(move |tx| Box::pin(async move { owner.apply_busts(tx, orders).await }))
            .await
            .map_err(Problem::from)
        {
            Ok(outcomes) => {
                replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| _ = reply.send(outcome))
            }
            Err(problem) => {
                // Those who wait behind would each sit out the same timeout.
                if problem.code == Code::Unavailable {
                    replies.extend(std::iter::from_fn(|| queue.try_recv().ok()).map(|(_, reply)| reply));
                }
                replies.into_iter().for_each(|reply| _ = reply.send(Err(problem.clone())));
            }
        }
    }
}
