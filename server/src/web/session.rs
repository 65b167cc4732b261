//! Signing in and out.

use std::net::SocketAddr;

use app::{documents, paths};
use axum::{
    extract::{ConnectInfo, State},
    response::{Html, IntoResponse, Redirect, Response},
};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use http::{HeaderMap, Method};
use isr::SESSION_COOKIE;
use model::{Password, Problem};
use serde::Deserialize;

use super::{
    Web,
    assets::ASSETS,
    extract::{FormBody, QueryString},
    refusal::{self, HtmlRefusal},
};

pub fn secret(headers: &HeaderMap) -> Option<String> {
    Some(CookieJar::from_headers(headers).get(SESSION_COOKIE)?.value().to_owned())
}

fn cookie(web: &Web, secret: String) -> Cookie<'static> {
    // Lax, so that a link in an alert opens its page. No GET changes anything for a session.
    let cookie = Cookie::build((SESSION_COOKIE, secret)).path("/").http_only(true).same_site(SameSite::Lax);
    cookie.secure(web.public_origin.is_some()).build()
}

#[derive(Deserialize)]
pub struct Arrival {
    link: Option<String>,
    next: Option<String>,
}

pub async fn show_sign_in(
    State(web): State<Web>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    method: Method,
    QueryString(Arrival { link, next }): QueryString<Arrival>,
) -> Response {
    // A HEAD, as from a link checker, must not use the link up.
    match link.filter(|_| method == Method::GET) {
        Some(link) => {
            finish(&web, web.replica.guard.sign_in_by_link(link, peer.ip()).await, String::new(), next)
        }
        None => Html(documents::sign_in(&ASSETS, String::new(), next, None)).into_response(),
    }
}

#[derive(Deserialize)]
pub struct Credentials {
    name: String,
    password: Password,
    next: Option<String>,
}

pub async fn sign_in(
    State(web): State<Web>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    FormBody(Credentials { name, password, next }): FormBody<Credentials>,
) -> Response {
    finish(&web, web.replica.guard.sign_in(&name, password, peer.ip()).await, name, next)
}

fn finish(web: &Web, session: Result<String, ledger::Error>, name: String, next: Option<String>) -> Response {
    match session.map_err(Problem::from) {
        Ok(secret) => {
            let next = next.as_deref().filter(|next| is_own_page(next)).unwrap_or("/");
            (CookieJar::new().add(cookie(web, secret)), Redirect::to(next)).into_response()
        }
        Err(problem) => {
            (refusal::status(&problem), Html(documents::sign_in(&ASSETS, name, next, Some(problem))))
                .into_response()
        }
    }
}

/// Browsers read `//host` and `/\host` as another site, and skip blanks while they do.
fn is_own_page(address: &str) -> bool {
    address.starts_with('/')
        && !address.starts_with("//")
        && address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

pub async fn sign_out(State(web): State<Web>, headers: HeaderMap) -> Result<Response, HtmlRefusal> {
    if let Some(secret) = secret(&headers) {
        web.replica.guard.sign_out(secret).await?;
    }
    let jar = CookieJar::from_headers(&headers).remove(cookie(&web, String::new()));
    Ok((jar, Redirect::to(paths::SIGN_IN)).into_response())
}
