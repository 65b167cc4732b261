use leptos::prelude::*;
use model::{BustKind, BustsQuery, Mode, Receipt, ReceiptState, SiteName};

use super::{When, frame, some_of, tag_link, url_link};
use crate::{
    paths,
    ui::{Badge, Table, Tone, cells, format},
};

/// What a bust is called.
pub fn verb(kind: BustKind, mode: Mode) -> &'static str {
    match (kind, mode) {
        (BustKind::Bust, Mode::Purge) => "Purge",
        (BustKind::Bust, Mode::Stale) => "Stale bust",
        (BustKind::Flush, _) => "Flush",
        (BustKind::Withdrawal, _) => "Withdrawal",
        (BustKind::Restore, _) => "Restore",
    }
}

#[component]
pub fn ReceiptBadge(state: ReceiptState) -> impl IntoView {
    let tone = match state {
        ReceiptState::Pending => Tone::Info,
        ReceiptState::Partial | ReceiptState::Incomplete => Tone::Warn,
        ReceiptState::Confirmed | ReceiptState::Verified => Tone::Good,
        ReceiptState::StillServed => Tone::Bad,
    };
    view! { <Badge tone word=state.as_str().replace('_', " ") /> }
}

/// The first `most` things that a bust names.
#[component]
pub fn Selected(
    site: SiteName,
    urls: Vec<String>,
    prefixes: Vec<String>,
    tags: Vec<String>,
    most: usize,
    #[prop(optional)] unlisted: usize,
) -> impl IntoView {
    let total = urls.len() + prefixes.len() + tags.len() + unlisted;
    if total == 0 {
        return "the whole site".into_any();
    }
    let links = (urls.iter().map(|url| url_link(&site, url)))
        .chain(prefixes.iter().map(|prefix| url_link(&site, &format!("{prefix}*"))))
        .chain(tags.iter().map(|tag| tag_link(&site, tag)));
    some_of(links, total, most)
}

#[component]
pub fn ReceiptTable(receipts: Vec<Receipt>, #[prop(into)] empty: ViewFn) -> impl IntoView {
    let names_site = frame().sites.len() > 1;
    let row = |receipt: Receipt| {
        let Receipt { id, site, urls, prefixes, tags, actor, .. } = receipt;
        let by_actor = paths::busts(&BustsQuery { actor: Some(actor.clone()), ..BustsQuery::default() });
        let on_site = names_site.then(|| view! { <span class="muted">{format!(" on {site}")}</span> });
        cells![
            view! { <a class="title" href=paths::receipt(&id)>{format!("{} {}", verb(receipt.kind, receipt.mode), receipt.seq)}</a>{on_site} },
            view! { <ReceiptBadge state=receipt.state /> },
            view! { <Selected site urls prefixes tags most=2 unlisted=receipt.unlisted.unwrap_or(0) /><span class="reason">{receipt.reason}</span> },
            view! { <a class="plain" href=by_actor>{actor}</a> },
            view! { <When at=receipt.accepted_at /> },
            receipt.pages.map_or("–".to_owned(), |pages| format::count(pages.count)),
            receipt.duration_ms.map_or("–".to_owned(), format::duration),
        ]
    };
    view! {
        <Table
            columns=&["Receipt", "State", "What and why", "Actor", "When", "#Pages", "#Took"]
            rows=receipts.into_iter().map(row).collect()
            empty
        />
    }
}
