//! A [`Problem`] as a response: RFC 9457 JSON for programs, a page for people.

use axum::{
    Json,
    response::{Html, IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use model::{Code, Problem};
use schemars::JsonSchema;
use serde::Serialize;

use super::assets::ASSETS;

pub fn status(problem: &Problem) -> StatusCode {
    StatusCode::from_u16(problem.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

/// RFC 9457.
#[derive(Serialize, JsonSchema)]
pub struct ProblemBody {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    #[serde(flatten)]
    problem: Problem,
}

pub struct Refusal(pub Problem);

impl<E: Into<Problem>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, code) = (status(&self.0), self.0.code);
        let body = ProblemBody {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            problem: self.0,
        };
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(body)).into_response();
        let advice = match code {
            Code::Unauthenticated => Some((header::WWW_AUTHENTICATE, "Bearer")),
            Code::Throttled | Code::Unavailable | Code::OutcomeUnknown => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// The live console sends its forms this way.
pub fn wants_json(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).is_some_and(|accept| accept == "application/json")
}

pub struct HtmlRefusal(pub Problem);

impl<E: Into<Problem>> From<E> for HtmlRefusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for HtmlRefusal {
    fn into_response(self) -> Response {
        page(self.0, None)
    }
}

/// `form` is the address of the refused form, with what was typed into it.
pub fn page(problem: Problem, form: Option<String>) -> Response {
    (status(&problem), Html(app::documents::refused(&ASSETS, problem, form))).into_response()
}

fn refuse(uri: &Uri, problem: Problem) -> Response {
    if uri.path().starts_with("/api/") {
        Refusal(problem).into_response()
    } else {
        HtmlRefusal(problem).into_response()
    }
}

pub async fn not_found(uri: Uri) -> Response {
    let fix = "The console starts at /, and the API under /api/v1. The site itself is on the gateway's port.";
    refuse(&uri, Code::NotFound.because(format!("There is nothing at {}.", uri.path()), fix))
}

pub async fn wrong_method(method: Method, uri: Uri) -> Response {
    let cause = format!("{} does not take {method}.", uri.path());
    refuse(&uri, Code::MethodNotAllowed.because(cause, "Use one of the methods in the Allow header."))
}
