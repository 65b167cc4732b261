//! Keeps what the gateway has learned of a site's visitors, so that warming is right from the next boot on,
//! and has the pages warmed for visitors of a new kind.

use std::{sync::Arc, time::Duration};

use control::settings::SiteSettings;
use isr::{Habits, Site};
use ledger::Result;
use model::SiteName;
use tokio::time::Instant;

use super::Warming;

const TICK: Duration = Duration::from_millis(250);
/// The pause doubles with each change, so that visitors cannot keep the warming or the disk busy.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

fn file_name(site: &Site) -> String {
    format!("visitors-{}.json", site.name)
}

pub(super) fn recall(warming: &Warming, settings: &SiteSettings) {
    let Some(site) = warming.gateway.site(&settings.name) else { return };
    settings.public_url.iter().for_each(|url| site.expect_visitors_at(url));
    match warming.files.read(&file_name(site)) {
        Ok(habits) => site.recall_habits(habits.unwrap_or_default()),
        Err(error) => tracing::warn!(%error, "the hosts and browsers of visitors will be learned anew"),
    }
}

pub(super) async fn follow((warming, name): (Arc<Warming>, SiteName)) -> Result<()> {
    let Some(site) = warming.gateway.site(&name) else { return Ok(()) };
    let (mut saved, mut saving) = (site.habits(), Pause::default());
    let (mut warmed_for, mut misses, mut rewarming) = (Habits::default(), 0, Pause::default());
    loop {
        tokio::time::sleep(TICK).await;
        site.renew_samples();
        let habits = site.habits();
        if site.sampled_misses() > misses && habits.goes_beyond(&warmed_for) && rewarming.is_over() {
            (warmed_for, misses) = (habits.clone(), site.sampled_misses());
            warming.note_changed(&name);
        }
        if habits != saved && saving.is_over() && save(&warming, site, &habits).await {
            saved = habits;
        }
    }
}

/// The last changes may not have been saved yet.
pub(crate) async fn save_all(warming: &Warming) {
    for site in warming.gateway.sites().iter().filter(|site| site.visited_host().is_some()) {
        save(warming, site, &site.habits()).await;
    }
}

/// A failure is only logged, since they can be learned anew.
async fn save(warming: &Warming, site: &Site, habits: &Habits) -> bool {
    let written = warming.files.write(&file_name(site), habits).await;
    written
        .inspect_err(|error| tracing::warn!(%error, "the hosts and browsers of visitors could not be saved"))
        .is_ok()
}

#[derive(Default)]
struct Pause {
    length: Duration,
    began: Option<Instant>,
}

impl Pause {
    /// If it is, the next one begins.
    fn is_over(&mut self) -> bool {
        let is_over = self.began.is_none_or(|began| began.elapsed() >= self.length);
        if is_over {
            *self =
                Self { length: (2 * self.length).clamp(TICK, LONGEST_PAUSE), began: Some(Instant::now()) };
        }
        is_over
    }
}
