//! NATS: it says that the ledger has grown, and carries questions to other replicas' stores.
//!
//! Nothing depends on a message arriving. The client would queue without limit while it is
//! disconnected, so a link that fails a round trip is dropped whole, and a new one is made.

mod nats;

use std::{sync::Arc, time::Duration};

use async_nats::{Client, RequestErrorKind};
use bytes::Bytes;
use chrono::Utc;
use futures_util::StreamExt;
use isr::{Health, Impact, cause_chain};
use ledger::{Ledger, tasks::Tasks};
use tokio::{
    sync::{Semaphore, watch},
    time::timeout,
};

pub use nats::{Nats, NatsServers};

use crate::{
    following::Following,
    questions::{self, OwnStore},
    signals::Signals,
};

const BOOT_WAIT: Duration = Duration::from_secs(3);
const ROUND_TRIP: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(1);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(500);
const QUESTIONS_AT_ONCE: usize = 32;
/// Marks our own messages to an app, which it ignores and we must not record again.
pub(crate) const OURS: &str = "Purgeboard";

pub struct Bus {
    nats: Nats,
    pub health: Arc<Health>,
    /// `None` while NATS is away.
    link: watch::Sender<Option<Link>>,
}

/// One connection.
#[derive(Clone)]
pub struct Link {
    pub client: Client,
    /// `purgeboard.` and the ledger's id.
    prefix: String,
}

impl Link {
    fn subject(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    /// Once this returns, the server has all that was sent, and the client all that came before.
    pub async fn round_trip(&self) -> Result<(), String> {
        // Nobody subscribes to it, so the server itself answers.
        match timeout(ROUND_TRIP, self.client.request(self.subject("ping"), Bytes::new())).await {
            Ok(Err(error)) if error.kind() != RequestErrorKind::NoResponders => {
                Err(format!("the connection was lost: {}", cause_chain(&error)))
            }
            Ok(_) => Ok(()),
            Err(_) => Err(format!("no answer within {} s", ROUND_TRIP.as_secs())),
        }
    }
}

impl Bus {
    pub fn new(nats: Nats) -> Self {
        let health = Arc::new(Health::new("the bus".to_owned(), Impact::Degraded));
        Self { nats, health, link: watch::Sender::default() }
    }

    pub fn link(&self) -> Option<Link> {
        self.link.borrow().clone()
    }

    pub fn watch_link(&self) -> watch::Receiver<Option<Link>> {
        self.link.subscribe()
    }

    /// Whether any other replica has seen this one attested as stopped. Only those that have, answer.
    pub async fn knows_as_attested(&self, replica_id: &str) -> bool {
        let Some(link) = self.link() else { return false };
        let call = link.client.request(link.subject("attested"), replica_id.to_owned().into());
        matches!(timeout(PING_INTERVAL, call).await, Ok(Ok(_)))
    }

    /// `None` if the replica does not answer in time, and at once if NATS is away.
    pub async fn ask(&self, replica_id: &str, question: Bytes, within: Duration) -> Option<Bytes> {
        let link = self.link()?;
        let answer =
            timeout(within, link.client.request(link.subject(&format!("ask.{replica_id}")), question)).await;
        Some(answer.ok()?.ok()?.payload)
    }
}

/// What this replica says and hears on the bus.
pub struct Conversation {
    pub bus: Arc<Bus>,
    pub ledger: Ledger,
    pub following: Arc<Following>,
    pub signals: Signals,
    pub own_store: Arc<dyn OwnStore>,
    pub replica_id: String,
    pub replica_name: String,
}

impl Conversation {
    /// Returns once the bus is joined, has refused, or has had 3 s. It keeps trying in the background.
    pub async fn start(self, tasks: &Tasks) {
        let mut link = self.bus.watch_link();
        tasks.spawn_with("bus", Arc::new(self), stay_connected);
        let _ = timeout(BOOT_WAIT, link.changed()).await;
    }
}

async fn stay_connected(own: Arc<Conversation>) -> ledger::Result<()> {
    let bus = &own.bus;
    let mut is_first = true;
    loop {
        let Err(cause) = converse(&own, bus).await;
        let was_linked = bus.link.send_replace(None).is_some();
        let advice = "check --nats and that the server runs; until then, busts arrive through the database";
        let is_at_boot = std::mem::take(&mut is_first) && !was_linked;
        bus.health.failed(Utc::now(), &if is_at_boot { format!("{cause} ({advice})") } else { cause }, None);
        tokio::time::sleep(RECONNECT_INTERVAL).await;
    }
}

async fn converse(own: &Conversation, bus: &Bus) -> Result<std::convert::Infallible, String> {
    let (client, broken) = bus.nats.connect(&own.replica_name).await?;
    let link = Link { client, prefix: format!("purgeboard.{}", own.following.ledger_id()) };
    let subscribe = async |name: &str| {
        link.client.subscribe(link.subject(name)).await.map_err(|error| cause_chain(&error))
    };
    let (mut reached, mut progressed) = (subscribe("reached").await?, subscribe("progress").await?);
    let mut roll_calls = subscribe("attested").await?;
    let mut questions = subscribe(&format!("ask.{}", own.replica_id)).await?;
    link.round_trip().await?;
    bus.link.send_replace(Some(link.clone()));

    let ping = async {
        loop {
            bus.health.succeeded(Utc::now);
            tokio::time::sleep(PING_INTERVAL).await;
            if let Err(cause) = link.round_trip().await {
                return cause;
            }
        }
    };
    let tell = async {
        let (mut head, mut progress) = (own.ledger.subscribe(), own.signals.own_progress());
        loop {
            let (name, payload) = tokio::select! {
                _ = head.changed() => ("reached", head.borrow_and_update().to_string()),
                _ = progress.changed() => ("progress", String::new()),
            };
            if let Err(error) = link.client.publish(link.subject(name), payload.into()).await {
                return cause_chain(&error);
            }
        }
    };
    let listen = async {
        let turns = Arc::new(Semaphore::new(QUESTIONS_AT_ONCE));
        loop {
            tokio::select! {
                Some(_) = reached.next() => own.following.look_now.notify_one(),
                Some(_) = progressed.next() => own.signals.hear_of_progress(),
                Some(call) = roll_calls.next() => {
                    let is_attested = str::from_utf8(&call.payload).is_ok_and(|id| own.following.attested.lock().contains(id));
                    if let Some(reply) = call.reply.filter(|_| is_attested) {
                        let _ = link.client.publish(reply, Bytes::new()).await;
                    }
                }
                Some(question) = questions.next() => {
                    let (Some(reply), Ok(turn)) = (question.reply, turns.clone().try_acquire_owned()) else { continue };
                    let (store, client) = (own.own_store.clone(), link.client.clone());
                    tokio::spawn(async move {
                        let most_bytes = client.server_info().max_payload;
                        if let Some(answer) = questions::answer(&*store, &question.payload, most_bytes).await {
                            let _ = timeout(ROUND_TRIP, client.publish(reply, answer)).await;
                        }
                        drop(turn);
                    });
                }
                else => return "the connection was closed".to_owned(),
            }
        }
    };
    Err(tokio::select! {
        cause = broken => cause,
        cause = ping => cause,
        cause = tell => cause,
        cause = listen => cause,
    })
}

#[async_trait::async_trait]
impl drivers::Bus for Bus {
    async fn publish(&self, subject: &str, message: &str) -> Result<(), String> {
        let link = self.link().ok_or("the bus is away")?;
        let mut headers = async_nats::HeaderMap::new();
        headers.insert(OURS, "1");
        let sent = link.client.publish_with_headers(subject.to_owned(), headers, message.to_owned().into());
        let sent = timeout(PING_INTERVAL, sent).await.map_err(|_| "the bus is busy")?;
        sent.map_err(|error| error.to_string())?;
        link.round_trip().await
    }
}
