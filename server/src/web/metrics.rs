//! The gateway keeps its own counters, so a registry is filled for each scrape. No label holds a URL or a tag.

use axum::response::{IntoResponse, Response};
use control::dashboard::vitals::{Backlog, Vitals};
use http::{StatusCode, header};
use ledger::tasks::TaskStatus;
use model::{SiteName, SiteUsage};
use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, Result, TextEncoder};

use super::extract::Call;

pub async fn scrape(call: Call) -> Response {
    let mut sites = Vec::new();
    for site in call.replica.gateway().sites().iter().filter(|site| call.caller.reaches(&site.name)) {
        sites.push((call.replica.own_usage(site).await, site.origin_requests()));
    }
    match describe(
        &sites,
        call.replica.gateway().store().capacity(),
        call.replica.dashboard.vitals(&call.caller).await,
    ) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn describe(sites: &[(SiteUsage, u64)], capacity: usize, vitals: Vitals) -> Result<String> {
    let registry = Registry::new_custom(Some("purgeboard".to_owned()), None)?;
    let counter = |name: &str, help: &str, labels: &[&str]| {
        let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
        registry.register(Box::new(counter.clone())).map(|()| counter)
    };
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = GaugeVec::new(Opts::new(name, help), labels)?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let single = |name, help, value: f64| {
        gauge(name, help, &[]).map(|gauge| gauge.with_label_values::<&str>(&[]).set(value))
    };

    let requests = counter("requests_total", "Requests by how the gateway answered", &["site", "served"])?;
    let to_origin =
        counter("origin_requests_total", "Requests to the origin, refreshes included", &["site"])?;
    let unstored =
        counter("unstored_answers_total", "Origin answers that were not stored", &["site", "reason"])?;
    let invalidations =
        counter("local_invalidations_total", "URLs dropped after an unsafe method", &["site"])?;
    let pages = gauge("store_pages", "Pages in memory", &["site"])?;
    let bytes = gauge("store_bytes", "Memory that pages take", &["site"])?;
    for (usage, origin_requests) in sites {
        let site = usage.site.as_str();
        for (served, count) in &usage.served {
            requests.with_label_values(&[site, served.as_str()]).inc_by(*count);
        }
        for row in &usage.unstored {
            unstored.with_label_values(&[site, row.reason.as_str()]).inc_by(row.count);
        }
        to_origin.with_label_values(&[site]).inc_by(*origin_requests);
        invalidations.with_label_values(&[site]).inc_by(usage.local_invalidations);
        pages.with_label_values(&[site]).set(usage.pages as f64);
        bytes.with_label_values(&[site]).set(usage.bytes as f64);
    }

    let up = gauge(
        "dependency_up",
        "Whether this replica can use a dependency",
        &["dependency", "site", "target"],
    )?;
    for (dependency, site, target, is_up) in &vitals.dependencies {
        let labels = [
            dependency.as_str(),
            site.as_ref().map_or("", SiteName::as_str),
            target.as_deref().unwrap_or_default(),
        ];
        up.with_label_values(&labels).set(f64::from(*is_up));
    }
    let of_task = ["task", "site", "subject"];
    let task_up = gauge("task_up", "Whether a background task runs without failing", &of_task)?;
    let task_failures = counter("task_failures_total", "Errors and panics of a background task", &of_task)?;
    for TaskStatus { name, failures, failing } in &vitals.tasks {
        let labels = [
            name.kind,
            name.site.as_ref().map_or("", SiteName::as_str),
            name.subject.as_deref().unwrap_or_default(),
        ];
        task_up.with_label_values(&labels).set(f64::from(failing.is_none()));
        task_failures.with_label_values(&labels).inc_by(*failures);
    }
    single("store_capacity_bytes", "Memory that pages may take", capacity as f64)?;
    single("applied_seq", "The last event that this replica has applied", vitals.applied.0 as f64)?;
    single("halted", "Whether this replica has stopped following the ledger", vitals.is_halted.into())?;
    if let Some(Backlog { unsettled, oldest_unsettled, still_served, incomplete, silent_replicas }) =
        vitals.backlog
    {
        single("unsettled_receipts", "Receipts that are pending or partial", unsettled as f64)?;
        single("oldest_unsettled_seconds", "The age of the oldest of those", oldest_unsettled.as_secs_f64())?;
        single(
            "still_served_receipts",
            "Receipts of the last day whose probes found old content",
            still_served as f64,
        )?;
        single(
            "incomplete_receipts",
            "Receipts of the last day with a target that was given up",
            incomplete as f64,
        )?;
        single(
            "silent_replicas",
            "Replicas on the roster whose heartbeat has stopped",
            silent_replicas as f64,
        )?;
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
