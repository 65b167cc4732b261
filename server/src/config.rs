//! From flags, environment and config file to checked settings. A flag wins over the file.

mod name_lists;
mod options;
mod site;
mod snapshot;
mod source;
mod target;
mod web_url;

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, bail, ensure};
use control::{bus::Nats, settings::SiteSettings};
use isr::{GatewayOptions, Routes, Rules, Span};
use model::{ReplicaRole, SiteName};
use replica::Settings;
use source::Source;
use url::Url;

pub use options::{Options, socket_address};
pub use web_url::WebUrl;

const ADMIN_TOKEN: &str = "PURGEBOARD_ADMIN_TOKEN";
/// Below this hardly a page would fit, so the unit was likely forgotten.
const SMALLEST_STORE: u64 = 64 << 10;
/// A year, and a month for its audit.
const RETENTION: Span = Span(Duration::from_secs(400 * 86_400));

pub struct Config {
    pub listen: SocketAddr,
    pub console: SocketAddr,
    /// The console's address as browsers see it, if a proxy stands before it.
    pub console_url: Option<Url>,
    pub gateway: GatewayOptions,
    pub rules: Vec<(SiteName, Rules)>,
    pub control: Settings,
    pub warnings: Vec<String>,
}

impl Config {
    pub fn load(flags: &Options) -> Result<Self> {
        let source = Source::read(flags.config.as_deref())?;
        Self::new(flags.clone().over(source.parse()?), &source)
    }

    /// A config that is built into the program.
    pub fn from_text(flags: Options, text: String) -> Result<Self> {
        let source = Source::built_in(text);
        Self::new(flags.over(source.parse()?), &source)
    }

    fn new(options: Options, source: &Source) -> Result<Self> {
        let mut warnings = Vec::new();
        let (rules, sites): (_, Vec<_>) = sites(&options, source, &mut warnings)?.into_iter().unzip();
        let nats = nats(&options, &sites)?;

        let console = options.console();
        if let Some(url) = &options.console_url {
            ensure!(
                url.scheme() == "https" && url.path() == "/",
                "console_url must be an https address with no path, as in https://purgeboard.example"
            );
        }
        ensure!(
            console.ip().is_loopback()
                || options.console_url.is_some()
                || options.role == Some(ReplicaRole::Gateway),
            "the console on {console} would take passwords and tokens over plain HTTP\n\
             Keep it on 127.0.0.1, or put a TLS proxy before it and give its address as --console-url https://…"
        );
        let store_size = options.store_size.map_or(256 << 20, |size| size.as_u64());
        ensure!(
            store_size >= SMALLEST_STORE,
            "a store of {store_size} bytes is too small\nGive --store-size a unit, as in 256MiB."
        );

        let retention = Some(options.retention.unwrap_or(RETENTION))
            .filter(|span| *span != Span::UNBOUNDED)
            .map(|span| span.0);
        ensure!(
            retention.is_none_or(|span| span.as_secs() > 0),
            "a retention of zero would keep no receipt\nTo keep every event, write --retention unbounded."
        );
        let replica = options
            .replica
            .clone()
            .unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned());
        ensure!(
            (1..=100).contains(&replica.len()) && !replica.contains(char::is_control),
            "{replica:?} cannot be a replica's name\nGive --replica one line of up to 100 characters."
        );
        let admin_token = std::env::var(ADMIN_TOKEN)
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|token| !token.is_empty());
        if admin_token.as_ref().is_some_and(|token| token.len() < 16) {
            warnings
                .push(format!("{ADMIN_TOKEN} is short enough to guess; use 16 random characters or more"));
        }

        Ok(Self {
            listen: options.listen.unwrap_or(([127, 0, 0, 1], 8080).into()),
            console,
            gateway: GatewayOptions {
                store_size: usize::try_from(store_size)?,
                trusted_proxies: options.trusted_proxies.iter().map(|proxies| proxies.0).collect(),
                spool_folder: options.data(),
                ..GatewayOptions::default()
            },
            rules,
            control: Settings {
                data: options.data(),
                shared_store_size: options.shared_store_size.map_or(1 << 30, |size| size.as_u64()),
                retention,
                database: options.database,
                nats,
                role: options.role.unwrap_or_default(),
                alert_webhook: options.alert_webhook.map(|url| url.0),
                replica,
                admin_token: admin_token.map(Into::into),
                sites,
            },
            console_url: options.console_url,
            warnings,
        })
    }
}

fn nats(options: &Options, sites: &[SiteSettings]) -> Result<Option<Nats>> {
    let mut subjects = std::collections::HashSet::new();
    for (site, target) in
        sites.iter().flat_map(|site| site.targets.iter().map(move |target| (&site.name, target)))
    {
        let Some(subject) = target.ultimate_subject() else { continue };
        ensure!(
            options.nats.is_some(),
            "the site {site} has `ultimate = true`, and there is no bus\nGive --nats the server that the app uses."
        );
        ensure!(
            subjects.insert(subject),
            "two sites listen on {subject}\nGive {site} its own `ultimate_subject`."
        );
    }
    let (credentials, ca) = (options.nats_credentials.clone(), options.nats_ca.clone());
    for file in credentials.iter().chain(&ca) {
        ensure!(options.nats.is_some(), "{} is given for NATS, but no server\nAdd --nats.", file.display());
        std::fs::File::open(file).map_err(|cause| {
            anyhow::anyhow!(
                "cannot read {}: {cause}\nCheck --nats-credentials and --nats-ca.",
                file.display()
            )
        })?;
    }
    Ok(options.nats.clone().map(|servers| Nats { servers, credentials, ca }))
}

/// The options alone, for a command that needs no site.
pub fn options_of(flags: Options) -> Result<Options> {
    let file = Source::read(flags.config.as_deref())?.parse()?;
    Ok(flags.over(file))
}

type Site = ((SiteName, Rules), SiteSettings);

fn sites(options: &Options, source: &Source, warnings: &mut Vec<String>) -> Result<Vec<Site>> {
    let ttl = options.ttl.map(|span| span.0);
    ensure!(
        ttl.is_none_or(|ttl| !ttl.is_zero() && ttl < Duration::MAX),
        "ttl must be a duration above zero\nLeave it out to follow the origin's own headers."
    );
    match (&options.origin, options.site.as_slice()) {
        (None, []) => bail!(
            "there is no site to serve\nPass --origin http://127.0.0.1:3000, or --config with a [[site]] in it."
        ),
        (Some(_), [_, ..]) => {
            bail!("both --origin and a [[site]] are given\nUse one: move the origin into a [[site]].")
        }
        (Some(origin), []) => {
            let routes = Routes::new(Vec::new(), ttl).map_err(|(_, why)| anyhow::anyhow!(why))?;
            Ok(vec![(
                (SiteName::default(), Rules::new(origin.clone(), routes)),
                SiteSettings { verify: true, trace: true, ..SiteSettings::default() },
            )])
        }
        (None, tables) => {
            let mut sites: Vec<Site> = Vec::new();
            for table in tables {
                let (rules, settings) = table.get_ref().check(table.span(), ttl, source, warnings)?;
                for ((other, earlier), _) in &sites {
                    let clash = if *other == settings.name {
                        format!("there is already a site {other}: give each its own name")
                    } else if rules.hosts.is_empty() && earlier.hosts.is_empty() {
                        format!("the site {other} already answers for any host: give one of the two `hosts`")
                    } else if let Some(host) = rules.hosts.iter().find(|host| earlier.names_host(host)) {
                        format!("the host {host} already belongs to the site {other}: list it once")
                    } else {
                        continue;
                    };
                    return Err(source.error(table.span(), clash));
                }
                sites.push(((settings.name.clone(), rules), settings));
            }
            Ok(sites)
        }
    }
}
