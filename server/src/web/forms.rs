//! The console's actions. Each is a form post that ends in a redirect, or in JSON for the live console.

use app::{documents, paths};
use axum::{
    Json,
    extract::Request,
    response::{Html, IntoResponse, Redirect, Response},
};
use control::Outcome;
use model::{Accepted, Command, Draft, Problem, Role, Seq, SiteName};
use serde::Deserialize;

use super::{
    assets::ASSETS,
    extract::{Call, bytes, fields},
    refusal::{HtmlRefusal, Refusal, wants_json},
};

/// Reads a form's fields as a command.
pub type Reader = fn(&[u8]) -> Result<Command, Problem>;

pub async fn submit(read: Reader, call: Call, request: Request) -> Response {
    let (is_live, control) = (wants_json(request.headers()), call.control.clone());
    match (execute(read, call, request).await, is_live) {
        (Err(problem), true) => Refusal(problem).into_response(),
        (Err(problem), false) => HtmlRefusal(problem).into_response(),
        (Ok((Outcome::Token(secret), _)), _) => {
            Html(documents::token_created(&ASSETS, secret)).into_response()
        }
        (Ok((_, page)), true) => Json(Accepted { seq: control.last_written(), page }).into_response(),
        (Ok((_, page)), false) => Redirect::to(&page).into_response(),
    }
}

/// The outcome, and the page that shows it.
async fn execute(read: Reader, call: Call, request: Request) -> Result<(Outcome, String), Problem> {
    #[derive(Deserialize)]
    struct Keyed {
        key: Option<String>,
    }
    let body = bytes(request).await?;
    let (Keyed { key }, command) = (fields("form", &body)?, read(&body)?);
    let page = match &command {
        Command::SetPassword(password) if password.name == call.caller.actor => paths::SIGN_IN.to_owned(),
        Command::AttestStopped { .. } => "/replicas".to_owned(),
        Command::AddNote { incident, .. } => paths::incident(*incident),
        Command::RebuildSnapshot { .. } => "/snapshots".to_owned(),
        Command::Walk(_)
        | Command::WalkAll { .. }
        | Command::CancelWalk { .. }
        | Command::ApproveRemovals { .. }
        | Command::DeleteSitemap { .. } => "/sitemaps".to_owned(),
        _ => "/access".to_owned(),
    };
    let outcome =
        Call { idempotency_key: key.or(call.idempotency_key.clone()), ..call }.execute(command).await?;
    let page = if let Outcome::Receipt(receipt) = &outcome { paths::receipt(&receipt.id) } else { page };
    Ok((outcome, page))
}

/// Declares the reader of a form whose fields are those of a command.
macro_rules! form {
    ($name:ident: $command:ident { $($field:ident: $type:ty),+ }) => {
        pub fn $name(body: &[u8]) -> Result<Command, Problem> {
            #[derive(Deserialize)]
            struct Form {
                $($field: $type),+
            }
            let Form { $($field),+ } = fields("form", body)?;
            Ok(Command::$command { $($field),+ })
        }
    };
    ($name:ident: $command:expr) => {
        pub fn $name(body: &[u8]) -> Result<Command, Problem> {
            fields("form", body).map($command)
        }
    };
}

form!(act: Draft::into_command);
form!(retry: RetryDeliveries { bust: String });
form!(waive: WaiveDelivery { bust: String, target: String });
form!(attest_stopped: AttestStopped { replica: String });
form!(add_note: AddNote { incident: Seq, text: String });
form!(rebuild: RebuildSnapshot { site: Option<SiteName>, name: String });
form!(walk: Command::Walk);
form!(walk_all: WalkAll { site: Option<SiteName> });
form!(cancel_walk: CancelWalk { walk: String });
form!(approve_removals: ApproveRemovals { sitemap: Seq });
form!(delete_sitemap: DeleteSitemap { sitemap: Seq });
form!(add_operator: Command::AddOperator);
form!(set_role: SetRole { name: String, role: Role });
form!(set_password: Command::SetPassword);
form!(remove_operator: RemoveOperator { name: String });
form!(create_token: Command::CreateToken);
form!(revoke_token: RevokeToken { name: String });
