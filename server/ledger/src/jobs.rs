//! Work for later. A job is a row, written in the transaction that calls for it, and any replica may do it.

mod runner;
#[cfg(test)]
mod tests;

use std::time::Duration;

use model::{Seq, SiteName, Time};

pub use self::runner::Runner;
use crate::{
    Result, Tx,
    database::{Sql, millis},
    leases::{self, Lease},
};

/// A job that waits for a bust runs after this long anyway, in case nothing woke it.
const LONGEST_WAIT: Duration = Duration::from_secs(3_600);

/// There is at most one job of a kind for each subject.
#[derive(Clone, Copy)]
pub struct Kind {
    /// It is stored, and it names the task.
    pub name: &'static str,
    /// On one replica.
    pub at_once: usize,
}

#[derive(Clone, Copy)]
pub enum When {
    Now,
    At(Time),
    /// When [`wake`] is called for this bust.
    After(Seq),
}

impl When {
    fn due_and_awaited(self, tx: &Tx) -> (i64, Option<i64>) {
        match self {
            Self::Now => (tx.millis(), None),
            Self::At(time) => (millis(time), None),
            Self::After(bust) => (millis(tx.now + LONGEST_WAIT), Some(bust.0)),
        }
    }
}

impl Kind {
    fn lease_name(self, subject: Seq) -> String {
        format!("{}:{subject}", self.name)
    }

    /// A run that is under way goes on, and decides what follows. Only a replica with `site` does the job.
    pub async fn schedule(
        self,
        tx: &mut Tx,
        subject: Seq,
        site: Option<&SiteName>,
        when: When,
    ) -> Result<()> {
        let (due_at, awaits) = when.due_and_awaited(tx);
        let upsert = sqlx::query(
            "INSERT INTO jobs (kind, subject, site, due_at, awaits) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (kind, subject) DO UPDATE SET due_at = $4, awaits = $5",
        );
        let upsert = upsert.bind(self.name).bind(subject.0).bind(site.map(SiteName::as_str));
        upsert.bind(due_at).bind(awaits).execute(tx.sql()).await?;
        tx.jobs_due.extend(awaits.is_none().then(|| self.name.to_owned()));
        Ok(())
    }

    /// As [`Self::schedule`], but a run that is under way no longer counts.
    pub async fn restart(self, tx: &mut Tx, subject: Seq, site: Option<&SiteName>, when: When) -> Result<()> {
        leases::revoke(tx, &self.lease_name(subject)).await?;
        self.schedule(tx, subject, site, when).await
    }

    pub async fn cancel(self, tx: &mut Tx, subject: Seq) -> Result<()> {
        leases::revoke(tx, &self.lease_name(subject)).await?;
        let delete = sqlx::query("DELETE FROM jobs WHERE kind = $1 AND subject = $2");
        Ok(delete.bind(self.name).bind(subject.0).execute(tx.sql()).await.map(drop)?)
    }

    pub async fn is_scheduled(self, tx: &mut Tx, subject: Seq) -> Result<bool> {
        let find = sqlx::query("SELECT 1 FROM jobs WHERE kind = $1 AND subject = $2");
        Ok(find.bind(self.name).bind(subject.0).fetch_optional(tx.sql()).await?.is_some())
    }
}

/// Makes the jobs due that wait for these busts.
pub async fn wake(tx: &mut Tx, busts: &[Seq]) -> Result<()> {
    if busts.is_empty() {
        return Ok(());
    }
    let mut wake = Sql::new("UPDATE jobs SET awaits = NULL, due_at = ");
    wake.bind(tx.millis()).push(" WHERE awaits").is_among(busts).push(" RETURNING kind");
    let kinds: Vec<(String,)> = wake.rows(tx.sql()).await?;
    tx.jobs_due.extend(kinds.into_iter().map(|(kind,)| kind));
    Ok(())
}

/// One run of a job. Unless it calls [`Self::end`], the job is done again.
#[derive(Clone)]
pub struct Job {
    pub subject: Seq,
    pub site: Option<SiteName>,
    kind: Kind,
    lease: Lease,
}

impl Job {
    /// False if this run no longer counts. Then it must write nothing.
    pub async fn is_wanted(&self, tx: &mut Tx) -> Result<bool> {
        self.lease.renew(tx).await
    }

    /// Ends this run, and says when the next is due. False as for [`Self::is_wanted`].
    pub async fn end(&self, tx: &mut Tx, next: Option<When>) -> Result<bool> {
        let was_wanted = self.lease.release(tx, Duration::ZERO).await?;
        match next {
            Some(when) if was_wanted => {
                self.kind.schedule(tx, self.subject, self.site.as_ref(), when).await?
            }
            None if was_wanted => self.kind.cancel(tx, self.subject).await?,
            _ => {}
        }
        Ok(was_wanted)
    }
}
