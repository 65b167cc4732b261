//! Background work that never ends unnoticed.
//!
//! A task returns its errors. One that fails or panics is logged, shown as failing, and started again
//! after a pause. One that only lacks the database is started again quietly: that outage has its own report.

use std::{fmt, panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use model::SiteName;
use parking_lot::Mutex;
use tokio::{
    sync::OwnedMutexGuard,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::error::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PAUSE_IN_OUTAGE: Duration = Duration::from_millis(400);
/// A task that has run this long since its last failure has recovered.
const STEADY_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq)]
pub struct TaskName {
    /// What it does. This alone may be shown without a credential.
    pub kind: &'static str,
    pub site: Option<SiteName>,
    /// Tells it from others of its kind and site, as a target's name does.
    pub subject: Option<String>,
}

impl TaskName {
    pub fn of_site(kind: &'static str, site: &SiteName) -> Self {
        Self { site: Some(site.clone()), ..kind.into() }
    }

    pub fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }
}

impl From<&'static str> for TaskName {
    fn from(kind: &'static str) -> Self {
        Self { kind, site: None, subject: None }
    }
}

impl fmt::Display for TaskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        self.subject.iter().try_for_each(|subject| write!(f, " {subject}"))?;
        self.site.iter().try_for_each(|site| write!(f, " of {site}"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct TaskStatus {
    pub name: TaskName,
    /// Since the process started.
    pub failures: u64,
    /// The latest cause, until it has recovered.
    pub failing: Option<String>,
}

/// Where a task's failures are logged and shown.
#[derive(Clone)]
pub(crate) struct Report(Arc<Mutex<TaskStatus>>);

impl Report {
    pub fn failed(&self, error: &Error, failures_in_a_row: u32) {
        let (mut status, cause) = (self.0.lock(), error.to_string());
        if failures_in_a_row.is_power_of_two() || status.failing.as_ref() != Some(&cause) {
            tracing::error!(failures = failures_in_a_row, cause, "the task \"{}\" is failing", status.name);
        }
        (status.failures, status.failing) = (status.failures + 1, Some(cause));
    }

    pub fn recovered(&self) {
        let mut status = self.0.lock();
        if status.failing.take().is_some() {
            tracing::info!("the task \"{}\" has recovered", status.name);
        }
    }
}

/// `first` after one failure, and twice as long after each further one.
pub(crate) fn doubling(first: Duration, failures_in_a_row: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(failures_in_a_row - 1))
}

#[derive(Default)]
pub struct Tasks {
    reports: Mutex<Vec<Report>>,
    stop: CancellationToken,
    running: TaskTracker,
}

impl Tasks {
    /// Calls `start` again after each error or panic, until a run returns `Ok` or all tasks are stopped.
    pub fn spawn<Run>(&self, name: impl Into<TaskName>, start: impl FnMut() -> Run + Send + 'static)
    where
        Run: Future<Output = Result<(), Error>> + Send + 'static,
    {
        self.spawn_reporting(self.report_for(name), start);
    }

    pub(crate) fn report_for(&self, name: impl Into<TaskName>) -> Report {
        let report =
            Report(Arc::new(Mutex::new(TaskStatus { name: name.into(), failures: 0, failing: None })));
        self.reports.lock().push(report.clone());
        report
    }

    pub(crate) fn spawn_reporting<Run>(&self, report: Report, start: impl FnMut() -> Run + Send + 'static)
    where
        Run: Future<Output = Result<(), Error>> + Send + 'static,
    {
        self.running.spawn(self.stop.clone().run_until_cancelled_owned(supervise(report, start)));
    }

    /// Each run gets a clone of `state`.
    pub fn spawn_with<State, Run>(
        &self,
        name: impl Into<TaskName>,
        state: State,
        run: impl Fn(State) -> Run + Send + 'static,
    ) where
        State: Clone + Send + 'static,
        Run: Future<Output = Result<(), Error>> + Send + 'static,
    {
        self.spawn(name, move || run(state.clone()));
    }

    /// Each run takes up `state` as the last one left it.
    pub fn spawn_keeping<State, Run>(
        &self,
        name: impl Into<TaskName>,
        state: State,
        run: fn(OwnedMutexGuard<State>) -> Run,
    ) where
        State: Send + 'static,
        Run: Future<Output = Result<(), Error>> + Send + 'static,
    {
        let state = Arc::new(tokio::sync::Mutex::new(state));
        self.spawn_with(name, state, move |state| async move { run(state.lock_owned().await).await });
    }

    pub fn statuses(&self) -> Vec<TaskStatus> {
        self.reports.lock().iter().map(|report| report.0.lock().clone()).collect()
    }

    /// Drops each task where it waits.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.running.close();
        self.running.wait().await;
    }
}

async fn supervise<Run>(report: Report, mut start: impl FnMut() -> Run)
where
    Run: Future<Output = Result<(), Error>>,
{
    let mut failures_in_a_row = 0_u32;
    loop {
        let mut run = pin!(catching_panics(async { start().await }));
        let early_end = timeout(STEADY_AFTER, &mut run).await.ok();
        if !matches!(early_end, Some(Err(_))) && std::mem::take(&mut failures_in_a_row) > 0 {
            report.recovered();
        }
        let end = match early_end {
            Some(end) => end,
            None => run.await,
        };
        let pause = match end {
            Ok(()) => return,
            Err(error) if error.is_outage() => PAUSE_IN_OUTAGE,
            Err(error) => {
                failures_in_a_row += 1;
                report.failed(&error, failures_in_a_row);
                doubling(FIRST_PAUSE, failures_in_a_row).min(LONGEST_PAUSE)
            }
        };
        sleep(pause).await;
    }
}

pub async fn catching_panics<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::Panicked(message.unwrap_or("no message").to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use tokio::{sync::mpsc, time::Instant};

    use super::*;
    use crate::error::unavailable;

    /// Its first runs end as given, and the next one lasts. Each reports its start, in ms after the first.
    fn scripted(tasks: &Tasks, ends: Vec<fn() -> Error>) -> mpsc::UnboundedReceiver<u128> {
        let ((started, starts), began, mut ends) =
            (mpsc::unbounded_channel(), Instant::now(), ends.into_iter());
        tasks.spawn("test", move || {
            started.send(began.elapsed().as_millis()).unwrap();
            let end = ends.next();
            async move {
                match end {
                    Some(end) => Err(end()),
                    None => std::future::pending().await,
                }
            }
        });
        starts
    }

    fn status(tasks: &Tasks) -> (u64, Option<String>) {
        let TaskStatus { failures, failing, .. } = tasks.statuses().remove(0);
        (failures, failing)
    }

    #[tokio::test(start_paused = true)]
    async fn a_failing_task_is_restarted_ever_later_and_shown_until_it_runs_steadily() {
        let tasks = Tasks::default();
        let mut starts = scripted(&tasks, vec![|| Error::Unreadable("row 7".to_owned()); 8]);
        for expected in [0, 100, 300, 700, 1_500, 3_100, 6_300, 11_300, 16_300] {
            assert_eq!(starts.recv().await, Some(expected));
        }
        assert_eq!(status(&tasks), (8, Some("a stored record cannot be read: row 7".to_owned())));
        tokio::time::advance(STEADY_AFTER).await;
        tokio::task::yield_now().await;
        assert_eq!(status(&tasks), (8, None));

        tasks.stop().await;
        assert_eq!(starts.recv().await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_is_a_failure() {
        let tasks = Tasks::default();
        let mut starts = scripted(&tasks, vec![|| panic!("no such site")]);
        assert_eq!([starts.recv().await, starts.recv().await], [Some(0), Some(100)]);
        assert_eq!(status(&tasks), (1, Some("it panicked: no such site".to_owned())));
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_of_the_database_is_not_the_fault_of_the_task() {
        let tasks = Tasks::default();
        let mut starts = scripted(&tasks, vec![|| unavailable("it does not answer").into(); 2]);
        for expected in [0, 400, 800] {
            assert_eq!(starts.recv().await, Some(expected));
        }
        assert_eq!(status(&tasks), (0, None));
    }
}
