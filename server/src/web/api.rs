//! The JSON API under `/api/v1`.

use axum::Json;
use model::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    extract::{Call, JsonBody, Named, QueryString},
    outcome::{Executed, ReceiptOrDryRun, Secret},
    refusal::Refusal,
};

type Gives<T> = Result<Executed<T>, Refusal>;
type Found<T> = Result<Json<T>, Refusal>;

/// All that a command takes in its query. `?dry_run=true` must be refused, not ignored.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnSite {
    site: Option<SiteName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRole {
    role: Role,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JustPassword {
    password: Password,
}

async fn execute<T>(call: Call, command: Command) -> Gives<T> {
    Ok(call.execute(command).await?.into())
}

fn found<T>(read: Result<T, control::Error>) -> Found<T> {
    Ok(Json(read?))
}

/// For lists that are short by nature.
fn whole<T>(read: Result<Vec<T>, control::Error>) -> Found<Listing<T>> {
    found(read.map(|items| Listing { items, next: None }))
}

/// The site may be named in the query as well as in the body, but only as the same one.
fn either_site(in_query: Option<SiteName>, in_body: Option<SiteName>) -> Result<Option<SiteName>, Problem> {
    match (in_query, in_body) {
        (Some(one), Some(other)) if one != other => Err(Code::InvalidRequest
            .because(format!("The query names the site {one}, and the body {other}."), "Name it once.")),
        (one, other) => Ok(one.or(other)),
    }
}

pub async fn bust(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(bust): JsonBody<NewBust>,
) -> Gives<ReceiptOrDryRun> {
    execute(call, Command::Bust(NewBust { site: either_site(on.site, bust.site)?, ..bust })).await
}

pub async fn flush(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(flush): JsonBody<NewFlush>,
) -> Gives<ReceiptOrDryRun> {
    execute(call, Command::Flush(NewFlush { site: either_site(on.site, flush.site)?, ..flush })).await
}

pub async fn withdraw(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(new): JsonBody<NewWithdrawal>,
) -> Gives<ReceiptOrDryRun> {
    execute(call, Command::Withdraw(NewWithdrawal { site: either_site(on.site, new.site)?, ..new })).await
}

pub async fn restore(
    call: Call,
    Named(withdrawal): Named,
    QueryString(query): QueryString<Why>,
    JsonBody(body): JsonBody<Why>,
) -> Gives<Receipt> {
    execute(call, Command::Restore { withdrawal, reason: body.reason.or(query.reason).unwrap_or_default() })
        .await
}

pub async fn retry(call: Call, Named(bust): Named) -> Gives<Receipt> {
    execute(call, Command::RetryDeliveries { bust }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    target: String,
}

pub async fn waive(
    call: Call,
    Named(bust): Named,
    JsonBody(Waiver { target }): JsonBody<Waiver>,
) -> Gives<Receipt> {
    execute(call, Command::WaiveDelivery { bust, target }).await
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

pub async fn save_post(
    call: Call,
    Named(id): Named,
    QueryString(on): QueryString<OnSite>,
    JsonBody(post): JsonBody<NewPost>,
) -> Gives<Post> {
    execute(call, Command::SavePost { id, post: NewPost { site: either_site(on.site, post.site)?, ..post } })
        .await
}

pub async fn delete_post(call: Call, Named(id): Named, QueryString(on): QueryString<OnSite>) -> Gives<()> {
    execute(call, Command::DeletePost { id, site: on.site }).await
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewNote {
    text: String,
}

pub async fn add_note(
    call: Call,
    Named(incident): Named<Seq>,
    JsonBody(NewNote { text }): JsonBody<NewNote>,
) -> Gives<()> {
    execute(call, Command::AddNote { incident, text }).await
}

pub async fn snapshots(call: Call) -> Found<Listing<Snapshot>> {
    whole(call.control.snapshots(&call.caller).await)
}

pub async fn rebuild_snapshot(
    call: Call,
    Named(name): Named,
    QueryString(on): QueryString<OnSite>,
) -> Gives<()> {
    execute(call, Command::RebuildSnapshot { site: on.site, name }).await
}

pub async fn start_walk(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(walk): JsonBody<NewWalk>,
) -> Gives<Walk> {
    execute(call, Command::Walk(NewWalk { site: either_site(on.site, walk.site)?, ..walk })).await
}

pub async fn walk(call: Call, Named(id): Named) -> Found<Walk> {
    found(call.control.walk(&call.caller, &id).await)
}

pub async fn cancel_walk(call: Call, Named(walk): Named) -> Gives<Walk> {
    execute(call, Command::CancelWalk { walk }).await
}

pub async fn sitemaps(call: Call, QueryString(on): QueryString<ListQuery>) -> Found<Listing<Sitemap>> {
    whole(call.control.sitemaps(&call.caller, on.site.as_ref()).await)
}

pub async fn walk_all(call: Call, QueryString(on): QueryString<OnSite>) -> Gives<()> {
    execute(call, Command::WalkAll { site: on.site }).await
}

pub async fn approve_removals(call: Call, Named(sitemap): Named<Seq>) -> Gives<()> {
    execute(call, Command::ApproveRemovals { sitemap }).await
}

pub async fn delete_sitemap(call: Call, Named(sitemap): Named<Seq>) -> Gives<()> {
    execute(call, Command::DeleteSitemap { sitemap }).await
}

pub async fn replicas(call: Call) -> Found<Listing<Replica>> {
    whole(call.control.replicas().await)
}

pub async fn attest_stopped(call: Call, Named(replica): Named) -> Gives<()> {
    execute(call, Command::AttestStopped { replica }).await
}

pub async fn operators(call: Call) -> Found<Listing<Operator>> {
    whole(call.control.access(&call.caller).await.map(|access| access.operators))
}

pub async fn add_operator(call: Call, JsonBody(operator): JsonBody<NewOperator>) -> Gives<()> {
    execute(call, Command::AddOperator(operator)).await
}

pub async fn set_role(
    call: Call,
    Named(name): Named,
    JsonBody(NewRole { role }): JsonBody<NewRole>,
) -> Gives<()> {
    execute(call, Command::SetRole { name, role }).await
}

pub async fn set_password(
    call: Call,
    Named(name): Named,
    JsonBody(JustPassword { password }): JsonBody<JustPassword>,
) -> Gives<()> {
    // A password is in no fingerprint, so a repeated key could not tell a new one from the last.
    let call = Call { idempotency_key: None, ..call };
    execute(call, Command::SetPassword(NewPassword { name, password, current: None })).await
}

pub async fn remove_operator(call: Call, Named(name): Named) -> Gives<()> {
    execute(call, Command::RemoveOperator { name }).await
}

pub async fn tokens(call: Call) -> Found<Listing<Token>> {
    whole(call.control.access(&call.caller).await.map(|access| access.tokens))
}

pub async fn create_token(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(token): JsonBody<NewToken>,
) -> Gives<Secret> {
    execute(call, Command::CreateToken(NewToken { site: either_site(on.site, token.site)?, ..token })).await
}

pub async fn revoke_token(call: Call, Named(name): Named) -> Gives<()> {
    execute(call, Command::RevokeToken { name }).await
}
