//! For load balancers and monitoring.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use control::Readiness;
use http::{StatusCode, header};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use serde_json::json;

use super::{Web, extract::Call, refusal::Refusal};

pub async fn alive() -> &'static str {
    "ok\n"
}

/// Ready as long as pages can be served, whatever else is away.
pub async fn ready(State(web): State<Web>) -> Response {
    let Readiness { halted, degraded } = web.control.readiness();
    let (code, status) = match (halted, degraded.is_empty()) {
        (Some(_), _) => (StatusCode::SERVICE_UNAVAILABLE, "halted"),
        (None, false) => (StatusCode::OK, "degraded"),
        (None, true) => (StatusCode::OK, "ready"),
    };
    (code, Json(json!({ "status": status, "degraded": degraded }))).into_response()
}

type Labels = Vec<(&'static str, String)>;

/// The gateway keeps its own counters, so the registry is filled for each scrape.
pub async fn metrics(call: Call) -> Result<Response, Refusal> {
    let [requests, unstored, invalidations] = [(); 3].map(|()| Family::<Labels, Counter>::default());
    let [pages, bytes] = [(); 2].map(|()| Family::<Labels, Gauge>::default());
    for site in call.control.sites(&call.caller) {
        let usage = call.control.own_usage(site).await;
        let site = vec![("site", usage.site.to_string())];
        let with = |name, word: &str| [site.clone(), vec![(name, word.to_owned())]].concat();
        for (served, count) in &usage.served {
            requests.get_or_create(&with("served", served.as_str())).inc_by(*count);
        }
        for row in &usage.unstored {
            unstored.get_or_create(&with("reason", row.reason.as_str())).inc_by(row.count);
        }
        invalidations.get_or_create(&site).inc_by(usage.local_invalidations);
        pages.get_or_create(&site).set(usage.pages.cast_signed());
        bytes.get_or_create(&site).set(usage.bytes.cast_signed());
    }

    let mut registry = Registry::with_prefix("purgeboard");
    registry.register("requests", "Requests by how the gateway answered", requests);
    registry.register("unstored_answers", "Origin answers that were not stored", unstored);
    registry.register("local_invalidations", "URLs dropped after an unsafe method", invalidations);
    registry.register("store_pages", "Pages in memory", pages);
    registry.register("store_bytes", "Memory that pages take", bytes);
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &registry);
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}
