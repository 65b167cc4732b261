//! The console's actions. Each is a form post that ends in a redirect, or in JSON for the live console.

use app::{documents, paths};
use axum::{
    Json,
    extract::Request,
    response::{Html, IntoResponse, Redirect, Response},
};
use control::Outcome;
use model::{Accepted, Code, Command, Draft, Problem, Role, Seq, SiteName};
use serde::Deserialize;

use super::{
    assets::ASSETS,
    draft,
    extract::{Call, bytes, fields},
    refusal::{self, Refusal, wants_json},
};

/// hyper refuses an address of 64 KiB.
const ADDRESS_BYTES: usize = 60 << 10;

/// Reads a form's fields as a command.
pub type Reader = fn(&[u8]) -> Result<Command, Problem>;

pub async fn submit(read: Reader, call: Call, request: Request) -> Response {
    let (is_live, control) = (wants_json(request.headers()), call.control.clone());
    let (is_draft, body) = (request.uri().path() == paths::ACT, bytes(request).await);
    let outcome = async { execute(read, call, body.as_ref().map_err(Problem::clone)?).await };
    match (outcome.await, is_live) {
        (Err(problem), true) => Refusal(problem).into_response(),
        (Err(problem), false) => {
            // A new form has a new key, under which a command that did go through would act twice.
            let typed = body.ok().filter(|_| is_draft && problem.code != Code::OutcomeUnknown);
            refusal::page(problem, typed.and_then(|typed| form_address(&typed)))
        }
        (Ok((Outcome::Token(secret), _)), _) => {
            Html(documents::token_created(&ASSETS, secret)).into_response()
        }
        (Ok((_, page)), true) => Json(Accepted { seq: control.last_written(), page }).into_response(),
        (Ok((_, page)), false) => Redirect::to(&page).into_response(),
    }
}

/// The form, filled in as it was sent.
fn form_address(typed: &[u8]) -> Option<String> {
    str::from_utf8(typed)
        .ok()
        .filter(|typed| typed.len() < ADDRESS_BYTES)
        .map(|typed| format!("/purge?{typed}"))
}

/// The outcome, and the page that shows it.
async fn execute(read: Reader, call: Call, body: &[u8]) -> Result<(Outcome, String), Problem> {
    #[derive(Deserialize)]
    struct Keyed {
        key: Option<String>,
    }
    let (Keyed { key }, command) = (fields("form", body)?, read(body)?);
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

/// The button tells what the preview found, so a form that was edited since is not acted on.
pub fn act(body: &[u8]) -> Result<Command, Problem> {
    #[derive(Deserialize)]
    struct Previewed {
        previewed: Option<String>,
    }
    let (Previewed { previewed }, draft) = (fields("form", body)?, fields::<Draft>("form", body)?);
    if previewed.is_some_and(|previewed| previewed != draft.fingerprint()) {
        return Err(Code::Conflict.because("The form was changed after its preview.", "Preview it again."));
    }
    Ok(draft::command(draft)?.0)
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
