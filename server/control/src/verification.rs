//! Checks by looking: once a bust has cleared every layer, probes ask for its pages.

pub mod probes;
mod vantages;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{TimeDelta, Utc};
use ledger::{
    Bust, Event, Ledger, Result, SYSTEM, Tx, bust_at,
    jobs::{Job, Runner, When},
};
use model::{BustKind, DeliveryState, Finding, Layer, Receipt, ReceiptState, Seq, Trace, Verification};
use names::Selection;

use crate::{
    alerts,
    busts::Recorder,
    findings,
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
    trace::{Checked, Tracer},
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
    pub tracer: Arc<Tracer>,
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
    let mut checked = None;
    if receipt.kind == BustKind::Withdrawal && site.settings.trace {
        // No receipt waits for a replica in the console role.
        verifier.tracer.following.applied(tracked.progress.fence.seq).await;
        let Some(verdict) = verifier.tracer.check(site, &job).await? else { return Ok(()) };
        checked = Some(verdict);
    }
    let (mut report, asked) = probe(&verifier, site, &receipt, fence, checked.as_ref()).await?;
    report.round = round;
    let receipt = Receipt { trace: checked.map(|checked| checked.trace), ..receipt };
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
fn checks(receipt: &Receipt, fence: Seq, trace: Option<&Trace>) -> (Vec<Check>, Option<String>) {
    let removed = receipt.pages.clone().unwrap_or_default();
    let check = |url: &String, expect: &Expect| Check { url: url.clone(), expect: expect.clone() };
    let (checks, all): (Vec<_>, _) = if blocks(receipt) {
        let copies = trace.iter().flat_map(|trace| &trace.copies).map(|copy| &copy.url);
        let sample = receipt.urls.iter().take(WITHDRAWN_URLS).chain(copies.take(WITHDRAWN_URLS));
        let all = receipt.urls.len() + trace.map_or(0, |trace| trace.counts.copies as usize);
        (sample.map(|url| check(url, &Expect::Blocked)).collect(), all)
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
    /// For a withdrawal, its trace ran and could read everything.
    every_page: bool,
}

async fn probe(
    verifier: &Verifier,
    site: &Site,
    receipt: &Receipt,
    fence: Seq,
    checked: Option<&Checked>,
) -> Result<(Verification, Asked)> {
    let ((mut checks, sample_note), settings) =
        (checks(receipt, fence, checked.map(|checked| &checked.trace)), &site.settings);
    let pick = |answer| {
        if let StoreAnswer::Probes { probes, visited_host } = answer {
            Some((probes, visited_host))
        } else {
            None
        }
    };
    // Inside out here too, or a probe of the edge could fill it before the replicas are seen.
    let (answers, coverage) = verifier.fleet.ask_all(site, Question::Probe(checks.clone()), pick).await?;
    // The replicas' stores have been looked through, but an edge can only be asked page by page.
    if let Some(Checked { cleared, subjects, .. }) = checked {
        checks.extend(
            cleared.iter().map(|url| Check { url: url.clone(), expect: Expect::Clean(subjects.clone()) }),
        );
    }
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
        let answers =
            probes::probe_from_outside(&verifier.client, &site.rules(), &vantage, &hosts, &checks).await;
        let head = verifier.ledger.write(|tx| Box::pin(async { Ok(tx.head.seq) })).await?;
        for (mut probe, answer) in answers {
            probes::doubt_foreign_stamp(&mut probe, &answer, head);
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
    let is_withdrawal = receipt.kind == BustKind::Withdrawal;
    if is_withdrawal {
        let unread = match checked {
            Some(_) => {
                "Pages that no store held and no visitor has asked for since. Each is screened when it is fetched"
            }
            None => "Copies and mentions, since the site has `trace = false`",
        };
        not_checked.push(unread.to_owned());
        not_checked.extend(checked.map(|_| "Scripts, error pages, and files that are not text".to_owned()));
    }
    let unknown = checked.iter().flat_map(|checked| &checked.trace.unknown_urls);
    not_checked.extend(
        unknown.map(|url| format!("{url}: nothing was stored for it, and the origin does not know it")),
    );
    not_checked.extend(sample_note);
    not_checked
        .extend(coverage.unanswered.iter().map(|name| format!("The replica {name}, which did not answer")));
    let waived = receipt.deliveries.iter().filter(|delivery| delivery.state == DeliveryState::Waived);
    not_checked.extend(waived.map(|delivery| format!("The target {}, which was given up", delivery.target)));
    let still_served_by =
        probes.iter().filter(|probe| probe.finding == Finding::StillServed).map(|probe| probe.layer).min();
    let asked = Asked {
        every_replica: coverage.unanswered.is_empty(),
        every_edge: unseen.is_empty(),
        every_page: checked.map_or(!is_withdrawal, |checked| checked.is_whole),
    };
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
    let probed = report.probes.iter().map(|probe| probe.finding).max();
    report.is_final = report.round >= ROUNDS || matches!(probed, None | Some(Finding::Gone));
    let mut awaits = seq;
    if report.still_served_by.is_some() && !report.is_final {
        let bust = bust_at(tx.sql(), seq).await?;
        let selection = Selection::clone(&*findings::reach(tx.sql(), seq, &bust).await?);
        let reason = format!("Again, since receipt {} found old content", receipt.id);
        awaits = recorder.record(tx, SYSTEM, Bust::purge(&receipt.site, selection, reason)).await?;
    }
    let mentions = receipt.trace.as_ref().map_or(&[][..], |trace| &trace.mentions);
    if !mentions.is_empty() {
        // The origin has just shown them, so purging again would not help.
        report.still_served_by = Some(Layer::Upstream);
        report
            .probes
            .extend(mentions.iter().take(WITHDRAWN_URLS).map(|mention| probes::of_mention(mention, tx.now)));
    }
    // A visitor has come upon another page since the trace looked.
    let is_any_due = receipt.trace.is_some() && findings::trails::is_any_due(tx.sql(), seq).await?;
    // The replica that did not answer may be the one that has the page.
    let at_best = if asked.every_replica && !is_any_due { Finding::Gone } else { Finding::Unknown };
    let worst = report.probes.iter().map(|probe| probe.finding).max().map(|worst| worst.max(at_best));
    if let Some(worst) = worst
        && let Some(changed) = store::advance_one(
            tx,
            seq,
            Step::Probed { worst, is_whole: asked.every_edge && asked.every_page },
        )
        .await?
    {
        let verdict = changed.progress.state(tx.now);
        tx.append(SYSTEM, &Event::Probed { bust: seq, verdict, layer: report.still_served_by }).await?;
    }
    if let Some(layer) = report.still_served_by.filter(|_| receipt.state != ReceiptState::StillServed) {
        raise_alarm(tx, &receipt, &report, layer).await?;
    }
    let keep =
        sqlx::query("UPDATE verifications SET report = $1, awaits = $2, round = round + 1 WHERE bust = $3");
    keep.bind(serde_json::to_string(&report)?).bind(awaits.0).bind(seq.0).execute(tx.sql()).await?;
    let next = if is_any_due {
        Some(When::Now)
    } else {
        (!report.is_final).then(|| When::At(tx.now + BETWEEN_ROUNDS))
    };
    job.end(tx, next).await.map(drop)
}

async fn raise_alarm(tx: &mut Tx, receipt: &Receipt, report: &Verification, layer: Layer) -> Result<()> {
    let found =
        report.probes.iter().filter(|probe| probe.finding == Finding::StillServed && probe.layer == layer);
    let found: BTreeMap<_, _> = found.map(|probe| (&probe.url, &probe.detail)).collect();
    let mut example: String = found.iter().map(|(url, detail)| format!("\n{url}: {detail}")).collect();
    let mentions = receipt.trace.as_ref().map_or(0, |trace| trace.counts.mentions as usize);
    if mentions > found.len() {
        example.push_str(&format!("\nThe receipt has {} more.", mentions - found.len()));
    }
    let text = format!(
        "Old content of {} is still served by the {layer} layer after {} {}.{example}",
        receipt.site, receipt.kind, receipt.id
    );
    tracing::warn!("{text}");
    alerts::raise(tx, &text).await
}
