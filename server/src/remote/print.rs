//! Tables for people, and lines of JSON for scripts.

use std::io::{self, Write};

use model::{Deadline, Receipt, Shown, Time, Trace, TraceStage, Trail};
use serde::Serialize;
use tabwriter::TabWriter;

/// Users' text must not steer the terminal, or break a table.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Each row's cells, lined up.
pub fn rows<R: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = R>) -> io::Result<()> {
    let mut out = TabWriter::new(io::stdout().lock());
    for row in rows {
        writeln!(
            out,
            "{}",
            row.into_iter().map(|cell| plain(cell.as_ref())).collect::<Vec<_>>().join("\t").trim_end()
        )?;
    }
    out.flush()
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

pub fn list<T: Serialize, const N: usize>(
    as_json: bool,
    items: &[T],
    columns: [&str; N],
    row: impl Fn(&T) -> [String; N],
) -> io::Result<()> {
    if as_json {
        items.iter().try_for_each(json)
    } else {
        rows([columns.map(str::to_uppercase)].into_iter().chain(items.iter().map(row)))
    }
}

/// Names with their values. An empty value is left out.
pub fn facts(facts: impl IntoIterator<Item = (impl Into<String>, String)>) -> io::Result<()> {
    rows(facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.into(), value]))
}

pub fn unanswered(replicas: &[String]) {
    replicas
        .iter()
        .for_each(|name| eprintln!("warning: the replica {} did not answer, and is left out", plain(name)));
}

pub fn time(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// The first few, and how many more there are.
pub fn some<'a>(names: impl IntoIterator<Item = &'a String>, shown: usize) -> String {
    let mut names = names.into_iter().map(String::as_str);
    let first = names.by_ref().take(shown).collect::<Vec<_>>().join(" ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

pub const RECEIPT_COLUMNS: [&str; 8] =
    ["id", "accepted", "site", "kind", "state", "actor", "names", "reason"];

fn names(receipt: &Receipt, shown: usize) -> String {
    some(receipt.urls.iter().chain(&receipt.prefixes).chain(&receipt.tags), shown)
}

pub fn receipt_row(receipt: &Receipt) -> [String; 8] {
    let Receipt { id, accepted_at, site, kind, state, actor, reason, .. } = receipt;
    [
        id.clone(),
        time(*accepted_at),
        site.to_string(),
        kind.to_string(),
        state.to_string(),
        actor.clone(),
        names(receipt, 2),
        format!("{reason:.60}"),
    ]
}

pub fn receipt(as_json: bool, receipt: &Receipt) -> io::Result<()> {
    if as_json {
        return json(receipt);
    }
    let (pages, took) =
        (receipt.pages.as_ref(), receipt.duration_ms.map(|millis| format!(", confirmed in {millis} ms")));
    let until = receipt.old_content_until.map(|until| match until {
        Deadline::At(at) => format!("may be served until {}", time(at)),
        Deadline::Unknown => "may be served, and it is not known until when".to_owned(),
    });
    let head = [
        (
            "Receipt",
            format!(
                "{} ({} of {} by {}{})",
                receipt.id,
                receipt.kind,
                receipt.site,
                receipt.actor,
                took.unwrap_or_default()
            ),
        ),
        ("State", receipt.state.to_string()),
        ("Old content", until.unwrap_or_default()),
        ("Reason", receipt.reason.clone()),
        ("Names", names(receipt, 10)),
        ("Pages", pages.map(|pages| pages.count.to_string()).unwrap_or_default()),
        ("Not stored", some(pages.iter().flat_map(|pages| &pages.unmatched_urls), 10)),
    ];
    let deliveries = receipt.deliveries.iter().map(|each| {
        (
            each.layer.as_str(),
            format!(
                "{}: {}{}",
                each.target,
                each.state,
                each.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default()
            ),
        )
    });
    facts(head.into_iter().chain(deliveries).chain(receipt.trace.iter().flat_map(trace)))
}

/// A line for each URL, with what is there.
pub fn trace(trace: &Trace) -> Vec<(&'static str, String)> {
    let summary = if trace.stage == TraceStage::Learning {
        "the page is being read".to_owned()
    } else {
        trace.summary()
    };
    let unknown =
        |url| ("Unknown", format!("{url}: nothing was stored for it, and the origin does not know it"));
    let line = |trail: &Trail| {
        let details = [Shown::list(&trail.shows)]
            .into_iter()
            .chain(trail.note.clone())
            .filter(|detail| !detail.is_empty());
        (trail.state.as_str(), [trail.url.clone()].into_iter().chain(details).collect::<Vec<_>>().join(": "))
    };
    let lists = [&trace.mentions, &trace.unread, &trace.accepted, &trace.copies, &trace.still_reachable];
    ([("Trace", summary)].into_iter().chain(trace.unknown_urls.iter().map(unknown)))
        .chain(lists.into_iter().flatten().map(line))
        .chain(trace.notes.iter().map(|note| ("Note", note.clone())))
        .collect()
}
