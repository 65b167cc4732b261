//! The console's addresses.

use model::{Action, BustsQuery, CommandKind, Draft, SiteName, StoreQuery, StoreTab};
use serde::Serialize;

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/console/sign-out";
pub const LIVE: &str = "/console/live";
pub const EXPORT_CSV: &str = "/console/busts.csv";
pub const EXPORT_JSON_LINES: &str = "/console/busts.jsonl";
pub const ACT: &str = "/console/act";

/// Where a command's own form is sent.
pub fn form(command: CommandKind) -> String {
    format!("/console/{command}")
}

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
