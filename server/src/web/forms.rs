//! The console's actions. Each is a form post that ends in a redirect.

use app::{documents, paths};
use axum::{
    body::Bytes,
    response::{Html, IntoResponse, Redirect, Response},
};
use control::Outcome;
use model::{Command, Draft, NewOperator, NewPassword, NewToken, Role};
use serde::Deserialize;

use super::{
    assets::ASSETS,
    extract::{Call, FormBody, fields},
    refusal::HtmlRefusal,
};

type Reply = Result<Response, HtmlRefusal>;

/// A bust lands on its receipt; anything else goes back to `page`.
async fn execute(call: Call, command: Command, page: &str) -> Reply {
    Ok(match call.execute(command).await? {
        Outcome::Receipt(receipt) => Redirect::to(&paths::receipt(&receipt.id)).into_response(),
        Outcome::Token(secret) => Html(documents::token_created(&ASSETS, secret)).into_response(),
        Outcome::Preview(_) | Outcome::Post(_) | Outcome::Done => Redirect::to(page).into_response(),
    })
}

pub async fn act(call: Call, body: Bytes) -> Reply {
    #[derive(Deserialize)]
    struct Keyed {
        key: Option<String>,
    }
    let (Keyed { key }, draft): (_, Draft) = (fields("form", &body)?, fields("form", &body)?);
    execute(Call { idempotency_key: key, ..call }, draft.into_command(), "/busts").await
}

#[derive(Deserialize)]
pub struct DeliveryForm {
    bust: String,
    target: String,
}

pub async fn retry(call: Call, FormBody(DeliveryForm { bust, .. }): FormBody<DeliveryForm>) -> Reply {
    execute(call, Command::RetryDeliveries { bust }, "/busts").await
}

pub async fn waive(call: Call, FormBody(DeliveryForm { bust, target }): FormBody<DeliveryForm>) -> Reply {
    execute(call, Command::WaiveDelivery { bust, target }, "/busts").await
}

#[derive(Deserialize)]
pub struct ReplicaForm {
    replica: String,
}

pub async fn attest_stopped(call: Call, FormBody(ReplicaForm { replica }): FormBody<ReplicaForm>) -> Reply {
    execute(call, Command::AttestStopped { replica }, "/replicas").await
}

pub async fn add_operator(call: Call, FormBody(operator): FormBody<NewOperator>) -> Reply {
    execute(call, Command::AddOperator(operator), "/access").await
}

#[derive(Deserialize)]
pub struct RoleForm {
    name: String,
    role: Role,
}

pub async fn set_role(call: Call, FormBody(RoleForm { name, role }): FormBody<RoleForm>) -> Reply {
    execute(call, Command::SetRole { name, role }, "/access").await
}

pub async fn set_password(call: Call, FormBody(password): FormBody<NewPassword>) -> Reply {
    let page = if password.name == call.caller.actor { paths::SIGN_IN } else { "/access" };
    execute(call, Command::SetPassword(password), page).await
}

#[derive(Deserialize)]
pub struct NameForm {
    name: String,
}

pub async fn remove_operator(call: Call, FormBody(NameForm { name }): FormBody<NameForm>) -> Reply {
    execute(call, Command::RemoveOperator { name }, "/access").await
}

pub async fn create_token(call: Call, FormBody(token): FormBody<NewToken>) -> Reply {
    execute(call, Command::CreateToken(token), "/access").await
}

pub async fn revoke_token(call: Call, FormBody(NameForm { name }): FormBody<NameForm>) -> Reply {
    execute(call, Command::RevokeToken { name }, "/access").await
}
