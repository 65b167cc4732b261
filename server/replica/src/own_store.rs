//! Answers the control plane's questions from this replica's gateway.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use control::{
    input::as_requested,
    questions::{Check, OwnStore, Question, StoreAnswer},
    snapshots::Publishers,
    verification::probes::judge,
};
use drivers::Answer;
use futures_util::future::join_all;
use http_body_util::{BodyExt, Limited};
use isr::{Gateway, Site, Store, limits};
use ledger::{Result, database::Database};
use model::*;

use crate::{
    blocking::{beside_gateway, in_gateway},
    shared,
    warming::Warming,
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct GatewayStore {
    pub gateway: Arc<Gateway>,
    pub replica_name: String,
    pub publishers: Publishers,
    pub warming: Arc<Warming>,
    pub database: Database,
}

impl GatewayStore {
    async fn in_store<T: Send + 'static>(&self, read: impl FnOnce(&Store) -> T + Send + 'static) -> T {
        in_gateway(&self.gateway, |gateway| read(gateway.store())).await
    }

    /// This replica alone.
    pub async fn own_usage(&self, site: &Site) -> SiteUsage {
        let id = site.id;
        site.usage(self.in_store(move |store| store.size(id)).await)
    }

    async fn probe_own_gateway(&self, site: &Site, checks: &[Check]) -> Vec<Probe> {
        let host = site
            .visited_host()
            .or_else(|| site.rules().hosts.first().cloned())
            .unwrap_or_else(|| "site".to_owned());
        let fetch = async |check: &Check| {
            let (answer, body) = self
                .gateway
                .probe(site, &as_requested(&check.url))
                .await
                .ok_or("the URL cannot be requested")?
                .into_parts();
            let body =
                Limited::new(body, limits::PAGE_BYTES).collect().await.map_err(|error| error.to_string())?;
            Ok(Answer { status: answer.status, headers: answer.headers, body: body.to_bytes().into() })
        };
        let probe = async |check: &Check| {
            let answer = tokio::time::timeout(PROBE_TIMEOUT, fetch(check))
                .await
                .unwrap_or_else(|_| Err("no answer in time".to_owned()));
            judge(&site.rules(), &host, &self.replica_name, Layer::Replica, check, answer)
        };
        let mut probes = Vec::new();
        for check in checks {
            probes.push(probe(check));
        }
        join_all(probes).await
    }
}

#[async_trait]
impl OwnStore for GatewayStore {
    async fn answer(&self, site: &SiteName, question: Question) -> Result<StoreAnswer, Problem> {
        let unknown = || {
            Code::NotFound.because(format!("This replica has no site {site}."), "Give all the same config.")
        };
        let site = self.gateway.site(site).ok_or_else(unknown)?;
        let id = site.id;
        Ok(match question {
            Question::Routes => {
                let routes = site.rules().routes.all().map(|route| route.usage()).collect();
                StoreAnswer::Routes(Box::new(Routes { usage: self.own_usage(site).await, routes }))
            }
            Question::Tags { prefix, order, cursor, limit } => StoreAnswer::Tags(
                self.in_store(move |store| store.tags(id, &prefix, order, cursor.as_deref(), limit)).await,
            ),
            Question::Explain { host, url } => StoreAnswer::Outlook(
                in_gateway(&self.gateway, move |gateway| {
                    gateway.explain(gateway.site_by_id(id), host.as_deref(), &url).into()
                })
                .await,
            ),
            Question::Pages { filter, cursor, limit } => StoreAnswer::Pages(
                self.in_store(move |store| store.pages(id, &filter, cursor.as_deref(), limit)).await?,
            ),
            Question::Snapshots => {
                StoreAnswer::Snapshots(self.publishers.look(site, &self.replica_name).await)
            }
            Question::Coverage => StoreAnswer::Coverage(self.warming.coverage(&site.name).await),
            Question::Reach(selection) => {
                self.in_store(move |store| StoreAnswer::Reach {
                    pages: store.reach(id, &selection),
                    stored: store.size(id).pages,
                })
                .await
            }
            Question::Scan(scan) => StoreAnswer::Scanned(
                beside_gateway(&self.gateway, move |gateway| {
                    gateway.store().scan(gateway.site_by_id(id), scan)
                })
                .await,
            ),
            Question::ScanShared(scan) => {
                StoreAnswer::Scanned(shared::scan(&self.database, site, scan).await?)
            }
            Question::Text { url, withdrawal } => StoreAnswer::Text(
                in_gateway(&self.gateway, move |gateway| {
                    gateway.stored_text(gateway.site_by_id(id), &url, withdrawal).map(Box::new)
                })
                .await,
            ),
            Question::PurgedBy(withdrawal) => {
                StoreAnswer::Addresses(self.gateway.purged_by(site, withdrawal))
            }
            Question::Probe(checks) => StoreAnswer::Probes {
                probes: self.probe_own_gateway(site, &checks).await,
                visited_host: site.visited_host(),
            },
        })
    }
}
