//! Claims the jobs that are due, and keeps their leases while they run.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use futures_util::{FutureExt, future::BoxFuture};
use model::{Seq, SiteName};
use sqlx::FromRow;
use tokio::task::JoinSet;

use super::{Job, Kind, When};
use crate::{
    Ledger, Result,
    database::{millis, parsed},
    error::none_in_outage,
    leases::Lease,
    tasks::{Tasks, catching_panics},
};

/// For jobs that another replica scheduled or left.
const POLL: Duration = Duration::from_secs(1);
/// After this long without a word, a replica's job is taken over.
const LEASE: Duration = Duration::from_secs(6);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A job that fails goes behind the others.
const RETRY_AFTER: Duration = Duration::from_secs(2);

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
        };
        // The others run on while one job's failure restarts the task.
        self.tasks.spawn_keeping(kind.name, (Arc::new(worker), JoinSet::new()), |mut kept| async move {
            let (worker, running) = &mut *kept;
            worker.dispatch(running).await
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
        if ended.is_err() {
            let again = self.ledger.write(move |tx| {
                Box::pin(async move { job.end(tx, Some(When::At(tx.now + RETRY_AFTER))).await })
            });
            none_in_outage(again.await)?;
        }
        ended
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
