use std::{
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    str::FromStr,
};

use bytesize::ByteSize;
use clap::{Args, builder::TypedValueParser};
use control::bus::NatsServers;
use ipnet::IpNet;
use isr::{OriginUrl, Span};
use ledger::DatabaseUrl;
use model::ReplicaRole;
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::{site::SiteTable, web_url::WebUrl};
use crate::log::LogFormat;

/// Each setting is a flag, a `PURGEBOARD_*` variable and a key at the top of the config file.
#[derive(Clone, Default, Args, Deserialize)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The config file
    #[arg(long, env = "PURGEBOARD_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// Serve one site, named "default", from this origin for any Host
    #[arg(long, env = "PURGEBOARD_ORIGIN", value_name = "URL")]
    pub origin: Option<OriginUrl>,

    /// Keep pages that no route matches for this long, as in 5m [default: as the origin says]
    #[arg(long, env = "PURGEBOARD_TTL", value_name = "DURATION")]
    pub ttl: Option<Span>,

    /// The gateway's address, for visitors [default: 127.0.0.1:8080]
    #[arg(long, env = "PURGEBOARD_LISTEN", value_name = "IP:PORT", value_parser = socket_address)]
    pub listen: Option<SocketAddr>,

    /// The address of the console, the API and the health checks [default: 127.0.0.1:8081]
    #[arg(long, env = "PURGEBOARD_CONSOLE", value_name = "IP:PORT", value_parser = socket_address)]
    pub console: Option<SocketAddr>,

    /// The console's https address behind a TLS proxy; needed if --console is not on loopback
    #[arg(long, env = "PURGEBOARD_CONSOLE_URL", value_name = "URL")]
    #[serde(alias = "console-url")]
    pub console_url: Option<Url>,

    /// This replica's own folder, with the SQLite file and its spool [default: purgeboard-data]
    #[arg(long, env = "PURGEBOARD_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,

    /// The ledger, as postgres://USER:PASSWORD@HOST/NAME [default: SQLite in the data folder]
    #[arg(long, env = "PURGEBOARD_DATABASE", value_name = "URL", hide_env_values = true, value_parser = Secret::<DatabaseUrl>::new())]
    pub database: Option<DatabaseUrl>,

    /// The fleet's bus, as nats://USER:PASSWORD@HOST:4222 or tls://…; several go with commas [default: none]
    #[arg(long, env = "PURGEBOARD_NATS", value_name = "URL", hide_env_values = true, value_parser = Secret::<NatsServers>::new())]
    pub nats: Option<NatsServers>,

    /// A .creds file for NATS
    #[arg(long, env = "PURGEBOARD_NATS_CREDENTIALS", value_name = "FILE")]
    #[serde(alias = "nats-credentials")]
    pub nats_credentials: Option<PathBuf>,

    /// Certificates to trust for NATS, which then needs TLS [default: the system's]
    #[arg(long, env = "PURGEBOARD_NATS_CA", value_name = "FILE")]
    #[serde(alias = "nats-ca")]
    pub nats_ca: Option<PathBuf>,

    /// What this replica serves: both, gateway or console [default: both]
    #[arg(long, env = "PURGEBOARD_ROLE")]
    pub role: Option<ReplicaRole>,

    /// A Slack-compatible webhook that hears of incidents, and of old content that is still served
    #[arg(long, env = "PURGEBOARD_ALERT_WEBHOOK", value_name = "URL", hide_env_values = true, value_parser = Secret::<WebUrl>::new())]
    #[serde(alias = "alert-webhook")]
    pub alert_webhook: Option<WebUrl>,

    /// This replica's name on receipts [default: the host name]
    #[arg(long, env = "PURGEBOARD_REPLICA", value_name = "NAME")]
    pub replica: Option<String>,

    /// Memory for pages [default: 256MiB]
    #[arg(long, env = "PURGEBOARD_STORE_SIZE", value_name = "SIZE")]
    #[serde(alias = "store-size")]
    pub store_size: Option<ByteSize>,

    /// Room in the database for sites with store = "shared" [default: 1GiB]
    #[arg(long, env = "PURGEBOARD_SHARED_STORE_SIZE", value_name = "SIZE")]
    #[serde(alias = "shared-store-size")]
    pub shared_store_size: Option<ByteSize>,

    /// How long the ledger keeps events and outages, or "unbounded" [default: 400d]
    #[arg(long, env = "PURGEBOARD_RETENTION", value_name = "DURATION")]
    pub retention: Option<Span>,
    /// How the log is written [default: text]
    #[arg(long, env = "PURGEBOARD_LOG_FORMAT", value_name = "FORMAT")]
    #[serde(alias = "log-format")]
    pub log_format: Option<LogFormat>,
    /// Addresses or ranges whose X-Forwarded-* headers are believed [default: none]
    #[arg(long, env = "PURGEBOARD_TRUSTED_PROXIES", value_name = "CIDR,…", value_delimiter = ',')]
    #[serde(alias = "trusted-proxies")]
    pub trusted_proxies: Vec<Proxies>,

    #[arg(skip)]
    pub(super) site: Vec<Spanned<SiteTable>>,
}

impl Options {
    /// These options, with what they leave unset taken from `file`.
    pub(super) fn over(self, file: Self) -> Self {
        Self {
            config: self.config,
            origin: self.origin.or(file.origin),
            ttl: self.ttl.or(file.ttl),
            listen: self.listen.or(file.listen),
            console: self.console.or(file.console),
            console_url: self.console_url.or(file.console_url),
            data: self.data.or(file.data),
            database: self.database.or(file.database),
            nats: self.nats.or(file.nats),
            nats_credentials: self.nats_credentials.or(file.nats_credentials),
            nats_ca: self.nats_ca.or(file.nats_ca),
            role: self.role.or(file.role),
            alert_webhook: self.alert_webhook.or(file.alert_webhook),
            replica: self.replica.or(file.replica),
            store_size: self.store_size.or(file.store_size),
            shared_store_size: self.shared_store_size.or(file.shared_store_size),
            retention: self.retention.or(file.retention),
            log_format: self.log_format.or(file.log_format),
            trusted_proxies: if self.trusted_proxies.is_empty() {
                file.trusted_proxies
            } else {
                self.trusted_proxies
            },
            site: file.site,
        }
    }

    pub fn console(&self) -> SocketAddr {
        self.console.unwrap_or(([127, 0, 0, 1], 8081).into())
    }

    pub fn data(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| "purgeboard-data".into())
    }

    pub fn of_file(path: &Path) -> Self {
        Self { config: Some(path.to_owned()), ..Self::default() }
    }

    pub fn with_addresses(listen: Option<SocketAddr>, console: Option<SocketAddr>, data: PathBuf) -> Self {
        Self { listen, console, data: Some(data), ..Self::default() }
    }
}

pub fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "give an IP address and a port, as in 127.0.0.1:8080 or 0.0.0.0:80")
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Proxies(pub IpNet);

impl FromStr for Proxies {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| format!("{text:?} is not an IP address, or a range such as 10.0.0.0/8"))
    }
}

impl TryFrom<String> for Proxies {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Parses a value that may hold a password, so an error does not repeat it.
#[derive(Clone)]
struct Secret<T>(std::marker::PhantomData<T>);

impl<T> Secret<T> {
    fn new() -> Self {
        Self(std::marker::PhantomData)
    }
}

impl<T: FromStr<Err = String> + Clone + Send + Sync + 'static> TypedValueParser for Secret<T> {
    type Value = T;

    fn parse_ref(
        &self,
        _: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<T, clap::Error> {
        value.to_string_lossy().parse().map_err(|why| {
            let flag = flag.and_then(clap::Arg::get_long).unwrap_or_default();
            clap::Error::raw(
                clap::error::ErrorKind::InvalidValue,
                format!("invalid value for '--{flag}': {why}\n"),
            )
        })
    }
}
