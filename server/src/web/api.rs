//! What the JSON API under `/api/v1` reads.

use axum::Json;
use model::*;

use super::{
    commands::OnSite,
    extract::{Call, Named, QueryString},
    refusal::Refusal,
};

type Found<T> = Result<Json<T>, Refusal>;

fn found<T>(read: Result<T, control::Error>) -> Found<T> {
    Ok(Json(read?))
}

/// For lists that are short by nature.
fn whole<T>(read: Result<Vec<T>, control::Error>) -> Found<Listing<T>> {
    found(read.map(|items| Listing { items, next: None }))
}

pub async fn receipts(call: Call, QueryString(query): QueryString<BustsQuery>) -> Found<Listing<Receipt>> {
    found(call.control.receipts(&call.caller, &query).await)
}

pub async fn receipt(call: Call, Named(id): Named) -> Found<Receipt> {
    found(call.control.receipt(&call.caller, &id).await)
}

pub async fn tags(call: Call, QueryString(query): QueryString<TagsQuery>) -> Found<Merged<TagRow>> {
    found(call.control.tags(&call.caller, query).await)
}

pub async fn pages(call: Call, QueryString(query): QueryString<PagesQuery>) -> Found<Merged<PageRow>> {
    found(call.control.pages(&call.caller, query).await)
}

pub async fn routes(call: Call, QueryString(on): QueryString<ListQuery>) -> Found<Listing<RouteUsage>> {
    whole(call.control.routes(&call.caller, on.site.as_ref()).await.map(|routes| routes.routes))
}

pub async fn posts(call: Call, QueryString(query): QueryString<PostsQuery>) -> Found<Listing<Post>> {
    found(call.control.posts(&call.caller, &query).await)
}

pub async fn post(call: Call, Named(id): Named, QueryString(on): QueryString<OnSite>) -> Found<Post> {
    found(call.control.post(&call.caller, on.site.as_ref(), &id).await)
}

pub async fn outages(call: Call, QueryString(query): QueryString<ListQuery>) -> Found<Listing<Outage>> {
    found(call.control.outages(&call.caller, &query).await)
}

pub async fn inspect(call: Call, QueryString(query): QueryString<InspectQuery>) -> Found<Inspection> {
    found(call.control.inspect(&call.caller, &query).await)
}

pub async fn incident(call: Call, Named(id): Named<Seq>) -> Found<Incident> {
    found(call.control.incident(&call.caller, id).await)
}

pub async fn snapshots(call: Call) -> Found<Listing<Snapshot>> {
    whole(call.control.snapshots(&call.caller).await)
}

pub async fn walk(call: Call, Named(id): Named) -> Found<Walk> {
    found(call.control.walk(&call.caller, &id).await)
}

pub async fn sitemaps(call: Call, QueryString(on): QueryString<ListQuery>) -> Found<Listing<Sitemap>> {
    whole(call.control.sitemaps(&call.caller, on.site.as_ref()).await)
}

pub async fn replicas(call: Call) -> Found<Listing<Replica>> {
    whole(call.control.replicas().await)
}

pub async fn operators(call: Call) -> Found<Listing<Operator>> {
    whole(call.control.access(&call.caller).await.map(|access| access.operators))
}

pub async fn tokens(call: Call) -> Found<Listing<Token>> {
    whole(call.control.access(&call.caller).await.map(|access| access.tokens))
}
