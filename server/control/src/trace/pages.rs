//! Learns the page at one URL: what it says, and the other forms that it names.

use std::{collections::HashSet, sync::Arc, time::Duration};

use content::{
    Document, Hosts, Kind, Relation,
    nearness::{Nearness, Place, is_home},
};
use isr::{Address, Look, StoredText, Way};
use ledger::{Result, secret::random_id};
use model::{Seq, TrailState};
use names::{Subject, Tag, UrlRule};

use super::{LOOK_TIMEOUT, Subjects, Tracer};
use crate::{
    findings::Lead,
    questions::{Question, StoreAnswer},
    sites::Site,
};

/// The hook waits for these too, and the page is known without them.
pub(super) const SIDE_LOOK: (Way<'_>, Duration) = (Way::PastTheStore, Duration::from_secs(4));
const MOST_REDIRECTS: usize = 4;
/// Of a page's forms and further pages.
const MOST_FORMS: usize = 40;
const MOST_NAMES: usize = 16;
/// A segment made of these is a page that many URLs redirect to.
const GATES: &str = "login signin logon sign auth oauth sso account accounts subscribe subscription paywall consent \
    join register signup membership 404 error found gone removed unavailable";
const BESIDE_GATES: &str = "wp php html aspx in up on my user users page not";

#[derive(Default)]
pub(super) struct Learned {
    pub subject: Subject,
    /// What the origin has now, if the stored page was another version.
    pub rewritten: Option<Subject>,
    pub fate: Fate,
    /// What it redirects to, which is meant too.
    pub targets: Vec<UrlRule>,
    pub tags: Vec<Tag>,
    pub leads: Vec<Lead>,
    /// The page and its further pages.
    pub documents: Vec<Document>,
}

#[derive(Default)]
pub(super) enum Fate {
    #[default]
    Known,
    /// Nothing is stored, and the origin does not know it.
    Unknown,
    Unread(String),
}

/// What a URL leads to, and by way of which others.
struct Arrival {
    look: Look,
    by_way_of: Vec<UrlRule>,
    is_stored: bool,
}

/// Whether a redirect leads away from a page, and not to it.
fn turns_away(from: &UrlRule, to: &UrlRule) -> bool {
    let (path, own) = (to.page().as_str(), from.page().as_str());
    let is_gate = |segment: &str| {
        let mut words = segment.split(|c: char| !c.is_alphanumeric());
        let is_in = |list: &str, word: &str| list.split(' ').any(|own| own == word);
        words.clone().any(|word| is_in(GATES, word))
            && words.all(|word| is_in(GATES, word) || is_in(BESIDE_GATES, word))
    };
    let names_the_way_back =
        own != "/" && to.parameters().iter().any(|(_, value)| value.contains(own.trim_end_matches('/')));
    let is_above = own != path && own.starts_with(path) && to.parameters().is_empty();
    let is_a_form_of_it =
        || matches!(Nearness::of(from, to), Nearness { is_form: true, .. } | Nearness { is_part: true, .. });
    is_home(to)
        || names_the_way_back
        || (path.split('/').any(is_gate) && own != path)
        || (is_above && !is_a_form_of_it())
}

fn says_the_same(page: &Document, other: &Document) -> bool {
    let own_text = |page: &Document| page.own.iter().map(|own| &page.text[own.clone()]).collect::<String>();
    page.titles == other.titles && own_text(page) == own_text(other)
}

impl Tracer {
    async fn stored(
        &self,
        site: &Site,
        url: &UrlRule,
        withdrawal: Option<Seq>,
    ) -> Result<Option<Box<StoredText>>> {
        let pick = |answer| if let StoreAnswer::Text(text) = answer { text } else { None };
        let (mut answers, _) =
            self.fleet.ask_all(site, Question::Text { url: url.clone(), withdrawal }, pick).await?;
        Ok(answers.pop().map(|(_, text)| text))
    }

    /// From a store, or else from the origin.
    async fn arrive(
        &self,
        site: &Site,
        url: &UrlRule,
        withdrawal: Option<Seq>,
        (way, wait): (Way<'_>, Duration),
    ) -> Result<Arrival> {
        let mut by_way_of = Vec::new();
        loop {
            let at = by_way_of.last().unwrap_or(url);
            let stored = self.stored(site, at, withdrawal).await?;
            let is_stored = stored.is_some();
            let look = match stored {
                Some(text) => Look::Page(text),
                None => self.origins.look(&site.name, &Address::of(at.as_str()), way, wait).await,
            };
            match look {
                Look::Redirect(Some(to)) if by_way_of.len() < MOST_REDIRECTS => by_way_of.push(to.into()),
                look => return Ok(Arrival { look, by_way_of, is_stored }),
            }
        }
    }

    pub(super) async fn home(&self, site: &Site) -> Result<Option<Document>> {
        let arrival = self.arrive(site, &"/".to_owned().into(), None, SIDE_LOOK).await?;
        Ok(if let Look::Page(text) = arrival.look { Some(text.document) } else { None })
    }

    /// The page that the origin gives, with no error, for a URL that it cannot know.
    async fn catch_all(&self, site: &Site, url: &UrlRule, page: &Document) -> Result<Option<Document>> {
        if page.kind != Kind::Html || !url.parameters().is_empty() || is_home(url) {
            return Ok(None);
        }
        let folder = url.as_str().trim_end_matches('/').rsplit_once('/').map_or("", |(folder, _)| folder);
        let made_up = format!("{folder}/purgeboard-{:.8}", random_id());
        let look = self.arrive(site, &made_up.into(), None, SIDE_LOOK).await?.look;
        Ok(if let Look::Page(other) = look { Some(other.document) } else { None })
    }

    pub(super) async fn learn_page(
        &self,
        site: &Site,
        url: &UrlRule,
        withdrawal: Option<Seq>,
        home: impl Future<Output = Option<Arc<Document>>>,
    ) -> Result<Learned> {
        let subject = Subject { urls: vec![url.clone()], ..Subject::default() };
        let bare = |fate| Ok(Learned { subject: subject.clone(), fate, ..Learned::default() });
        let key = self.following.learning_key();
        let Arrival { look, by_way_of, is_stored } =
            self.arrive(site, url, withdrawal, (Way::ToLearn(&key), LOOK_TIMEOUT)).await?;
        // One that only adds a slash is the same page.
        let targets: Vec<_> = by_way_of.into_iter().filter(|target| !url.includes(target)).collect();
        if let Some(away) = targets.iter().find(|target| turns_away(url, target)) {
            return bare(if is_home(away) {
                Fate::Unknown
            } else {
                Fate::Unread(format!("it redirects to {away}"))
            });
        }
        let with_targets = || Subject { urls: [&subject.urls[..], &targets].concat(), ..Subject::default() };
        let StoredText { document, tags } = match look {
            Look::Page(text) => *text,
            Look::File => {
                return Ok(Learned { subject: with_targets(), targets, ..Learned::default() });
            }
            Look::Redirect(None) => {
                return bare(Fate::Unread(
                    "it redirects to a host that is not in the site's `hosts`".to_owned(),
                ));
            }
            Look::Redirect(Some(_)) => return bare(Fate::Unread("it redirects in a circle".to_owned())),
            Look::Missing => return bare(Fate::Unknown),
            Look::Refused(status) => return bare(Fate::Unread(format!("the origin answered {status}"))),
            Look::Failed(cause) => return bare(Fate::Unread(cause)),
        };
        let at = targets.last().unwrap_or(url);
        let current = async {
            let address = Address::of(at.as_str());
            if is_stored {
                self.origins.look(&site.name, &address, Way::PastTheTombstones, SIDE_LOOK.1).await
            } else {
                Look::Missing
            }
        };
        let (home, catch_all, current) = tokio::join!(home, self.catch_all(site, url, &document), current);
        let catch_all = catch_all?;
        let is_catch_all =
            |page: &Document| catch_all.as_ref().is_some_and(|other| says_the_same(page, other));
        if is_catch_all(&document) || (!targets.is_empty() && document.is_index()) {
            return bare(Fate::Unknown);
        }

        let hosts = site.rules().own_hosts();
        let mut subject = content::learn(at, &document, home.as_deref(), &hosts);
        subject.urls.extend([url].into_iter().chain(&targets).rev().skip(1).cloned());
        let rewritten = match current {
            Look::Page(now) if !is_catch_all(&now.document) => {
                Some(content::learn(at, &now.document, home.as_deref(), &hosts))
            }
            _ => None,
        };
        let is_news = |now: &Subject| {
            content::has_text(now)
                && (now.title != subject.title
                    || !HashSet::<_>::from_iter(now.runs.iter()).is_subset(&subject.runs.iter().collect()))
        };
        let rewritten = rewritten.filter(is_news).map(|now| Subject { urls: subject.urls.clone(), ..now });
        let mut learned =
            Learned { subject, rewritten, targets, tags, documents: vec![document], ..Learned::default() };
        self.follow_forms(site, &mut learned, &hosts).await;
        Ok(learned)
    }

    /// Its further pages have text of their own, and the hook is about to remove them too.
    async fn follow_forms(&self, site: &Site, learned: &mut Learned, hosts: &Hosts) {
        let (mut seen, mut followed) = (HashSet::new(), 0);
        let mut next = learned.subject.forms.clone();
        loop {
            next.extend(
                learned.documents[followed..].iter().flat_map(|page| parts_of(page, &learned.subject, hosts)),
            );
            followed = learned.documents.len();
            next.retain(|url| seen.len() < MOST_FORMS && seen.insert((url.page().clone(), url.query())));
            if next.is_empty() {
                return;
            }
            let addresses = next.drain(..).map(|url| Address::of(url.as_str())).collect();
            let watchlist = Subjects::from_iter([Arc::new(learned.subject.clone())]);
            for (address, look) in self
                .look_at(site, addresses, (Way::PastTheTombstones, SIDE_LOOK.1), |address, look| {
                    (address, look)
                })
                .await
            {
                learned.take_form(address, look, &watchlist, hosts);
            }
        }
    }
}

/// The links of a page that may be more of it.
fn parts_of(page: &Document, subject: &Subject, hosts: &Hosts) -> Vec<UrlRule> {
    let own = &subject.urls[0];
    let is_part = |link: &&content::Link| {
        let near = Nearness::of(&link.url, own);
        let is_near = matches!(near.place, Place::Beneath | Place::Beside);
        let is_more = near.is_form || near.is_part || link.relation == Relation::Feed;
        is_near
            && is_more
            && link.relation != Relation::Media
            && (near.is_part || !subject.is_at(&link.url))
            && hosts.keep(link, page, &[])
    };
    page.links.iter().filter(|_| !subject.is_list).filter(is_part).map(|link| link.url.clone()).collect()
}

impl Learned {
    fn take_form(&mut self, address: Address, look: Look, watchlist: &Subjects, hosts: &Hosts) {
        let url = UrlRule::from(address.url.clone());
        let (is_named, may_have_copies) =
            (self.subject.forms.contains(&url), !is_home(&self.subject.urls[0]) && !is_home(&url));
        let mut is_linked_as_the_page = false;
        let lead = match look {
            Look::Page(text) => match watchlist.sightings(&text.document, hosts).pop() {
                Some((_, seen)) if seen.is_copy => {
                    if text.document.kind == Kind::Html {
                        is_linked_as_the_page = true;
                        if Nearness::of(&url, &self.subject.urls[0]).is_part {
                            content::add_text(&mut self.subject, &text.document);
                            self.documents.push(text.document);
                        }
                    }
                    Lead::known(address, TrailState::Copy, seen.shows)
                }
                _ => Lead::guess(address),
            },
            Look::Redirect(Some(to))
                if is_named && may_have_copies && self.subject.is_at(&to.clone().into()) =>
            {
                is_linked_as_the_page = true;
                Lead::known(address, TrailState::Copy, vec![model::Shown::Link])
            }
            Look::File if is_named && may_have_copies => Lead::known(address, TrailState::Copy, Vec::new()),
            Look::Failed(_) => Lead::place(address),
            _ => return,
        };
        self.subject
            .urls
            .extend((is_linked_as_the_page && self.subject.urls.len() < MOST_NAMES).then_some(url));
        self.leads.push(lead);
    }
}
