//! Whether an answer could be stored, had nobody's credentials fetched it.

use std::time::SystemTime;

use http::{HeaderMap, StatusCode, Uri, response::Parts};
use model::Unstored;
use names::{FoldedPath, Tag};

use super::{Gateway, redirects, visit::Visit};
use crate::{
    Rules, Site,
    headers::{self, conditional::is_about_another_body, tags, vary::Variant},
    lifetime::Lifetime,
    page::Page,
};

pub(super) struct Shareable {
    pub lifetime: Lifetime,
    pub tags: Vec<Tag>,
    pub variant: Variant,
}

impl Gateway {
    /// A 206 or 304 is judged as the page that it stands for.
    pub(super) fn judge(
        &self,
        visit: &Visit,
        answer: &Parts,
        renewed: Option<&Page>,
    ) -> Result<Shareable, Unstored> {
        let Parts { status, headers, .. } = answer;
        if status.is_redirection() && redirects::leads_to_the_same_key(headers, visit) {
            return Err(Unstored::Status);
        }
        let status = if is_about_another_body(*status) { StatusCode::OK } else { *status };
        let lifetime = Lifetime::of(status, headers, visit.uri.path(), &visit.route, SystemTime::now())?;
        let variant = Variant::of(headers, &visit.headers).ok_or(Unstored::VaryStar)?;
        let site = self.site_by_id(visit.site);
        let mut tags = self.tags_of(site, &visit.rules, &visit.uri, headers, variant.is_segment_prefetch());
        if let Some(held) = renewed {
            tags = tags.and_then(|tags| tags::read(&HeaderMap::new(), [&tags, &*held.tags].concat()));
        }
        Ok(Shareable { lifetime, tags: tags.ok_or(Unstored::Tags)?, variant })
    }

    /// The origin's and the routes'. `None` if they are too many or too long.
    pub(super) fn tags_of(
        &self,
        site: &Site,
        rules: &Rules,
        uri: &Uri,
        answer: &HeaderMap,
        is_prefetch: bool,
    ) -> Option<Vec<Tag>> {
        let mut known = rules.routes.tags(uri.path())?;
        // Frameworks tag a page, but not the data that is fetched beside it.
        let (path, query) = (FoldedPath::of(uri.path()), uri.query().unwrap_or_default());
        let (page, query) = match path.likely_page(query) {
            Some(likely) if path.page() == path => (likely, query.into()),
            _ => path.page_and_query(query),
        };
        if (is_prefetch || page != path) && !tags::are_given(answer) {
            let is_media = headers::media_type(answer).is_some_and(|kind| kind.starts_with("image/"));
            let is_data = is_prefetch || !(is_media || path.as_str().ends_with(".html/"));
            let unknown = || is_data.then(|| Tag::of_unknown_page().clone()).into_iter().collect();
            known.extend(self.store.tags_at(site.id, &page, &query).unwrap_or_else(unknown));
        }
        tags::read(answer, known)
    }
}
