//! Reads the ledger, applies each event to the gateway, and writes back how far it has come.

use std::{collections::HashMap, sync::Arc, time::Duration};

use control::{
    deliveries::known,
    receipts::removals,
    roster::cursors::{self, Reception, Report},
};
use isr::{Effect, Swept};
use ledger::{Cursor, Error, Event, Reading, Recorded, Result, StartError, events_from};
use model::{Pages, Seq};
use tokio::{task::JoinHandle, time::Instant};

use crate::{
    joining::{self, Joined},
    local_copy::LocalCopy,
    member::Member,
};

/// With no word of a new event, the ledger is read this often.
const POLL: Duration = Duration::from_millis(400);
const HEARTBEAT: Duration = Duration::from_secs(2);
const EVENTS_PER_READ: usize = 500;
/// After so many, the copy on disk is written whole, so that it stays small.
const MOST_LINES_APPENDED: usize = 1_000;
/// A large sweep begins this much later, so that the acknowledgement does not share a core with it.
const BEFORE_LARGE_SWEEP: Duration = Duration::from_millis(10);
/// A longer horizon is as good as none.
const LONGEST_HORIZON: Duration = Duration::from_secs(10 * 365 * 86_400);

/// What follows from an event on this replica, beyond what the gateway has applied.
type Reaction = Box<dyn Fn(&Event) + Send + Sync>;

pub(crate) struct Follower {
    member: Arc<Member>,
    react: Reaction,
    /// `None` on the first start.
    cursor: Option<Cursor>,
    /// The last event applied before any that could not be understood.
    understood: Cursor,
    must_join: bool,
    is_mid_step: bool,
    is_serving: bool,
    is_superseded: bool,
    /// What the copy on disk lacks, if anything.
    uncopied: Option<LocalCopy>,
    lines_appended: usize,
    /// A receipt waits for an event that has been applied. Others are acknowledged with the heartbeat.
    is_awaited: bool,
    /// For each event that is not yet swept, the bust that it counts for.
    unswept: HashMap<Seq, Seq>,
    sweep: Option<JoinHandle<Result<Vec<Swept>>>>,
    /// Counts that are not yet in the database: bust, event, pages.
    counted: Vec<(Seq, Seq, Pages)>,
    next_heartbeat: Instant,
}

impl Follower {
    /// Joins the ledger; or, if the database is away and that is safe, starts from the copy on disk.
    pub async fn start(member: Arc<Member>, react: Reaction) -> Result<Self, StartError> {
        let copy = LocalCopy::read(&member)?;
        if let Some(LocalCopy { ledger_id, cursor, horizon, blocks, .. }) = &copy {
            member.gateway.start_afresh(cursor.seq, blocks);
            member.gateway.store().horizon.declare(*horizon);
            member.following.start_at(ledger_id, cursor.seq);
        }
        let mut follower = Self {
            cursor: copy.map(|copy| copy.cursor),
            understood: Cursor::default(),
            must_join: true,
            is_mid_step: false,
            is_serving: false,
            is_superseded: false,
            uncopied: None,
            lines_appended: 0,
            is_awaited: false,
            unswept: HashMap::new(),
            sweep: None,
            counted: Vec::new(),
            next_heartbeat: Instant::now(),
            member,
            react,
        };
        match follower.member.ledger.database().migrate().await {
            Ok(()) => follower.step().await?,
            Err(StartError::DatabaseAway { cause, .. })
                if follower.cursor.is_some() && joining::never_left_roster(&follower.member)? =>
            {
                follower.member.ledger.database().health().failed(chrono::Utc::now(), &cause, None);
                tracing::warn!("starting without the database, from the tombstones on disk");
            }
            Err(error) => return Err(error),
        }
        follower.is_serving = true;
        Ok(follower)
    }

    pub async fn run(&mut self) -> Result<()> {
        let member = self.member.clone();
        let mut reached = member.ledger.subscribe();
        // A panic may have left an event half applied.
        self.must_join |= self.is_mid_step;
        loop {
            reached.mark_unchanged();
            self.is_mid_step = true;
            let stepped = self.step().await;
            self.is_mid_step = false;
            stepped?;
            tokio::select! {
                _ = reached.changed() => {}
                () = member.following.look_now.notified() => {}
                () = member.gateway.store().horizon.grown() => {}
                finished = self.finish_sweep(), if self.sweep.is_some() => finished?,
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }

    async fn step(&mut self) -> Result<()> {
        while !self.must_join && self.read().await? == EVENTS_PER_READ {}
        if self.must_join {
            self.join().await?;
        }
        if !self.unswept.is_empty() && self.sweep.is_none() {
            // The counts of a quick one share the acknowledgement's commit.
            match self.member.gateway.store().take_swept_if_quick() {
                Some(swept) => self.count(swept),
                None => self.start_sweep(),
            }
        }
        // Before the acknowledgement: a restart without the database must know these tombstones.
        if let Some(news) = &mut self.uncopied {
            let cursor = self.cursor.clone().unwrap_or_default();
            if self.lines_appended < MOST_LINES_APPENDED {
                news.append(&self.member, cursor).await?;
                self.lines_appended += 1;
            } else {
                LocalCopy::write(&self.member, cursor).await?;
                self.lines_appended = 0;
            }
            self.uncopied = None;
        }
        let horizon = &self.member.gateway.store().horizon;
        let has_news = self.is_awaited || !self.counted.is_empty() || horizon.needed() != horizon.declared();
        if !self.is_superseded && (has_news || Instant::now() >= self.next_heartbeat) {
            self.acknowledge().await?;
        }
        Ok(())
    }

    async fn join(&mut self) -> Result<()> {
        let member = &self.member;
        member.ledger.database().migrate().await.map_err(|error| match error {
            StartError::DatabaseAway { cause, .. } => {
                member.ledger.database().health().failed(chrono::Utc::now(), &cause, None);
                ledger::error::unavailable(cause).into()
            }
            other => Error::Unreadable(other.to_string()),
        })?;
        // A new replica is on the roster from the moment that it joins, with pages older than that.
        member.gateway.stop_storing();
        let Joined { ledger_id, boot, head, blocks } =
            joining::join(member, self.cursor.clone(), self.is_serving).await?;
        member.gateway.start_afresh(head.seq, &blocks);
        member.following.note_joined(&ledger_id, boot, head.seq);
        (self.cursor, self.understood) = (Some(head.clone()), head.clone());
        LocalCopy::write(member, head).await?;
        self.uncopied = None;
        joining::mark_on_roster(member, true).await?;
        (self.must_join, self.is_awaited) = (false, true);

        self.unswept.clear();
        self.counted.clear();
        self.start_sweep();
        Ok(())
    }

    /// Applies the next events, and returns how many it read.
    async fn read(&mut self) -> Result<usize> {
        let Member { gateway, following, .. } = &*self.member;
        let database = self.member.ledger.database();
        let last = self.cursor.clone().unwrap_or_default();
        let events = database.watched(events_from(&database.pool(), last.seq, EVENTS_PER_READ)).await?;
        let read = events.len();
        let mut events = events.into_iter();
        if events.next().is_none_or(|first| first.cursor != last) {
            gateway.stop_storing();
            self.must_join = true;
            return Ok(0);
        }
        let is_about_the_roster = |recorded: &Recorded| {
            recorded.reading.as_ref().is_ok_and(|reading| reading.topic() == model::Topic::Replica)
        };
        if events.as_slice().iter().any(is_about_the_roster) {
            let targets =
                database.watched(async { known::read(&mut *database.snapshot().await?).await }).await?;
            self.member.recorder.know_targets(targets);
        }
        let shares_pages = self.member.sites.all().iter().any(|site| site.settings.shared_store);
        for Recorded { cursor, reading } in events {
            // A skipped event may be a revocation, after which no remembered token counts.
            let topic = reading.as_ref().ok().map(Reading::topic);
            match reading {
                Ok(Reading::Understood(event)) => {
                    let effects = event.effects(cursor.seq);
                    gateway.apply(cursor.seq, &effects);
                    self.is_awaited |= event.is_awaited();
                    // Shared pages outlive the process, so its next start must notice a ledger without this bust.
                    if shares_pages && !effects.is_empty() {
                        self.uncopied.get_or_insert_default();
                    }
                    (self.react)(&event);
                    for effect in effects {
                        match effect {
                            Effect::Block(block) => self.uncopied.get_or_insert_default().blocks.push(block),
                            Effect::Lift { withdrawal, .. } => {
                                self.uncopied.get_or_insert_default().lifted.push(withdrawal)
                            }
                            Effect::Bust { .. } => {}
                        }
                    }
                    let counts_for =
                        event.receipt(cursor.seq).filter(|(_, site)| gateway.site(site).is_some());
                    self.unswept.extend(counts_for.map(|(bust, _)| (cursor.seq, bust)));
                }
                Ok(Reading::Skipped(_)) => {
                    gateway.apply(cursor.seq, &[]);

                    self.is_awaited = true;
                }
                Err(error) => {
                    self.halt(&format!("Event {} cannot be read ({error}). Upgrade the replica.", cursor.seq))
                }
            }
            if following.halted().is_none() {
                self.understood = cursor.clone();
            }
            following.note_applied(cursor.seq, topic);
            self.cursor = Some(cursor);
        }
        Ok(read)
    }

    /// From now on every request goes to the origin, and tombstones stay in force.
    fn halt(&self, why: &str) {
        self.member.gateway.stop_storing();
        if self.member.following.note_halted(why) {
            tracing::error!("this replica has stopped storing pages and acknowledging busts: {why}");
        }
    }

    fn start_sweep(&mut self) {
        let gateway = self.member.gateway.clone();
        let sweep = async {
            tokio::time::sleep(BEFORE_LARGE_SWEEP).await;
            Ok(tokio::task::spawn_blocking(move || gateway.store().take_swept()).await?)
        };
        self.sweep.get_or_insert_with(|| tokio::spawn(sweep));
    }

    async fn finish_sweep(&mut self) -> Result<()> {
        let Some(sweep) = &mut self.sweep else { return Ok(()) };
        let swept = sweep.await;
        self.sweep = None;
        self.count(swept??);
        Ok(())
    }

    fn count(&mut self, swept: Vec<Swept>) {
        for Swept { seq, pages } in swept {
            self.counted.extend(self.unswept.remove(&seq).map(|bust| (bust, seq, pages)));
        }
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let member = self.member.clone();
        let store = member.gateway.store();
        let ((pages, bytes), horizon) = (store.held(), store.horizon.needed());
        let report = Report {
            boot: member.following.boot(),
            applied: self.understood.clone(),
            config: member.config_digest.lock().clone(),
            horizon_ms: (horizon < LONGEST_HORIZON).then_some(horizon.as_millis() as i64),
            pages,
            bytes,
        };
        // A new boot's horizon is shorter than the last one's, and must hold before it is told.
        store.horizon.declare(horizon.min(store.horizon.declared()));
        let (id, counted) = (member.folder.replica_id.clone(), self.counted.clone());
        let reception = member.ledger.write(move |tx| {
            Box::pin(async move {
                let reception = cursors::acknowledge(tx, &id, &report).await?;
                if matches!(reception, Reception::Accepted) && !counted.is_empty() {
                    removals::count(tx.sql(), &id, &counted).await?;
                }
                Ok(reception)
            })
        });
        match reception.await? {
            Reception::Accepted => {
                if horizon != store.horizon.declared() {
                    store.horizon.declare(horizon);
                    self.uncopied.get_or_insert_default();
                }
                member.following.acknowledged.send_replace(self.understood.seq);
                if self.is_awaited || !self.counted.is_empty() {
                    member.signals.announce_progress();
                }
            }
            Reception::MustRejoin => {
                member.gateway.stop_storing();
                self.must_join = true;
            }
            Reception::Superseded => {
                self.halt("Another process runs from a copy of this data folder. Give each its own.");
                self.is_superseded = true;
            }
        }
        self.counted.clear();
        self.is_awaited = false;
        self.next_heartbeat = Instant::now() + HEARTBEAT;
        Ok(())
    }
}
