//! A `[[site]]` table.

use std::{
    num::{NonZeroU8, NonZeroU16, NonZeroU32},
    ops::Range,
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use control::settings::{SiteSettings, SitemapSettings, SnapshotSettings};
use drivers::{Target, Webhook};
use isr::{CookieLists, CookieRules, OriginUrl, RouteConfig, Routes, Rules, Span};
use model::{Layer, SiteName};
use names::{NameList, TRACKING_PARAMETERS};
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::{
    name_lists::Names,
    snapshot::SnapshotTable,
    source::Source,
    target::{TargetTable, secret},
    web_url::WebUrl,
};

const ULTIMATE_SUBJECT: &str = "x.cache.invalidate";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SiteTable {
    name: SiteName,
    origin: OriginUrl,
    #[serde(default)]
    hosts: Vec<Spanned<String>>,
    keep_host: Option<bool>,
    origin_timeout: Option<Spanned<Span>>,
    origin_concurrency: Option<NonZeroU16>,
    ignore_cookies: Option<Names>,
    only_cookies: Option<Names>,
    vary_cookies: Option<Names>,
    bypass_cookies: Option<Names>,
    ignore_headers: Option<Names>,
    shared_headers: Option<Names>,
    ignore_parameters: Option<Names>,
    #[serde(default)]
    store: StoreKind,
    withdraw_hook: Option<Spanned<WebUrl>>,
    withdraw_hook_secret_env: Option<String>,
    withdraw_hook_secret_file: Option<PathBuf>,
    public_url: Option<Spanned<WebUrl>>,
    verify: Option<bool>,
    trace: Option<bool>,
    #[serde(default)]
    ultimate: bool,
    ultimate_subject: Option<Spanned<String>>,
    #[serde(default)]
    upstream: Vec<Spanned<TargetTable>>,
    #[serde(default)]
    edge: Vec<Spanned<TargetTable>>,
    #[serde(default)]
    route: Vec<Spanned<RouteConfig>>,
    #[serde(default)]
    snapshot: Vec<Spanned<SnapshotTable>>,
    #[serde(default)]
    sitemaps: SitemapsTable,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoreKind {
    #[default]
    Memory,
    Shared,
}

/// `[site.sitemaps]`.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct SitemapsTable {
    max_removed_percent: Option<u8>,
    warm_rate: Option<NonZeroU32>,
    warm_concurrency: Option<NonZeroU8>,
    warm_every: Option<Span>,
}

impl SitemapsTable {
    fn settings(&self) -> SitemapSettings {
        let default = SitemapSettings::default();
        SitemapSettings {
            max_removed_percent: self.max_removed_percent.unwrap_or(default.max_removed_percent),
            warm_rate: self.warm_rate.map_or(default.warm_rate, NonZeroU32::get),
            warm_concurrency: self
                .warm_concurrency
                .map_or(default.warm_concurrency, |count| count.get().into()),
            warm_every: self.warm_every.map_or(default.warm_every, |span| span.0),
        }
    }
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
        rules.origin_concurrency =
            self.origin_concurrency.map_or(rules.origin_concurrency, |cap| cap.get().into());
        self.apply_names(&mut rules, source)?;

        let targets = self.targets(span, source)?;
        rules.edges = targets.iter().filter_map(Target::key_header).collect();
        rules.edges.sort();
        rules.edges.dedup();
        for target in &targets {
            let warning = |why| format!("{} of {}: {why}", target.name, self.name);
            warnings.extend(target.blind_spot(&rules).map(warning));
        }

        let public_url = self.public_url.as_ref().map(|url| {
            let is_bare = |url: &Url| url.path() == "/" && url.query().is_none() && url.username().is_empty();
            let address = Some(url.get_ref().0.clone()).filter(is_bare);
            address.ok_or_else(|| {
                source
                    .error(url.span(), "`public_url` is a scheme and a host, as in \"https://blog.example\"")
            })
        });
        let settings = SiteSettings {
            name: self.name.clone(),
            targets,
            public_url: public_url.transpose()?,
            verify: self.verify.unwrap_or(true),
            trace: self.trace.unwrap_or(true),
            shared_store: self.store == StoreKind::Shared,
            snapshots: self.snapshots(source)?,
            sitemaps: self.sitemaps.settings(),
        };
        Ok((rules, settings))
    }

    fn routes(&self, ttl: Option<Duration>, source: &Source, warnings: &mut Vec<String>) -> Result<Routes> {
        let describe = |route: &Spanned<RouteConfig>, what: &str| {
            source.at(&route.span(), format!("route {:?}: {what}", route.get_ref().path))
        };
        let configs = self.route.iter().map(|route| route.get_ref().clone()).collect();
        let routes = Routes::new(configs, ttl)
            .map_err(|(index, why)| anyhow::anyhow!(describe(&self.route[index], &why)))?;
        warnings.extend(routes.overreaching().into_iter().map(|(index, url)| {
            let what = format!(
                "it also matches addresses such as {url}, and its `query` drops their parameters; \
                 remove `query`, or start `path` with a fixed segment"
            );
            describe(&self.route[index], &what)
        }));
        Ok(routes)
    }

    fn apply_names(&self, rules: &mut Rules, source: &Source) -> Result<()> {
        let read = |names: &Option<Names>, how: fn(&Names, &Source) -> Result<Vec<String>>| {
            names.as_ref().map(|names| how(names, source)).transpose()
        };
        rules.cookies = CookieRules::new(CookieLists {
            ignore: read(&self.ignore_cookies, Names::cookies)?,
            only: read(&self.only_cookies, Names::cookies)?,
            vary: read(&self.vary_cookies, Names::cookies)?.unwrap_or_default(),
            bypass: read(&self.bypass_cookies, Names::cookies)?.unwrap_or_default(),
        });
        let headers = |names| {
            Ok::<_, anyhow::Error>(NameList::new(read(names, Names::headers)?.unwrap_or_default(), ""))
        };
        (rules.headers.ignored, rules.headers.shared) =
            (headers(&self.ignore_headers)?, headers(&self.shared_headers)?);
        if let Some(names) = read(&self.ignore_parameters, Names::parameters)? {
            rules.ignore_parameters = NameList::new(names, TRACKING_PARAMETERS);
        }
        Ok(())
    }

    fn snapshots(&self, source: &Source) -> Result<Vec<SnapshotSettings>> {
        let mut snapshots: Vec<SnapshotSettings> = Vec::new();
        for table in &self.snapshot {
            let snapshot = table.get_ref().check(source).map_err(|why| source.error(table.span(), why))?;
            if snapshots.iter().any(|other| other.name == snapshot.name) {
                return Err(source.error(
                    table.span(),
                    format!("there is already a snapshot {}: list it once", snapshot.name),
                ));
            }
            snapshots.push(snapshot);
        }
        Ok(snapshots)
    }

    fn targets(&self, span: Range<usize>, source: &Source) -> Result<Vec<Target>> {
        let hook = self.withdraw_hook.as_ref().map(|url| (url.get_ref().0.clone(), url.span()));
        let key = secret(
            "withdraw_hook_secret",
            &self.withdraw_hook_secret_env,
            &self.withdraw_hook_secret_file,
            source,
        );
        let mut targets = Vec::new();
        match hook {
            Some((url, span)) => {
                let hook = key.map(|key| Webhook { url, key });
                targets.push(Target::withdraw_hook(hook.map_err(|why| source.error(span, why))?));
            }
            None if matches!(key, Ok(None)) => {}
            None => {
                return Err(
                    source.error(span, "there is a secret for `withdraw_hook`, but no hook: add its URL")
                );
            }
        }

        match &self.ultimate_subject {
            Some(subject) if !self.ultimate || !is_subject(subject.get_ref()) => {
                return Err(source.error(
                    subject.span(),
                    "`ultimate_subject` goes with `ultimate = true`, and has no blank or wildcard",
                ));
            }
            Some(subject) => targets.push(Target::ultimate(subject.get_ref().clone())),
            None => targets.extend(self.ultimate.then(|| Target::ultimate(ULTIMATE_SUBJECT.to_owned()))),
        }

        let upstream = self.upstream.iter().map(|table| (Layer::Upstream, table));
        for (layer, table) in upstream.chain(self.edge.iter().map(|table| (Layer::Edge, table))) {
            let target =
                table.get_ref().check(layer, source).map_err(|why| source.error(table.span(), why))?;
            if targets.iter().any(|other| other.name == target.name) {
                return Err(source.error(
                    table.span(),
                    format!("there is already a target {}: give each its own `name`", target.name),
                ));
            }
            targets.push(target);
        }
        Ok(targets)
    }
}

fn is_subject(subject: &str) -> bool {
    subject.split('.').all(|token| {
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic() && !b"*>".contains(&byte))
    })
}

fn host_name(host: &Spanned<String>, source: &Source) -> Result<String> {
    let name =
        url::Host::parse(host.get_ref().trim().trim_end_matches('.')).ok().map(|name| name.to_string());
    name.filter(|name| !name.contains('*')).ok_or_else(|| {
        let fix = "write a name alone, with no scheme, port or wildcard, as in \"blog.example\"";
        source.error(host.span(), format!("{:?} is not a host: {fix}", host.get_ref()))
    })
}
