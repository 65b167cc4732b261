//! Purges, flushes, withdrawals and restores. Each returns false if it was waited for and not confirmed.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use isr::limits::NAMES_PER_BUST;
use model::{CommandKind, Gone, Mode, NewBust, NewFlush, NewWithdrawal, Preview, Receipt, Trace, TraceStage};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    client::{Client, Server},
    files, print,
};
use crate::lists;

const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
struct Names {
    /// Paths, or absolute URLs
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// May be repeated, or have commas between
    #[arg(long = "tag", short, value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// A list or a table of URLs; - is standard input
    #[arg(long, value_name = "FILE")]
    urls_from: Option<PathBuf>,
    /// A list of tags; - is standard input
    #[arg(long, value_name = "FILE")]
    tags_from: Option<PathBuf>,
}

impl Names {
    /// The URLs and the tags.
    fn read(mut self) -> Result<(Vec<String>, Vec<String>)> {
        self.urls.extend(files::list(self.urls_from.as_deref(), lists::urls)?);
        self.tags.extend(files::list(self.tags_from.as_deref(), lists::tags)?);
        Ok((self.urls, self.tags))
    }
}

#[derive(clap::Args)]
struct Common {
    /// Why, for the receipt
    #[arg(long, short, default_value = "", hide_default_value = true)]
    reason: String,
    /// Show what it would reach, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Wait until it is confirmed and traced, for 60s or as in --wait=5m; exits with 1 if old content may be served
    #[arg(long, value_name = "DURATION", num_args = 0..=1, require_equals = true, default_missing_value = "60s", value_parser = isr::parse_duration)]
    wait: Option<Duration>,
}

impl Common {
    async fn send(&self, client: &Client, kind: CommandKind, bodies: &[impl Serialize]) -> Result<bool> {
        let mut receipts = Vec::new();
        for body in bodies {
            if self.dry_run {
                show_preview(client, client.command(kind, None, body).await?)?;
            } else {
                let sent = client.command(kind, None, body).await;
                receipts.push(sent.inspect_err(|_| {
                    receipts.iter().for_each(|earlier| drop(print::receipt(client.json, earlier)))
                })?);
            }
        }
        self.report(client, receipts).await
    }

    async fn report(&self, client: &Client, receipts: Vec<Receipt>) -> Result<bool> {
        let (deadline, mut all_confirmed) = (Instant::now() + self.wait.unwrap_or_default(), true);
        for mut receipt in receipts {
            while !has_its_verdict(&receipt) && Instant::now() < deadline {
                tokio::time::sleep(POLL).await;
                // The bust is recorded, so a server that is away for a moment only delays the news.
                receipt = client.get(&["busts", &receipt.id], &()).await.unwrap_or(receipt);
            }
            print::receipt(client.json, &receipt)?;
            all_confirmed &= receipt.state.is_confirmed();
        }
        Ok(all_confirmed || self.wait.is_none())
    }
}

fn has_its_verdict(receipt: &Receipt) -> bool {
    let is_traced = |trace: &Trace| {
        let is_probed = receipt.verification.as_ref().is_some_and(|probes| probes.is_final);
        trace.stage == TraceStage::Watching
            && (is_probed || trace.notes.iter().any(|note| note == Trace::UNVERIFIED))
    };
    receipt.state.is_settled()
        && (!receipt.state.is_confirmed()
            || receipt.restored_by.is_some()
            || receipt.trace.iter().all(is_traced))
}

fn show_preview(client: &Client, answer: Value) -> Result<()> {
    if client.json {
        return Ok(print::json(&answer)?);
    }
    let Preview { site, kind, urls, prefixes, tags, pages, stored, warnings, trace, .. } =
        serde_json::from_value(answer)?;
    let facts = [
        ("Dry run", format!("{kind} of {site}; nothing was changed")),
        ("Names", print::some(urls.iter().chain(&prefixes).chain(&tags), 10)),
        ("Reaches", format!("{} of {stored} stored pages", pages.count)),
        ("Such as", print::some(&pages.sample, 10)),
        ("Not stored", print::some(&pages.unmatched_urls, 10)),
    ];
    Ok(print::facts(
        facts
            .into_iter()
            .chain(trace.iter().flat_map(print::trace))
            .chain(warnings.into_iter().map(|warning| ("Warning", warning))),
    )?)
}

#[derive(clap::Args)]
pub struct Purge {
    #[command(flatten)]
    names: Names,
    /// The start of paths, as in /blog/; may be repeated
    #[arg(long = "prefix", value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// Also take the pages that link to the URLs
    #[arg(long)]
    mentions: bool,
    /// Mark the pages for refresh, and let them answer meanwhile
    #[arg(long)]
    stale: bool,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    server: Server,
}

impl Purge {
    /// A long list becomes several busts.
    pub async fn run(self) -> Result<bool> {
        let Self { names, prefixes, mentions, stale, common, server } = self;
        let ((urls, tags), client) = (names.read()?, server.connect()?);
        let mode = if stale { Mode::Stale } else { Mode::Purge };
        let [mut urls, mut tags, mut prefixes] = [urls, tags, prefixes].map(Vec::into_iter);
        let mut busts = Vec::new();
        while urls.len() + tags.len() + prefixes.len() > 0 {
            let mut bust = NewBust {
                site: client.site.clone(),
                mode,
                reason: common.reason.clone(),
                dry_run: common.dry_run,
                ..NewBust::default()
            };
            bust.urls.extend(urls.by_ref().take(NAMES_PER_BUST));
            bust.tags.extend(tags.by_ref().take(NAMES_PER_BUST - bust.urls.len()));
            bust.prefixes.extend(prefixes.by_ref().take(NAMES_PER_BUST - bust.urls.len() - bust.tags.len()));
            bust.mentions = mentions && (busts.is_empty() || !bust.urls.is_empty());
            busts.push(bust);
        }
        ensure!(
            !busts.is_empty(),
            "there is nothing to purge\nGive URLs, --tag or --prefix. `purgeboard flush` takes the whole site."
        );
        common.send(&client, CommandKind::Bust, &busts).await
    }
}

#[derive(clap::Args)]
pub struct Flush {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    server: Server,
}

impl Flush {
    pub async fn run(self) -> Result<bool> {
        let (common, client) = (self.common, self.server.connect()?);
        let flush =
            NewFlush { site: client.site.clone(), reason: common.reason.clone(), dry_run: common.dry_run };
        common.send(&client, CommandKind::Flush, &[flush]).await
    }
}

#[derive(clap::Args)]
pub struct Withdraw {
    #[command(flatten)]
    names: Names,
    /// A registered post, with all of its URLs and tags
    #[arg(long, value_name = "ID")]
    post: Option<String>,
    /// What the URLs answer with: 404, 410 or 451
    #[arg(long, default_value = "404", value_parser = |text: &str| Gone::try_from(text.parse().unwrap_or(0)))]
    status: Gone,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    server: Server,
}

impl Withdraw {
    pub async fn run(self) -> Result<bool> {
        let Self { names, post, status, common, server } = self;
        let ((urls, tags), client) = (names.read()?, server.connect()?);
        let withdrawal = NewWithdrawal {
            site: client.site.clone(),
            post,
            urls,
            tags,
            status,
            reason: common.reason.clone(),
            dry_run: common.dry_run,
        };
        common.send(&client, CommandKind::Withdraw, &[withdrawal]).await
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// The id of the withdrawal's receipt
    withdrawal: String,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    server: Server,
}

impl Restore {
    pub async fn run(self) -> Result<bool> {
        let (client, id) = (self.server.connect()?, self.withdrawal.trim());
        if self.common.dry_run {
            let receipt: Receipt = client.get(&["busts", id], &()).await?;
            ensure!(
                receipt.kind == model::BustKind::Withdrawal && receipt.restored_by.is_none(),
                "{id} is not a withdrawal in force"
            );
            return Ok(print::receipt(client.json, &receipt).map(|()| true)?);
        }
        let receipt =
            client.command(CommandKind::Restore, Some(id), &json!({ "reason": self.common.reason })).await?;
        self.common.report(&client, vec![receipt]).await
    }
}
