//! A `[[site]]` table.

use std::{ops::Range, time::Duration};

use anyhow::Result;
use control::{SiteSettings, Webhook};
use isr::{OriginUrl, RouteConfig, Routes, Rules, Span};
use model::SiteName;
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::source::Source;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SiteTable {
    name: SiteName,
    origin: OriginUrl,
    #[serde(default)]
    hosts: Vec<Spanned<String>>,
    keep_host: Option<bool>,
    origin_timeout: Option<Spanned<Span>>,
    ignore_cookies: Option<Vec<String>>,
    bypass_cookies: Option<Vec<String>>,
    #[serde(default)]
    store: StoreKind,
    withdraw_hook: Option<Spanned<Url>>,
    withdraw_hook_secret_env: Option<Spanned<String>>,
    #[serde(default)]
    route: Vec<Spanned<RouteConfig>>,
    #[serde(default)]
    snapshot: Vec<SnapshotTable>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoreKind {
    #[default]
    Memory,
    Shared,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct SnapshotTable {
    name: SnapshotName,
    #[serde(default)]
    public: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SnapshotName {
    Posts,
}

impl SiteTable {
    /// `ttl` is for the paths that no route matches.
    pub fn check(
        &self,
        span: Range<usize>,
        ttl: Option<Duration>,
        source: &Source,
        warnings: &mut Vec<String>,
    ) -> Result<(Rules, SiteSettings)> {
        let mut rules = Rules::new(self.origin.clone(), self.routes(ttl, source, warnings)?);
        rules.hosts = self.hosts.iter().map(|host| host_name(host, source)).collect::<Result<_>>()?;
        rules.keep_host = self.keep_host.unwrap_or(rules.keep_host);
        if let Some(timeout) = &self.origin_timeout {
            rules.origin_timeout = timeout.get_ref().0;
            if rules.origin_timeout.is_zero() || *timeout.get_ref() == Span::UNBOUNDED {
                return Err(
                    source.error(timeout.span(), "`origin_timeout` is a duration above zero, as in \"30s\"")
                );
            }
        }
        if let Some(names) = &self.ignore_cookies {
            rules.ignore_cookies = names.iter().collect();
        }
        // Added to the defaults: naming one's own session cookie must not expose draft mode.
        rules.bypass_cookies.extend(self.bypass_cookies.iter().flatten());

        let settings = SiteSettings {
            name: self.name.clone(),
            withdraw_hook: self.withdraw_hook(span, source)?,
            shared_store: self.store == StoreKind::Shared,
            posts_are_public: self
                .snapshot
                .iter()
                .any(|snapshot| snapshot.name == SnapshotName::Posts && snapshot.public),
        };
        Ok((rules, settings))
    }

    fn routes(&self, ttl: Option<Duration>, source: &Source, warnings: &mut Vec<String>) -> Result<Routes> {
        let describe = |route: &Spanned<RouteConfig>, what: &str| {
            source.at(&route.span(), format!("route {:?}: {what}", route.get_ref().path))
        };
        let unkeyed = "it has no `query`, so every query string makes its own page; \
                       list the parameters that matter, or set query = []";
        warnings.extend(
            self.route
                .iter()
                .filter(|route| route.get_ref().query.is_none())
                .map(|route| describe(route, unkeyed)),
        );
        let configs = self.route.iter().map(|route| route.get_ref().clone()).collect();
        Routes::new(configs, ttl).map_err(|(index, why)| anyhow::anyhow!(describe(&self.route[index], &why)))
    }

    fn withdraw_hook(&self, span: Range<usize>, source: &Source) -> Result<Option<Webhook>> {
        let key = self.withdraw_hook_secret_env.as_ref().map(|variable| {
            let name = variable.get_ref();
            let secret =
                std::env::var(name).map_err(|_| "it is not set: set it to the hook's signing secret");
            secret
                .and_then(|secret| secret.parse())
                .map_err(|why| source.error(variable.span(), format!("the variable {name}: {why}")))
        });
        match (&self.withdraw_hook, key.transpose()?) {
            (None, None) => Ok(None),
            (None, Some(_)) => {
                Err(source.error(span, "there is a secret for `withdraw_hook`, but no hook: add its URL"))
            }
            (Some(url), _) if !matches!(url.get_ref().scheme(), "http" | "https") => {
                Err(source.error(url.span(), "`withdraw_hook` starts with http:// or https://"))
            }
            (Some(url), key) => Ok(Some(Webhook { url: url.get_ref().clone(), key })),
        }
    }
}

fn host_name(host: &Spanned<String>, source: &Source) -> Result<String> {
    let name =
        url::Host::parse(host.get_ref().trim().trim_end_matches('.')).ok().map(|name| name.to_string());
    name.filter(|name| !name.contains('*')).ok_or_else(|| {
        let fix = "write a name alone, with no scheme, port or wildcard, as in \"blog.example\"";
        source.error(host.span(), format!("{:?} is not a host: {fix}", host.get_ref()))
    })
}
