use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use model::{CommandKind, NewWalk, WalkState};

use super::{client::Server, print};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Walk {
    /// The sitemap [default: those that robots.txt names]
    url: Option<String>,
    /// Keep its pages in the store; --warm=false ends that
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    warm: Option<bool>,
    /// Walk it again this often, as in 1h, or never
    #[arg(long, value_name = "DURATION")]
    every: Option<String>,
    /// Do not wait for the end
    #[arg(long)]
    background: bool,
    #[command(flatten)]
    server: Server,
}

impl Walk {
    pub async fn run(self) -> Result<bool> {
        let Self { url, warm, every, background, server } = self;
        let client = server.connect()?;
        let new = NewWalk { site: client.site.clone(), url, warm, every, background: None };
        let mut walk: model::Walk = client.command(CommandKind::Walk, None, &new).await?;

        let bar = ProgressBar::new(1)
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} files, {msg}")?);
        while !background && walk.state == WalkState::Running {
            bar.set_length(walk.progress.sitemaps_discovered.max(1));
            bar.set_position(walk.progress.sitemaps_processed);
            bar.set_message(format!(
                "{} URLs{}",
                walk.progress.urls,
                if walk.is_stalled {
                    ", stalled"
                } else if walk.heartbeat_at.is_none() {
                    ", waiting its turn"
                } else {
                    ""
                }
            ));
            tokio::time::sleep(POLL).await;
            walk = client.get(&["sitemap-walks", &walk.id], &()).await?;
        }
        bar.finish_and_clear();
        if client.json {
            print::json(&walk)?
        } else {
            show(&walk)?
        }
        Ok(matches!(walk.state, WalkState::Running | WalkState::Completed) && walk.progress.failed_count == 0)
    }
}

fn show(walk: &model::Walk) -> std::io::Result<()> {
    let found = &walk.progress;
    let if_any = |count: u64, what: &str| if count == 0 { String::new() } else { format!("{count} {what}") };
    let changes = format!(
        "({} created, {} updated, {} unchanged), {} removed",
        found.created, found.updated, found.unchanged, found.removed
    );
    let head = [
        ("Walk", format!("{} of {}", walk.id, walk.url)),
        ("State", walk.state.to_string()),
        ("Error", found.error.clone().unwrap_or_default()),
        ("Files", if_any(found.sitemaps_processed, &format!("read, {} failed", found.failed_count))),
        ("URLs", if_any(found.urls, &changes)),
        ("Held", if_any(found.held, "URLs left at once: approve their removal in the console")),
        ("Lastmod", if_any(found.lastmod_ignored, "ignored: they follow the clock, not the pages")),
        ("Skipped", if_any(found.skipped_count, "entries")),
    ];
    let faults = found
        .failed
        .iter()
        .chain(&found.skipped)
        .map(|fault| ("", format!("{}: {}", fault.url, fault.cause)));
    print::facts(head.into_iter().chain(faults))
}
