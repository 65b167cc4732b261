//! The JSON API under `/api/v1`.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use control::Outcome;
use http::{StatusCode, header};
use model::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    extract::{Call, JsonBody, Named, QueryString},
    refusal::Refusal,
};

type Reply = Result<Response, Refusal>;

/// All that a command takes in its query. `?dry_run=true` must be refused, not ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OnSite {
    site: Option<SiteName>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Why {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRole {
    role: Role,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JustPassword {
    password: Password,
}

async fn execute(call: Call, command: Command) -> Reply {
    Ok(match call.execute(command).await? {
        Outcome::Receipt(receipt) => {
            let status = if receipt.state.is_confirmed() { StatusCode::OK } else { StatusCode::ACCEPTED };
            (status, [(header::LOCATION, format!("/api/v1/busts/{}", receipt.id))], Json(receipt))
                .into_response()
        }
        Outcome::Preview(preview) => Json(DryRun { dry_run: true, preview }).into_response(),
        Outcome::Walk(walk) => {
            let status = if walk.state == WalkState::Running { StatusCode::ACCEPTED } else { StatusCode::OK };
            (status, [(header::LOCATION, format!("/api/v1/sitemap-walks/{}", walk.id))], Json(walk))
                .into_response()
        }
        Outcome::Post(post) => Json(post).into_response(),
        Outcome::Token(token) => (StatusCode::CREATED, Json(json!({ "token": token }))).into_response(),
        Outcome::Done => StatusCode::NO_CONTENT.into_response(),
    })
}

#[derive(Serialize)]
struct DryRun {
    dry_run: bool,
    #[serde(flatten)]
    preview: Box<Preview>,
}

fn found(read: Result<impl Serialize, control::Error>) -> Reply {
    Ok(Json(read?).into_response())
}

/// For lists that are short by nature.
fn whole<T: Serialize>(read: Result<Vec<T>, control::Error>) -> Reply {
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
) -> Reply {
    execute(call, Command::Bust(NewBust { site: either_site(on.site, bust.site)?, ..bust })).await
}

pub async fn flush(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(flush): JsonBody<NewFlush>,
) -> Reply {
    execute(call, Command::Flush(NewFlush { site: either_site(on.site, flush.site)?, ..flush })).await
}

pub async fn withdraw(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(new): JsonBody<NewWithdrawal>,
) -> Reply {
    execute(call, Command::Withdraw(NewWithdrawal { site: either_site(on.site, new.site)?, ..new })).await
}

pub async fn restore(
    call: Call,
    Named(withdrawal): Named,
    QueryString(query): QueryString<Why>,
    JsonBody(body): JsonBody<Why>,
) -> Reply {
    execute(call, Command::Restore { withdrawal, reason: body.reason.or(query.reason).unwrap_or_default() })
        .await
}

pub async fn retry(call: Call, Named(bust): Named) -> Reply {
    execute(call, Command::RetryDeliveries { bust }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    target: String,
}

pub async fn waive(call: Call, Named(bust): Named, JsonBody(Waiver { target }): JsonBody<Waiver>) -> Reply {
    execute(call, Command::WaiveDelivery { bust, target }).await
}

pub async fn receipts(call: Call, QueryString(query): QueryString<BustsQuery>) -> Reply {
    found(call.control.receipts(&call.caller, &query).await)
}

pub async fn receipt(call: Call, Named(id): Named) -> Reply {
    found(call.control.receipt(&call.caller, &id).await)
}

pub async fn tags(call: Call, QueryString(query): QueryString<TagsQuery>) -> Reply {
    found(call.control.tags(&call.caller, query).await)
}

pub async fn pages(call: Call, QueryString(query): QueryString<PagesQuery>) -> Reply {
    found(call.control.pages(&call.caller, query).await)
}

pub async fn routes(call: Call, QueryString(on): QueryString<ListQuery>) -> Reply {
    whole(call.control.routes(&call.caller, on.site.as_ref()).await.map(|routes| routes.routes))
}

pub async fn posts(call: Call, QueryString(query): QueryString<PostsQuery>) -> Reply {
    found(call.control.posts(&call.caller, &query).await)
}

pub async fn post(call: Call, Named(id): Named, QueryString(on): QueryString<OnSite>) -> Reply {
    found(call.control.post(&call.caller, on.site.as_ref(), &id).await)
}

pub async fn save_post(
    call: Call,
    Named(id): Named,
    QueryString(on): QueryString<OnSite>,
    JsonBody(post): JsonBody<NewPost>,
) -> Reply {
    execute(call, Command::SavePost { id, post: NewPost { site: either_site(on.site, post.site)?, ..post } })
        .await
}

pub async fn delete_post(call: Call, Named(id): Named, QueryString(on): QueryString<OnSite>) -> Reply {
    execute(call, Command::DeletePost { id, site: on.site }).await
}

pub async fn outages(call: Call, QueryString(query): QueryString<ListQuery>) -> Reply {
    found(call.control.outages(&call.caller, &query).await)
}

pub async fn inspect(call: Call, QueryString(query): QueryString<InspectQuery>) -> Reply {
    found(call.control.inspect(&call.caller, &query).await)
}

pub async fn incident(call: Call, Named(id): Named<Seq>) -> Reply {
    found(call.control.incident(&call.caller, id).await)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewNote {
    text: String,
}

pub async fn add_note(
    call: Call,
    Named(incident): Named<Seq>,
    JsonBody(NewNote { text }): JsonBody<NewNote>,
) -> Reply {
    execute(call, Command::AddNote { incident, text }).await
}

pub async fn snapshots(call: Call) -> Reply {
    whole(call.control.snapshots(&call.caller).await)
}

pub async fn rebuild_snapshot(call: Call, Named(name): Named, QueryString(on): QueryString<OnSite>) -> Reply {
    execute(call, Command::RebuildSnapshot { site: on.site, name }).await
}

pub async fn start_walk(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(walk): JsonBody<NewWalk>,
) -> Reply {
    execute(call, Command::Walk(NewWalk { site: either_site(on.site, walk.site)?, ..walk })).await
}

pub async fn walk(call: Call, Named(id): Named) -> Reply {
    found(call.control.walk(&call.caller, &id).await)
}

pub async fn cancel_walk(call: Call, Named(walk): Named) -> Reply {
    execute(call, Command::CancelWalk { walk }).await
}

pub async fn sitemaps(call: Call, QueryString(on): QueryString<ListQuery>) -> Reply {
    whole(call.control.sitemaps(&call.caller, on.site.as_ref()).await)
}

pub async fn walk_all(call: Call, QueryString(on): QueryString<OnSite>) -> Reply {
    execute(call, Command::WalkAll { site: on.site }).await
}

pub async fn approve_removals(call: Call, Named(sitemap): Named<Seq>) -> Reply {
    execute(call, Command::ApproveRemovals { sitemap }).await
}

pub async fn delete_sitemap(call: Call, Named(sitemap): Named<Seq>) -> Reply {
    execute(call, Command::DeleteSitemap { sitemap }).await
}

pub async fn replicas(call: Call) -> Reply {
    whole(call.control.replicas().await)
}

pub async fn attest_stopped(call: Call, Named(replica): Named) -> Reply {
    execute(call, Command::AttestStopped { replica }).await
}

pub async fn operators(call: Call) -> Reply {
    whole(call.control.access(&call.caller).await.map(|access| access.operators))
}

pub async fn add_operator(call: Call, JsonBody(operator): JsonBody<NewOperator>) -> Reply {
    execute(call, Command::AddOperator(operator)).await
}

pub async fn set_role(
    call: Call,
    Named(name): Named,
    JsonBody(NewRole { role }): JsonBody<NewRole>,
) -> Reply {
    execute(call, Command::SetRole { name, role }).await
}

pub async fn set_password(
    call: Call,
    Named(name): Named,
    JsonBody(JustPassword { password }): JsonBody<JustPassword>,
) -> Reply {
    // A password is in no fingerprint, so a repeated key could not tell a new one from the last.
    let call = Call { idempotency_key: None, ..call };
    execute(call, Command::SetPassword(NewPassword { name, password, current: None })).await
}

pub async fn remove_operator(call: Call, Named(name): Named) -> Reply {
    execute(call, Command::RemoveOperator { name }).await
}

pub async fn tokens(call: Call) -> Reply {
    whole(call.control.access(&call.caller).await.map(|access| access.tokens))
}

pub async fn create_token(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(token): JsonBody<NewToken>,
) -> Reply {
    execute(call, Command::CreateToken(NewToken { site: either_site(on.site, token.site)?, ..token })).await
}

pub async fn revoke_token(call: Call, Named(name): Named) -> Reply {
    execute(call, Command::RevokeToken { name }).await
}
