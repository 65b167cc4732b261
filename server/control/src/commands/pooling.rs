//! Purges that arrive together are recorded together, with one statement for each table.

use std::{collections::HashSet, sync::Arc, time::Duration};

use ledger::{Bust, Error, Ledger, QUEUE, Result, Tx, error::too_many_waiting, tasks::Tasks};
use model::{Caller, Code, Command, Problem};
use names::{Selection, UrlRule};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::repeats::{Applied, Repeat};
use crate::{busts::Recorder, receipts::waiting::Waiting};

const MOST_ORDERS: usize = 256;
/// So many names keep a job well within the writer's deadline.
const MOST_NAMES: usize = 20_000;
/// While visitors keep the gateway this busy, a stream of purges is recorded only this often. Much of a
/// round's cost is the same for one purge as for a hundred, and that time goes to hits instead.
const BUSY_REQUESTS_A_SECOND: f64 = 10_000.0;
const ROUND_WHILE_BUSY: Duration = Duration::from_millis(100);

/// A bust or flush that a caller has asked for.
#[derive(Clone)]
pub(crate) struct Order {
    pub caller: Caller,
    pub command: Command,
    pub repeat: Option<Repeat>,
    /// The stored pages that link to its URLs, for a cache that has to be told each one.
    pub linking: Vec<UrlRule>,
}

impl Order {
    pub fn names(&self) -> usize {
        if let Command::Bust(bust) = &self.command {
            bust.tags.len() + bust.urls.len() + bust.prefixes.len()
        } else {
            0
        }
    }
}

/// `None` if the order repeats a key of its own round, and so must wait for the next.
type Reply = oneshot::Sender<Result<Option<Applied>, Problem>>;

pub struct Pool(mpsc::Sender<(Order, Reply)>);

/// Records what gathers in a pool.
struct Rounds {
    queue: mpsc::Receiver<(Order, Reply)>,
    ledger: Ledger,
    recorder: Recorder,
    waiting: Arc<Waiting>,
    requests_served: Box<dyn Fn() -> u64 + Send>,
}

impl Pool {
    /// `requests_served` counts what visitors have asked of this process.
    pub fn start(
        tasks: &Tasks,
        ledger: Ledger,
        recorder: Recorder,
        waiting: Arc<Waiting>,
        requests_served: impl Fn() -> u64 + Send + 'static,
    ) -> Self {
        let (orders, queue) = mpsc::channel(QUEUE);
        let rounds = Rounds { queue, ledger, recorder, waiting, requests_served: Box::new(requests_served) };
        tasks.spawn_keeping("bust recording", rounds, |mut rounds| async move {
            run(&mut rounds).await;
            Ok(())
        });
        Self(orders)
    }

    pub(crate) async fn record(&self, order: Order) -> Result<Applied> {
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

async fn run(Rounds { queue, ledger, recorder, waiting, requests_served }: &mut Rounds) {
    let (mut last_round, mut served) = (Instant::now(), 0);
    while let Some(first) = queue.recv().await {
        let requests = requests_served() - served;
        let is_busy = requests as f64 > BUSY_REQUESTS_A_SECOND * last_round.elapsed().as_secs_f64();
        // One caller alone, who waits for each answer, is never held back.
        if is_busy && queue.len() < MOST_ORDERS && (!queue.is_empty() || waiting.is_anyone()) {
            tokio::time::sleep_until(last_round + ROUND_WHILE_BUSY).await;
        }
        (last_round, served) = (Instant::now(), requests_served());

        let (mut names, mut round) = (first.0.names(), vec![first]);
        while round.len() < MOST_ORDERS
            && names < MOST_NAMES
            && let Ok(next) = queue.try_recv()
        {
            names += next.0.names();
            round.push(next);
        }
        let (recorder, (orders, mut replies)) =
            (recorder.clone(), round.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
        match ledger
            .write(move |tx| Box::pin(async move { apply_busts(&recorder, tx, orders).await }))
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

/// Each order has its own outcome. `None` is for one that repeats the key of an earlier one.
async fn apply_busts(
    recorder: &Recorder,
    tx: &mut Tx,
    orders: Vec<Order>,
) -> Result<Vec<Result<Option<Applied>, Problem>>> {
    let (mut outcomes, mut busts, mut new, mut keys) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for Order { caller, command, repeat, linking } in orders {
        let planned = async {
            if let Some(repeat) = &repeat {
                if !keys.insert((repeat.actor.clone(), repeat.key.clone())) {
                    return Ok(None);
                }
                if let Some(first) = repeat.first_outcome(tx.sql()).await? {
                    return Ok(Some(first));
                }
            }
            let also =
                (!linking.is_empty()).then(|| Arc::new(Selection { urls: linking, ..Selection::default() }));
            busts.push((
                caller.actor.clone(),
                Bust { also, ..recorder.plan(tx.sql(), &caller, &command).await?.bust },
            ));
            new.push((outcomes.len(), repeat));
            Ok(None)
        };
        match planned.await {
            Ok(outcome) => outcomes.push(Ok(outcome)),
            Err(Error::Refused(problem)) => outcomes.push(Err(problem)),
            Err(error) => return Err(error),
        }
    }
    for (seq, (index, repeat)) in recorder.record_all(tx, busts).await?.into_iter().zip(new) {
        if let Some(repeat) = repeat {
            repeat.keep(tx, &Applied::Bust(seq)).await?;
        }
        outcomes[index] = Ok(Some(Applied::Bust(seq)));
    }
    Ok(outcomes)
}
