//! A real blog behind a real gateway. Nothing that the console then shows is made up.

mod articles;
mod blog;
mod bus;
mod pages;
mod visitors;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Result, anyhow};
use drivers::{SigningKey, Target, Webhook};
use model::{Caller, Command, NewPost, NewWalk, Role};

use crate::{
    config::{self, Config},
    serve::{Asked, Server},
};

#[derive(clap::Args)]
pub struct Options {
    /// The gateway's address [default: 127.0.0.1:8080]
    #[arg(long, env = "PURGEBOARD_LISTEN", value_name = "IP:PORT", value_parser = config::socket_address)]
    listen: Option<SocketAddr>,

    /// The console's address [default: 127.0.0.1:8081]
    #[arg(long, env = "PURGEBOARD_CONSOLE", value_name = "IP:PORT", value_parser = config::socket_address)]
    console: Option<SocketAddr>,

    /// Where to make the demo's own folder, which is removed when it stops [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,

    /// Run three replicas on this empty PostgreSQL database
    #[arg(long, value_name = "URL", requires = "nats")]
    database: Option<ledger::DatabaseUrl>,

    /// Their NATS server, which the switch can cut them off from
    #[arg(long, value_name = "IP:PORT", requires = "database", value_parser = config::socket_address)]
    nats: Option<SocketAddr>,
}

pub async fn run(options: Options) -> Result<()> {
    let parent = options.data.unwrap_or_else(std::env::temp_dir);
    let data = std::fs::create_dir_all(&parent)
        .and_then(|()| tempfile::Builder::new().prefix("purgeboard-demo-").tempdir_in(&parent))
        .map_err(|cause| {
            anyhow!("cannot make a folder in {}: {cause}\nPick another with --data.", parent.display())
        })?;
    let key = SigningKey::random();
    let bus = match options.nats {
        Some(server) => Some(bus::Relay::to(server).await?),
        None => None,
    };
    let nats = bus.as_ref().map(|bus| format!("nats://{}", bus.address));
    let origin = blog::start(key.clone(), bus).await?;
    let hook = Webhook { url: format!("{origin}{}", blog::HOOK).parse()?, key: Some(key) };

    let names: &[&str] = if nats.is_some() { &["web-1", "web-2", "web-3"] } else { &["demo"] };
    let mut servers: Vec<Server> = Vec::new();
    for name in names {
        let any_port = Some(SocketAddr::from(([127, 0, 0, 1], 0)));
        let (listen, console) =
            if servers.is_empty() { (options.listen, options.console) } else { (any_port, any_port) };
        let mut flags = config::Options::with_addresses(listen, console, data.path().join(name));
        flags.replica = Some((*name).to_owned());
        flags.database = options.database.clone();
        flags.nats = nats.as_deref().map(str::parse).transpose().map_err(anyhow::Error::msg)?;
        let mut config =
            Config::from_text(flags, include_str!("demo/purgeboard.toml").replace("ORIGIN", &origin))?;
        config
            .control
            .sites
            .iter_mut()
            .for_each(|site| site.targets.push(Target::withdraw_hook(hook.clone())));
        servers.push(Server::start(config).await?);
    }
    let site_urls = servers.iter().filter_map(|server| server.site_url.clone()).collect();
    let server = &mut servers[0];

    let cms = Caller { actor: "demo:cms".to_owned(), role: Role::Operator, site: None };
    for article in articles::ALL.iter().rev() {
        let post = NewPost {
            site: None,
            title: article.title(articles::Locale::English).to_owned(),
            urls: articles::Locale::ALL.map(|locale| article.path(locale)).into(),
            tags: vec!["posts".to_owned(), format!("post:{}", article.slug)],
        };
        server
            .replica
            .commands
            .execute(&cms, Command::SavePost { id: article.slug.to_owned(), post }, None)
            .await?;
    }
    let walk =
        NewWalk { url: Some("/sitemap.xml".to_owned()), every: Some("15m".to_owned()), ..NewWalk::default() };
    server.replica.commands.execute(&cms, Command::Walk(walk), None).await?;
    let visitors = tokio::spawn(visitors::browse(site_urls));

    println!(
        "Switch:   {origin}{}  (breaks and repairs the origin{})",
        pages::SWITCH,
        if nats.is_some() { " and the bus" } else { "" }
    );
    server.announce(true).await?;
    while server.next_signal().await == Asked::Reload {}
    visitors.abort();
    futures_util::future::join_all(servers.into_iter().map(Server::stop)).await;
    Ok(())
}
