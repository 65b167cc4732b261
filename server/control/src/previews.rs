//! What a bust would reach, before it is recorded.

use std::sync::Arc;

use drivers::Target;
use ledger::{
    Bust, Result,
    database::{Connection, Database},
};
use model::{BustKind, Caller, Command, NAMES_PER_BUST, NewBust, Post, Preview};
use names::UrlRule;

use crate::{
    busts::{Recorder, plan::Plan},
    fleet::Fleet,
    index_names::texts,
    posts,
    sites::Sites,
    trace::Tracer,
};

/// Below this many pages, "most of the store" is no cause for alarm.
const SMALL_STORE: u64 = 20;

#[derive(Clone)]
pub struct Previewer {
    pub database: Database,
    pub sites: Sites,
    pub recorder: Recorder,
    pub fleet: Fleet,
    pub tracer: Arc<Tracer>,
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
        let (mut pages, stored, coverage) = self.fleet.reach(site, bust.selection.clone()).await?;
        let mut urls = texts(&bust.selection.urls);
        let linking =
            self.fleet.scan(site, &bust.selection.showing, NAMES_PER_BUST).await?.matches.into_iter();
        for (_, found) in
            linking.filter(|(_, found)| !bust.selection.urls.iter().any(|url| url.covers(&found.address.url)))
        {
            pages.add(|| found.address.url);
        }
        let mut trace = None;
        if bust.kind == BustKind::Withdrawal && site.settings.trace {
            let (found, targets) = self.tracer.preview(site, &bust.selection.urls).await?;
            urls.extend(
                texts(&targets).into_iter().filter(|target| !urls.contains(target)).collect::<Vec<_>>(),
            );
            trace = Some(found);
        }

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
        let unknown = trace.iter().flat_map(|trace| &trace.unknown_urls);
        warnings.extend(unknown.map(|url| {
            format!("Nothing is stored for {url}, and the origin does not know it. Check the spelling.")
        }));
        if pages.count == 0 && bust.kind != BustKind::Restore && trace.is_none() {
            warnings.push("No stored page matches. Check the spelling.".to_owned());
        } else if bust.kind != BustKind::Flush && stored >= SMALL_STORE && pages.count * 10 >= stored * 9 {
            warnings.push(
                "This reaches nearly every stored page, so the origin will have to render them all."
                    .to_owned(),
            );
        }
        Ok(Preview {
            tags: texts(&bust.selection.tags),
            urls,
            trace,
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

impl Previewer {
    /// The pages that a purge with `mentions` takes, if an upstream cache has to be told which those are.
    pub(crate) async fn linking_upstream(&self, caller: &Caller, command: &Command) -> Result<Vec<UrlRule>> {
        let Command::Bust(request @ NewBust { mentions: true, .. }) = command else { return Ok(Vec::new()) };
        let bust = self.recorder.plan_bust(caller, request)?;
        let site = self.sites.choose(caller, Some(&bust.site))?;
        let subjects = if site.settings.has_upstream_cache() { &bust.selection.showing[..] } else { &[] };
        let found = self.fleet.scan(site, subjects, NAMES_PER_BUST).await?;
        Ok(found.matches.into_iter().map(|(_, found)| found.address.url.into()).collect())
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
