//! Turns the successes and failures of one dependency into outages.

use chrono::TimeDelta;
use model::Time;
use parking_lot::Mutex;

/// One URL that keeps failing is a bug in a page. This many failures in a row, on more than one
/// path, are an outage.
const FAILURES_IN_A_ROW: i64 = 3;
/// An outage ends only after this long without a failure, so a flapping dependency has one.
const QUIET: TimeDelta = TimeDelta::seconds(2);
/// Failures further apart than this are not one run.
const RUN_GAP: TimeDelta = TimeDelta::seconds(60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failing {
    pub since: Time,
    pub cause: String,
    pub failures: i64,
}

/// What has changed since the last look.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Transition {
    Began(Failing),
    Continues(Failing),
    Ended { failing: Failing, at: Time },
}

/// What an outage means for this process, and so how it is logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Impact {
    Degraded,
    CannotWork,
}

pub struct Health {
    subject: String,
    impact: Impact,
    run: Mutex<Option<Run>>,
}

struct Run {
    failing: Failing,
    last_path: Option<String>,
    is_widespread: bool,
    is_outage: bool,
    is_reported: bool,
    last_failure: Time,
    recovered: Option<Time>,
}

impl Health {
    pub fn new(subject: String, impact: Impact) -> Self {
        Self { subject, impact, run: Mutex::default() }
    }

    /// `path` is the page that failed, or `None` if the dependency could not be reached at all.
    /// An outage is logged on its 1st, 2nd, 4th … failure; any other failure every time.
    pub fn failed(&self, now: Time, cause: &str, path: Option<&str>) {
        let subject = &self.subject;
        match (self.count_failure(now, cause, path), self.impact) {
            (None, _) => tracing::warn!(path, cause, "a request to {subject} failed"),
            (Some(failures), _) if !failures.cast_unsigned().is_power_of_two() => {}
            (Some(failures), Impact::Degraded) => tracing::warn!(failures, cause, "{subject} is failing"),
            (Some(failures), Impact::CannotWork) => tracing::error!(failures, cause, "{subject} is failing"),
        }
    }

    /// The number of failures so far, if they amount to an outage.
    fn count_failure(&self, now: Time, cause: &str, path: Option<&str>) -> Option<i64> {
        let mut state = self.run.lock();
        state.take_if(|run| !run.is_outage && now - run.last_failure > RUN_GAP);
        let run = state.get_or_insert_with(|| Run {
            failing: Failing { since: now, cause: cause.to_owned(), failures: 0 },
            last_path: path.map(str::to_owned),
            is_widespread: false,
            is_outage: false,
            is_reported: false,
            last_failure: now,
            recovered: None,
        });
        let is_same_page = path.is_some() && path == run.last_path.as_deref();
        if run.recovered.is_some() && is_same_page {
            // One page that stays broken must not keep the outage open.
            return None;
        }
        run.failing.failures += 1;
        run.last_failure = now;
        run.recovered = None;
        run.is_widespread |= !is_same_page;
        run.is_outage |= path.is_none() || (run.is_widespread && run.failing.failures >= FAILURES_IN_A_ROW);
        run.last_path = path.map(str::to_owned);
        run.is_outage.then_some(run.failing.failures)
    }

    pub fn succeeded(&self, now: impl FnOnce() -> Time) {
        let mut state = self.run.lock();
        match &mut *state {
            Some(run) if run.is_outage => drop(run.recovered.get_or_insert_with(now)),
            _ => *state = None,
        }
    }

    /// When the dependency was last tried, while it is in an outage with no success since.
    pub fn down_and_last_tried(&self) -> Option<Time> {
        self.run
            .lock()
            .as_ref()
            .filter(|run| run.is_outage && run.recovered.is_none())
            .map(|run| run.last_failure)
    }

    /// True until shortly after the recovery.
    pub fn is_in_outage(&self) -> bool {
        self.run.lock().as_ref().is_some_and(|run| run.is_outage)
    }

    pub fn poll(&self, now: Time) -> Option<Transition> {
        let mut state = self.run.lock();
        let run = state.as_mut().filter(|run| run.is_outage)?;
        if !std::mem::replace(&mut run.is_reported, true) {
            return Some(Transition::Began(run.failing.clone()));
        }
        match run.recovered {
            Some(at) if now - at >= QUIET => {
                tracing::info!(failures = run.failing.failures, "{} has recovered", self.subject);
                state.take().map(|run| Transition::Ended { failing: run.failing, at })
            }
            _ => Some(Transition::Continues(run.failing.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn health() -> Health {
        Health::new("the origin".to_owned(), Impact::Degraded)
    }

    fn at(seconds: i64) -> Time {
        Time::from_timestamp(seconds, 0).unwrap()
    }

    #[test]
    fn one_broken_url_is_not_an_outage() {
        let health = health();
        for second in 0..50 {
            health.failed(at(second), "500", Some("/broken"));
        }
        assert_eq!(health.poll(at(50)), None);
    }

    #[test]
    fn a_flapping_dependency_has_one_outage_that_ends_at_its_recovery() {
        let health = health();
        health.failed(at(0), "refused", None);
        assert!(matches!(health.poll(at(0)), Some(Transition::Began(_))));
        for second in 1..10 {
            health.succeeded(|| at(second));
            assert!(matches!(health.poll(at(second + 1)), Some(Transition::Continues(_))));
            health.failed(at(second + 1), "refused", None);
        }
        health.succeeded(|| at(11));
        let failing = Failing { since: at(0), cause: "refused".to_owned(), failures: 10 };
        assert_eq!(health.poll(at(13)), Some(Transition::Ended { failing, at: at(11) }));
        assert_eq!(health.poll(at(14)), None);
    }

    #[test]
    fn one_broken_url_does_not_keep_an_outage_open() {
        let health = health();
        for path in ["/a", "/b", "/broken"] {
            health.failed(at(0), "500", Some(path));
        }
        health.poll(at(0));
        health.succeeded(|| at(1));
        health.failed(at(2), "500", Some("/broken"));
        assert!(matches!(health.poll(at(3)), Some(Transition::Ended { .. })));
    }
}
