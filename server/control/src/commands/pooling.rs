//! Purges that arrive together are recorded together, with one statement for each table.

use std::{collections::HashSet, sync::Arc, time::Duration};

use ledger::{Bust, Error, Ledger, QUEUE, Result, Tx, error::too_many_waiting, tasks::Tasks};
use model::{Caller, Code, Command, Problem};
use names::{Selection, UrlRule};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::repeats::{self, Applied, Repeat};
use crate::{busts::Recorder, receipts::waiting::Waiting};

const MOST_ORDERS: usize = 256;
/// So many names keep a job well within the writer's deadline.
const MOST_NAMES: usize = 20_000;
/// While visitors keep the gateway this busy, a stream of purges is recorded only this often. Much of a
/// round's cost is the same for one purge as for a hundred, and that time goes to hits instead.
const BUSY_REQUESTS_A_SECOND: f64 = 10_000.0;
const ROUND_WHILE_BUSY: Duration = Duration::from_millis(100);

/// A bust or flush that a caller has asked for.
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

enum Fate {
    Applied(Applied),
    /// It repeats a key of its own round, and so must wait for the next.
    HandedBack(Box<Order>),
}

type Reply = oneshot::Sender<Result<Fate, Problem>>;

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

    pub(crate) async fn record(&self, mut order: Order) -> Result<Applied> {
        loop {
            let (reply, replied) = oneshot::channel();
            self.0.try_send((order, reply)).map_err(|_| too_many_waiting())?;
            let stopped = |_| {
                Code::OutcomeUnknown
                    .because("The server is stopping.", "Repeat it with the same Idempotency-Key.")
            };
            match replied.await.map_err(stopped)?? {
                Fate::Applied(applied) => return Ok(applied),
                Fate::HandedBack(same) => order = *same,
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

async fn apply_busts(
    recorder: &Recorder,
    tx: &mut Tx,
    orders: Vec<Order>,
) -> Result<Vec<Result<Fate, Problem>>> {
    let (mut fates, mut busts, mut new, mut keys) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for order in orders {
        let fate = async {
            if order
                .repeat
                .as_ref()
                .is_some_and(|repeat| !keys.insert((repeat.actor.clone(), repeat.key.clone())))
            {
                return Ok(Fate::HandedBack(Box::new(order)));
            }
            let Order { caller, command, repeat, linking } = order;
            if let Some(first) = repeats::first_outcome(tx.sql(), repeat.as_ref()).await? {
                return Ok(Fate::Applied(first));
            }
            let also =
                (!linking.is_empty()).then(|| Arc::new(Selection { urls: linking, ..Selection::default() }));
            let bust = Bust { also, ..recorder.plan(tx.sql(), &caller, &command).await?.bust };
            busts.push((caller.actor, bust));
            new.push((fates.len(), repeat));
            // Until its bust has a `seq`.
            Ok(Fate::Applied(Applied::Done))
        };
        match fate.await {
            Ok(fate) => fates.push(Ok(fate)),
            Err(Error::Refused(problem)) => fates.push(Err(problem)),
            Err(error) => return Err(error),
        }
    }
    for (seq, (index, repeat)) in recorder.record_all(tx, busts).await?.into_iter().zip(new) {
        fates[index] = Ok(Fate::Applied(repeats::keep(tx, repeat, Applied::Bust(seq)).await?));
    }
    Ok(fates)
}
