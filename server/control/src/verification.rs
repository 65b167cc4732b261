//! Checks by looking: once a bust has cleared every layer, probes ask for its pages.

pub mod probes;
mod vantages;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use ledger::{Bust, Event, Ledger, Result, SYSTEM, Tx, bust_at, database::millis};
use model::{BustKind, DeliveryState, Finding, Layer, Receipt, ReceiptState, Seq, Verification};
use names::{Selection, UrlRule};

use crate::{
    alerts,
    busts::Recorder,
    fleet::Fleet,
    questions::{Check, Expect, Question, StoreAnswer},
    receipts::{lists::ReceiptReader, progress::Step, store},
    signals::Signals,
    sites::{Site, Sites},
};

const POLL: Duration = Duration::from_millis(500);
/// Time for the replicas to count what they removed, which tells what to probe.
const SETTLING: TimeDelta = TimeDelta::seconds(1);
const LEASE: TimeDelta = TimeDelta::seconds(30);
const BETWEEN_ROUNDS: TimeDelta = TimeDelta::seconds(2);
/// A purge that was not probed by then stays `confirmed`. A withdrawal always gets its probes.
const BACKLOG: TimeDelta = TimeDelta::minutes(5);
const ROUNDS: i64 = 3;
const AT_ONCE: i64 = 8;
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

/// While nothing is due it costs one query for each poll, however many sites there are.
pub async fn run(verifier: Arc<Verifier>) -> Result<()> {
    let sites: Vec<_> =
        verifier.sites.all().iter().filter(|site| site.settings.verify).map(|site| [&site.name]).collect();
    let names = serde_json::to_string(&sites)?;
    while !sites.is_empty() {
        if verify_due(&verifier, &names).await? == 0 {
            tokio::time::sleep(POLL).await;
        }
    }
    Ok(())
}

#[derive(sqlx::FromRow)]
struct Due {
    bust: i64,
    round: i64,
    next_at: i64,
}

/// Probes wait until no layer has anything left to do, for the bust itself and for the one that it awaits.
async fn verify_due(verifier: &Arc<Verifier>, sites: &str) -> Result<usize> {
    let now = Utc::now();
    let due = sqlx::query_as(
        "SELECT v.bust, v.round, v.next_at FROM verifications v JOIN busts b ON b.seq = v.awaits JOIN busts own ON own.seq = v.bust
         WHERE v.site IN (SELECT value ->> 0 FROM json_each($1)) AND v.next_at <= $2 AND b.confirmed_at < $3
           AND own.confirmed_at IS NOT NULL AND b.inner_at IS NOT NULL AND own.inner_at IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM deliveries d WHERE d.bust IN (v.awaits, v.bust) AND d.next_try_at IS NOT NULL)
         ORDER BY own.expires, v.next_at LIMIT $4",
    );
    let due = due.bind(sites).bind(millis(now)).bind(millis(now - SETTLING)).bind(AT_ONCE);
    let due: Vec<Due> = verifier
        .ledger
        .database()
        .watched(async { Ok(due.fetch_all(&verifier.ledger.database().pool()).await?) })
        .await?;
    let verified = join_all(due.into_iter().map(|due| verify(verifier, due))).await;
    verified.into_iter().try_fold(0, |count, verified| verified.map(|()| count + 1))
}

async fn verify(verifier: &Arc<Verifier>, Due { bust, round, next_at: due_at }: Due) -> Result<()> {
    let seq = Seq(bust);
    let claim = verifier.ledger.write(move |tx| {
        Box::pin(async move {
            let claim = sqlx::query_scalar(
                "UPDATE verifications SET next_at = $1 WHERE bust = $2 AND next_at = $3 RETURNING next_at",
            );
            Ok(claim.bind(millis(tx.now + LEASE)).bind(seq.0).bind(due_at).fetch_optional(tx.sql()).await?)
        })
    });
    let Some(lease) = claim.await? else { return Ok(()) };
    let read = async { store::load_each(&mut *verifier.ledger.database().snapshot().await?, &[seq]).await };
    let (Some(tracked), Some(receipt)) =
        (verifier.ledger.database().watched(read).await?.pop(), verifier.receipts.read_receipt(seq).await?)
    else {
        return Ok(());
    };
    let Some(site) = verifier.sites.get(&receipt.site) else {
        return Ok(());
    };
    // A target that was given up moves the fence and voids nothing.
    let has_waiver = tracked.progress.deliveries.iter().any(|delivery| delivery.waiver.is_some());
    let fence = if has_waiver { seq } else { tracked.progress.fence.seq };
    let (mut report, asked) = probe(verifier, site, &receipt, fence).await?;
    report.round = round;
    let recorder = verifier.recorder.clone();
    verifier
        .ledger
        .write(move |tx| {
            Box::pin(async move { conclude(tx, &recorder, receipt, lease, report, asked).await })
        })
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
    lease: i64,
    mut report: Verification,
    asked: Asked,
) -> Result<()> {
    let seq = receipt.seq;
    // A restore, a new URL or a retry takes the lease away, since these probes say nothing of it.
    let is_wanted = sqlx::query("SELECT 1 FROM verifications WHERE bust = $1 AND next_at = $2")
        .bind(seq.0)
        .bind(lease)
        .fetch_optional(tx.sql())
        .await?;
    if is_wanted.is_none() {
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
    sqlx::query(
        "UPDATE verifications SET report = $1, awaits = $2, round = round + 1, next_at = $3 WHERE bust = $4",
    )
    .bind(serde_json::to_string(&report)?)
    .bind(awaits.0)
    .bind((!report.is_final).then(|| millis(tx.now + BETWEEN_ROUNDS)))
    .bind(seq.0)
    .execute(tx.sql())
    .await?;
    Ok(())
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
