//! The commands that work on the config or the database, and need no running server.

use std::{collections::BTreeMap, io::Write, path::Path, process::ExitCode};

use anyhow::{Result, anyhow, ensure};
use ledger::DatabaseUrl;
use model::{RouteManifest, SiteName};
use serde::{Deserialize, Serialize};

use crate::{
    config::{self, Config, Options},
    web,
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    sites: BTreeMap<SiteName, Vec<RouteManifest>>,
}

impl Manifest {
    fn of(config: &Config) -> Self {
        Self {
            sites: config.rules.iter().map(|(name, rules)| (name.clone(), rules.routes.manifest())).collect(),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return Ok(Self::of(&Config::load(&Options::of_file(path))?));
        }
        read_json(path, "the output of `purgeboard manifest`, or a .toml config")
    }
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, wanted: &str) -> Result<T> {
    let read =
        || anyhow::Ok(serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?);
    read().map_err(|cause| anyhow!("cannot read {}: {cause}\nGive {wanted}.", path.display()))
}

pub async fn check(config: &Config, probe: bool) -> ExitCode {
    for warning in &config.warnings {
        eprintln!("warning: {warning}");
    }
    for (name, rules) in &config.rules {
        let routes = rules.routes.all().count() - 1;
        println!("{name}: {}, {routes} route{}", rules.origin, if routes == 1 { "" } else { "s" });
    }
    // A server still starts with such a target, so that an upgrade takes no site down.
    let mut sites = config.rules.iter().zip(&config.control.sites);
    if sites.any(|((_, rules), site)| site.targets.iter().any(|target| target.blind_spot(rules).is_some())) {
        eprintln!(
            "error: a purge could be confirmed while old pages are served\nChange the target as its warning says."
        );
        return ExitCode::FAILURE;
    }
    println!("The config is valid.");
    ExitCode::from(u8::from(probe && !answers_everywhere(config).await))
}

async fn answers_everywhere(config: &Config) -> bool {
    let mut all_answer = true;
    let mut report = |name: String, result: Result<(), String>| {
        all_answer &= result.is_ok();
        println!("{name}: {}", result.map_or_else(|cause| format!("FAILED: {cause}"), |()| "ok".to_owned()));
    };
    let nats = config.control.nats.as_ref();
    if let Some(nats) = nats {
        report("bus".to_owned(), nats.try_out().await);
    }
    for ((name, rules), site) in config.rules.iter().zip(&config.control.sites) {
        for target in &site.targets {
            let result = match nats.filter(|_| target.ultimate_subject().is_some()) {
                Some(nats) => nats.try_out().await,
                None => target.try_out(name, rules).await,
            };
            report(format!("{} of {name}", target.name), result);
        }
    }
    all_answer
}

pub fn print_manifest(config: &Config) -> Result<()> {
    println!("{}", serde_json::to_string_pretty(&Manifest::of(config))?);
    Ok(())
}

pub fn diff(old: &Path, new: &Path) -> Result<ExitCode> {
    let (old, new) = (Manifest::read(old)?.sites, Manifest::read(new)?.sites);
    let mut changes = Vec::new();
    for (site, before) in &old {
        match new.get(site) {
            Some(after) => changes.extend(
                isr::diff_routes(before, after)
                    .iter()
                    .map(|change| (change.breaking, format!("{site} {change}"))),
            ),
            None => changes.push((true, format!("{site}: the site was removed"))),
        }
    }
    changes.extend(
        new.keys()
            .filter(|site| !old.contains_key(site))
            .map(|site| (false, format!("{site}: the site was added"))),
    );
    for (breaking, change) in &changes {
        println!("{} {change}", if *breaking { "review:" } else { "note:  " });
    }
    if changes.is_empty() {
        println!("The routes are the same.");
    }
    Ok(ExitCode::from(u8::from(changes.iter().any(|(breaking, _)| *breaking))))
}

fn database_of(options: &Options) -> Result<DatabaseUrl> {
    let data = options.data();
    ensure!(
        options.database.is_some() || data.is_dir(),
        "there is no data folder {}\nPass the --data, --database or --config that the server runs with.",
        data.display()
    );
    Ok(options.database.clone().map_or_else(|| DatabaseUrl::in_folder(&data), Ok)?)
}

pub async fn audit(flags: Options, head: Option<String>) -> Result<ExitCode> {
    let head = head.map(|hash| hash.trim().to_ascii_lowercase());
    ensure!(
        head.as_ref()
            .is_none_or(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())),
        "--head is not a hash\nGive the 64 digits that an earlier run printed."
    );
    let audited =
        match ledger::audit::audit(&database_of(&config::options_of(flags)?)?, head.as_deref()).await? {
            Ok(audited) => audited,
            Err(breach) => {
                println!("The chain is broken: {breach}.");
                return Ok(ExitCode::FAILURE);
            }
        };
    println!("The chain holds from event {} to {}.", audited.pruned.next(), audited.head);
    if let Some(seq) = audited.known_at {
        println!("The given head is event {seq}.");
    }
    println!("Head: {}", audited.hash);
    Ok(ExitCode::SUCCESS)
}

pub async fn sign_in_link(flags: Options, operator: Option<String>) -> Result<()> {
    let options = config::options_of(flags)?;
    let secret = control::access::issue_sign_in_link(&database_of(&options)?, operator).await?;
    println!(
        "{}",
        web::sign_in_link(&web::base_url(options.console_url.as_ref(), options.console()), &secret)
    );
    Ok(())
}

pub async fn back_up(flags: Options, file: &Path) -> Result<()> {
    Ok(replica::back_up(&database_of(&config::options_of(flags)?)?, file).await?)
}

pub fn init(file: &Path, origin: &isr::OriginUrl) -> Result<()> {
    let text = include_str!("config/template.toml").replace("ORIGIN", &origin.to_string());
    let written = std::fs::File::create_new(file).and_then(|mut new| new.write_all(text.as_bytes()));
    written.map_err(|cause| anyhow!("cannot write {}: {cause}\nName a new file.", file.display()))?;
    println!("Wrote {0}. Edit it, then run: purgeboard serve --config {0}", file.display());
    Ok(())
}
