//! Questions to every replica's store, and their answers merged.

mod merge;
mod search;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use isr::PageFilter;
use ledger::{Result, database::Database};
use model::*;
use names::Selection;

use crate::{
    bus::Bus,
    input,
    questions::{OwnStore, Question, StoreAnswer},
    roster,
    sites::{Site, Sites},
};

const ANSWER_TIMEOUT: Duration = Duration::from_millis(1_500);
const SCAN_TIMEOUT: Duration = Duration::from_secs(5);
/// A probe may have to wait for the origin.
const PROBE_TIMEOUT: Duration = Duration::from_secs(12);

#[derive(Clone)]
pub struct Fleet {
    pub database: Database,
    pub sites: Sites,
    pub replica_id: String,
    pub own_store: Arc<dyn OwnStore>,
    pub bus: Option<Arc<Bus>>,
}

impl Fleet {
    pub async fn replicas(&self) -> Result<Vec<Replica>> {
        self.database.watched(async { roster::list(&mut *self.database.snapshot().await?).await }).await
    }

    /// Asks every replica on the roster. Each answer that `pick` accepts comes with its replica's name.
    pub(crate) async fn ask_all<T>(
        &self,
        site: &Site,
        question: Question,
        pick: impl Fn(StoreAnswer) -> Option<T>,
    ) -> Result<(Vec<(String, T)>, Coverage)> {
        let roster = sqlx::query_as("SELECT id, name FROM roster ORDER BY name, id");
        let roster: Vec<(String, String)> =
            self.database.watched(async { Ok(roster.fetch_all(&self.database.pool()).await?) }).await?;
        let timeout = match question {
            Question::Probe(_) => PROBE_TIMEOUT,
            Question::Scan(_) | Question::Text { .. } => SCAN_TIMEOUT,
            _ => ANSWER_TIMEOUT,
        };
        let message = Bytes::from(serde_json::to_vec(&(&site.name, &question))?);
        let ask = |id: &String| {
            let (is_own, id, question, message) =
                (*id == self.replica_id, id.clone(), question.clone(), message.clone());
            async move {
                match &self.bus {
                    _ if is_own => self.own_store.answer(&site.name, question).await.map(Some),
                    Some(bus) => Ok(bus
                        .ask(&id, message, timeout)
                        .await
                        .and_then(|answer| serde_json::from_slice(&answer).ok())),
                    None => Ok(None),
                }
            }
        };
        let answer = join_all(roster.iter().map(|(id, _)| ask(id))).await;

        let (mut answers, mut coverage) = (Vec::new(), Coverage::default());
        for ((_, name), answer) in roster.into_iter().zip(answer) {
            match answer?.and_then(&pick) {
                Some(answer) => {
                    coverage.answered.push(name.clone());
                    answers.push((name, answer));
                }
                None => coverage.unanswered.push(name),
            }
        }
        Ok((answers, coverage))
    }

    pub async fn tags(&self, caller: &Caller, query: TagsQuery) -> Result<Merged<TagRow>> {
        let site = self.sites.choose(caller, query.site.as_ref())?;
        let exact = query.tag.as_deref().map(input::tag).transpose()?;
        // A tag sorts before all others that start with it.
        let (prefix, limit) = match &exact {
            Some(tag) => (tag.to_string(), 1),
            None => (query.prefix.unwrap_or_default().trim().to_owned(), page_size(query.limit)?),
        };
        let pick = |answer| if let StoreAnswer::Tags(tags) = answer { Some(tags) } else { None };
        let order = query.sort.filter(|_| exact.is_none()).unwrap_or_default();
        let cursor = query.cursor.filter(|_| order == TagOrder::Name);
        let (answers, coverage) =
            self.ask_all(site, Question::Tags { prefix, order, cursor, limit }, pick).await?;
        let mut merged =
            merge::rows(answers, if order == TagOrder::Name { limit } else { usize::MAX }, coverage);
        if order == TagOrder::Pages {
            merged.items.sort_by_key(|row| std::cmp::Reverse(row.pages));
            merged.items.truncate(limit);
        }
        if let Some(tag) = exact {
            merged.items.retain(|row| row.tag == tag.as_str());
            merged.next = None;
        }
        Ok(merged)
    }

    pub async fn pages(&self, caller: &Caller, query: PagesQuery) -> Result<Merged<PageRow>> {
        let site = self.sites.choose(caller, query.site.as_ref())?;
        let tag = query.tag.as_deref().map(input::tag).transpose()?;
        let prefix = input::selection(site, &[], &[], query.prefix.as_slice())?.prefixes.pop();
        let limit = page_size(query.limit)?;
        let pick = |answer| if let StoreAnswer::Pages(pages) = answer { Some(pages) } else { None };
        let (answers, coverage) = self
            .ask_all(
                site,
                Question::Pages {
                    filter: PageFilter { tag, prefix, stuck: query.stuck },
                    cursor: query.cursor,
                    limit,
                },
                pick,
            )
            .await?;
        let mut merged = merge::rows(answers, limit, coverage);
        merged.items.sort_by(|a, b| (&a.url, &a.host).cmp(&(&b.url, &b.host)));
        Ok(merged)
    }

    pub async fn routes(&self, caller: &Caller, site: Option<&SiteName>) -> Result<Routes> {
        let site = self.sites.choose(caller, site)?;
        let pick = |answer| if let StoreAnswer::Routes(routes) = answer { Some(*routes) } else { None };
        let (answers, coverage) = self.ask_all(site, Question::Routes, pick).await?;
        Ok(merge::routes(site, answers.into_iter().map(|(_, routes)| routes), coverage))
    }

    /// The copies that a bust would remove from the replicas, and all the copies that they hold.
    pub(crate) async fn reach(
        &self,
        site: &Site,
        selection: Arc<Selection>,
    ) -> Result<(Pages, u64, Coverage)> {
        let pick = |answer| {
            if let StoreAnswer::Reach { pages, stored } = answer { Some((pages, stored)) } else { None }
        };
        let (answers, coverage) = self.ask_all(site, Question::Reach(selection), pick).await?;
        let stored = answers.iter().map(|(_, (_, stored))| stored).sum();
        Ok((
            answers.into_iter().map(|(_, (pages, _))| pages).reduce(Pages::merge).unwrap_or_default(),
            stored,
            coverage,
        ))
    }
}
