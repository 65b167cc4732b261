//! This replica's own requests to the origins.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use control::origins::Origins;
use isr::{Address, Gateway, Look, SiteId, Way, cause_chain};
use ledger::Result;
use model::SiteName;
use url::Url;

/// An origin in an outage is tried when no visitor has needed it for this long.
const PROBE_AFTER: TimeDelta = TimeDelta::seconds(3);

pub(crate) struct ThroughGateway(pub Arc<Gateway>);

#[async_trait]
impl Origins for ThroughGateway {
    fn usual_scheme(&self, site: &SiteName, url: &Url) -> &'static str {
        self.0.site(site).map_or("http", |site| site.usual_scheme(url))
    }

    async fn get(&self, site: &SiteName, url: &Url) -> Result<http::Response<isr::Body>, String> {
        let site = self.0.site(site).ok_or("the gateway has no such site")?;
        self.0.download(site, url).await.map_err(|error| cause_chain(&error))
    }

    async fn look(&self, site: &SiteName, address: &Address, way: Way<'_>, wait: Duration) -> Look {
        match self.0.site(site) {
            Some(site) => self.0.look(site, address, way, wait).await,
            None => Look::Failed("the gateway has no such site".to_owned()),
        }
    }
}

pub(crate) async fn probe_while_down((gateway, id): (Arc<Gateway>, SiteId)) -> Result<()> {
    let site = gateway.site_by_id(id);
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if site.health.down_and_last_tried().is_some_and(|tried| Utc::now() - tried >= PROBE_AFTER) {
            gateway.probe_origin(site).await;
        }
    }
}
