use model::{BustKind, Caller, Command, Preview};

use super::plan::Plan;
use crate::{Control, Result};

/// Below this many pages, "most of the store" is no cause for alarm.
const SMALL_STORE: u64 = 20;

impl Control {
    /// What a bust would reach in this replica's store.
    pub async fn preview(&self, caller: &Caller, command: &Command) -> Result<Preview> {
        let planned = async { self.plan(&mut *self.database.snapshot().await?, caller, command).await };
        let Plan { bust, title } = self.database.watched(planned).await?;
        let site = self.site(caller, Some(&bust.site))?.id;
        let selection = bust.selection.clone();
        let (pages, stored) =
            self.in_store(move |store| (store.reach(site, &selection), store.size(site).pages)).await;

        let mut warnings = Vec::new();
        if bust.kind == BustKind::Withdrawal {
            if bust.selection.urls.iter().any(|url| url.page().as_str() == "/" && url.query().is_empty()) {
                warnings.push("This blocks the site's front page.".to_owned());
            }
            if self.settings.site(&bust.site).is_none_or(|site| site.withdraw_hook.is_none()) {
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
            pages,
            stored,
            warnings,
        })
    }
}

pub(crate) fn texts(names: &[impl ToString]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}
