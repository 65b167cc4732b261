//! Apps on the Ultimate framework say on the bus what they invalidate, and listen for the same.
//!
//! Their messages have no id, so one replica at a time records them, under a lease. The others keep
//! what they hear for a while, and one that takes over goes on from where the last left off. If it
//! was not listening then, something may be lost, and it flushes the site.

use std::{collections::VecDeque, time::Duration};

use chrono::{TimeDelta, Utc};
use futures_util::{FutureExt, StreamExt};
use isr::limits;
use ledger::{
    Bust, Error, Ledger, Result, Tx,
    database::{millis, time},
    leases::Lease,
    tasks::{TaskName, Tasks},
};
use model::{Dependency, SiteName, Time};
use names::{Selection, Tag};
use tokio::sync::watch;

use crate::{
    bus::{Bus, Link, OURS},
    busts::{
        Recorder,
        framework::{ACTOR, expand},
    },
    outages::{self, Sighting},
    signals::Signals,
    sites::Sites,
};

const TICK: Duration = Duration::from_secs(1);
const LEASE: Duration = Duration::from_secs(4);
/// Replicas hear one message at slightly different times. A repeat does no harm, and a loss would.
const OVERLAP: TimeDelta = TimeDelta::milliseconds(250);
const KEPT_MESSAGES: usize = 10_000;

/// A message that cannot be read, or is too large for a bust, is answered with a flush.
fn selection_of(payload: &[u8]) -> Selection {
    let tags = serde_json::from_slice::<Vec<String>>(payload)
        .ok()
        .filter(|tags| tags.len() <= limits::NAMES_PER_BUST);
    let tags = tags.and_then(|tags| {
        tags.iter().map(|tag| Tag::from_bytes(tag.as_bytes()).ok()).collect::<Option<Vec<_>>>()
    });
    tags.map_or_else(Selection::whole_site, |tags| Selection { tags: expand(&tags), ..Selection::default() })
}

#[derive(Clone)]
pub struct Listener {
    pub ledger: Ledger,
    pub recorder: Recorder,
    pub signals: Signals,
    pub replica_id: String,
}

impl Listener {
    pub fn start(self, tasks: &Tasks, sites: &Sites, bus: &Bus) {
        for (site, target) in sites.targets() {
            let Some(subject) = target.ultimate_subject() else { continue };
            let lease = Lease::new(format!("listener:{site}"), &self.replica_id, LEASE);
            let state =
                (self.clone(), App { site: site.clone(), lease }, subject.to_owned(), bus.watch_link());
            tasks.spawn_with(
                TaskName::of_site("Ultimate listener", site),
                state,
                |(listener, app, subject, links)| listen_on_each_link(listener, app, subject, links),
            );
        }
    }
}

/// One site's app, and this replica's claim to record what it says.
#[derive(Clone)]
struct App {
    site: SiteName,
    lease: Lease,
}

async fn listen_on_each_link(
    listener: Listener,
    app: App,
    subject: String,
    mut links: watch::Receiver<Option<Link>>,
) -> Result<()> {
    loop {
        let link = links.borrow_and_update().clone();
        let listening = async {
            let Some(link) = link else { return std::future::pending().await };
            match hear(&listener, &app, &subject, &link).await {
                // Whoever listens next records the gap as an outage.
                Err(Interruption::Gap(cause)) => {
                    tracing::debug!(site = %app.site, cause, "listening starts over")
                }
                Err(Interruption::Fault(error)) => return Err(error),
            }
            tokio::time::sleep(TICK).await;
            Ok(())
        };
        tokio::select! {
            _ = links.changed() => {}
            listened = listening => listened?,
        }
    }
}

enum Interruption {
    /// Messages may have been missed.
    Gap(String),
    Fault(Error),
}

/// What this replica has heard, with no gap, from `since` to `until`.
#[derive(Clone)]
struct ListeningSpan {
    since: Time,
    until: Time,
    unrecorded: VecDeque<(Time, Selection)>,
}

async fn hear(
    listener: &Listener,
    app: &App,
    subject: &str,
    link: &Link,
) -> Result<std::convert::Infallible, Interruption> {
    use Interruption::{Fault, Gap};
    let mut messages =
        link.client.subscribe(subject.to_owned()).await.map_err(|error| Gap(error.to_string()))?;
    link.round_trip().await.map_err(Gap)?;
    let mut heard = ListeningSpan { since: Utc::now(), until: Utc::now(), unrecorded: VecDeque::new() };
    let mut first = None;
    loop {
        let asked_at = Utc::now();
        link.round_trip().await.map_err(Gap)?;
        let arrived =
            first.take().into_iter().chain(std::iter::from_fn(|| messages.next().now_or_never().flatten()));
        for message in arrived {
            let message: async_nats::Message = message;
            let selection = selection_of(&message.payload);
            if message.headers.is_none_or(|headers| headers.get(OURS).is_none()) && !selection.is_empty() {
                heard.unrecorded.push_back((Utc::now(), selection));
            }
        }
        heard.until = asked_at;
        if heard.unrecorded.len() > KEPT_MESSAGES {
            return Err(Gap("too much is unrecorded".to_owned()));
        }

        let (owner, app, copy) = (listener.clone(), app.clone(), heard.clone());
        match listener
            .ledger
            .write(move |tx| Box::pin(async move { record(tx, &owner, &app, copy).await }))
            .await
        {
            Ok(None) => heard.unrecorded.clear(),
            Ok(Some(recorded_until)) => heard.unrecorded.retain(|(at, _)| *at >= recorded_until - OVERLAP),
            Err(error) if error.is_outage() => {}
            Err(error) => return Err(Fault(error)),
        }
        listener.signals.nudge_courier();
        if let Ok(message) = tokio::time::timeout(TICK, messages.next()).await {
            first = Some(message.ok_or_else(|| Gap("the subscription ended".to_owned()))?);
        }
    }
}

/// Records what was heard, unless another replica holds the lease: then it returns how far that one is.
async fn record(
    tx: &mut Tx,
    listener: &Listener,
    App { site, lease }: &App,
    heard: ListeningSpan,
) -> Result<Option<Time>> {
    let id = &listener.replica_id;
    let last: Option<(String, i64)> =
        sqlx::query_as("SELECT holder, heard_until FROM listeners WHERE site = $1")
            .bind(site.as_str())
            .fetch_optional(tx.sql())
            .await?;
    if !lease.take(tx).await? {
        return Ok(Some(last.map_or(heard.since, |(_, heard_until)| time(heard_until))));
    }
    let mut busts: Vec<(Selection, &str)> = Vec::new();
    let mut new_from = heard.since;
    if let Some((holder, heard_until)) = last {
        let heard_until = time(heard_until);
        if millis(heard.since) > millis(heard_until) {
            let gap = Sighting::new(
                Dependency::Listener,
                heard_until,
                "no replica was listening to the app".to_owned(),
            );
            outages::record(
                tx,
                id,
                &Sighting { site: Some(site.clone()), ended_at: Some(heard.since), ..gap },
            )
            .await?;
            busts.push((
                Selection::whole_site(),
                "Nobody was listening to the app for a time, so a bust may have been missed.",
            ));
        } else if holder != *id {
            new_from = heard_until - OVERLAP;
        }
    }
    busts.extend(
        heard
            .unrecorded
            .into_iter()
            .filter(|(at, _)| *at >= new_from)
            .map(|(_, selection)| (selection, "Heard on the bus")),
    );
    for (selection, reason) in busts {
        listener
            .recorder
            .record(tx, &format!("{ACTOR}{site}"), Bust::purge(site, selection, reason.to_owned()))
            .await?;
    }
    sqlx::query(
        "INSERT INTO listeners (site, holder, held_until, heard_until) VALUES ($1, $2, 0, $3)
         ON CONFLICT (site) DO UPDATE SET holder = $2, heard_until = $3",
    )
    .bind(site.as_str())
    .bind(id)
    .bind(millis(heard.until))
    .execute(tx.sql())
    .await?;
    Ok(None)
}
