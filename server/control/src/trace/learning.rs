//! The first step of a trace, and its preview.

use std::sync::Arc;

use chrono::Utc;
use ledger::{
    Result, Tx,
    jobs::{Job, When},
};
use model::{Trace, TraceStage};
use names::{Subject, UrlRule};

use super::{
    Tracer,
    checking::Sightings,
    next_look,
    pages::SIDE_LOOK,
    purging::{Additions, purge},
    survey::{Survey, refine},
};
use crate::{
    findings::{self, Knowledge, trails},
    receipts::progress::LATE_AFTER,
    sites::Site,
    withdrawals,
};

/// Of one withdrawal. For the others only links are looked for.
const MOST_PAGES: usize = 1_000;
const TOO_MANY_PAGES: &str =
    "Only the first 1,000 URLs were read. For the others, only links were looked for.";
const PAGES_IN_A_PREVIEW: usize = 20;

/// The named URLs that have no subject yet, or that could not be read.
fn unlearned(urls: Vec<UrlRule>, knowledge: &Knowledge) -> Vec<UrlRule> {
    let learned = knowledge.subjects.iter().flat_map(|subject| &subject.urls).map(UrlRule::as_str);
    let mut learned: std::collections::HashSet<_> = learned.collect();
    knowledge.unlearned.iter().for_each(|trail| _ = learned.remove(trail.url.as_str()));
    urls.into_iter().filter(|url| !learned.contains(url.as_str())).collect()
}

pub(super) async fn learn(tracer: Arc<Tracer>, job: Job) -> Result<()> {
    let (database, withdrawal) = (tracer.ledger.database(), job.subject);
    let Some(site) = job.site.as_ref().and_then(|site| tracer.sites.get(site)) else { return Ok(()) };
    let read = async {
        let mut read = database.snapshot().await?;
        Ok((
            findings::in_force(&mut read, withdrawal).await?,
            withdrawals::blocked_urls(&mut read, withdrawal).await?,
        ))
    };
    let (Some(mut knowledge), urls) = database.watched(read).await? else {
        return tracer
            .ledger
            .write(move |tx| Box::pin(async move { job.end(tx, None).await.map(drop) }))
            .await;
    };
    let (mut urls, unread_before) = (unlearned(urls, &knowledge), knowledge.unlearned.len());
    let is_retry = urls.len() == unread_before && knowledge.stage != TraceStage::Learning;
    if urls.len() > MOST_PAGES {
        knowledge.subjects.extend(urls.drain(MOST_PAGES..).map(Subject::linked_as).map(Arc::new));
        knowledge.is_partial = true;
        knowledge.note(TOO_MANY_PAGES);
    }
    // Its stored pages are kept for it from the moment that a replica applies it.
    let _ = tokio::time::timeout(LATE_AFTER, tracer.following.applied(withdrawal)).await;
    let survey = tracer.survey(site, Some(withdrawal), &urls, knowledge).await?;
    let has_news = !is_retry || survey.knowledge.unlearned.len() < unread_before;
    tracer.ledger.write(move |tx| Box::pin(conclude(tx, job, survey, has_news))).await?;
    tracer.signals.announce_progress();
    Ok(())
}

async fn conclude(tx: &mut Tx, job: Job, survey: Survey, has_news: bool) -> Result<()> {
    let (withdrawal, Survey { mut knowledge, targets, mut leads, .. }) = (job.subject, survey);
    let named = withdrawals::blocked_urls(tx.sql(), withdrawal).await?;
    // A post may have got another URL meanwhile.
    let next = match unlearned(named.clone(), &knowledge).len() {
        0 => None,
        left if left > knowledge.unlearned.len() => Some(When::Now),
        _ => Some(next_look(knowledge.judged_at)),
    };
    if !job.end(tx, next).await? || !has_news {
        return Ok(());
    }
    let known = trails::all(tx.sql(), withdrawal).await?;
    leads.retain(|url, lead| {
        known.get(url).is_none_or(|old| !old.is_blocked() && (lead.is_blocked() || old.state.is_none()))
    });
    trails::save(tx.sql(), withdrawal, leads.values()).await?;
    let copies = leads.into_iter().filter(|(_, lead)| lead.is_blocked()).map(|(url, _)| url.into()).collect();
    let urls = targets.into_iter().filter(|target| !named.contains(target)).collect();
    knowledge.purges = 0;
    purge(tx, withdrawal, &mut knowledge, Additions { urls, copies }).await
}

impl Tracer {
    /// What a withdrawal of these URLs would find, and the URLs that they redirect to.
    pub(crate) async fn preview(&self, site: &Site, urls: &[UrlRule]) -> Result<(Trace, Vec<UrlRule>)> {
        let (shown, rest) = urls.split_at(urls.len().min(PAGES_IN_A_PREVIEW));
        let mut survey = self.survey(site, None, shown, Knowledge::default()).await?;
        let places =
            survey.leads.values().filter(|lead| lead.state.is_none()).map(|lead| lead.address.clone());
        let places: Vec<_> = places.collect();
        let mut seen = self.observe(site, &survey.knowledge.subjects, places.clone(), SIDE_LOOK).await;
        let clean = seen.clean_pages(&survey.knowledge.subjects);
        if refine(&mut survey.knowledge, seen.sightings(), &clean) {
            survey.leads.retain(|_, lead| lead.state != Some(model::TrailState::Mention));
            self.sift(site, &mut survey).await?;
            seen = self.observe(site, &survey.knowledge.subjects, places, SIDE_LOOK).await;
        }
        let Sightings(seen) = seen;
        for (address, observation, _) in seen {
            survey.leads.entry(address.url).and_modify(|lead| lead.observe(observation, Utc::now()));
        }

        let mut trace = Trace { stage: TraceStage::Looking, ..survey.knowledge.report() };
        let is_named = |url: &str| rest.iter().any(|named| named.covers(url));
        for trail in
            survey.leads.values().filter_map(|lead| lead.trail()).filter(|trail| !is_named(&trail.url))
        {
            trace.count(trail.state, 1);
            trace.list(trail);
        }
        if !rest.is_empty() {
            trace.notes.push(format!(
                "The preview traces the first {PAGES_IN_A_PREVIEW} URLs. The withdrawal traces all."
            ));
        }
        Ok((trace, survey.targets))
    }
}
