//! Checks by looking: once a bust has cleared every layer, probes ask for its pages.

mod probes;

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use isr::{Selection, Site, UrlRule};
use model::{BustKind, DeliveryState, Finding, Layer, Mode, Receipt, ReceiptState, Seq, Verification};

pub(crate) use probes::Check;
use probes::Expect;

use crate::{
    Control, Result, SiteSettings, alerts, busts,
    database::millis,
    fleet::{Question, StoreAnswer},
    ledger::{Bust, Event, SYSTEM, Tx},
};

const POLL: Duration = Duration::from_millis(500);
/// Time for the replicas to count what they removed, which tells what to probe.
const SETTLING: TimeDelta = TimeDelta::seconds(1);
const LEASE: TimeDelta = TimeDelta::seconds(30);
const BETWEEN_ROUNDS: TimeDelta = TimeDelta::seconds(2);
/// A purge that was not probed by then stays `confirmed`. A withdrawal always gets its probes.
const BACKLOG: TimeDelta = TimeDelta::minutes(5);
const ROUNDS: i64 = 3;
const AT_ONCE: i64 = 4;
const WITHDRAWN_URLS: usize = 20;
const PROBED_HOSTS: usize = 3;
const SAMPLED_PAGES: usize = 5;

/// Call it for each bust that a caller asks for.
pub(crate) async fn queue(control: &Control, tx: &mut Tx, seq: Seq, bust: &Bust) -> Result<()> {
    if let Some(withdrawal) = bust.restores() {
        sqlx::query("UPDATE verifications SET next_at = NULL WHERE bust = $1")
            .bind(withdrawal.0)
            .execute(tx.sql())
            .await?;
    }
    // With no edge, the replicas' acknowledgements already say all that a stamp could.
    let is_worth_it = |site: &SiteSettings| match bust.kind {
        BustKind::Withdrawal => true,
        BustKind::Bust | BustKind::Flush => {
            bust.mode == Mode::Purge && site.has_edges() && !probes::outer_vantages(site).is_empty()
        }
        BustKind::Restore => false,
    };
    if control.settings.site(&bust.site).is_some_and(|site| site.verify && is_worth_it(site)) {
        sqlx::query(
            "INSERT INTO verifications (bust, site, awaits, round, next_at) VALUES ($1, $2, $1, 1, $3)",
        )
        .bind(seq.0)
        .bind(bust.site.as_str())
        .bind(tx.millis())
        .execute(tx.sql())
        .await?;
    }
    Ok(())
}

pub(crate) fn start(control: &Arc<Control>) {
    for settings in control.settings.sites.iter().filter(|site| site.verify) {
        let name = crate::TaskName::of_site("verification", &settings.name);
        control.spawn_keeping(name, settings.clone(), |owner, settings| async move {
            loop {
                if !matches!(verify_due(&owner, &settings).await, Ok(1..)) {
                    tokio::time::sleep(POLL).await;
                }
            }
        });
    }
}

async fn verify_due(control: &Arc<Control>, settings: &SiteSettings) -> Result<usize> {
    let now = Utc::now();
    let due = sqlx::query_as(
        "SELECT v.bust, v.round, v.next_at FROM verifications v JOIN busts b ON b.seq = v.awaits JOIN busts own ON own.seq = v.bust
         WHERE v.site = $1 AND v.next_at <= $2 AND b.confirmed_at < $3
           AND NOT EXISTS (SELECT 1 FROM deliveries d WHERE d.bust = v.awaits AND d.next_try_at IS NOT NULL)
         ORDER BY own.expires, v.next_at LIMIT $4",
    )
    .bind(settings.name.as_str())
    .bind(millis(now))
    .bind(millis(now - SETTLING))
    .bind(AT_ONCE);
    let due: Vec<(i64, i64, i64)> =
        control.database.watched(async { Ok(due.fetch_all(&control.database.pool()).await?) }).await?;
    let verified = join_all(
        due.into_iter().map(|(bust, round, due_at)| verify(control, settings, Seq(bust), round, due_at)),
    )
    .await;
    verified.into_iter().try_fold(0, |count, verified| verified.map(|()| count + 1))
}

async fn verify(
    control: &Arc<Control>,
    settings: &SiteSettings,
    seq: Seq,
    round: i64,
    due_at: i64,
) -> Result<()> {
    let claim = control.ledger.write(move |tx| {
        Box::pin(async move {
            let claim = sqlx::query("UPDATE verifications SET next_at = $1 WHERE bust = $2 AND next_at = $3");
            Ok(claim
                .bind(millis(tx.now + LEASE))
                .bind(seq.0)
                .bind(due_at)
                .execute(tx.sql())
                .await?
                .rows_affected()
                == 1)
        })
    });
    if !claim.await? {
        return Ok(());
    }
    let (Some(receipt), Some(site)) =
        (control.read_receipt(seq).await?, control.gateway.site(&settings.name))
    else {
        return Ok(());
    };
    let mut report = probe(control, site, settings, &receipt).await?;
    report.round = round;
    let owner = control.clone();
    control
        .ledger
        .write(move |tx| Box::pin(async move { conclude(tx, &owner, receipt, report).await }))
        .await?;
    control.courier.nudge();
    Ok(())
}

/// What to look at, and a note if that is only a sample.
fn checks(receipt: &Receipt) -> (Vec<Check>, Option<String>) {
    let removed = receipt.pages.clone().unwrap_or_default();
    let check = |url: &String, expect: &Expect| Check { url: url.clone(), expect: expect.clone() };
    let (checks, all): (Vec<_>, _) = if receipt.kind == BustKind::Withdrawal {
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
        let is_recent = receipt.confirmed_at.is_some_and(|at| Utc::now() - at < BACKLOG);
        let sample = urls.iter().take(if is_recent { SAMPLED_PAGES } else { 0 });
        (sample.map(|url| check(url, &Expect::FetchedAfter(receipt.seq))).collect(), urls.len())
    };
    let note = (checks.len() < all).then(|| format!("Pages beyond a sample of {}", checks.len()));
    (checks, note)
}

async fn probe(
    control: &Control,
    site: &Site,
    settings: &SiteSettings,
    receipt: &Receipt,
) -> Result<Verification> {
    let (checks, sample_note) = checks(receipt);
    let pick = |told| {
        if let StoreAnswer::Probes { probes, visited_host } = told {
            Some((probes, visited_host))
        } else {
            None
        }
    };
    // Inside out here too, or a probe of the edge could fill it before the replicas are seen.
    let (answers, coverage) = control.ask_all(site, Question::Probe(checks.clone()), pick).await?;
    // An edge keeps each host's pages apart, so it is asked under the names that visitors use.
    let mut hosts: Vec<_> = answers.iter().filter_map(|(_, (_, host))| host.clone()).collect();
    hosts.extend(site.rules().hosts.iter().take(PROBED_HOSTS).cloned());
    hosts.extend(settings.public_url.iter().map(|url| url.authority().to_owned()));
    hosts.sort();
    hosts.dedup();
    let mut probes: Vec<_> = answers.into_iter().flat_map(|(_, (probes, _))| probes).collect();
    let outer = probes::outer_vantages(settings);
    for vantage in &outer {
        probes.extend(control.probe_from_outside(site, vantage, &hosts, &checks).await);
    }

    let mut not_checked = vec!["Copies in browsers".to_owned()];
    if settings.has_edges() {
        let edges = if probes.iter().all(|probe| probe.layer != Layer::Edge) {
            "The edges: the site has no public_url"
        } else {
            "CDN locations other than the one that answered"
        };
        not_checked.push(edges.to_owned());
    }
    if receipt.kind == BustKind::Withdrawal {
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
    Ok(Verification { still_served_by, probes, not_checked, ..Verification::default() })
}

async fn conclude(tx: &mut Tx, control: &Control, receipt: Receipt, mut report: Verification) -> Result<()> {
    let seq = receipt.seq;
    // After a restore the post is meant to be there.
    let is_wanted = sqlx::query("SELECT 1 FROM verifications WHERE bust = $1 AND next_at IS NOT NULL")
        .bind(seq.0)
        .fetch_optional(tx.sql())
        .await?;
    if is_wanted.is_none() {
        return Ok(());
    }
    let worst = report.probes.iter().map(|probe| probe.finding).max();
    // Clean replicas prove nothing about an edge that nobody looked at, or a target that refused.
    let saw_an_edge = report.probes.iter().any(|probe| probe.layer == Layer::Edge);
    let is_whole = receipt
        .deliveries
        .iter()
        .all(|each| each.state != DeliveryState::Failed && (saw_an_edge || each.layer != Layer::Edge));
    let verdict = match worst {
        Some(Finding::Gone) => is_whole.then_some(ReceiptState::Verified),
        Some(Finding::StillServed) => Some(ReceiptState::StillServed),
        Some(Finding::Unknown) | None => None,
    };
    report.is_final = report.round >= ROUNDS || matches!(worst, None | Some(Finding::Gone));
    let is_cleared = worst == Some(Finding::Gone) && receipt.state == ReceiptState::StillServed;
    if let Some(verdict) =
        verdict.or(is_cleared.then_some(ReceiptState::Confirmed)).filter(|verdict| *verdict != receipt.state)
    {
        tx.append(SYSTEM, &Event::Probed { bust: seq, verdict, layer: report.still_served_by }).await?;
        sqlx::query("UPDATE busts SET verdict = $1 WHERE seq = $2")
            .bind((verdict != ReceiptState::Confirmed).then_some(verdict.as_str()))
            .bind(seq.0)
            .execute(tx.sql())
            .await?;
    }
    let mut awaits = seq;
    if let Some(layer) = report.still_served_by {
        if receipt.state != ReceiptState::StillServed {
            raise_alarm(tx, &receipt, &report, layer).await?;
        }
        if !report.is_final {
            let selection = Selection::clone(&busts::at(tx.sql(), seq).await?.selection);
            let again = Bust::purge(
                &receipt.site,
                selection,
                format!("Again, since receipt {} found old content", receipt.id),
            );
            awaits = busts::record(control, tx, SYSTEM, again).await?;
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
