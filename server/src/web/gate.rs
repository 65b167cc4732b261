//! Finds out who is calling, and turns away whoever may not.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use http::{HeaderMap, Method, header};
use model::{Caller, Code, Problem};

use super::{
    Access, Web,
    refusal::{HtmlRefusal, Refusal, wants_json},
    session,
};

pub async fn admit(State((web, access)): State<(Web, Access)>, mut request: Request, next: Next) -> Response {
    let problem = match identify(&web, access, request.method(), request.headers()).await {
        Ok(caller) => {
            if let Some(caller) = caller {
                request.extensions_mut().insert(caller);
            }
            return next.run(request).await;
        }
        Err(problem) => problem,
    };
    match access {
        Access::Api(_) | Access::ServerFunction(_) | Access::Socket(_) => Refusal(problem).into_response(),
        _ if wants_json(request.headers()) => Refusal(problem).into_response(),
        _ if problem.code == Code::Unauthenticated
            && !request.headers().contains_key(header::AUTHORIZATION) =>
        {
            let next = request.uri().path_and_query().filter(|_| request.method() == Method::GET);
            let next = next.map(|next| next.as_str()).filter(|next| *next != "/").unwrap_or_default();
            Redirect::to(&app::paths::with_query(app::paths::SIGN_IN, &[("next", next)])).into_response()
        }
        _ => HtmlRefusal(problem).into_response(),
    }
}

pub async fn identify(
    web: &Web,
    access: Access,
    method: &Method,
    headers: &HeaderMap,
) -> Result<Option<Caller>, Problem> {
    let (role, takes_session) = match access {
        // A script has neither field. A browser has, so another site cannot sign a visitor in.
        Access::Public if !method.is_safe() && is_same_origin(web, headers) == Some(false) => {
            return Err(forged());
        }
        Access::Public => return Ok(None),
        Access::Api(role) => (role, false),
        Access::Console(role) | Access::ServerFunction(role) | Access::Socket(role) => (role, true),
    };
    // Any site may open a socket to any other, and read from it.
    let needs_own_page = !method.is_safe() || matches!(access, Access::Socket(_));
    let caller = match (bearer_token(headers), session::secret(headers).filter(|_| takes_session)) {
        (Some(token), _) => web.replica.guard.caller_of_token(token).await?,
        (None, Some(_)) if needs_own_page && is_same_origin(web, headers) != Some(true) => {
            return Err(forged());
        }
        (None, Some(session)) => web.replica.guard.caller_of_session(&session).await?,
        (None, None) => None,
    };
    let caller = caller.ok_or_else(|| {
        Code::Unauthenticated.because(
            "The request has no credential, or one that is unknown, expired or revoked.",
            "Send `Authorization: Bearer <token>`. An admin creates tokens on the console's Access page.",
        )
    })?;
    control::access::require(&caller, role)?;
    Ok(Some(caller))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// What the browser says of the page that sent the request, if it says anything.
///
/// `SameSite` alone would not do: the gateway's pages may be on the same site, on another port.
fn is_same_origin(web: &Web, headers: &HeaderMap) -> Option<bool> {
    if let Some(site) = headers.get("sec-fetch-site") {
        return Some(site == "same-origin");
    }
    let origin = headers.get(header::ORIGIN)?.as_bytes();
    Some(match &web.public_origin {
        Some(public) => origin == public.as_bytes(),
        None => origin
            .strip_prefix(b"http://")
            .is_some_and(|from| headers.get(header::HOST).is_some_and(|host| host == from)),
    })
}

fn forged() -> Problem {
    Code::Forbidden.because(
        "The form was not sent from one of the console's own pages.",
        "Open the console and send it from there. Scripts use the API with a token.",
    )
}
