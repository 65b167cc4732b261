use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use model::{
    BustKind, BustsQuery, Deadline, Delivery, DeliveryState, Layer, Mode, Receipt, ReceiptQuery,
    ReceiptState, Time,
};

use crate::{
    components::{ActionLink, Heading, PageSample, ReceiptBadge, Refresh, Selected, When, frame, page, verb},
    paths,
    ui::{Badge, Copyable, Fact, Notice, Panel, Table, Tone, cells, format},
};

#[component]
pub fn ReceiptPage() -> impl IntoView {
    let params = use_params_map();
    let query = Memo::new(move |_| Ok(ReceiptQuery { id: params.read().get("id").unwrap_or_default() }));
    page(query, Refresh::Live, |_, receipt| {
        let is_in_force = receipt.kind == BustKind::Withdrawal && receipt.restored_by.is_none();
        let restore = is_in_force.then(
            || view! { <ActionLink href=paths::restore(&receipt.site, &receipt.id) label="Restore" /> },
        );
        let title = format!("{} {}", verb(receipt.kind, receipt.mode), receipt.seq);
        view! {
            <Heading title>{restore}</Heading>
            {verdict(&receipt)}
            {facts(receipt.clone())}
            {deliveries(&receipt)}
            {pages(receipt)}
        }
        .into_any()
    })
}

fn verdict(receipt: &Receipt) -> AnyView {
    let (tone, headline, rest) = if receipt.state == ReceiptState::Confirmed {
        let meaning = match (receipt.kind, receipt.mode) {
            (BustKind::Withdrawal, _) if receipt.restored_by.is_some() => "It has since been restored.",
            (BustKind::Withdrawal, _) => {
                "Every replica blocks these URLs. Copies in browsers are out of reach."
            }
            (BustKind::Restore, _) => "This withdrawal no longer blocks these URLs.",
            (_, Mode::Stale) => "Every replica refreshes these pages when they are next asked for.",
            (_, Mode::Purge) => {
                "No replica serves a page from before it. Copies in browsers are out of reach."
            }
        };
        (
            Tone::Good,
            format!("Confirmed in {}.", format::duration(receipt.duration_ms.unwrap_or(0))),
            meaning.to_owned(),
        )
    } else {
        let awaited =
            |delivery: &&Delivery| matches!(delivery.state, DeliveryState::Late | DeliveryState::Retrying);
        let late: Vec<&str> =
            receipt.deliveries.iter().filter(awaited).map(|delivery| delivery.target.as_str()).collect();
        let until = match receipt.old_content_until {
            Some(Deadline::At(time)) => format!("Old content may be served until {}.", format::exact(time)),
            _ => "Old content may be served; until when is unknown.".to_owned(),
        };
        if late.is_empty() {
            (Tone::Info, "Not yet confirmed.".to_owned(), until)
        } else {
            (Tone::Warn, format!("Waiting for {}.", late.join(", ")), until)
        }
    };
    view! { <div class="verdict"><Notice tone><strong>{headline}</strong>" "<span>{rest}</span></Notice></div> }.into_any()
}

fn facts(receipt: Receipt) -> AnyView {
    let Receipt { id, site, actor, reason, urls, prefixes, tags, post, accepted_at, .. } = receipt;
    let by_actor = paths::busts(&BustsQuery { actor: Some(actor.clone()), ..BustsQuery::default() });
    let post = post.map(|post| {
        let href = paths::with_query("/posts", &[("site", site.as_str()), ("search", &post)]);
        view! { <Fact label="Post"><a href=href>{post}</a></Fact> }
    });
    let related = |label, id: Option<String>| {
        id.map(|id| view! { <Fact label><a href=paths::receipt(&id)>{id.clone()}</a></Fact> })
    };
    let name = site.to_string();
    view! {
        <section class="panel">
            <dl class="facts">
                <Fact label="State"><ReceiptBadge state=receipt.state /></Fact>
                <Fact label="Reason">{if reason.is_empty() { "None given".to_owned() } else { reason }}</Fact>
                <Fact label="Actor"><a href=by_actor>{actor}</a></Fact>
                <Fact label="Accepted"><When at=accepted_at /><span class="muted">{format!(" · {}", format::exact(accepted_at))}</span></Fact>
                <Fact label="Site">{name}</Fact>
                {post}
                <Fact label="Names"><Selected site urls prefixes tags most=200 /></Fact>
                {related("Restores", receipt.restores)}
                {related("Restored by", receipt.restored_by)}
                <Fact label="Id"><Copyable text=id /></Fact>
            </dl>
        </section>
    }
    .into_any()
}

/// A waterfall: each layer's bars begin where the layer inside it ended.
fn deliveries(receipt: &Receipt) -> AnyView {
    let (began, ended) = (receipt.accepted_at, receipt.confirmed_at.unwrap_or(frame().now));
    let since_start = |time: Time| (time - began).num_milliseconds().max(0);
    let percent = |time: Time| (since_start(time) * 100 / since_start(ended).max(1)).min(100);
    let start_of = |layer: Layer| {
        let inner = receipt.deliveries.iter().filter(|delivery| delivery.layer < layer);
        inner.map(|delivery| delivery.acknowledged_at.unwrap_or(ended)).max().unwrap_or(began)
    };
    let row = |delivery: &Delivery| {
        let tone = match delivery.state {
            DeliveryState::Confirmed => Tone::Good,
            DeliveryState::Pending => Tone::Info,
            DeliveryState::Late | DeliveryState::Retrying => Tone::Warn,
            DeliveryState::Stopped => Tone::Quiet,
        };
        let end = percent(delivery.acknowledged_at.unwrap_or(ended)).max(1);
        let start = percent(start_of(delivery.layer)).min(end - 1);
        let note = delivery.note.clone().map(|note| match delivery.state {
            DeliveryState::Confirmed if delivery.attempts > 1 => {
                format!("After {} attempts. Last error: {note}", delivery.attempts)
            }
            DeliveryState::Retrying => format!("Attempt {}: {note}", delivery.attempts),
            _ => note,
        });
        let next_try = (delivery.next_try_at.filter(|_| delivery.state == DeliveryState::Retrying))
            .map(|at| view! { <span class="reason">"Next try "<When at /></span> });
        cells![
            view! { <strong>{delivery.target.clone()}</strong><span class="reason">{note}</span>{next_try} },
            delivery.layer.as_str(),
            view! { <Badge tone word=delivery.state.as_str() /> },
            view! {
                <svg class=format!("span {}", tone.class()) aria-hidden="true">
                    <rect x=format!("{start}%") width=format!("{}%", end - start) height="100%" rx="2" />
                </svg>
            },
            delivery.acknowledged_at.map_or("–".to_owned(), |at| format::duration(since_start(at))),
            delivery.pages.map_or("–".to_owned(), format::count),
        ]
    };
    let rows = receipt.deliveries.iter().map(row).collect();
    view! {
        <Panel title="Deliveries" aside="From the inside out".into_any()>
            <Table columns=&["Target", "Layer", "State", "Time", "#After", "#Pages"] rows empty=|| "No replica was running." />
        </Panel>
    }
    .into_any()
}

fn pages(receipt: Receipt) -> AnyView {
    let done = if receipt.mode == Mode::Stale { "marked or removed" } else { "removed" };
    match receipt.pages {
        Some(pages) => {
            let title = format!("{} {done}", format::counted(pages.count, "page"));
            view! { <Panel title><PageSample site=receipt.site pages /></Panel> }.into_any()
        }
        None => {
            view! { <Panel title="Pages"><p class="empty">"No replica has counted them yet."</p></Panel> }
                .into_any()
        }
    }
}
