//! The console's actions. Each is a form post that ends in a redirect, or in JSON for the live console.

use app::{documents, paths};
use axum::{
    Json,
    extract::Request,
    response::{Html, IntoResponse, Redirect, Response},
};
use control::commands::Outcome;
use model::{Accepted, Action, Code, Command, CommandKind, Draft, Problem};
use serde::Deserialize;

use super::{
    assets::ASSETS,
    commands, draft,
    extract::{self, Call, bytes, fields},
    refusal::{self, Refusal, wants_json},
};

/// hyper refuses an address of 64 KiB.
const ADDRESS_BYTES: usize = 60 << 10;

/// How a form becomes a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    /// Its fields are those of this command.
    Fields(CommandKind),
    /// It is the one with a preview, which holds any `Action`.
    Draft,
}

impl Reader {
    fn read(self, body: &[u8]) -> Result<Command, Problem> {
        match self {
            Self::Fields(kind) => extract::command(kind, body),
            Self::Draft => act(body),
        }
    }
}

/// Actions share the form with a preview, and posts are registered by a site's own code.
pub fn has_own_form(kind: CommandKind) -> bool {
    !Action::ALL.iter().any(|action| action.command() == kind)
        && !matches!(kind, CommandKind::SavePost | CommandKind::DeletePost)
}

pub async fn submit(reader: Reader, call: Call, request: Request) -> Response {
    let (is_live, replica) = (wants_json(request.headers()), call.replica.clone());
    let (is_draft, body) = (reader == Reader::Draft, bytes(request).await);
    let outcome = async { execute(reader, call, body.as_ref().map_err(Problem::clone)?).await };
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
        (Ok((_, page)), true) => Json(Accepted { seq: replica.ledger.last_written(), page }).into_response(),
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
async fn execute(reader: Reader, call: Call, body: &[u8]) -> Result<(Outcome, String), Problem> {
    #[derive(Deserialize)]
    struct Keyed {
        key: Option<String>,
    }
    let (Keyed { key }, command) = (fields("form", body)?, reader.read(body)?);
    let page = commands::page_after(&command, &call.caller);
    let outcome =
        Call { idempotency_key: key.or(call.idempotency_key.clone()), ..call }.execute(command).await?;
    let page = if let Outcome::Receipt(receipt) = &outcome { paths::receipt(&receipt.id) } else { page };
    Ok((outcome, page))
}

/// The button tells what the preview found, so a form that was edited since is not acted on.
fn act(body: &[u8]) -> Result<Command, Problem> {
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
