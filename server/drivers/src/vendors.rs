//! One file for each kind of target.

mod cloudflare;
mod fastly;
pub(crate) mod ultimate;
mod varnish;
mod webhook;
pub(crate) mod withdraw_hook;

use crate::{config::TargetConfig, driver::Kind};

/// What `kind` can be. The hook and Ultimate have keys of the site instead of a table.
const KINDS: &[Kind] = &[varnish::KIND, fastly::KIND, cloudflare::KIND, webhook::KIND];

pub fn kinds() -> Vec<&'static str> {
    KINDS.iter().map(|kind| kind.name).collect()
}

/// The table's kind, which takes all of the table's keys.
pub(crate) fn kind_of(config: &TargetConfig<'_>) -> Result<&'static Kind, String> {
    let kind = (KINDS.iter().find(|kind| kind.name == config.kind()))
        .ok_or_else(|| format!("a target needs `kind`, one of `{}`", kinds().join("`, `")))?;
    let is_known = |key: &str| matches!(key, "kind" | "name") || kind.keys.contains(&key);
    match config.keys.keys().find(|key| !is_known(key)) {
        Some(key) => Err(format!(
            "a {} target has no `{key}`: it takes `name`, `{}`",
            kind.name,
            kind.keys.join("`, `")
        )),
        None => Ok(kind),
    }
}
