//! Starts a replica, reloads its routes, and stops it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use isr::{Gateway, HttpOrigin};
use model::ReplicaRole;
use replica::Replica;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::{
    config::{Config, Options},
    web,
};

/// How long the console's requests get to finish at shutdown.
const CONSOLE_DRAIN: Duration = Duration::from_secs(5);

pub async fn run(flags: Options) -> Result<()> {
    let config = Config::load(&flags)?;
    let (has_admin_token, fixed) = (config.control.admin_token.is_some(), needs_restart(&config));
    let mut server = Server::start(config).await?;
    // With a token there is already a way in, and a link would only end up in logs.
    server.announce(!has_admin_token).await?;
    while server.next_signal().await == Asked::Reload {
        match Config::load(&flags) {
            Ok(config) => {
                if needs_restart(&config) != fixed {
                    tracing::warn!(
                        "only routes and cache rules are reloaded; the other changes need a restart"
                    );
                }
                tokio::spawn(reload(server.replica.clone(), config));
            }
            Err(error) => tracing::error!("the config was not reloaded, and the old routes stay: {error}"),
        }
    }
    server.stop().await;
    Ok(())
}

/// The settings that a reload cannot change.
fn needs_restart(config: &Config) -> impl PartialEq + use<> {
    let Config { listen, console, console_url, gateway, control, .. } = config;
    let gateway = (gateway.store_size, gateway.trusted_proxies.clone());
    let fleet = (control.database.clone(), control.nats.clone(), control.role, control.alert_webhook.clone());
    (*listen, *console, console_url.clone(), gateway, fleet, control.sites.clone())
}

async fn reload(replica: Arc<Replica>, config: Config) {
    let reload_site = |(site, rules)| {
        let replica = &replica;
        async move {
            for change in replica.change_rules(&site, rules).await {
                tracing::info!(%site, "{change}");
            }
        }
    };
    futures_util::future::join_all(config.rules.into_iter().map(reload_site)).await;
    tracing::info!("the config was reloaded");
}

#[derive(PartialEq, Eq)]
pub enum Asked {
    Reload,
    Stop,
}

/// A running gateway and console.
pub struct Server {
    pub replica: Arc<Replica>,
    /// Absent in the console role.
    pub site_url: Option<String>,
    pub console_url: String,
    role: ReplicaRole,
    stop: CancellationToken,
    gateway: JoinHandle<Option<()>>,
    console: JoinHandle<()>,
    signals: [Signal; 3],
}

impl Server {
    pub async fn start(config: Config) -> Result<Self> {
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        // The usual soft limit of 1,024 files is far below the gateway's limit on connections.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        // First, so that a port in use leaves no trace in the ledger.
        let role = config.control.role;
        let visitors =
            (role != ReplicaRole::Console).then(|| listen(config.listen, "--listen")).transpose()?;
        let operators = listen(config.console, "--console")?;
        let signals = [SignalKind::hangup(), SignalKind::terminate(), SignalKind::interrupt()].map(signal);
        let [hangup, terminate, interrupt] = signals;

        let origin = HttpOrigin::new()
            .map_err(|cause| anyhow!("cannot load the system's certificates: {cause}\nInstall ca-certificates, or set SSL_CERT_FILE."))?;
        let gateway = Gateway::new(config.rules, origin, config.gateway);
        if let Some(address) = visitors.as_ref().map(TcpListener::local_addr).transpose()? {
            gateway.sites().iter().for_each(|site| site.note_listening_at(address));
        }
        let replica = Replica::start(config.control, gateway.clone()).await?;

        let stop = CancellationToken::new();
        let site_url = visitors
            .as_ref()
            .map(TcpListener::local_addr)
            .transpose()?
            .map(|address| web::base_url(None, address));
        let console_url = web::base_url(config.console_url.as_ref(), operators.local_addr()?);
        let console = web::serve(replica.clone(), role, config.console_url, operators, stop.clone());
        let visitors = visitors.map(|visitors| isr::serve(gateway, visitors, stop.clone()));
        Ok(Self {
            gateway: tokio::spawn(futures_util::future::OptionFuture::from(visitors)),
            role,
            console: tokio::spawn(console),
            signals: [hangup?, terminate?, interrupt?],
            replica,
            site_url,
            console_url,
            stop,
        })
    }

    pub async fn announce(&self, offer_link: bool) -> Result<()> {
        // A replica that starts without its database must still serve.
        let offers_link =
            offer_link && self.role != ReplicaRole::Gateway && self.replica.following.has_joined();
        let link = if offers_link { self.replica.guard.first_sign_in_link().await? } else { None };
        if let Some(site) = &self.site_url {
            println!("Site:     {site}");
        }
        if let Some(secret) = link {
            println!(
                "Sign in:  {}  (works once, within an hour)",
                web::sign_in_link(&self.console_url, &secret)
            );
        }
        println!("Console:  {}", self.console_url);
        Ok(())
    }

    pub async fn next_signal(&mut self) -> Asked {
        let [hangup, terminate, interrupt] = &mut self.signals;
        tokio::select! {
            _ = hangup.recv() => Asked::Reload,
            _ = terminate.recv() => Asked::Stop,
            _ = interrupt.recv() => Asked::Stop,
        }
    }

    /// The replica follows the ledger until its last visitor is answered, and only then leaves the roster.
    pub async fn stop(self) {
        tracing::info!("shutting down");
        self.stop.cancel();
        let _ = tokio::join!(self.gateway, tokio::time::timeout(CONSOLE_DRAIN, self.console));
        self.replica.shut_down().await;
    }
}

fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() {
            tokio::net::TcpSocket::new_v4()
        } else {
            tokio::net::TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // The default of 128 drops connections in a burst.
        socket.listen(4_096)
    };
    bind().map_err(|cause| {
        anyhow!("cannot listen on {address}: {cause}\nFree the port, or pick another with {flag}.")
    })
}
