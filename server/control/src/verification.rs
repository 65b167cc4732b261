//! Checks by looking: once a bust has cleared every layer, probes ask for its pages.

pub mod probes;
mod vantages;

use std::{collections::BTreeSet, sync::Arc};

use chrono::{TimeDelta, Utc};
use ledger::{
    Bust, Event, Ledger, Result, SYSTEM, Tx, bust_at,
    jobs::{Job, Runner, When},
};
use model::{BustKind, DeliveryState, Finding, Layer, Receipt, ReceiptState, Seq, Verification};
use names::{Selection, UrlRule};

use crate::{
    alerts,
    busts::Recorder,
    fleet::Fleet,
    questions::{Check, Expect, Question, StoreAnswer},
    receipts::{
        lists::ReceiptReader,
        probe_schedule,
        progress::Step,
        store::{self, Tracked},
    },
    signals::Signals,
    sites::{Site, Sites},
};

/// Time for the replicas to count what they removed, which tells what to probe.
const SETTLING: TimeDelta = TimeDelta::seconds(1);
const BETWEEN_ROUNDS: TimeDelta = TimeDelta::seconds(2);
/// A purge that was not probed by then stays `confirmed`. A withdrawal always gets its probes.
const BACKLOG: TimeDelta = TimeDelta::minutes(5);
const ROUNDS: i64 = 3;
const WITHDRAWN_URLS: usize = 20;
const PROBED_HOSTS: usize = 3;
const SAMPLED_PAGES: usize = 5;

pub struct Verifier {
    pub ledger: Ledger,
    pub sites: Sites,
    pub recorder: Recorder,
    pub receipts: ReceiptReader,
    pub fleet: Fleet,
    pub signals: Signals,
    pub client: reqwest::Client,
}

impl Verifier {
    pub fn start(self, runner: &Runner<'_>) {
        let verifier = Arc::new(self);
        runner.run(probe_schedule::OF_PURGES, verifier.clone(), verify);
        runner.run(probe_schedule::OF_WITHDRAWALS, verifier, verify);
    }
}

/// The bust and the number of its round. `None` if the job has to wait: probes begin once no layer has anything
/// left to do, for the bust itself and for the one that it awaits.
async fn begin_round(tx: &mut Tx, job: &Job) -> Result<Option<(Tracked, i64)>> {
    let row = sqlx::query_as("SELECT awaits, round FROM verifications WHERE bust = $1").bind(job.subject.0);
    let Some((awaits, round)) = row.fetch_optional(tx.sql()).await? else {
        return job.end(tx, None).await.map(|_| None);
    };
    let busts = store::load_each(tx.sql(), &[job.subject, Seq(awaits)]).await?;
    let busy = busts.iter().find(|bust| !bust.progress.is_quiet()).map(|bust| When::After(bust.seq));
    let counted_at = busts.iter().filter_map(|bust| bust.progress.settled_at).max().map(|at| at + SETTLING);
    let wait = busy.or(counted_at.filter(|at| *at > tx.now).map(When::At));
    match busts.into_iter().find(|bust| bust.seq == job.subject) {
        Some(own) if wait.is_none() => Ok(Some((own, round))),
        _ => job.end(tx, wait).await.map(|_| None),
    }
}

async fn verify(verifier: Arc<Verifier>, job: Job) -> Result<()> {
    let (seq, own) = (job.subject, job.clone());
    let begun = verifier.ledger.write(move |tx| Box::pin(async move { begin_round(tx, &own).await }));
    let Some((tracked, round)) = begun.await? else { return Ok(()) };
    let Some(receipt) = verifier.receipts.read_receipt(seq).await? else { return Ok(()) };
    let Some(site) = verifier.sites.get(&receipt.site) else { return Ok(()) };
    // A target that was given up moves the fence and voids nothing.
    let has_waiver = tracked.progress.deliveries.iter().any(|delivery| delivery.waiver.is_some());
    let fence = if has_waiver { seq } else { tracked.progress.fence.seq };
    let (mut report, asked) = probe(&verifier, site, &receipt, fence).await?;
    report.round = round;
    let recorder = verifier.recorder.clone();
    verifier
        .ledger
        .write(move |tx| Box::pin(async move { conclude(tx, &recorder, receipt, &job, report, asked).await }))
        .await?;
    verifier.signals.nudge_courier();
    Ok(())
}

fn blocks(receipt: &Receipt) -> bool {
    receipt.kind == BustKind::Withdrawal || receipt.part_of.is_some()
}

/// What to look at, and a note if that is only a sample.
fn checks(receipt: &Receipt, fence: Seq) -> (Vec<Check>, Option<String>) {
    let removed = receipt.pages.clone().unwrap_or_default();
    let check = |url: &String, expect: &Expect| Check { url: url.clone(), expect: expect.clone() };
    let (checks, all): (Vec<_>, _) = if blocks(receipt) {
        let blocked: Vec<UrlRule> =
            receipt.urls.iter().take(WITHDRAWN_URLS).cloned().map(UrlRule::from).collect();
        let refreshed = removed.sample.iter().filter(|url| !blocked.iter().any(|rule| rule.covers(url)));
        let others = refreshed.clone().count() + usize::from(removed.sample.len() == model::Pages::SAMPLE);
        let no_links = Expect::NoLinkTo(blocked.clone());
        let checks = (receipt.urls.iter().take(WITHDRAWN_URLS).map(|url| check(url, &Expect::Blocked)))
            .chain(refreshed.take(2 * SAMPLED_PAGES).map(|url| check(url, &no_links)));
        (checks.collect(), receipt.urls.len() + others)
    } else {
        let mut urls: Vec<&String> = receipt.urls.iter().chain(&removed.sample).collect();
        urls.sort();
        urls.dedup();
        let is_recent = receipt.confirmed_at.is_none_or(|at| Utc::now() - at < BACKLOG);
        let sample = urls.iter().take(if is_recent { SAMPLED_PAGES } else { 0 });
        (sample.map(|url| check(url, &Expect::FetchedAfter(fence))).collect(), urls.len())
    };
    let note = (checks.len() < all).then(|| format!("Pages beyond a sample of {}", checks.len()));
    (checks, note)
}

/// Whom the probes have reached.
struct Asked {
    every_replica: bool,
    every_edge: bool,
}

async fn probe(
    verifier: &Verifier,
    site: &Site,

    receipt: &Receipt,
    fence: Seq,
) -> Result<(Verification, Asked)> {
    let ((checks, sample_note), settings) = (checks(receipt, fence), &site.settings);
    let pick = |told| {
        if let StoreAnswer::Probes { probes, visited_host } = told {
            Some((probes, visited_host))
        } else {
            None
        }
    };
    // Inside out here too, or a probe of the edge could fill it before the replicas are seen.
    let (answers, coverage) = verifier.fleet.ask_all(site, Question::Probe(checks.clone()), pick).await?;
    // An edge keeps each host's pages apart, so it is asked under the names that visitors use.
    let mut hosts: Vec<_> = answers.iter().filter_map(|(_, (_, host))| host.clone()).collect();
    hosts.extend(site.rules().hosts.iter().take(PROBED_HOSTS).cloned());
    hosts.extend(settings.public_url.iter().map(|url| url.authority().to_owned()));
    hosts.sort();
    hosts.dedup();
    let mut probes: Vec<_> = answers.into_iter().flat_map(|(_, (probes, _))| probes).collect();
    let edges = receipt.deliveries.iter().filter(|delivery| delivery.layer == Layer::Edge);
    let mut unseen: BTreeSet<&str> = edges.map(|delivery| delivery.target.as_str()).collect();
    for vantage in vantages::outside(settings) {
        for (probe, answer) in
            probes::probe_from_outside(&verifier.client, &site.rules(), &vantage, &hosts, &checks).await
        {
            if let Some(edge) = vantage.edge_behind(settings, &answer) {
                unseen.remove(edge.name.as_str());
            }
            probes.push(probe);
        }
    }

    let mut not_checked = vec!["Copies in browsers".to_owned()];
    if probes.iter().any(|probe| probe.layer == Layer::Edge) {
        not_checked.push("CDN locations other than the one that answered".to_owned());
    }
    let why_unseen = if settings.public_url.is_some() {
        "no answer showed that it came through it"
    } else {
        "the site has no public_url"
    };
    not_checked.extend(unseen.iter().map(|name| {
        let has_address = settings.edges().any(|edge| edge.name == *name && edge.probe_address().is_some());
        let why =
            if has_address { "no visitor has shown which host to ask it for. Set hosts" } else { why_unseen };
        format!("The edge {name}: {why}")
    }));
    if blocks(receipt) {
        not_checked
            .push("Links on pages that no replica held, or that lack the withdrawal's tags".to_owned());
    }
    not_checked.extend(sample_note);
    not_checked
        .extend(coverage.unanswered.iter().map(|name| format!("The replica {name}, which did not answer")));
    let waived = receipt.deliveries.iter().filter(|delivery| delivery.state == DeliveryState::Waived);
    not_checked.extend(waived.map(|delivery| format!("The target {}, which was given up", delivery.target)));
    let still_served_by =
        probes.iter().filter(|probe| probe.finding == Finding::StillServed).map(|probe| probe.layer).min();
    let asked = Asked { every_replica: coverage.unanswered.is_empty(), every_edge: unseen.is_empty() };
    Ok((Verification { still_served_by, probes, not_checked, ..Verification::default() }, asked))
}

async fn conclude(
    tx: &mut Tx,
    recorder: &Recorder,
    receipt: Receipt,
    job: &Job,
    mut report: Verification,
    asked: Asked,
) -> Result<()> {
    let seq = receipt.seq;
    // A restore, a new URL or a retry restarts the job, since these probes say nothing of it.
    if !job.is_wanted(tx).await? {
        return Ok(());
    }
    let worst = report.probes.iter().map(|probe| probe.finding).max();
    report.is_final = report.round >= ROUNDS || matches!(worst, None | Some(Finding::Gone));
    // The replica that did not answer may be the one that has the page.
    let at_best = if asked.every_replica { Finding::Gone } else { Finding::Unknown };
    if let Some(worst) = worst.map(|worst| worst.max(at_best))
        && let Some(changed) =
            store::advance_one(tx, seq, Step::Probed { worst, is_whole: asked.every_edge }).await?
    {
        let verdict = changed.progress.state(tx.now);
        tx.append(SYSTEM, &Event::Probed { bust: seq, verdict, layer: report.still_served_by }).await?;
    }
    let mut awaits = seq;
    if let Some(layer) = report.still_served_by {
        if receipt.state != ReceiptState::StillServed {
            raise_alarm(tx, &receipt, &report, layer).await?;
        }
        if !report.is_final {
            let selection = Selection::clone(&bust_at(tx.sql(), seq).await?.selection);
            let again = Bust::purge(
                &receipt.site,
                selection,
                format!("Again, since receipt {} found old content", receipt.id),
            );
            awaits = recorder.record(tx, SYSTEM, again).await?;
        }
    }
    let keep =
        sqlx::query("UPDATE verifications SET report = $1, awaits = $2, round = round + 1 WHERE bust = $3");
    keep.bind(serde_json::to_string(&report)?).bind(awaits.0).bind(seq.0).execute(tx.sql()).await?;
    job.end(tx, (!report.is_final).then(|| When::At(tx.now + BETWEEN_ROUNDS))).await.map(drop)
}

async fn raise_alarm(tx: &mut Tx, receipt: &Receipt, report: &Verification, layer: Layer) -> Result<()> {
    let found =
        report.probes.iter().find(|probe| probe.finding == Finding::StillServed && probe.layer == layer);
    let example = found.map(|probe| format!(" {}: {}", probe.url, probe.detail)).unwrap_or_default();
    let text = format!(
        "Old content of {} is still served by the {layer} layer after {} {}.{example}",
        receipt.site, receipt.kind, receipt.id
    );
    tracing::warn!("{text}");
    alerts::raise(tx, &text).await
}
