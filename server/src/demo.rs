//! A real blog behind a real gateway. Nothing that the console then shows is made up.

mod articles;
mod blog;
mod pages;
mod visitors;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Result, anyhow};
use control::{SigningKey, Webhook};
use model::{Caller, Command, NewPost, Role};

use crate::{
    config::{self, Config},
    serve::{Asked, Replica},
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
}

pub async fn run(options: Options) -> Result<()> {
    let parent = options.data.unwrap_or_else(std::env::temp_dir);
    let data = std::fs::create_dir_all(&parent)
        .and_then(|()| tempfile::Builder::new().prefix("purgeboard-demo-").tempdir_in(&parent))
        .map_err(|cause| {
            anyhow!("cannot make a folder in {}: {cause}\nPick another with --data.", parent.display())
        })?;
    let key = SigningKey::random();
    let origin = blog::start(key.clone()).await?;

    let flags = config::Options::with_addresses(options.listen, options.console, data.path().to_owned());
    let mut config =
        Config::from_text(flags, include_str!("demo/purgeboard.toml").replace("ORIGIN", &origin))?;
    for site in &mut config.control.sites {
        site.withdraw_hook =
            Some(Webhook { url: format!("{origin}{}", blog::HOOK).parse()?, key: Some(key.clone()) });
    }
    let mut replica = Replica::start(config).await?;

    let cms = Caller { actor: "demo:cms".to_owned(), role: Role::Operator, site: None };
    for article in articles::ALL.iter().rev() {
        let post = NewPost {
            site: None,
            title: article.title(articles::Locale::English).to_owned(),
            urls: articles::Locale::ALL.map(|locale| article.path(locale)).into(),
            tags: vec!["posts".to_owned(), format!("post:{}", article.slug)],
        };
        replica.control.execute(&cms, Command::SavePost { id: article.slug.to_owned(), post }, None).await?;
    }
    let visitors = tokio::spawn(visitors::browse(replica.site_url.clone()));

    println!("Switch:   {origin}{}  (breaks and repairs the origin)", blog::SWITCH);
    replica.announce(true).await?;
    while replica.next_signal().await == Asked::Reload {}
    visitors.abort();
    replica.stop().await;
    Ok(())
}
