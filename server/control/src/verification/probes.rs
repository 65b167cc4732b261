//! Asks for one URL from one vantage point, and judges the answer.

use chrono::Utc;
use content::{Document, Source, Watchlist};
use drivers::Answer;
use futures_util::future::join_all;
use http::{HeaderMap, header};
use isr::{Rules, STAMP_HEADER, limits};
use model::{Finding, Gone, Layer, Probe, Seq, Shown, Time, Trail};
use url::Position;

use super::vantages::Vantage;
use crate::{
    input::as_requested,
    questions::{Check, Expect},
};

/// An edge keeps a copy for each. The first may bring a body that cannot be read here.
const CODINGS: [&str; 3] = ["gzip, deflate, br, zstd", "gzip", "identity"];
/// Edges and firewalls treat other clients differently.
const BROWSER: [(&str, &str); 5] = [
    (
        "user-agent",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36 purgeboard-probe",
    ),
    (
        "accept",
        "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8",
    ),
    ("accept-language", "en-US,en;q=0.9"),
    ("sec-fetch-dest", "document"),
    ("sec-fetch-mode", "navigate"),
];
const NOT_OURS: &str = "nothing in the answer shows that it came from this site";
const CACHE_HEADERS: [&str; 6] =
    ["cache-status", "age", "cache-control", "x-cache", "cf-cache-status", "purgeboard-stamp"];

/// For each host and URL, the worst that any coding showed, with that answer's headers.
pub(super) async fn probe_from_outside(
    client: &reqwest::Client,
    rules: &Rules,
    vantage: &Vantage<'_>,
    hosts: &[String],
    checks: &[Check],
) -> Vec<(Probe, HeaderMap)> {
    // An edge's own address is not the name that visitors ask it for.
    let own_host = [vantage.url[Position::BeforeHost..Position::AfterPort].to_owned()];
    let hosts = if vantage.edge.is_some() { hosts } else { &own_host };
    let mut probes = Vec::new();
    for host in hosts {
        for check in checks {
            probes.push(probe_in_each_coding(client, rules, vantage, host, check));
        }
    }
    join_all(probes).await.into_iter().flatten().collect()
}

async fn probe_in_each_coding(
    client: &reqwest::Client,
    rules: &Rules,
    vantage: &Vantage<'_>,
    host: &str,
    check: &Check,
) -> Option<(Probe, HeaderMap)> {
    let url = format!("{}{}", &vantage.url[..Position::BeforePath], as_requested(&check.url));
    let reads_the_body = matches!(check.expect, Expect::Clean(_));
    let mut probes = Vec::new();
    for coding in &CODINGS[usize::from(reads_the_body)..] {
        let request = client.get(&url).header(header::HOST, host).header(header::ACCEPT_ENCODING, *coding);
        let request = BROWSER.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        probes.push(async move {
            let answer = Answer::to(request, limits::PAGE_BYTES).await.map_err(|failure| failure.cause);
            let headers = answer.as_ref().map(|answer| answer.headers.clone()).unwrap_or_default();
            (judge(rules, host, vantage.name(), Layer::Edge, check, answer), headers)
        });
    }
    join_all(probes).await.into_iter().max_by_key(|(probe, _)| probe.finding)
}

/// What a replica of ours said of an answer. Without that it may be anybody's, such as a parked domain's 404.
fn our_cache_status(answer: &Answer) -> Option<&str> {
    let members = answer.headers.get_all(header::CACHE_STATUS).iter().filter_map(|line| line.to_str().ok());
    members.flat_map(|line| line.split(',')).find_map(|member| member.trim().strip_prefix("Purgeboard;"))
}

fn stamp_of(answer: &HeaderMap) -> Option<Seq> {
    answer.get(STAMP_HEADER).and_then(|stamp| stamp.to_str().ok()?.parse().ok()).map(Seq)
}

/// A stamp past the ledger's `head` is from before a backup was restored, or from another installation.
pub(super) fn doubt_foreign_stamp(probe: &mut Probe, answer: &HeaderMap, head: Seq) {
    if probe.finding == Finding::Gone && stamp_of(answer).is_some_and(|stamp| stamp > head) {
        (probe.finding, probe.detail) = (Finding::Unknown, "its stamp is not from this ledger".to_owned());
    }
}

fn text_of(answer: &Answer) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    content::sitemap::unpack(&answer.body[..], &answer.headers, &mut text).is_ok().then_some(text)
}

pub fn judge(
    rules: &Rules,
    host: &str,
    vantage: &str,
    layer: Layer,
    check: &Check,
    answer: Result<Answer, String>,
) -> Probe {
    let (finding, detail) = match &answer {
        Err(cause) => (Finding::Unknown, cause.clone()),
        Ok(answer) => {
            let (is_page, is_gone) =
                (answer.status.is_success(), Gone::try_from(answer.status.as_u16()).is_ok());
            let stamp = stamp_of(&answer.headers);
            let ours = our_cache_status(answer);
            match (&check.expect, stamp) {
                (Expect::FetchedAfter(bust), Some(stamp)) if stamp >= *bust => {
                    (Finding::Gone, "fetched after the bust".to_owned())
                }
                (Expect::FetchedAfter(_), Some(_)) => {
                    (Finding::StillServed, "fetched before the bust".to_owned())
                }
                (Expect::Blocked, _) if is_page => (Finding::StillServed, "the page is served".to_owned()),
                (Expect::Clean(subjects), _) if is_page => match text_of(answer) {
                    None => (Finding::Unknown, "its body cannot be read".to_owned()),
                    Some(body) => {
                        let page = Document::read(Source {
                            host,
                            url: &check.url,
                            headers: &answer.headers,
                            body: &body,
                        });
                        let watchlist = Watchlist::from_iter(subjects.iter().cloned());
                        match watchlist.sightings(&page, &rules.own_hosts()).pop() {
                            Some((_, seen)) => (Finding::StillServed, still_shows(&seen.shows)),
                            None if ours.is_none() => (Finding::Unknown, NOT_OURS.to_owned()),
                            None => (Finding::Gone, "it shows nothing of what was withdrawn".to_owned()),
                        }
                    }
                },
                _ if ours.is_none() => {
                    (Finding::Unknown, format!("it answered {}, and {NOT_OURS}", answer.status))
                }
                (Expect::Blocked, _) if ours.is_some_and(|status| status.contains("detail=withdrawn")) => {
                    (Finding::Gone, "not served".to_owned())
                }
                (Expect::Blocked, _) => {
                    (Finding::Unknown, format!("it answered {}, but not by a tombstone", answer.status))
                }
                _ if is_gone => (Finding::Gone, "not served".to_owned()),
                (Expect::FetchedAfter(_), None) if is_page => {
                    (Finding::Unknown, "the answer has no stamp".to_owned())
                }
                (Expect::Clean(_), _) if answer.status.is_redirection() => {
                    (Finding::Gone, "it is a redirect".to_owned())
                }
                _ => (Finding::Unknown, format!("it answered {}", answer.status)),
            }
        }
    };
    let field = |answer: &Answer, name| {
        Some(format!("{name}: {:.200}", answer.headers.get_all(name).iter().next_back()?.to_str().ok()?))
    };
    let answer = answer.ok();
    Probe {
        vantage: vantage.to_owned(),
        layer,
        url: check.url.clone(),
        at: Utc::now(),
        status: answer.as_ref().map(|answer| answer.status.as_u16()),
        cache_headers: answer
            .iter()
            .flat_map(|answer| CACHE_HEADERS.into_iter().filter_map(|name| field(answer, name)))
            .collect(),
        finding,
        detail,
    }
}

fn still_shows(shows: &[Shown]) -> String {
    format!("it still has {}", Shown::list(shows))
}

/// What the trace saw at the origin.
pub(super) fn of_mention(mention: &Trail, at: Time) -> Probe {
    Probe {
        vantage: "origin".to_owned(),
        layer: Layer::Upstream,
        url: mention.url.clone(),
        at,
        status: None,
        cache_headers: Vec::new(),
        finding: Finding::StillServed,
        detail: still_shows(&mention.shows),
    }
}
