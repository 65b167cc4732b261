use leptos::prelude::*;
use model::{CostKind, HitCost, Mode, RouteUsage, Routes, RoutesQuery, UnstoredRow};

use crate::{
    components::{Heading, SiteTabs, Unanswered, from_address, page, some_of},
    ui::{Badge, Panel, Table, Tone, cells, format},
};

/// A route that has stored this many pages, most of them under a query, lacks a `query` list.
const MANY_KEYS: u64 = 100;
const COSTS_SHOWN: usize = 12;

#[component]
pub fn RoutesPage() -> impl IntoView {
    page(from_address::<RoutesQuery>(), |_, Routes { usage, routes }| {
        let unstored = |row: UnstoredRow| {
            cells![
                view! { <code>{row.reason.as_str()}</code> },
                row.reason.explanation(),
                view! { <span class="url">{row.last_path}</span> },
                format::count(row.count),
            ]
        };
        let (routes, unstored) =
            (routes.into_iter().map(row).collect(), usage.unstored.into_iter().map(unstored).collect());
        let costs = usage.costs.into_iter().take(COSTS_SHOWN).map(cost).collect();
        let invalidations =
            format!("{} by unsafe methods", format::counted(usage.local_invalidations, "local invalidation"));
        view! {
            <Heading title="Routes" about="The cache rules in effect, and what they did since each replica started." />
            <SiteTabs path="/routes" current=usage.site />
            <Unanswered coverage=usage.coverage />
            <section class="panel">
                <Table columns=&["Path", "Ttl", "Max stale", "On a stale bust", "Tags", "Query", "#Stored"] rows=routes empty=|| () />
            </section>
            <Panel title="What costs hits">
                <Table columns=&["Name", "Kind", "To mend it, in the site's table", "#Misses"] rows=costs empty=|| "No cookie, header or parameter so far." />
            </Panel>
            <Panel title="Answers that were not stored" aside=invalidations.into_any()>
                <Table columns=&["Reason", "Meaning", "Last path", "#Answers"] rows=unstored empty=|| "None so far." />
            </Panel>
        }
        .into_any()
    })
}

fn cost(HitCost { kind, name, misses, fix }: HitCost) -> Vec<AnyView> {
    let fix = match (fix, kind) {
        (Some(line), _) => view! {
            <code class="url">{line}</code>
            <span class="reason">"Only if no page depends on it."</span>
        }
        .into_any(),
        (None, CostKind::Cookie) => "It may hold a session, so it should go on counting.".into_any(),
        (None, _) => "It may tell who the visitor is, so it should go on counting.".into_any(),
    };
    cells![view! { <span class="url">{name}</span> }, kind.as_str(), fix, format::count(misses)]
}

fn chips(names: Vec<String>) -> AnyView {
    let total = names.len();
    some_of(names.into_iter().map(|name| view! { <span class="chip">{name}</span> }.into_any()), total, 8)
}

fn row(usage: RouteUsage) -> Vec<AnyView> {
    let RouteUsage { route, stored, stored_with_query, dropped_parameters } = usage;
    let mints_keys = stored_with_query >= MANY_KEYS && stored_with_query * 2 > stored;
    let keyed = match route.query {
        None => "all but tracking".into_any(),
        Some(keyed) if keyed.is_empty() => "ignored".into_any(),
        Some(keyed) => chips(keyed),
    };
    let dropped: Vec<_> = dropped_parameters
        .iter()
        .take(8)
        .map(|(name, count)| format!("{name} ({})", format::count(*count)))
        .collect();
    let span = |millis: u64| if millis == 0 { format::seconds(0) } else { format::duration(millis) };
    cells![
        if route.path == "*" {
            "Every other path".into_any()
        } else {
            view! { <span class="url">{route.path}</span> }.into_any()
        },
        route.ttl_ms.map_or("the origin's".to_owned(), span),
        route.max_stale_ms.map_or("unbounded".to_owned(), span),
        if route.on_invalidate == Mode::Purge { "deletes" } else { "marks" },
        chips(route.tags),
        view! {
            {keyed}" "
            {mints_keys.then(|| view! { <Badge tone=Tone::Warn word=format!("mints many keys: {}", format::count(stored_with_query)) /> })}
            <span class="reason">{(!dropped.is_empty()).then(|| format!("Dropped: {}", dropped.join(", ")))}</span>
        },
        format::count(stored),
    ]
}
