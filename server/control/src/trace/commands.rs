//! What an operator can do about what a trace has left.

use isr::Address;
use ledger::{Event, Result, Tx};
use model::{Caller, Code, Problem, Seq, TraceStage, TrailState};

use super::purging::{Additions, purge};
use crate::{
    findings::{self, Knowledge, Lead, trails},
    index_names::texts,
    input,
    receipts::probe_schedule,
    sites::{Site, Sites},
    withdrawals,
};

async fn traced<'a>(
    sites: &'a Sites,
    tx: &mut Tx,
    caller: &Caller,
    id: &str,
) -> Result<(&'a Site, Seq, Option<Knowledge>)> {
    let (withdrawal, bust) = withdrawals::in_force(tx.sql(), caller, id).await?;
    let site = sites.choose(caller, Some(&bust.site))?;
    if !site.settings.trace {
        return Err(Code::Conflict
            .because(format!("The site {} has `trace = false`.", site.name), "Remove that line.")
            .into());
    }
    let knowledge = findings::in_force(tx.sql(), withdrawal).await?;
    Ok((site, withdrawal, knowledge.filter(|knowledge| knowledge.stage != TraceStage::Learning)))
}

fn not_learned(id: &str) -> Problem {
    Code::Conflict.because(
        format!("The withdrawal {id} has not been traced yet."),
        "Try again in a moment. If it is from before the trace existed, check it again first.",
    )
}

fn no_urls() -> Problem {
    Code::EmptySelection.because("It names no URL.", "Take them from the receipt's trace.")
}

pub(crate) async fn block(
    sites: &Sites,
    tx: &mut Tx,
    caller: &Caller,
    id: &str,
    urls: &[String],
) -> Result<Seq> {
    let (site, withdrawal, knowledge) = traced(sites, tx, caller, id).await?;
    let mut knowledge = knowledge.ok_or_else(|| not_learned(id))?;
    let urls = Some(input::selection(site, &[], urls, &[])?.urls)
        .filter(|urls| !urls.is_empty())
        .ok_or_else(no_urls)?;
    tx.append(&caller.actor, &Event::UrlsBlocked { withdrawal, urls: texts(&urls) }).await?;

    let mut leads = trails::all(tx.sql(), withdrawal).await?;
    let copies: Vec<_> =
        urls.into_iter().filter(|url| !leads.get(url.as_str()).is_some_and(Lead::is_blocked)).collect();
    for url in &copies {
        leads.entry(url.to_string()).or_insert_with(|| Lead::place(Address::of(url.as_str())));
    }
    // A URL with no query blocks every query of it.
    leads.retain(|url, lead| !lead.is_blocked() && copies.iter().any(|blocked| blocked.covers(url)));
    for lead in leads.values_mut() {
        (lead.state, lead.note, lead.is_guess) =
            (Some(TrailState::Blocked), Some(format!("Blocked by {}.", caller.actor)), false);
    }
    trails::save(tx.sql(), withdrawal, leads.values()).await?;
    purge(tx, withdrawal, &mut knowledge, Additions { copies, ..Additions::default() })
        .await
        .map(|()| withdrawal)
}

pub(crate) async fn accept(
    sites: &Sites,
    tx: &mut Tx,
    caller: &Caller,
    id: &str,
    urls: &[String],
    reason: &str,
) -> Result<Seq> {
    let (site, withdrawal, knowledge) = traced(sites, tx, caller, id).await?;
    let knowledge = knowledge.ok_or_else(|| not_learned(id))?;
    let reason = input::line("reason", reason, 2_000)?.to_owned();
    let mut open = trails::all(tx.sql(), withdrawal).await?;
    open.retain(|_, lead| lead.is_open());
    let mut accepted = Vec::new();
    for spelled in urls {
        let url = match open.contains_key(spelled) {
            true => None,
            false => input::selection(site, &[], std::slice::from_ref(spelled), &[])?.urls.pop(),
        };
        let is_it = |own: &String| {
            own == spelled
                || url
                    .as_ref()
                    .is_some_and(|url| url.covers(own) && names::UrlRule::from(own.clone()).includes(url))
        };
        let named: Vec<_> = open.iter().filter(|(own, _)| is_it(own)).map(|(own, _)| own.clone()).collect();
        if named.is_empty() {
            let cause = format!("{spelled:?} is not among the mentions that {id} has left.");
            return Err(Code::NotFound.because(cause, "Take the URL from the receipt's trace.").into());
        }
        accepted.extend(named);
    }
    open.retain(|url, _| accepted.contains(url));
    if open.is_empty() {
        return Err(no_urls().into());
    }
    for lead in open.values_mut() {
        (lead.state, lead.note) = (Some(TrailState::Accepted), Some(format!("{}: {reason}", caller.actor)));
    }
    tx.append(
        &caller.actor,
        &Event::MentionsAccepted { withdrawal, urls: open.keys().cloned().collect(), reason },
    )
    .await?;
    trails::save(tx.sql(), withdrawal, open.values()).await?;
    findings::save(tx, withdrawal, &knowledge).await?;
    probe_schedule::probe_again(tx, withdrawal).await.map(|_| withdrawal)
}

/// Also gives a withdrawal that was never traced its first trace.
pub(crate) async fn check_again(sites: &Sites, tx: &mut Tx, caller: &Caller, id: &str) -> Result<Seq> {
    let (site, withdrawal, knowledge) = traced(sites, tx, caller, id).await?;
    tx.append(&caller.actor, &Event::CheckAsked { withdrawal }).await?;
    let Some(mut knowledge) = knowledge else {
        return findings::begin(tx, withdrawal, &site.name).await.map(|()| withdrawal);
    };
    if !knowledge.unlearned.is_empty() {
        findings::begin(tx, withdrawal, &site.name).await?;
    }
    trails::make_all_due(tx.sql(), withdrawal).await?;
    knowledge.purges = 0;
    purge(tx, withdrawal, &mut knowledge, Additions::default()).await.map(|()| withdrawal)
}
