//! The console's addresses.

use model::{Action, BustsQuery, Draft, SiteName, StoreQuery, StoreTab};
use serde::Serialize;

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/console/sign-out";
pub const LIVE: &str = "/console/live";
pub const EXPORT_CSV: &str = "/console/busts.csv";
pub const EXPORT_JSON_LINES: &str = "/console/busts.jsonl";
pub const ADD_NOTE: &str = "/console/add-note";
pub const ACT: &str = "/console/act";
pub const RETRY: &str = "/console/retry";
pub const WAIVE: &str = "/console/waive";
pub const REBUILD: &str = "/console/rebuild";
pub const WALK: &str = "/console/walk";
pub const WALK_ALL: &str = "/console/walk-all";
pub const CANCEL_WALK: &str = "/console/cancel-walk";
pub const APPROVE_REMOVALS: &str = "/console/approve-removals";
pub const DELETE_SITEMAP: &str = "/console/delete-sitemap";
pub const ATTEST_STOPPED: &str = "/console/attest-stopped";
pub const ADD_OPERATOR: &str = "/console/add-operator";
pub const SET_ROLE: &str = "/console/set-role";
pub const SET_PASSWORD: &str = "/console/set-password";
pub const REMOVE_OPERATOR: &str = "/console/remove-operator";
pub const CREATE_TOKEN: &str = "/console/create-token";
pub const REVOKE_TOKEN: &str = "/console/revoke-token";

/// A page's address with its state in the query. Empty fields are left out.
pub fn with_query(path: &str, query: &impl Serialize) -> String {
    with_fields(path, &serde_html_form::to_string(query).unwrap_or_default())
}

pub(crate) fn with_fields(path: &str, query: &str) -> String {
    let fields: Vec<_> =
        query.split('&').filter(|field| !field.is_empty() && !field.ends_with('=')).collect();
    if fields.is_empty() { path.to_owned() } else { format!("{path}?{}", fields.join("&")) }
}

pub fn receipt(id: &str) -> String {
    format!("/busts/{id}")
}

pub fn incident(id: model::Seq) -> String {
    format!("/incidents/{id}")
}

pub(crate) fn busts(query: &BustsQuery) -> String {
    with_query("/busts", query)
}

pub(crate) fn tag(site: &SiteName, tag: &str) -> String {
    with_query(
        "/store",
        &StoreQuery { site: Some(site.clone()), tag: Some(tag.to_owned()), ..StoreQuery::default() },
    )
}

pub(crate) fn url(site: &SiteName, url: &str) -> String {
    match url.strip_suffix('*') {
        Some(prefix) => with_query(
            "/store",
            &[("site", site.as_str()), ("show", StoreTab::Pages.as_str()), ("prefix", prefix)],
        ),
        None => with_query("/inspect", &[("site", site.as_str()), ("url", url)]),
    }
}

/// The preview of an action, with the rest of its form filled in from `draft`.
pub(crate) fn preview(action: Action, site: &SiteName, draft: Draft) -> String {
    with_query("/purge", &Draft { action, site: Some(site.clone()), ..draft })
}

pub(crate) fn restore(site: &SiteName, withdrawal: &str) -> String {
    preview(Action::Restore, site, Draft { withdrawal: Some(withdrawal.to_owned()), ..Draft::default() })
}
