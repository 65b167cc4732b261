//! Reads that draw on several concepts at once.

use chrono::{TimeDelta, Utc};
use model::{BustsQuery, Caller, Dependency, Overview, Posts, PostsQuery, ReceiptState, ReplicaState};

use crate::{
    Control, Result,
    busts::receipts::{self, Scope},
    outages, posts, replicas,
};

/// What keeps a replica from being ready, and what it merely lacks.
pub struct Readiness {
    pub halted: Option<String>,
    pub degraded: Vec<Dependency>,
}

impl Control {
    pub async fn overview(&self, caller: &Caller) -> Result<Overview> {
        let mut usages = Vec::new();
        for site in self.sites(caller) {
            usages.push(self.routes(caller, Some(&site.name)));
        }
        let sites = futures_util::future::try_join_all(usages)
            .await?
            .into_iter()
            .map(|routes| routes.usage)
            .collect();
        let read = async {
            let (mut read, site) = (self.database.snapshot().await?, caller.site.as_ref());
            let few = BustsQuery { limit: Some(8), ..BustsQuery::default() };
            let mut silent_replicas = replicas::list(&mut read).await?;
            silent_replicas.retain(|replica| replica.state == ReplicaState::Silent);
            let found_old = BustsQuery { state: Some(ReceiptState::StillServed), ..few.clone() };
            let mut still_served = receipts::list(&mut read, site, &found_old, Scope::All).await?.items;
            still_served.retain(|receipt| {
                receipt.restored_by.is_none() && Utc::now() - receipt.accepted_at < TimeDelta::days(1)
            });
            Ok(Overview {
                open_outages: outages::open(&mut read, site).await?,
                silent_replicas,
                halted: self.following.halted(),
                unsettled: receipts::list(&mut read, site, &few, Scope::Unsettled).await?,
                still_served,
                recent: receipts::list(&mut read, site, &few, Scope::All).await?.items,
                sites,
            })
        };
        self.database.watched(read).await
    }

    pub async fn posts_and_withdrawals(&self, caller: &Caller, query: &PostsQuery) -> Result<Posts> {
        let site = &self.site(caller, query.site.as_ref())?.name;
        let read = async {
            let mut read = self.database.snapshot().await?;
            let latest = BustsQuery { limit: Some(20), ..BustsQuery::default() };
            Ok(Posts {
                site: site.clone(),
                posts: posts::list(&mut read, site, query).await?,
                withdrawals: receipts::list(&mut read, Some(site), &latest, Scope::WithdrawalsInForce)
                    .await?,
            })
        };
        self.database.watched(read).await
    }

    /// Touches no dependency, so it answers at once whatever is away.
    pub fn readiness(&self) -> Readiness {
        let failing =
            self.dependencies().into_iter().filter(|each| each.health.down_and_last_tried().is_some());
        let mut degraded: Vec<_> = failing.map(|each| each.dependency).collect();
        degraded.dedup();
        Readiness { halted: self.following.halted(), degraded }
    }
}
