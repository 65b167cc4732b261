//! Renders the console, and answers its reads.

use std::sync::Arc;

use app::{Port, charts, documents};
use axum::{
    extract::Request,
    response::{IntoResponse, Response},
};
use chrono::Utc;
use futures_util::future::BoxFuture;
use http::{HeaderValue, header};
use leptos::{
    nonce::use_nonce,
    prelude::{provide_context, use_context},
};
use leptos_axum::ResponseOptions;
use model::*;

use super::{CONTENT_SECURITY_POLICY, assets::ASSETS, draft, extract::Call, refusal};

pub async fn render(call: Call, request: Request) -> Response {
    let context = move || {
        let response = use_context::<ResponseOptions>();
        if let (Some(response), Some(nonce)) = (&response, use_nonce()) {
            let policy = format!("{CONTENT_SECURITY_POLICY}; script-src 'nonce-{nonce}' 'wasm-unsafe-eval'");
            if let Ok(policy) = HeaderValue::try_from(policy) {
                response.insert_header(header::CONTENT_SECURITY_POLICY, policy);
            }
        }
        provide_context::<Arc<dyn Port>>(Arc::new(Reader { call: call.clone(), page: response }));
    };
    leptos_axum::render_app_async_with_context(context, || documents::console(&ASSETS))(request).await
}

pub async fn server_function(call: Call, request: Request) -> Response {
    let context =
        move || provide_context::<Arc<dyn Port>>(Arc::new(Reader { call: call.clone(), page: None }));
    leptos_axum::handle_server_fns_with_context(context, request).await.into_response()
}

struct Reader {
    call: Call,
    /// The page being rendered, whose status tells whether its view could be read.
    page: Option<ResponseOptions>,
}

impl Port for Reader {
    fn read(&self, query: Query) -> BoxFuture<'_, Result<Reading, Problem>> {
        Box::pin(async move {
            let Call { replica, caller, .. } = &self.call;
            let cursor = replica.following.cursor();
            let answer = self.answer(query.clone()).await.map_err(Problem::from).inspect_err(|problem| {
                self.page.iter().for_each(|page| page.set_status(refusal::status(problem)));
            })?;
            let sites = replica.sites.seen_by(caller).map(|site| site.name.clone()).collect();
            let frame = Frame {
                now: Utc::now(),
                cursor,
                caller: caller.clone(),
                sites,
                form_key: ledger::secret::random_text(),
            };
            Ok(Reading { frame, query, answer })
        })
    }
}

impl Reader {
    async fn answer(&self, query: Query) -> Result<Answer, ledger::Error> {
        let Call { replica, caller, .. } = &self.call;
        // A page about one site opens on the first, where the API would ask which.
        let or_first = |site: Option<SiteName>| {
            site.or_else(|| Some(replica.sites.seen_by(caller).next()?.name.clone()))
        };
        Ok(match query {
            Query::Overview(_) => {
                charts::overview(replica.dashboard.overview(caller).await?, Utc::now()).into()
            }
            Query::Busts(window) => replica.receipts.from_top(caller, window).await?.into(),
            Query::Inspect(query) if query.url.trim().is_empty() => None::<Inspection>.into(),
            Query::Inspect(query) => Some(
                replica
                    .inspector
                    .inspect(caller, &InspectQuery { site: or_first(query.site), ..query })
                    .await?,
            )
            .into(),
            Query::Search(query)
                if [&query.text, &query.links_to]
                    .into_iter()
                    .flatten()
                    .all(|text| text.trim().is_empty()) =>
            {
                None::<SearchResults>.into()
            }
            Query::Search(query) => Some(
                replica.fleet.search(caller, &SearchQuery { site: or_first(query.site), ..query }).await?,
            )
            .into(),
            Query::Incident(query) => replica.outages.incident(caller, query.id).await?.into(),
            Query::Receipt(query) => replica.receipts.find(caller, &query.id).await?.into(),
            Query::Compose(draft) => self.compose(Draft { site: or_first(draft.site), ..draft }).await.into(),
            Query::Store(query) => {
                self.store(StoreQuery { site: or_first(query.site), ..query }).await?.into()
            }
            Query::Routes(query) => replica.fleet.routes(caller, or_first(query.site).as_ref()).await?.into(),
            Query::Posts(query) => replica
                .posts
                .with_withdrawals(caller, &PostsQuery { site: or_first(query.site), ..query })
                .await?
                .into(),
            Query::Outages(query) => {
                charts::timeline(replica.outages.timeline(caller, query.range).await?).into()
            }
            Query::Snapshots(_) => replica.snapshots.list(caller).await?.into(),
            Query::Sitemaps(_) => {
                let mut sitemaps = Vec::new();
                for site in replica.sites.seen_by(caller) {
                    sitemaps.extend(replica.sitemaps.list(caller, Some(&site.name)).await?);
                }
                sitemaps.into()
            }
            Query::Replicas(_) => replica.fleet.replicas().await?.into(),
            Query::Access(_) => replica.guard.access(caller).await?.into(),
            Query::Account(_) => replica.guard.account(caller).await?.into(),
        })
    }

    async fn compose(&self, draft: Draft) -> Composed {
        let site = draft.site.clone().unwrap_or_default();
        if draft.is_blank() {
            return Composed { site, preview: None };
        }
        let preview = async {
            let (command, warnings) = draft::command(draft)?;
            let mut preview = self.call.replica.previewer.preview(&self.call.caller, &command).await?;
            preview.warnings.splice(..0, warnings);
            Ok(preview)
        };
        Composed { site, preview: Some(preview.await) }
    }

    async fn store(&self, query: StoreQuery) -> Result<StoreContents, ledger::Error> {
        let Call { replica, caller, .. } = &self.call;
        let StoreQuery { site, show, sort, limit, tag, prefix, cursor } = query;
        let usage =
            SiteUsage { traffic: Vec::new(), ..replica.fleet.routes(caller, site.as_ref()).await?.usage };
        let shows_tags = tag.is_none() && show.map_or(usage.tags > 0, |show| show == StoreTab::Tags);
        let rows = if shows_tags {
            StoreRows::Tags(
                replica
                    .fleet
                    .tags(caller, TagsQuery { site, sort, prefix, cursor, limit, tag: None })
                    .await?,
            )
        } else {
            // In a search box, nobody should have to type the first slash.
            let prefix = prefix.map(|typed| {
                if typed.starts_with('/') || typed.contains("://") { typed } else { format!("/{typed}") }
            });
            StoreRows::Pages(
                replica
                    .fleet
                    .pages(
                        caller,
                        PagesQuery { site, stuck: show == Some(StoreTab::Stuck), tag, prefix, cursor, limit },
                    )
                    .await?,
            )
        };
        Ok(StoreContents { usage, rows })
    }
}
