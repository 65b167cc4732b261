//! For load balancers.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use control::dashboard::Readiness;
use http::StatusCode;
use serde_json::json;

use super::Web;

pub async fn alive() -> &'static str {
    "ok\n"
}

/// Ready as long as pages can be served, whatever else is away.
pub async fn ready(State(web): State<Web>) -> Response {
    let Readiness { halted, degraded, failing_tasks } = web.replica.dashboard.readiness();
    let (code, status) = match (halted, degraded.is_empty() && failing_tasks.is_empty()) {
        (Some(_), _) => (StatusCode::SERVICE_UNAVAILABLE, "halted"),
        (None, false) => (StatusCode::OK, "degraded"),
        (None, true) => (StatusCode::OK, "ready"),
    };
    let mut body = json!({ "status": status, "degraded": degraded });
    if !failing_tasks.is_empty() {
        body["failing_tasks"] = json!(failing_tasks);
    }
    (code, Json(body)).into_response()
}
