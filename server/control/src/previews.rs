//! What a bust would reach, before it is recorded.

use drivers::Target;
use ledger::{
    Bust, Result,
    database::{Connection, Database},
};
use model::{BustKind, Caller, Command, Post, Preview};

use crate::{
    busts::{Recorder, plan::Plan},
    fleet::Fleet,
    index_names::texts,
    posts,
    sites::Sites,
};

/// Below this many pages, "most of the store" is no cause for alarm.
const SMALL_STORE: u64 = 20;

#[derive(Clone)]
pub struct Previewer {
    pub database: Database,
    pub sites: Sites,
    pub recorder: Recorder,
    pub fleet: Fleet,
}

impl Previewer {
    /// What a bust would reach in the replicas' stores.
    pub async fn preview(&self, caller: &Caller, command: &Command) -> Result<Preview> {
        let planned = async {
            let mut read = self.database.snapshot().await?;
            let plan = self.recorder.plan(&mut read, caller, command).await?;
            let part_of = partly_withdrawn(&mut read, &plan.bust).await?;
            Ok((plan, part_of))
        };
        let (Plan { bust, title }, part_of) = self.database.watched(planned).await?;
        let site = self.sites.choose(caller, Some(&bust.site))?;
        let (pages, stored, coverage) = self.fleet.reach(site, bust.selection.clone()).await?;

        let mut warnings: Vec<_> = coverage
            .unanswered
            .iter()
            .map(|name| format!("The replica {name} did not answer, so its pages are not counted."))
            .collect();
        if bust.kind == BustKind::Withdrawal {
            if bust.selection.urls.iter().any(|url| url.page().as_str() == "/" && url.query().is_empty()) {
                warnings.push("This blocks the site's front page.".to_owned());
            }
            if !site.settings.targets.iter().any(Target::is_hook) {
                warnings.push(
                    "The site has no withdraw_hook, so its other pages link to these until they change at the origin."
                        .to_owned(),
                );
            }
        }
        if pages.count == 0 && bust.kind != BustKind::Restore {
            warnings.push("No stored page matches. Check the spelling.".to_owned());
        } else if bust.kind != BustKind::Flush && stored >= SMALL_STORE && pages.count * 10 >= stored * 9 {
            warnings.push(
                "This reaches nearly every stored page, so the origin will have to render them all."
                    .to_owned(),
            );
        }
        Ok(Preview {
            tags: texts(&bust.selection.tags),
            urls: texts(&bust.selection.urls),
            prefixes: texts(&bust.selection.prefixes),
            site: bust.site,
            kind: bust.kind,
            mode: bust.mode,
            post: bust.post,
            title,
            part_of,
            pages,
            stored,
            warnings,
        })
    }
}

/// The post that a withdrawal by URL would leave up under its other URLs.
async fn partly_withdrawn(connection: &mut Connection, bust: &Bust) -> Result<Option<Post>> {
    let urls = &bust.selection.urls;
    if bust.kind != BustKind::Withdrawal || bust.post.is_some() {
        return Ok(None);
    }
    let Some(id) = posts::owner(connection, &bust.site, urls).await? else { return Ok(None) };
    let post = posts::find(connection, &bust.site, &id).await?;
    Ok(post.filter(|post| !post.urls.iter().all(|own| urls.iter().any(|url| url.covers(own)))))
}
