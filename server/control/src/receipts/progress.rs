//! How far a bust has come, and every way in which that changes. Nothing here reads a clock or a database.
//!
//! Layers clear from the inside out: hook, other upstream targets, replicas, edges.
//!
//! ```text
//!            the layers inside     a whole round       the second
//!   Early ──── have cleared ───▶ Due ── is sent ──▶ Repeat ── purge ──▶ Done
//!     ▲                                                                  │
//!     └────────────────── a layer inside clears again ───────────────────┘
//! ```

#[cfg(test)]
mod properties;

use std::time::Duration;

use chrono::{DurationRound, TimeDelta};
use model::{Finding, ReceiptState, Seq, Time};

/// An outer layer waits this long for a late inner one. After it, an unsettled receipt is `partial`.
pub const LATE_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Progress {
    /// The event that replicas must reach: the bust, or the last that an upstream target caused.
    pub fence: Moment,
    pub late_at: Time,
    /// When every upstream target had answered, and every replica had reached the fence.
    pub inner_cleared_at: Option<Time>,
    /// When nothing was waited for any more.
    pub settled_at: Option<Time>,
    /// What the last probes found, if it was either way.
    pub verdict: Option<Verdict>,
    pub deliveries: Vec<Delivery>,
}

/// A place in the ledger, and its time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Moment {
    pub seq: Seq,
    pub at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Verified,
    StillServed,
}

/// In the order in which they clear. The replicas come between the last two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ring {
    Hook,
    Upstream,
    Edge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// A layer inside has not cleared. It is sent once that is late, but this does not count.
    Early,
    /// A round that begins now counts.
    Due,
    /// It has acknowledged. A second purge follows, for answers that were on their way during the first.
    Repeat,
    Done,
    /// The hook waits until the page has been learned, since it unpublishes it. If that takes too long it is sent.
    Held,
}

/// How far the current round is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sent {
    /// So many of its plan's items.
    Items(usize),
    /// All of them, and the target needs until the next try to carry them out.
    Clearing,
}

/// Why a delivery ended without its last round.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Waiver {
    /// With a note that names who decided so.
    GivenUp(String),
    /// The hook has taken a later message that undoes this one.
    Overtaken,
}

impl Waiver {
    pub fn note(&self) -> &str {
        match self {
            Self::GivenUp(note) => note,
            Self::Overtaken => "Not delivered: a later message has overtaken it.",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Delivery {
    pub target: String,
    pub ring: Ring,
    pub stage: Stage,
    /// Raised whenever it starts over, so that a call under way does not count.
    pub round: i64,
    pub sent: Sent,
    pub attempts: i64,
    pub calls: i64,
    pub failures: i64,
    /// It is not tried again until an operator says so.
    pub is_refused: bool,
    pub last_error: Option<String>,
    pub next_try_at: Option<Time>,
    pub acknowledged_at: Option<Time>,
    pub waiver: Option<Waiver>,
}

/// What a driver says of a plan.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Timing {
    /// From its last call until it has taken effect.
    pub clearing: Duration,
    pub second_purge_after: Option<Duration>,
}

#[derive(Debug, Clone)]
pub(crate) enum Step {
    /// Every replica on the roster has reached the fence, or can hold nothing from before it.
    ReplicasReached,
    /// One more has reached it, and others have not.
    ReplicaCaughtUp,
    /// Whatever refused is tried again. So is what was given up, unless only one target is meant.
    Retry {
        only: Option<String>,
    },
    /// `is_whole` if every edge was asked.
    Probed {
        worst: Finding,
        is_whole: bool,
    },
    /// The event here has added URLs to it, which the replicas and edges must clear too.
    Widened(Seq),
    /// The event here names more pages. Every layer but the hook clears again, and what was confirmed stays so.
    Traced(Seq),
    /// The hook need not wait any longer.
    Learned,
    Delivery(String, Happened),
}

#[derive(Debug, Clone)]
pub(crate) enum Happened {
    /// Its plan was only made now, so no count of items holds for it.
    Planned,
    CallBegan,
    /// `sent` counts the round's items so far. `last` is there if those are all.
    CallSucceeded {
        round: i64,
        sent: usize,
        last: Option<Timing>,
    },
    /// The time that the target needed is over.
    Cleared {
        round: i64,
        timing: Timing,
    },
    /// With no `retry_at`, trying again would not help.
    Failed {
        round: i64,
        cause: String,
        retry_at: Option<Time>,
    },
    Waived(Waiver),
}

/// What a step puts into the ledger. One that moves the fence comes first, and takes the step's `seq`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// Replicas void the bust's pages again, since they may have refilled from this target.
    UpstreamCleared(String),
    /// Replicas acknowledge again, so that the receipt shows each one.
    UpstreamSkipped(String),
    /// The replicas' acknowledgements no longer count.
    Reopened,
    Confirmed,
    LeftIncomplete,
}

impl Delivery {
    fn new(target: String, ring: Ring) -> Self {
        Self {
            target,
            ring,
            stage: Stage::Early,
            round: 0,
            sent: Sent::Items(0),
            attempts: 0,
            calls: 0,
            failures: 0,
            is_refused: false,
            last_error: None,
            next_try_at: None,
            acknowledged_at: None,
            waiver: None,
        }
    }

    pub fn step(&self, happened: Happened) -> Step {
        Step::Delivery(self.target.clone(), happened)
    }

    /// For a cause that trying again would not mend.
    pub fn refused(&self, cause: &str) -> Step {
        self.step(Happened::Failed { round: self.round, cause: cause.to_owned(), retry_at: None })
    }

    fn is_awaited(&self) -> bool {
        self.acknowledged_at.is_none() && self.waiver.is_none()
    }

    pub fn is_given_up(&self) -> bool {
        matches!(self.waiver, Some(Waiver::GivenUp(_)))
    }

    /// As if it had never been sent.
    fn start_anew(&mut self, now: Time) {
        (self.waiver, self.acknowledged_at, self.failures) = (None, None, 0);
        self.start_over(Stage::Early, Some(now + LATE_AFTER));
    }

    fn start_over(&mut self, stage: Stage, next_try_at: Option<Time>) {
        (self.stage, self.next_try_at, self.sent) = (stage, next_try_at, Sent::Items(0));
        (self.round, self.is_refused) = (self.round + 1, false);
    }
}

impl Progress {
    pub fn begin(bust: Moment, targets: impl IntoIterator<Item = (String, Ring)>) -> Self {
        let mut progress = Self {
            fence: bust,
            late_at: bust.at + LATE_AFTER,
            inner_cleared_at: None,
            settled_at: None,
            verdict: None,
            deliveries: targets.into_iter().map(|(target, ring)| Delivery::new(target, ring)).collect(),
        };
        progress.deliveries.iter_mut().for_each(|delivery| delivery.next_try_at = Some(bust.at + LATE_AFTER));
        progress.make_due(bust.at);
        progress
    }

    /// Call it before the first step.
    pub fn hold_hook(&mut self, until: Time) {
        let hooks = self.deliveries.iter_mut().filter(|delivery| delivery.ring == Ring::Hook);
        hooks.for_each(|hook| hook.start_over(Stage::Held, Some(until)));
    }

    pub fn state(&self, now: Time) -> ReceiptState {
        match (self.settled_at, self.verdict) {
            (None, _) if self.late_at <= now => ReceiptState::Partial,
            (None, _) => ReceiptState::Pending,
            (_, Some(Verdict::StillServed)) => ReceiptState::StillServed,
            _ if self.is_incomplete() => ReceiptState::Incomplete,
            (_, Some(Verdict::Verified)) => ReceiptState::Verified,
            (_, None) => ReceiptState::Confirmed,
        }
    }

    /// A target was given up, if only for its second purge.
    pub fn is_incomplete(&self) -> bool {
        self.deliveries.iter().any(Delivery::is_given_up)
    }

    pub fn confirmed_at(&self) -> Option<Time> {
        self.settled_at.filter(|_| !self.is_incomplete())
    }

    /// How many targets in these rings have yet to acknowledge.
    pub fn awaited(&self, rings: impl std::ops::RangeBounds<Ring>) -> usize {
        self.deliveries
            .iter()
            .filter(|delivery| rings.contains(&delivery.ring) && delivery.is_awaited())
            .count()
    }

    /// Nothing more happens unless an operator acts.
    pub fn is_quiet(&self) -> bool {
        self.settled_at.is_some()
            && self.inner_cleared_at.is_some()
            && self.deliveries.iter().all(|delivery| delivery.next_try_at.is_none())
    }

    /// No layer has anything left to do, second purges included.
    fn is_at_rest(&self) -> bool {
        self.inner_cleared_at.is_some()
            && self.deliveries.iter().all(|delivery| delivery.stage == Stage::Done && !delivery.is_given_up())
    }

    /// `now` has the `seq` that the ledger's next event will get.
    pub fn step(&mut self, step: &Step, now: Moment) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        match step {
            Step::ReplicasReached if self.awaited(..Ring::Edge) == 0 => {
                self.inner_cleared_at.get_or_insert(now.at);
            }
            Step::ReplicasReached | Step::ReplicaCaughtUp => {
                // An edge that was purged without waiting may have refilled from that replica since.
                let purged = self.edges().filter(|edge| edge.stage == Stage::Early && edge.attempts > 0);
                purged.for_each(|edge| edge.start_over(Stage::Early, Some(now.at)));
            }
            Step::Retry { only } => outcomes.extend(self.retry(only.as_deref(), now.at)),
            Step::Probed { worst: Finding::StillServed, .. } => self.verdict = Some(Verdict::StillServed),
            Step::Probed { worst: Finding::Gone, is_whole } => {
                self.verdict = (*is_whole && self.is_at_rest()).then_some(Verdict::Verified);
            }
            Step::Probed { worst: Finding::Unknown, .. } => self.doubt(),
            Step::Widened(seq) => {
                (self.fence, self.late_at) = (Moment { seq: *seq, at: now.at }, now.at + LATE_AFTER);
                (self.inner_cleared_at, self.settled_at) = (None, None);
                self.edges().for_each(|edge| edge.start_anew(now.at));
                self.doubt();
                outcomes.push(Outcome::Reopened);
            }
            Step::Traced(seq) => {
                self.fence = Moment { seq: *seq, at: now.at };
                let caches = self
                    .deliveries
                    .iter_mut()
                    .filter(|each| each.ring == Ring::Upstream && each.waiver.is_none());
                caches.for_each(|cache| cache.start_over(Stage::Early, Some(now.at + LATE_AFTER)));
                self.wait_for_replicas_again(now.at);
                self.doubt();
            }
            Step::Learned => {
                let held = self.deliveries.iter_mut().filter(|delivery| delivery.stage == Stage::Held);
                held.for_each(|hook| hook.start_over(Stage::Early, None));
            }
            Step::Delivery(target, happened) => {
                let index = self.deliveries.iter().position(|delivery| delivery.target == *target);
                outcomes.extend(index.and_then(|index| self.note(index, happened, now)));
            }
        }
        self.make_due(now.at);
        if self.settled_at.is_none() && self.inner_cleared_at.is_some() && self.awaited(..) == 0 {
            self.settled_at = Some(now.at);
            outcomes.push(if self.is_incomplete() { Outcome::LeftIncomplete } else { Outcome::Confirmed });
        }
        outcomes
    }

    /// Old content that was found stays found until a probe sees it gone.
    fn doubt(&mut self) {
        self.verdict.take_if(|verdict| *verdict == Verdict::Verified);
    }

    fn edges(&mut self) -> impl Iterator<Item = &mut Delivery> {
        self.deliveries.iter_mut().filter(|delivery| delivery.ring == Ring::Edge && delivery.waiver.is_none())
    }

    /// Starts the round that counts, for each delivery whose inner layers have cleared.
    fn make_due(&mut self, now: Time) {
        let (has_hook_answered, have_replicas) =
            (self.awaited(..=Ring::Hook) == 0, self.inner_cleared_at.is_some());
        for delivery in self.deliveries.iter_mut().filter(|delivery| delivery.stage == Stage::Early) {
            let is_due = match delivery.ring {
                Ring::Hook => true,
                Ring::Upstream => has_hook_answered,
                Ring::Edge => have_replicas,
            };
            if is_due {
                delivery.start_over(Stage::Due, Some(now));
            }
        }
    }

    fn note(&mut self, index: usize, happened: &Happened, now: Moment) -> Option<Outcome> {
        let delivery = &mut self.deliveries[index];
        match happened {
            Happened::Planned => delivery.sent = Sent::Items(0),
            Happened::CallBegan => {
                delivery.attempts += 1;
                if delivery.stage == Stage::Held {
                    delivery.stage = Stage::Due;
                }
            }
            Happened::CallSucceeded { round, sent, last } => {
                (delivery.calls, delivery.failures) = (delivery.calls + 1, 0);
                match last {
                    _ if *round != delivery.round => {}
                    None => delivery.sent = Sent::Items(*sent),
                    Some(timing) if timing.clearing.is_zero() => return self.end_round(index, timing, now),
                    Some(timing) => {
                        (delivery.sent, delivery.next_try_at) =
                            (Sent::Clearing, Some(now.at + timing.clearing));
                    }
                }
            }
            Happened::Cleared { round, timing }
                if *round == delivery.round && delivery.sent == Sent::Clearing =>
            {
                return self.end_round(index, timing, now);
            }
            Happened::Failed { round, cause, retry_at } if *round == delivery.round => {
                (delivery.failures, delivery.last_error) = (delivery.failures + 1, Some(cause.clone()));
                (delivery.is_refused, delivery.next_try_at) = (retry_at.is_none(), *retry_at);
                self.late_at = self.late_at.min(now.at);
            }
            Happened::Waived(waiver) if delivery.stage != Stage::Done => {
                let holds_up_replicas = delivery.is_awaited() && delivery.ring != Ring::Edge;
                delivery.start_over(Stage::Done, None);
                delivery.waiver = Some(waiver.clone());
                if holds_up_replicas {
                    // Its time stays, since this event voids nothing.
                    self.fence.seq = now.seq;
                    return Some(Outcome::UpstreamSkipped(delivery.target.clone()));
                }
            }
            Happened::Cleared { .. } | Happened::Failed { .. } | Happened::Waived(_) => {}
        }
        None
    }

    fn end_round(&mut self, index: usize, timing: &Timing, now: Moment) -> Option<Outcome> {
        let second_purge_at = timing.second_purge_after.and_then(|delay| on_a_whole_second(now.at, delay));
        let (stage, ring) = (self.deliveries[index].stage, self.deliveries[index].ring);
        if (stage, ring) == (Stage::Due, Ring::Edge) {
            // Another edge may stand in front of this one. One that is failing is tried again anyway.
            for edge in self.edges().filter(|edge| matches!(edge.stage, Stage::Repeat | Stage::Done)) {
                let next_try_at =
                    if edge.failures > 0 { edge.next_try_at } else { second_purge_at.or(Some(now.at)) };
                edge.start_over(Stage::Repeat, next_try_at);
                edge.is_refused = next_try_at.is_none();
            }
        }
        let delivery = &mut self.deliveries[index];
        match stage {
            Stage::Early => delivery.start_over(Stage::Early, None),
            Stage::Due if second_purge_at.is_some() => delivery.start_over(Stage::Repeat, second_purge_at),
            _ => delivery.start_over(Stage::Done, None),
        }
        if stage == Stage::Due {
            delivery.acknowledged_at.get_or_insert(now.at);
        }
        if ring == Ring::Edge {
            return None;
        }
        let cleared = Outcome::UpstreamCleared(delivery.target.clone());
        self.fence = now;
        self.wait_for_replicas_again(now.at);
        Some(cleared)
    }

    fn wait_for_replicas_again(&mut self, now: Time) {
        if self.inner_cleared_at.take().is_some() {
            self.edges().for_each(|edge| edge.start_over(Stage::Early, Some(now + LATE_AFTER)));
            self.doubt();
        }
    }

    fn retry(&mut self, only: Option<&str>, now: Time) -> Option<Outcome> {
        let is_meant = |delivery: &Delivery| only.is_none_or(|target| target == delivery.target);
        for delivery in
            self.deliveries.iter_mut().filter(|delivery| delivery.is_refused && is_meant(delivery))
        {
            (delivery.is_refused, delivery.failures, delivery.next_try_at) = (false, 0, Some(now));
            if delivery.sent == Sent::Clearing {
                delivery.sent = Sent::Items(0);
            }
        }
        let given_up = self.deliveries.iter().filter(|delivery| only.is_none() && delivery.is_given_up());
        let innermost = given_up.map(|delivery| delivery.ring).min()?;
        // What lies outside it has to follow it again.
        let anew = self.deliveries.iter_mut().filter(|each| each.is_given_up() || each.ring > innermost);
        anew.for_each(|delivery| delivery.start_anew(now));
        self.settled_at = None;
        self.inner_cleared_at.take_if(|_| innermost != Ring::Edge);
        (innermost != Ring::Edge).then_some(Outcome::Reopened)
    }
}

/// Rounded up, so that the second purges of several busts share a call.
fn on_a_whole_second(now: Time, delay: Duration) -> Option<Time> {
    now.checked_add_signed(TimeDelta::from_std(delay).ok()?)?.duration_round_up(TimeDelta::seconds(1)).ok()
}
