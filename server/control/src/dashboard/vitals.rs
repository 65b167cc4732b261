//! The figures that alerts are made of.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use ledger::{
    Result,
    database::{Sql, millis},
    tasks::TaskStatus,
};
use model::{Caller, Dependency, ReceiptState, ReplicaState, Seq, SiteName};

use super::Dashboard;
use crate::roster;

/// A scrape must not wait out a database that is away.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Vitals {
    pub applied: Seq,
    pub is_halted: bool,
    /// With its site and target, and whether this replica can use it.
    pub dependencies: Vec<(Dependency, Option<SiteName>, Option<String>, bool)>,
    pub tasks: Vec<TaskStatus>,
    /// Absent while the database is away.
    pub backlog: Option<Backlog>,
}

/// The same on every replica.
pub struct Backlog {
    pub unsettled: i64,
    pub oldest_unsettled: Duration,
    /// Of the last day, and not since restored.
    pub still_served: i64,
    /// Likewise.
    pub incomplete: i64,
    pub silent_replicas: usize,
}

impl Dashboard {
    pub async fn vitals(&self, caller: &Caller) -> Vitals {
        let own = self
            .dependencies
            .iter()
            .filter(|each| each.site.as_ref().is_none_or(|site| caller.reaches(site)));
        Vitals {
            applied: self.following.cursor(),
            is_halted: self.following.halted().is_some(),
            dependencies: own
                .map(|each| {
                    (
                        each.dependency,
                        each.site.clone(),
                        each.target.clone(),
                        each.health.down_and_last_tried().is_none(),
                    )
                })
                .collect(),
            tasks: self.tasks_seen_by(caller),
            backlog: tokio::time::timeout(BACKLOG_TIMEOUT, self.backlog(caller.site.as_ref()))
                .await
                .ok()
                .and_then(|read| read.inspect_err(|error| error.log_unless_outage("count the backlog")).ok()),
        }
    }

    async fn backlog(&self, site: Option<&SiteName>) -> Result<Backlog> {
        let (mut read, now, site) = (self.database.snapshot().await?, Utc::now(), site.map(SiteName::as_str));
        let mut unsettled = Sql::new("SELECT COUNT(*), MIN(at + 0) FROM busts WHERE confirmed_at IS NULL");
        unsettled.filter(" AND site || '' = ", site);
        let (unsettled, oldest): (i64, Option<i64>) =
            unsettled.rows(&mut read).await?.pop().unwrap_or_default();
        let mut of_today = async |state: ReceiptState| {
            let mut found = Sql::new(
                "SELECT COUNT(*) FROM busts b LEFT JOIN withdrawals w ON w.bust = b.seq WHERE w.restored_by IS NULL AND b.verdict = ",
            );
            found.bind(state.as_str()).push(" AND b.at + 0 > ").bind(millis(now - TimeDelta::days(1)));
            found.filter(" AND b.site || '' = ", site);
            Result::<i64>::Ok(found.rows(&mut read).await?.pop().map_or(0, |(count,)| count))
        };
        let still_served = of_today(ReceiptState::StillServed).await?;
        let incomplete = of_today(ReceiptState::Incomplete).await?;
        Ok(Backlog {
            unsettled,
            oldest_unsettled: Duration::from_millis(
                oldest.map_or(0, |at| (millis(now) - at).max(0).cast_unsigned()),
            ),
            still_served,
            incomplete,
            silent_replicas: roster::list(&mut read)
                .await?
                .iter()
                .filter(|replica| replica.state == ReplicaState::Silent)
                .count(),
        })
    }
}
