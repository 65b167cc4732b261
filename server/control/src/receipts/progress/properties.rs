//! Promises 3 and 4, over random orders of acknowledgements, failures, retries, reloads and restarts.
//!
//! The model is a chain of caches, each of which is clean or holds the old page. A purge cleans one, and
//! it at once refills from the layer inside it: the worst that visitors could do.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;

const TARGETS: [(&str, Ring); 4] =
    [("hook", Ring::Hook), ("cache", Ring::Upstream), ("shield", Ring::Edge), ("cdn", Ring::Edge)];
const REPLICAS: usize = 2;
const ITEMS: usize = 2;

#[derive(Debug, Clone, Copy)]
enum Act {
    /// The target acts on a call as it begins, and its answer comes later.
    Call(usize),
    Answer(usize),
    Fail(usize, bool),
    /// The replica that made the call dies before it records the answer.
    Restart(usize),
    /// No replica has the target in its config any more.
    Reload(usize),
    GiveUp(usize),
    Retry,
    Apply(usize),
    Probe,
    /// A trace has found more pages, which every cache holds.
    Trace,
    /// A withdrawn post has got another URL, which the replicas and edges hold.
    Widen,
    Wait(i64),
}

fn act() -> impl Strategy<Value = Act> {
    let target = || 0..TARGETS.len();
    prop_oneof![
        12 => target().prop_map(Act::Call),
        12 => target().prop_map(Act::Answer),
        2 => (target(), any::<bool>()).prop_map(|(target, is_refusal)| Act::Fail(target, is_refusal)),
        1 => target().prop_map(Act::Restart),
        1 => target().prop_map(Act::Reload),
        1 => target().prop_map(Act::GiveUp),
        2 => Just(Act::Retry),
        6 => (0..REPLICAS).prop_map(Act::Apply),
        2 => Just(Act::Probe),
        1 => Just(Act::Trace),
        1 => Just(Act::Widen),
        4 => (1..4_i64).prop_map(Act::Wait),
    ]
}

struct World {
    progress: Progress,
    now: Time,
    /// Whether each event voids the bust's pages. The first is the bust.
    ledger: Vec<bool>,
    applied: [usize; REPLICAS],
    is_replica_clean: [bool; REPLICAS],
    /// For each target, whether each item of its plan is clean.
    is_clean: Vec<[bool; ITEMS]>,
    /// The round and item of the call under way.
    calls: Vec<Option<(i64, usize)>>,
    slow_target: usize,
    /// Only `verified` speaks for the pages that a trace adds.
    is_traced: bool,
    hook_held_until: Time,
}

impl World {
    fn new(has: [bool; 4], slow_target: usize) -> Self {
        let now = Time::UNIX_EPOCH;
        let targets = TARGETS
            .iter()
            .zip(has)
            .filter(|(_, has)| *has)
            .map(|((name, ring), _)| (name.to_string(), *ring));
        let progress = Progress::begin(Moment { seq: Seq(1), at: now }, targets);
        let count = progress.deliveries.len();
        Self {
            progress,
            now,
            ledger: vec![true],
            applied: [0; REPLICAS],
            is_replica_clean: [false; REPLICAS],
            is_clean: vec![[false; ITEMS]; count],
            calls: vec![None; count],
            slow_target,
            is_traced: false,
            hook_held_until: now,
        }
    }

    fn hold_hook(&mut self, seconds: i64) {
        self.hook_held_until = self.now + TimeDelta::seconds(seconds);
        self.progress.hold_hook(self.hook_held_until);
    }

    /// An event names more pages, which the replicas and these rings hold.
    fn soil(&mut self, holds_them: impl Fn(Ring) -> bool) {
        self.ledger.push(true);
        self.is_replica_clean = [false; REPLICAS];
        let targets = self.progress.deliveries.iter().zip(&mut self.is_clean);
        targets.filter(|(each, _)| holds_them(each.ring)).for_each(|(_, items)| *items = [false; ITEMS]);
    }

    fn are_clean(&self, is_meant: impl Fn(usize, Ring) -> bool) -> bool {
        let targets = self.progress.deliveries.iter().zip(&self.is_clean).enumerate();
        targets
            .filter(|(index, (each, _))| is_meant(*index, each.ring))
            .all(|(_, (_, items))| items == &[true; ITEMS])
    }

    fn is_all_inside_clean(&self, target: usize) -> bool {
        self.are_clean(|index, _| index < target)
            && (self.progress.deliveries[target].ring != Ring::Edge
                || self.is_replica_clean == [true; REPLICAS])
    }

    fn step(&mut self, step: Step) {
        let now = Moment { seq: Seq(self.ledger.len() as i64 + 1), at: self.now };
        for outcome in self.progress.step(&step, now) {
            self.ledger.push(matches!(outcome, Outcome::UpstreamCleared(_)));
        }
    }

    fn tell(&mut self, target: usize, happened: Happened) {
        self.step(Step::Delivery(self.progress.deliveries[target].target.clone(), happened));
    }

    fn timing(&self, target: usize) -> Timing {
        let is_cache = self.progress.deliveries[target].ring != Ring::Hook;
        Timing {
            clearing: Duration::from_secs(if target == self.slow_target { 2 } else { 0 }),
            second_purge_after: is_cache.then_some(Duration::from_secs(2)),
        }
    }

    fn call(&mut self, target: usize) {
        let Delivery { round, sent, next_try_at, .. } = self.progress.deliveries[target];
        if self.calls[target].is_some() || next_try_at.is_none_or(|at| at > self.now) {
            return;
        }
        let (is_inside_clean, is_slow) = (self.is_all_inside_clean(target), target == self.slow_target);
        match sent {
            Sent::Items(item) => {
                self.tell(target, Happened::CallBegan);
                self.is_clean[target][item] |= is_inside_clean && !is_slow;
                self.calls[target] = Some((round, item));
            }
            Sent::Clearing => {
                self.is_clean[target] = self.is_clean[target].map(|is_clean| is_clean || is_inside_clean);
                self.tell(target, Happened::Cleared { round, timing: self.timing(target) });
            }
        }
    }

    fn apply(&mut self, replica: usize) {
        let (fence, earlier) = (self.progress.fence.seq.0 as usize, self.applied[replica]);
        if self.ledger[earlier..].contains(&true) {
            self.is_replica_clean[replica] = self.are_clean(|_, ring| ring != Ring::Edge);
        }
        self.applied[replica] = self.ledger.len();
        if self.applied.iter().all(|applied| *applied >= fence) {
            self.step(Step::ReplicasReached);
        } else if earlier < fence {
            self.step(Step::ReplicaCaughtUp);
        }
    }

    fn act(&mut self, act: Act) {
        match act {
            Act::Call(target)
            | Act::Answer(target)
            | Act::Fail(target, _)
            | Act::Restart(target)
            | Act::Reload(target)
            | Act::GiveUp(target)
                if target >= self.calls.len() => {}
            Act::Call(target) => self.call(target),
            Act::Answer(target) => {
                if let Some((round, item)) = self.calls[target].take() {
                    let last = (item + 1 == ITEMS).then(|| self.timing(target));
                    self.tell(target, Happened::CallSucceeded { round, sent: item + 1, last });
                }
            }
            Act::Fail(target, is_refusal) => {
                if let Some((round, _)) = self.calls[target].take() {
                    let retry_at = (!is_refusal).then_some(self.now + TimeDelta::seconds(1));
                    self.tell(target, Happened::Failed { round, cause: "failed".into(), retry_at });
                }
            }
            Act::Restart(target) => self.calls[target] = None,
            Act::Reload(target) => {
                if let Delivery { round, next_try_at: Some(_), .. } = self.progress.deliveries[target] {
                    self.tell(target, Happened::Failed { round, cause: "removed".into(), retry_at: None });
                }
            }
            Act::GiveUp(target) => self.tell(target, Happened::Waived(Waiver::GivenUp("Given up.".into()))),
            Act::Retry => {
                // An operator who sends it again does not want it held.
                self.hook_held_until = self.hook_held_until.min(self.now);
                self.step(Step::Retry { only: None });
            }
            Act::Apply(replica) => self.apply(replica),
            // These probes see nothing, as those of a small sample may not.
            Act::Probe if self.progress.settled_at.is_some() => {
                self.step(Step::Probed { worst: Finding::Gone, is_whole: true })
            }
            Act::Probe => {}
            Act::Trace => {
                self.soil(|ring| ring != Ring::Hook);
                self.is_traced = true;
                self.step(Step::Traced(Seq(self.ledger.len() as i64)));
                self.step(Step::Learned);
            }
            Act::Widen => {
                self.soil(|ring| ring == Ring::Edge);
                self.step(Step::Widened(Seq(self.ledger.len() as i64)));
            }
            Act::Wait(seconds) => self.now += TimeDelta::seconds(seconds),
        }
    }

    /// Of two edges in a row, the outer one is only promised to be clean after its second purge.
    fn check(&self) -> Result<(), TestCaseError> {
        let first_edge = self.progress.deliveries.iter().position(|delivery| delivery.ring == Ring::Edge);
        let is_promised = |index, ring| ring != Ring::Edge || Some(index) == first_edge;
        let state = self.progress.state(self.now);
        let is_called = |each: &Delivery| each.ring == Ring::Hook && each.attempts > 0;
        let is_still_learning = !self.is_traced && self.now < self.hook_held_until;
        prop_assert!(!(is_still_learning && self.progress.deliveries.iter().any(is_called)));
        if state.is_confirmed() && !self.is_traced {
            prop_assert!(self.progress.deliveries.iter().all(|delivery| delivery.acknowledged_at.is_some()));
            prop_assert!(self.is_replica_clean == [true; REPLICAS] && self.are_clean(is_promised), "{state}");
        }
        let is_all_clean = self.is_replica_clean == [true; REPLICAS] && self.are_clean(|_, _| true);
        prop_assert!(state != ReceiptState::Verified || is_all_clean);
        Ok(())
    }

    /// From here on everything works, and an operator sends again whatever failed.
    fn recover(&mut self) {
        self.act(Act::Retry);
        for _ in 0..30 {
            (0..TARGETS.len())
                .flat_map(|target| [Act::Answer(target), Act::Call(target)])
                .for_each(|act| self.act(act));
            (0..REPLICAS).for_each(|replica| self.apply(replica));
            self.act(Act::Wait(3));
        }
        self.act(Act::Probe);
    }
}

proptest! {
    #![proptest_config(Config { cases: 3_000, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_receipt_is_green_over_an_old_page_and_every_one_can_get_there(
        has in any::<[bool; 4]>(),
        slow_target in 0..6_usize,
        hook_held_for in prop::option::of(1..30_i64),
        acts in prop::collection::vec(act(), 0..250),
    ) {
        let mut world = World::new(has, slow_target);
        hook_held_for.into_iter().for_each(|seconds| world.hold_hook(seconds));
        for act in acts {
            world.act(act);
            world.check()?;
        }
        world.recover();
        prop_assert_eq!(world.progress.state(world.now), ReceiptState::Verified);
        world.check()?;
    }
}

#[test]
fn the_model_notices_an_edge_that_does_not_wait_for_the_replicas() {
    let mut world = World::new([false, false, true, false], usize::MAX);
    world.step(Step::ReplicasReached);
    [Act::Call(0), Act::Answer(0), Act::Call(0), Act::Answer(0)].into_iter().for_each(|act| world.act(act));
    assert!(world.check().is_err());
}
