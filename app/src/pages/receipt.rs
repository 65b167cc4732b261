mod deliveries;
mod trace;
mod verification;

use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use model::{
    BustKind, BustsQuery, Deadline, Delivery, DeliveryState, Mode, Receipt, ReceiptQuery, ReceiptState,
};

use crate::{
    components::{ActionLink, Heading, PageSample, ReceiptBadge, Selected, Verdict, When, page, verb},
    paths,
    ui::{Copyable, Fact, Panel, Tone, format},
};

#[component]
pub fn ReceiptPage() -> impl IntoView {
    let params = use_params_map();
    let query = Memo::new(move |_| Ok(ReceiptQuery { id: params.read().get("id").unwrap_or_default() }));
    page(query, |_, receipt| {
        let is_in_force = receipt.kind == BustKind::Withdrawal && receipt.restored_by.is_none();
        let restore = is_in_force.then(
            || view! { <ActionLink href=paths::restore(&receipt.site, &receipt.id) label="Restore" /> },
        );
        let title = format!("{} {}", verb(receipt.kind, receipt.mode), receipt.seq);
        view! {
            <Heading title>{restore}</Heading>
            {verdict(&receipt)}
            {facts(receipt.clone())}
            {trace::panel(&receipt)}
            {deliveries::waterfall(&receipt)}
            {receipt.verification.clone().map(|found| verification::panel(&receipt.site, found))}
            {pages(receipt)}
        }
        .into_any()
    })
}

fn verdict(receipt: &Receipt) -> AnyView {
    let found = receipt
        .verification
        .as_ref()
        .filter(|_| receipt.state == ReceiptState::StillServed && receipt.restored_by.is_none());
    let trace = receipt.trace.as_ref().filter(|_| receipt.restored_by.is_none());
    let mentions = trace.map_or(0, |trace| trace.counts.mentions);
    let (tone, headline, rest) = if found.is_some() && mentions > 0 {
        let rest = "Change them at the origin, block them, or accept them with a reason. This clears by itself when they go.";
        (
            Tone::Bad,
            format!("It is still mentioned on {}.", format::counted(mentions, "page")),
            rest.to_owned(),
        )
    } else if let Some(found) = found {
        let layer = found.still_served_by.map_or("a", |layer| layer.as_str());
        let next = if found.is_final {
            "Purging again did not help: see the probes below."
        } else {
            "It is being purged again."
        };
        (Tone::Bad, format!("Old content is still served by the {layer} layer."), next.to_owned())
    } else if receipt.state.is_settled() && receipt.confirmed_at.is_none() {
        let given_up = receipt.deliveries.iter().filter(|delivery| delivery.state == DeliveryState::Waived);
        let given_up: Vec<&str> = given_up.map(|delivery| delivery.target.as_str()).collect();
        let rest = "It may still serve the old content. Send it again once that works.";
        (Tone::Warn, format!("Incomplete: {} was given up.", given_up.join(", ")), rest.to_owned())
    } else if let Some(caveat) = trace.filter(|_| receipt.confirmed_at.is_some()).and_then(trace::caveat) {
        caveat
    } else if receipt.confirmed_at.is_some() {
        let meaning = match (receipt.kind, receipt.mode) {
            (BustKind::Withdrawal, _) if receipt.restored_by.is_some() => "It has since been restored.",
            (BustKind::Withdrawal, _) if receipt.state == ReceiptState::Verified => trace::all_clear(trace),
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
            format!(
                "Confirmed in {}{}.",
                format::duration(receipt.duration_ms.unwrap_or(0)),
                if receipt.state == ReceiptState::Verified { ", and verified by probes" } else { "" }
            ),
            meaning.to_owned(),
        )
    } else {
        let awaited = |delivery: &&Delivery| {
            matches!(delivery.state, DeliveryState::Late | DeliveryState::Retrying | DeliveryState::Failed)
        };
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
    view! { <Verdict tone headline rest /> }.into_any()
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
                <Fact label="Names"><Selected site urls prefixes tags most=200 />{receipt.mentions.then_some(" and the pages that link to them")}</Fact>
                {receipt.status.map(|status| view! { <Fact label="Answers">{u16::from(status)}</Fact> })}
                {related("Part of", receipt.part_of)}
                {related("Restores", receipt.restores)}
                {related("Restored by", receipt.restored_by)}
                <Fact label="Id"><Copyable text=id /></Fact>
            </dl>
        </section>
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
