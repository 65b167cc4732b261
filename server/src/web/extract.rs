//! Reads requests, and says which field is wrong when one is.

use axum::{
    RequestExt,
    body::{Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Path, Request},
};
use control::commands::Outcome;
use futures_util::StreamExt;
use http::request::Parts;
use http_body_util::LengthLimitError;
use model::{Caller, Code, Command, CommandKind, NAMES_PER_BUST, Problem, TOO_MANY_NAMES};
use serde::de::DeserializeOwned;

use super::{
    Web,
    refusal::{HtmlRefusal, Refusal},
};

/// Far more than any form has. Each takes many times its size in memory.
const MOST_FIELDS: usize = 1_000;

fn unreadable(what: &str, error: impl std::fmt::Display) -> Problem {
    // The error may quote a value of any length.
    let error = error.to_string();
    Code::InvalidRequest
        .because(format!("The {what} cannot be read: {error:.1000}."), "Correct it and send it again.")
}

fn too_large(cause: String) -> Problem {
    Code::TooLarge.because(cause, "Split it over several calls.")
}

pub fn too_many_names(list: impl std::fmt::Display) -> Problem {
    too_large(format!("The list in `{list}` is too long: one call takes {NAMES_PER_BUST} names."))
}

/// Into one buffer, where axum's own reader would hold the body twice.
pub async fn bytes(request: Request) -> Result<Bytes, Problem> {
    let body = request.into_limited_body();
    let mut bytes = Vec::with_capacity(body.size_hint().lower() as usize);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|error| match error.into_inner() {
            error if error.is::<LengthLimitError>() => too_large("The body is too large.".to_owned()),
            error => unreadable("body", error),
        })?);
    }
    Ok(bytes.into_boxed_slice().into())
}

fn decoder<'a>(what: &str, encoded: &'a [u8]) -> Result<serde_html_form::Deserializer<'a>, Problem> {
    if encoded.split(|byte| *byte == b'&').nth(MOST_FIELDS).is_some() {
        return Err(too_large(format!("The {what} has more than {MOST_FIELDS} fields.")));
    }
    Ok(serde_html_form::Deserializer::from_bytes(encoded))
}

pub fn fields<T: DeserializeOwned>(what: &str, encoded: &[u8]) -> Result<T, Problem> {
    serde_path_to_error::deserialize(decoder(what, encoded)?).map_err(|error| unreadable(what, error))
}

/// From a form whose fields are those of the command.
pub fn command(kind: CommandKind, form: &[u8]) -> Result<Command, Problem> {
    let mut track = serde_path_to_error::Track::new();
    let read = kind.read(serde_path_to_error::Deserializer::new(decoder("form", form)?, &mut track));
    read.map_err(|error| unreadable("form", serde_path_to_error::Error::new(track.path(), error)))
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
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let is_too_long = error.inner().to_string().starts_with(TOO_MANY_NAMES);
            if is_too_long { too_many_names(error.path()) } else { unreadable("body", error) }
        })?;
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
    pub replica: std::sync::Arc<replica::Replica>,
    pub caller: Caller,
    pub idempotency_key: Option<String>,
}

impl FromRequestParts<Web> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, web: &Web) -> Result<Self, Refusal> {
        let caller = request.extensions.get::<Caller>().cloned();
        let key = request.headers.get("idempotency-key").map(|key| key.to_str().map(str::to_owned));
        Ok(Self {
            replica: web.replica.clone(),
            caller: caller
                .ok_or_else(|| Code::Unauthenticated.because("Nobody is signed in.", "Sign in."))?,
            idempotency_key: key.transpose().map_err(|_| unreadable("Idempotency-Key", "it is not ASCII"))?,
        })
    }
}

impl Call {
    pub async fn execute(&self, command: Command) -> Result<Outcome, Problem> {
        Ok(self.replica.commands.execute(&self.caller, command, self.idempotency_key.as_deref()).await?)
    }
}
