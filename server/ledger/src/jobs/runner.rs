//! Claims the jobs that are due, and keeps their leases while they run.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use futures_util::{FutureExt, future::BoxFuture};
use model::{Seq, SiteName};
use parking_lot::Mutex;
use sqlx::FromRow;
use tokio::task::JoinSet;

use super::{Job, Kind, When};
use crate::{
    Ledger, Result,
    database::{millis, parsed},
    error::{Error, none_in_outage},
    leases::Lease,
    tasks::{Report, Tasks, catching_panics, doubling},
};

/// For jobs that another replica scheduled or left.
const POLL: Duration = Duration::from_secs(1);
/// After this long without a word, a replica's job is taken over.
const LEASE: Duration = Duration::from_secs(6);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A job that fails goes behind the others.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LATEST_RETRY: Duration = Duration::from_secs(60);

/// An idle kind of job costs one query for each poll, however many sites there are.
pub struct Runner<'a> {
    pub tasks: &'a Tasks,
    pub ledger: &'a Ledger,
    pub replica_id: &'a str,
    pub sites: Vec<&'a SiteName>,
}

struct Worker {
    ledger: Ledger,
    replica_id: String,
    /// As `json_each` takes them.
    sites: String,
    kind: Kind,
    work: Box<dyn Fn(Job) -> BoxFuture<'static, Result<()>> + Send + Sync>,
    report: Report,
    failing: Mutex<HashMap<Seq, Failing>>,
}

struct Failing {
    in_a_row: u32,
    /// If it has not failed again by then, it was cancelled or done elsewhere.
    forget_at: Instant,
}

#[derive(FromRow)]
struct JobRow {
    subject: i64,
    site: Option<String>,
    due_at: i64,
}

impl Runner<'_> {
    /// Each run gets a clone of `state`.
    pub fn run<State, Work>(
        &self,
        kind: Kind,
        state: State,
        work: impl Fn(State, Job) -> Work + Send + Sync + 'static,
    ) where
        State: Clone + Send + Sync + 'static,
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        let worker = Worker {
            ledger: self.ledger.clone(),
            replica_id: self.replica_id.to_owned(),
            sites: serde_json::Value::from_iter(self.sites.iter().map(|site| vec![site.as_str()]))
                .to_string(),
            kind,
            work: Box::new(move |job| work(state.clone(), job).boxed()),
            report: self.tasks.report_for(kind.name),
            failing: Mutex::default(),
        };
        // Jobs run on while a failed claim restarts the task.
        let (worker, running) = (Arc::new(worker), Arc::new(tokio::sync::Mutex::new(JoinSet::new())));
        self.tasks.spawn_reporting(worker.report.clone(), move || {
            let (worker, running) = (worker.clone(), running.clone());
            async move { worker.dispatch(&mut *running.lock().await).await }
        });
    }
}

impl Worker {
    async fn dispatch(self: &Arc<Self>, running: &mut JoinSet<Result<()>>) -> Result<()> {
        let scheduled = self.ledger.bell_of(self.kind.name);
        loop {
            while let Some(ended) = running.try_join_next() {
                ended??;
            }
            self.forget_failures(|_, failing| failing.forget_at < Instant::now());
            let (free, now) = (self.kind.at_once - running.len(), millis(Utc::now()));
            let (due, later): (Vec<_>, Vec<_>) =
                self.earliest(free, now).await?.into_iter().partition(|row| row.due_at <= now);
            for job in self.claim(due).await? {
                running.spawn(self.clone().carry_out(job));
            }
            let until_next =
                later.first().map(|row| Duration::from_millis((row.due_at - now).cast_unsigned()));
            tokio::select! {
                Some(ended) = running.join_next() => ended??,
                () = scheduled.notified() => {}
                () = tokio::time::sleep(until_next.unwrap_or(POLL).min(POLL)) => {}
            }
        }
    }

    async fn earliest(&self, most: usize, now: i64) -> Result<Vec<JobRow>> {
        if most == 0 {
            return Ok(Vec::new());
        }
        let earliest = sqlx::query_as(
            "SELECT subject, site, due_at FROM jobs j
             WHERE kind = $1 AND (site IS NULL OR site IN (SELECT value ->> 0 FROM json_each($2)))
               AND NOT EXISTS (SELECT 1 FROM leases WHERE name = j.kind || ':' || j.subject AND held_until > $3)
             ORDER BY due_at LIMIT $4",
        );
        let earliest = earliest.bind(self.kind.name).bind(&self.sites).bind(now).bind(most as i64);
        let database = self.ledger.database();
        database.watched(async { Ok(earliest.fetch_all(&database.pool()).await?) }).await
    }

    async fn claim(&self, due: Vec<JobRow>) -> Result<Vec<Job>> {
        let job = |row: JobRow| {
            let (subject, kind) = (Seq(row.subject), self.kind);
            let lease = Lease::new(kind.lease_name(subject), &self.replica_id, LEASE);
            Ok((Job { subject, site: row.site.as_deref().map(parsed).transpose()?, kind, lease }, row.due_at))
        };
        let due = due.into_iter().map(job).collect::<Result<Vec<_>>>()?;
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let claim = self.ledger.write(move |tx| {
            Box::pin(async move {
                let mut claimed = Vec::new();
                for (job, due_at) in due {
                    // Another replica may have done it since.
                    let same =
                        sqlx::query("SELECT 1 FROM jobs WHERE kind = $1 AND subject = $2 AND due_at = $3");
                    let same = same.bind(job.kind.name).bind(job.subject.0).bind(due_at);
                    if same.fetch_optional(tx.sql()).await?.is_some() && job.lease.take(tx).await? {
                        claimed.push(job);
                    }
                }
                Ok(claimed)
            })
        });
        claim.await
    }

    async fn carry_out(self: Arc<Self>, job: Job) -> Result<()> {
        let ended = tokio::select! {
            biased;
            ended = catching_panics((self.work)(job.clone())) => ended,
            unwanted = self.keep_lease(&job) => unwanted,
        };
        let Err(error) = ended else {
            self.forget_failures(|subject, _| subject == job.subject);
            return Ok(());
        };
        let pause = if error.is_outage() { FIRST_RETRY } else { self.note_failure(job.subject, &error) };
        let again = self
            .ledger
            .write(move |tx| Box::pin(async move { job.end(tx, Some(When::At(tx.now + pause))).await }));
        none_in_outage(again.await).map(drop)
    }

    /// Returns how long it must wait. The other jobs of its kind do not.
    fn note_failure(&self, subject: Seq, error: &Error) -> Duration {
        let mut failing = self.failing.lock();
        let in_a_row = failing.get(&subject).map_or(1, |earlier| earlier.in_a_row + 1);
        let pause = doubling(FIRST_RETRY, in_a_row).min(LATEST_RETRY);
        failing.insert(subject, Failing { in_a_row, forget_at: Instant::now() + pause + LEASE });
        self.report.failed(error, in_a_row);
        pause
    }

    fn forget_failures(&self, is_over: impl Fn(Seq, &Failing) -> bool) {
        let mut failing = self.failing.lock();
        if failing.extract_if(|subject, failing| is_over(*subject, failing)).count() > 0 && failing.is_empty()
        {
            self.report.recovered();
        }
    }

    /// Returns once the run no longer counts.
    async fn keep_lease(&self, job: &Job) -> Result<()> {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let job = job.clone();
            let is_wanted = self.ledger.write(move |tx| Box::pin(async move { job.is_wanted(tx).await }));
            if none_in_outage(is_wanted.await)? == Some(false) {
                return Ok(());
            }
        }
    }
}
