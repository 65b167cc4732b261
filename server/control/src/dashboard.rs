//! How the whole is doing, for the overview, `/readyz` and the metrics.

pub mod vitals;

use std::{collections::BTreeSet, sync::Arc};

use chrono::{TimeDelta, Utc};
use ledger::{
    Result,
    database::{Connection, Database, Sql, parsed},
    tasks::{TaskStatus, Tasks},
};
use model::{BustsQuery, Caller, Dependency, FailingTask, Overview, ReceiptState, ReplicaState, SiteName};

use crate::{
    fleet::Fleet,
    following::Following,
    outages::{self, monitor::Watched},
    receipts::lists::{self, Scope},
    roster,
    sites::Sites,
};

/// The overview's figures on busts are about the latest so many.
const LATEST_BUSTS: i64 = 200;

/// What keeps a replica from being ready, and what it merely lacks.
pub struct Readiness {
    pub halted: Option<String>,
    pub degraded: Vec<Dependency>,
    /// By kind alone, since anyone may ask.
    pub failing_tasks: Vec<&'static str>,
}

pub struct Dashboard {
    pub database: Database,
    pub sites: Sites,
    pub fleet: Fleet,
    pub following: Arc<Following>,
    pub tasks: Arc<Tasks>,
    pub dependencies: Vec<Watched>,
}

impl Dashboard {
    pub async fn overview(&self, caller: &Caller) -> Result<Overview> {
        let mut usages = Vec::new();
        for site in self.sites.seen_by(caller) {
            usages.push(self.fleet.routes(caller, Some(&site.name)));
        }
        let sites = futures_util::future::try_join_all(usages)
            .await?
            .into_iter()
            .map(|routes| routes.usage)
            .collect();
        let read = async {
            let (mut read, site) = (self.database.snapshot().await?, caller.site.as_ref());
            let few = BustsQuery { limit: Some(8), ..BustsQuery::default() };
            let mut silent_replicas = roster::list(&mut read).await?;
            silent_replicas.retain(|replica| replica.state == ReplicaState::Silent);
            let mut of_today = async |state| {
                let query = BustsQuery { state: Some(state), ..few.clone() };
                let mut receipts = lists::list(&mut read, site, &query, Scope::All).await?.items;
                receipts.retain(|receipt| {
                    receipt.restored_by.is_none() && Utc::now() - receipt.accepted_at < TimeDelta::days(1)
                });
                Result::<_>::Ok(receipts)
            };
            let still_served = of_today(ReceiptState::StillServed).await?;
            let incomplete = of_today(ReceiptState::Incomplete).await?;
            Ok(Overview {
                open_outages: outages::open(&mut read, site).await?,
                silent_replicas,
                halted: self.following.halted(),
                failing_tasks: self.tasks_seen_by(caller).into_iter().filter_map(failing_task).collect(),
                unsettled: lists::list(&mut read, site, &few, Scope::Unsettled).await?,
                still_served,
                incomplete,
                recent: lists::list(&mut read, site, &few, Scope::All).await?.items,
                sites,
                latencies_ms: latencies(&mut read, site).await?,
                busiest_tags: busiest_tags(&mut read, site).await?,
            })
        };
        self.database.watched(read).await
    }

    /// Touches no dependency, so it answers at once whatever is away.
    pub fn readiness(&self) -> Readiness {
        let failing = self.dependencies.iter().filter(|each| each.health.down_and_last_tried().is_some());
        let mut degraded: Vec<_> = failing.map(|each| each.dependency).collect();
        degraded.dedup();
        let failing_tasks = self.tasks.statuses().into_iter().filter(|task| task.failing.is_some());
        let failing_tasks: BTreeSet<_> = failing_tasks.map(|task| task.name.kind).collect();
        Readiness { halted: self.following.halted(), degraded, failing_tasks: Vec::from_iter(failing_tasks) }
    }

    pub(crate) fn tasks_seen_by(&self, caller: &Caller) -> Vec<TaskStatus> {
        let mut tasks = self.tasks.statuses();
        tasks.retain(|task| task.name.site.as_ref().is_none_or(|site| caller.reaches(site)));
        tasks
    }
}

fn failing_task(task: TaskStatus) -> Option<FailingTask> {
    Some(FailingTask { name: task.name.to_string(), cause: task.failing? })
}

fn latest_busts(start: &'static str, site: Option<&SiteName>, end: &'static str) -> Sql {
    let mut sql = Sql::new(start);
    sql.push("(SELECT seq, site, at, confirmed_at, verdict FROM busts")
        .filter(" WHERE site = ", site.map(SiteName::as_str));
    sql.push(" ORDER BY seq DESC LIMIT ").bind(LATEST_BUSTS).push(") b ").push(end);
    sql
}

async fn latencies(connection: &mut Connection, site: Option<&SiteName>) -> Result<Vec<i64>> {
    let sql = latest_busts(
        "SELECT confirmed_at - at FROM ",
        site,
        "WHERE confirmed_at IS NOT NULL AND COALESCE(verdict, '') <> 'incomplete' ORDER BY seq",
    );
    Ok(sql.rows::<(i64,)>(connection).await?.into_iter().map(|(millis,)| millis.max(0)).collect())
}

async fn busiest_tags(
    connection: &mut Connection,
    site: Option<&SiteName>,
) -> Result<Vec<(SiteName, String, i64)>> {
    let sql = latest_busts(
        "SELECT b.site, SUBSTR(n.name, 2), COUNT(*) FROM ",
        site,
        "CROSS JOIN bust_names n WHERE n.bust = b.seq AND SUBSTR(n.name, 1, 1) = 't' GROUP BY b.site, n.name ORDER BY 3 DESC, MAX(b.seq) DESC LIMIT 6",
    );
    sql.rows::<(String, String, i64)>(connection)
        .await?
        .into_iter()
        .map(|(site, tag, busts)| Ok((parsed(&site)?, tag, busts)))
        .collect()
}
