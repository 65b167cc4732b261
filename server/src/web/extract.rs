//! Reads requests, and says which field is wrong when one is.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Request},
};
use control::Outcome;
use http::{StatusCode, request::Parts};
use model::{Caller, Code, Command, Problem};
use serde::de::DeserializeOwned;

use super::{
    Web,
    refusal::{HtmlRefusal, Refusal},
};

fn unreadable(what: &str, error: impl std::fmt::Display) -> Problem {
    Code::InvalidRequest
        .because(format!("The {what} cannot be read: {error}."), "Correct it and send it again.")
}

pub async fn bytes(request: Request) -> Result<Bytes, Problem> {
    Bytes::from_request(request, &()).await.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Code::TooLarge.because("The body is too large.", "Split it over several calls.")
        }
        _ => unreadable("body", rejection),
    })
}

pub fn fields<T: DeserializeOwned>(what: &str, encoded: &[u8]) -> Result<T, Problem> {
    serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(encoded))
        .map_err(|error| unreadable(what, error))
}

/// A JSON object. No body at all counts as an empty one.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let bytes = bytes(request).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        // Serde would read an array as the fields in order.
        if text.first().is_some_and(|first| *first != b'{') {
            return Err(unreadable("body", "it is not a JSON object").into());
        }
        let mut json = serde_json::Deserializer::from_slice(if text.is_empty() { b"{}" } else { text });
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| unreadable("body", error))?;
        json.end().map_err(|error| unreadable("body", error))?;
        Ok(Self(value))
    }
}

pub struct FormBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for FormBody<T> {
    type Rejection = HtmlRefusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, HtmlRefusal> {
        Ok(Self(fields("form", &bytes(request).await?)?))
    }
}

pub struct QueryString<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for QueryString<T> {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Ok(Self(fields("query", request.uri.query().unwrap_or_default().as_bytes())?))
    }
}

/// The one parameter of an endpoint's path.
pub struct Named<T = String>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Named<T> {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let Path(name) =
            Path::from_request_parts(request, state).await.map_err(|error| unreadable("path", error))?;
        Ok(Self(name))
    }
}

/// A caller whom the gate has let in.
#[derive(Clone)]
pub struct Call {
    pub control: std::sync::Arc<control::Control>,
    pub caller: Caller,
    pub idempotency_key: Option<String>,
}

impl FromRequestParts<Web> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, web: &Web) -> Result<Self, Refusal> {
        let caller = request.extensions.get::<Caller>().cloned();
        let key = request.headers.get("idempotency-key").map(|key| key.to_str().map(str::to_owned));
        Ok(Self {
            control: web.control.clone(),
            caller: caller
                .ok_or_else(|| Code::Unauthenticated.because("Nobody is signed in.", "Sign in."))?,
            idempotency_key: key.transpose().map_err(|_| unreadable("Idempotency-Key", "it is not ASCII"))?,
        })
    }
}

impl Call {
    pub async fn execute(&self, command: Command) -> Result<Outcome, Problem> {
        Ok(self.control.execute(&self.caller, command, self.idempotency_key.as_deref()).await?)
    }
}
