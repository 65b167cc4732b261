//! What belongs to a withdrawn page and stays reachable, unless an operator adds it.

use std::{collections::HashSet, sync::Arc};

use content::{
    Document, Hosts, Relation, Sighting,
    nearness::{Nearness, Place},
};
use isr::Address;
use ledger::Result;
use model::TrailState;
use names::{Subject, UrlRule};

use super::{
    Subjects, Tracer,
    survey::{MOST_SIFTINGS, SAMPLE, Survey},
};
use crate::{findings::Lead, sites::Site};

const MOST_MEDIA: usize = 200;

impl Tracer {
    /// Translations, and the media that no other page uses.
    pub(super) async fn add_offers(
        &self,
        site: &Site,
        survey: &mut Survey,
        home: Option<&Document>,
        hosts: &Hosts,
    ) -> Result<()> {
        let translations: Vec<UrlRule> =
            survey.knowledge.subjects.iter().flat_map(|subject| subject.spared.clone()).collect();
        let (mut media, mut seen) = (Vec::new(), HashSet::new());
        let mut drawn = Vec::new();
        for page in &survey.documents {
            let is_medium = |link: &&content::Link| {
                let is_file = link.relation == Relation::Plain && isr::is_file(link.url.page().as_str());
                link.is_own
                    && !home
                        .iter()
                        .flat_map(|home| home.links_of(Relation::Preview))
                        .any(|usual| usual.url == link.url)
                    && (is_file || matches!(link.relation, Relation::Media | Relation::Preview))
                    && hosts.keep(link, page, &[])
            };
            for link in page
                .links
                .iter()
                .filter(is_medium)
                .filter(|link| seen.insert((link.url.page().clone(), link.url.query())))
            {
                if link.relation == Relation::Preview && is_drawn_from(&link.url, page) {
                    drawn.push(link.url.clone());
                } else if media.len() < MOST_MEDIA {
                    media.push(Arc::new(Subject::linked_as(link.url.clone())));
                }
            }
        }
        // A list shows a page's picture beside its link. Any other page that has it uses it.
        let is_other_use = |url: &str, sighting: &Sighting| {
            let is_translation = translations.iter().any(|translation| translation.covers(url));
            let is_named = survey
                .knowledge
                .subjects
                .iter()
                .any(|subject| subject.urls.iter().any(|own| own.covers(url)));
            let state = survey.leads.get(url).and_then(|lead| lead.state);
            // As WordPress's page for an attachment is.
            let is_beneath = |subject: &Arc<Subject>| {
                !subject.is_list
                    && Nearness::of(&url.to_owned().into(), &subject.urls[0]).place == Place::Beneath
            };
            sighting.is_page
                && !survey.knowledge.subjects.iter().any(is_beneath)
                && !is_translation
                && !is_named
                && state != Some(TrailState::Copy)
                && (state.is_none() || sighting.has_own_link)
        };
        for _ in 0..MOST_SIFTINGS {
            let found = self.fleet.scan(site, &media, SAMPLE).await?;
            let at_home = home
                .map(|home| Subjects::from_iter(media.iter().cloned()).sightings(home, hosts))
                .unwrap_or_default();
            let is_home_about_it = home.is_some_and(|home| {
                home.links
                    .iter()
                    .any(|link| survey.knowledge.subjects.iter().any(|subject| subject.is_at(&link.url)))
            });
            let uses = found.matches.iter().flat_map(|(_, found)| {
                found.sightings.iter().filter(|(_, seen)| is_other_use(&found.address.url, seen))
            });
            let shared: HashSet<usize> =
                uses.chain(at_home.iter().filter(|_| !is_home_about_it)).map(|(place, _)| *place).collect();
            media = media
                .into_iter()
                .enumerate()
                .filter(|(place, _)| !shared.contains(place))
                .map(|(_, medium)| medium)
                .collect();
            if found.until.is_none() || shared.is_empty() {
                break;
            }
        }
        let media = media.into_iter().map(|medium| (medium.urls[0].clone(), TrailState::Media));
        let offers = translations.into_iter().map(|url| (url, TrailState::Translation)).chain(media);
        for (url, state) in offers.chain(drawn.into_iter().map(|url| (url, TrailState::Copy))) {
            let spelled = if state == TrailState::Copy {
                names::address::split_url(url.as_str()).0
            } else {
                url.as_str()
            };
            survey.add(Lead::known(Address::of(spelled), state, Vec::new()));
        }
        Ok(())
    }
}

/// A picture that the framework draws from the page's title, beneath its address.
fn is_drawn_from(image: &UrlRule, page: &Document) -> bool {
    let name = image.page().as_str().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let is_generated = !name.contains('.')
        || ["opengraph-image", "twitter-image", "og."].iter().any(|start| name.starts_with(start));
    is_generated
        && !page.is_list
        && Nearness::of(image, &page.url.clone().into()).place == Place::Beneath
        && !image.covers(&page.url)
}
