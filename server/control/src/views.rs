//! Reads that draw on this replica's store, alone or beside the ledger.

use isr::{Prefix, Store};
use model::{
    BustsQuery, Caller, Listing, Overview, PageRow, PagesQuery, Posts, PostsQuery, ReplicaState, Routes,
    SiteName, SiteUsage, TagRow, TagsQuery, page_size,
};

use crate::{
    Control, Result,
    busts::receipts::{self, Scope},
    input, outages, posts, replicas,
};

/// What keeps a replica from being ready, and what it merely lacks.
pub struct Readiness {
    pub halted: Option<String>,
    pub degraded: Vec<String>,
}

impl Control {
    /// The store's listings may wait for a sweep, so they run off the async threads.
    pub(crate) async fn in_store<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> T {
        let gateway = self.gateway.clone();
        match tokio::task::spawn_blocking(move || read(gateway.store())).await {
            Ok(value) => value,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }

    pub async fn tags(&self, caller: &Caller, query: TagsQuery) -> Result<Listing<TagRow>> {
        let (site, limit) = (self.site(caller, query.site.as_ref())?.id, page_size(query.limit)?);
        if let Some(tag) = query.tag.as_deref().map(input::tag).transpose()? {
            // A tag sorts before all others that start with it.
            let name = tag.to_string();
            let mut items = self.in_store(move |store| store.tags(site, tag.as_str(), None, 1).items).await;
            items.retain(|row| row.tag == name);
            return Ok(Listing { items, next: None });
        }
        let prefix = query.prefix.unwrap_or_default();
        Ok(self.in_store(move |store| store.tags(site, prefix.trim(), query.cursor.as_deref(), limit)).await)
    }

    pub async fn pages(&self, caller: &Caller, query: PagesQuery) -> Result<Listing<PageRow>> {
        let site = self.site(caller, query.site.as_ref())?;
        let tag = query.tag.as_deref().map(input::tag).transpose()?;
        let prefix: Option<Prefix> =
            input::selection(site, &[], &[], query.prefix.as_slice())?.prefixes.pop();
        let (site, limit) = (site.id, page_size(query.limit)?);
        let list = move |store: &Store| {
            store.pages(site, tag.as_ref(), prefix.as_ref(), query.cursor.as_deref(), limit)
        };
        Ok(self.in_store(list).await?)
    }

    pub async fn usage(&self, caller: &Caller, site: Option<&SiteName>) -> Result<SiteUsage> {
        let site = self.site(caller, site)?;
        let id = site.id;
        Ok(site.usage(self.in_store(move |store| store.size(id)).await))
    }

    pub async fn usage_of_all(&self, caller: &Caller) -> Result<Vec<SiteUsage>> {
        let mut usage = Vec::new();
        for site in self.gateway.sites() {
            if caller.reaches(&site.name) {
                usage.push(self.usage(caller, Some(&site.name)).await?);
            }
        }
        Ok(usage)
    }

    pub async fn routes(&self, caller: &Caller, site: Option<&SiteName>) -> Result<Routes> {
        let routes = self.site(caller, site)?.rules().routes.all().map(|route| route.usage()).collect();
        Ok(Routes { usage: self.usage(caller, site).await?, routes })
    }

    pub async fn overview(&self, caller: &Caller) -> Result<Overview> {
        let sites = self.usage_of_all(caller).await?;
        let read = async {
            let (mut read, site) = (self.database.snapshot().await?, caller.site.as_ref());
            let few = BustsQuery { limit: Some(8), ..BustsQuery::default() };
            let mut silent_replicas = replicas::list(&mut read).await?;
            silent_replicas.retain(|replica| replica.state == ReplicaState::Silent);
            Ok(Overview {
                open_outages: outages::open(&mut read, site).await?,
                silent_replicas,
                halted: self.following.halted(),
                unsettled: receipts::list(&mut read, site, &few, Scope::Unsettled).await?,
                recent: receipts::list(&mut read, site, &few, Scope::All).await?.items,
                sites,
                store_size: self.gateway.store().capacity() as u64,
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
        let database = self.database.health().down_and_last_tried().map(|_| "database".to_owned());
        let origin = self
            .gateway
            .sites()
            .iter()
            .find_map(|site| site.health.down_and_last_tried())
            .map(|_| "origin".to_owned());
        Readiness { halted: self.following.halted(), degraded: database.into_iter().chain(origin).collect() }
    }
}
