//! What each command needs beyond its declaration: where an API call carries its fields, and where its form leads.

use app::paths;
use axum::routing::MethodFilter;
use model::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    extract::{Call, JsonBody, Named, QueryString},
    openapi::ApiHandler,
    outcome::{Executed, ReceiptOrDryRun, Secret},
    refusal::Refusal,
};

pub fn api_handler(kind: CommandKind, method: MethodFilter) -> ApiHandler {
    match kind {
        CommandKind::Bust => ApiHandler::new(method, bust),
        CommandKind::Flush => ApiHandler::new(method, flush),
        CommandKind::Withdraw => ApiHandler::new(method, withdraw),
        CommandKind::Restore => ApiHandler::new(method, restore),
        CommandKind::BlockUrls => ApiHandler::new(method, block_urls),
        CommandKind::AcceptMentions => ApiHandler::new(method, accept_mentions),
        CommandKind::CheckAgain => ApiHandler::new(method, check_again),
        CommandKind::SavePost => ApiHandler::new(method, save_post),
        CommandKind::DeletePost => ApiHandler::new(method, delete_post),
        CommandKind::RetryDeliveries => ApiHandler::new(method, retry),
        CommandKind::WaiveDelivery => ApiHandler::new(method, waive),
        CommandKind::AttestStopped => ApiHandler::new(method, attest_stopped),
        CommandKind::AddNote => ApiHandler::new(method, add_note),
        CommandKind::RebuildSnapshot => ApiHandler::new(method, rebuild_snapshot),
        CommandKind::Walk => ApiHandler::new(method, start_walk),
        CommandKind::WalkAll => ApiHandler::new(method, walk_all),
        CommandKind::CancelWalk => ApiHandler::new(method, cancel_walk),
        CommandKind::ApproveRemovals => ApiHandler::new(method, approve_removals),
        CommandKind::DeleteSitemap => ApiHandler::new(method, delete_sitemap),
        CommandKind::AddOperator => ApiHandler::new(method, add_operator),
        CommandKind::SetRole => ApiHandler::new(method, set_role),
        CommandKind::SetPassword => ApiHandler::new(method, set_password),
        CommandKind::RemoveOperator => ApiHandler::new(method, remove_operator),
        CommandKind::CreateToken => ApiHandler::new(method, create_token),
        CommandKind::RevokeToken => ApiHandler::new(method, revoke_token),
    }
}

/// The page that its form leads to, unless the command gives a receipt.
pub fn page_after(command: &Command, caller: &Caller) -> String {
    use Command::*;
    match command {
        Bust(_) | Flush(_) | Withdraw(_) | Restore { .. } | RetryDeliveries { .. } | WaiveDelivery { .. } => {
            "/busts".to_owned()
        }
        BlockUrls { withdrawal, .. } | AcceptMentions { withdrawal, .. } | CheckAgain { withdrawal } => {
            paths::receipt(withdrawal)
        }
        SavePost { .. } | DeletePost { .. } => "/posts".to_owned(),
        AttestStopped { .. } => "/replicas".to_owned(),
        AddNote { incident, .. } => paths::incident(*incident),
        RebuildSnapshot { .. } => "/snapshots".to_owned(),
        Walk(_) | WalkAll { .. } | CancelWalk { .. } | ApproveRemovals { .. } | DeleteSitemap { .. } => {
            "/sitemaps".to_owned()
        }
        SetPassword(password) if password.name == caller.actor => paths::SIGN_IN.to_owned(),
        AddOperator(_)
        | SetRole { .. }
        | SetPassword(_)
        | RemoveOperator { .. }
        | CreateToken(_)
        | RevokeToken { .. } => "/access".to_owned(),
    }
}

type Gives<T> = Result<Executed<T>, Refusal>;

/// All that a command takes in its query. `?dry_run=true` must be refused, not ignored.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnSite {
    pub site: Option<SiteName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Why {
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRole {
    role: Role,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JustPassword {
    password: Password,
}

async fn execute<T>(call: Call, command: Command) -> Gives<T> {
    Ok(call.execute(command).await?.into())
}

/// The site may be named in the query as well as in the body, but only as the same one.
fn either_site(in_query: Option<SiteName>, in_body: Option<SiteName>) -> Result<Option<SiteName>, Problem> {
    match (in_query, in_body) {
        (Some(one), Some(other)) if one != other => Err(Code::InvalidRequest
            .because(format!("The query names the site {one}, and the body {other}."), "Name it once.")),
        (one, other) => Ok(one.or(other)),
    }
}

async fn bust(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(bust): JsonBody<NewBust>,
) -> Gives<ReceiptOrDryRun> {
    execute(call, Command::Bust(NewBust { site: either_site(on.site, bust.site)?, ..bust })).await
}

async fn flush(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(flush): JsonBody<NewFlush>,
) -> Gives<ReceiptOrDryRun> {
    execute(call, Command::Flush(NewFlush { site: either_site(on.site, flush.site)?, ..flush })).await
}

async fn withdraw(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(new): JsonBody<NewWithdrawal>,
) -> Gives<ReceiptOrDryRun> {
    execute(call, Command::Withdraw(NewWithdrawal { site: either_site(on.site, new.site)?, ..new })).await
}

async fn restore(
    call: Call,
    Named(withdrawal): Named,
    QueryString(query): QueryString<Why>,
    JsonBody(body): JsonBody<Why>,
) -> Gives<Receipt> {
    execute(call, Command::Restore { withdrawal, reason: body.reason.or(query.reason).unwrap_or_default() })
        .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MoreUrls {
    #[serde(deserialize_with = "bounded")]
    urls: Vec<String>,
}

async fn block_urls(
    call: Call,
    Named(withdrawal): Named,
    JsonBody(MoreUrls { urls }): JsonBody<MoreUrls>,
) -> Gives<Receipt> {
    execute(call, Command::BlockUrls { withdrawal, urls }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    #[serde(deserialize_with = "bounded")]
    urls: Vec<String>,
    reason: String,
}

async fn accept_mentions(
    call: Call,
    Named(withdrawal): Named,
    JsonBody(Acceptance { urls, reason }): JsonBody<Acceptance>,
) -> Gives<Receipt> {
    execute(call, Command::AcceptMentions { withdrawal, urls, reason }).await
}

async fn check_again(call: Call, Named(withdrawal): Named) -> Gives<Receipt> {
    execute(call, Command::CheckAgain { withdrawal }).await
}

async fn retry(call: Call, Named(bust): Named) -> Gives<Receipt> {
    execute(call, Command::RetryDeliveries { bust }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Waiver {
    target: String,
}

async fn waive(
    call: Call,
    Named(bust): Named,
    JsonBody(Waiver { target }): JsonBody<Waiver>,
) -> Gives<Receipt> {
    execute(call, Command::WaiveDelivery { bust, target }).await
}

async fn save_post(
    call: Call,
    Named(id): Named,
    QueryString(on): QueryString<OnSite>,
    JsonBody(post): JsonBody<NewPost>,
) -> Gives<Post> {
    execute(call, Command::SavePost { id, post: NewPost { site: either_site(on.site, post.site)?, ..post } })
        .await
}

async fn delete_post(call: Call, Named(id): Named, QueryString(on): QueryString<OnSite>) -> Gives<()> {
    execute(call, Command::DeletePost { id, site: on.site }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewNote {
    text: String,
}

async fn add_note(
    call: Call,
    Named(incident): Named<Seq>,
    JsonBody(NewNote { text }): JsonBody<NewNote>,
) -> Gives<()> {
    execute(call, Command::AddNote { incident, text }).await
}

async fn rebuild_snapshot(call: Call, Named(name): Named, QueryString(on): QueryString<OnSite>) -> Gives<()> {
    execute(call, Command::RebuildSnapshot { site: on.site, name }).await
}

async fn start_walk(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(walk): JsonBody<NewWalk>,
) -> Gives<Walk> {
    execute(call, Command::Walk(NewWalk { site: either_site(on.site, walk.site)?, ..walk })).await
}

async fn cancel_walk(call: Call, Named(walk): Named) -> Gives<Walk> {
    execute(call, Command::CancelWalk { walk }).await
}

async fn walk_all(call: Call, QueryString(on): QueryString<OnSite>) -> Gives<()> {
    execute(call, Command::WalkAll { site: on.site }).await
}

async fn approve_removals(call: Call, Named(sitemap): Named<Seq>) -> Gives<()> {
    execute(call, Command::ApproveRemovals { sitemap }).await
}

async fn delete_sitemap(call: Call, Named(sitemap): Named<Seq>) -> Gives<()> {
    execute(call, Command::DeleteSitemap { sitemap }).await
}

async fn attest_stopped(call: Call, Named(replica): Named) -> Gives<()> {
    execute(call, Command::AttestStopped { replica }).await
}

async fn add_operator(call: Call, JsonBody(operator): JsonBody<NewOperator>) -> Gives<()> {
    execute(call, Command::AddOperator(operator)).await
}

async fn set_role(
    call: Call,
    Named(name): Named,
    JsonBody(NewRole { role }): JsonBody<NewRole>,
) -> Gives<()> {
    execute(call, Command::SetRole { name, role }).await
}

async fn set_password(
    call: Call,
    Named(name): Named,
    JsonBody(JustPassword { password }): JsonBody<JustPassword>,
) -> Gives<()> {
    // A password is in no fingerprint, so a repeated key could not tell a new one from the last.
    let call = Call { idempotency_key: None, ..call };
    execute(call, Command::SetPassword(NewPassword { name, password, current: None })).await
}

async fn remove_operator(call: Call, Named(name): Named) -> Gives<()> {
    execute(call, Command::RemoveOperator { name }).await
}

async fn create_token(
    call: Call,
    QueryString(on): QueryString<OnSite>,
    JsonBody(token): JsonBody<NewToken>,
) -> Gives<Secret> {
    execute(call, Command::CreateToken(NewToken { site: either_site(on.site, token.site)?, ..token })).await
}

async fn revoke_token(call: Call, Named(name): Named) -> Gives<()> {
    execute(call, Command::RevokeToken { name }).await
}
