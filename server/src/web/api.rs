//! What the JSON API under `/api/v1` reads.

use axum::Json;
use model::*;

use super::{
    commands::OnSite,
    extract::{Call, Named, QueryString},
    refusal::Refusal,
};

type Found<T> = Result<Json<T>, Refusal>;

fn found<T>(read: Result<T, ledger::Error>) -> Found<T> {
    Ok(Json(read?))
}

/// For lists that are short by nature.
fn whole<T>(read: Result<Vec<T>, ledger::Error>) -> Found<Listing<T>> {
    found(read.map(|items| Listing { items, next: None }))
}

pub async fn receipts(call: Call, QueryString(query): QueryString<BustsQuery>) -> Found<Listing<Receipt>> {
    found(call.replica.receipts.list(&call.caller, &query).await)
}

pub async fn receipt(call: Call, Named(id): Named) -> Found<Receipt> {
    found(call.replica.receipts.find(&call.caller, &id).await)
}

pub async fn trails(
    call: Call,
    Named(id): Named,
    QueryString(query): QueryString<TrailsQuery>,
) -> Found<Listing<Trail>> {
    found(call.replica.receipts.trails(&call.caller, &id, &query).await)
}

pub async fn search(call: Call, QueryString(query): QueryString<SearchQuery>) -> Found<SearchResults> {
    found(call.replica.fleet.search(&call.caller, &query).await)
}

pub async fn tags(call: Call, QueryString(query): QueryString<TagsQuery>) -> Found<Merged<TagRow>> {
    found(call.replica.fleet.tags(&call.caller, query).await)
}

pub async fn pages(call: Call, QueryString(query): QueryString<PagesQuery>) -> Found<Merged<PageRow>> {
    found(call.replica.fleet.pages(&call.caller, query).await)
}

pub async fn routes(call: Call, QueryString(on): QueryString<ListQuery>) -> Found<Listing<RouteUsage>> {
    whole(call.replica.fleet.routes(&call.caller, on.site.as_ref()).await.map(|routes| routes.routes))
}

pub async fn posts(call: Call, QueryString(query): QueryString<PostsQuery>) -> Found<Listing<Post>> {
    found(call.replica.posts.list(&call.caller, &query).await)
}

pub async fn post(call: Call, Named(id): Named, QueryString(on): QueryString<OnSite>) -> Found<Post> {
    found(call.replica.posts.find(&call.caller, on.site.as_ref(), &id).await)
}

pub async fn outages(call: Call, QueryString(query): QueryString<ListQuery>) -> Found<Listing<Outage>> {
    found(call.replica.outages.list(&call.caller, &query).await)
}

pub async fn inspect(call: Call, QueryString(query): QueryString<InspectQuery>) -> Found<Inspection> {
    found(call.replica.inspector.inspect(&call.caller, &query).await)
}

pub async fn incident(call: Call, Named(id): Named<Seq>) -> Found<Incident> {
    found(call.replica.outages.incident(&call.caller, id).await)
}

pub async fn snapshots(call: Call) -> Found<Listing<Snapshot>> {
    whole(call.replica.snapshots.list(&call.caller).await)
}

pub async fn walk(call: Call, Named(id): Named) -> Found<Walk> {
    found(call.replica.sitemaps.walk(&call.caller, &id).await)
}

pub async fn sitemaps(call: Call, QueryString(on): QueryString<ListQuery>) -> Found<Listing<Sitemap>> {
    whole(call.replica.sitemaps.list(&call.caller, on.site.as_ref()).await)
}

pub async fn replicas(call: Call) -> Found<Listing<Replica>> {
    whole(call.replica.fleet.replicas().await)
}

pub async fn operators(call: Call) -> Found<Listing<Operator>> {
    whole(call.replica.guard.access(&call.caller).await.map(|access| access.operators))
}

pub async fn tokens(call: Call) -> Found<Listing<Token>> {
    whole(call.replica.guard.access(&call.caller).await.map(|access| access.tokens))
}
