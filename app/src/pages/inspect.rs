use leptos::prelude::*;
use model::{Action, Draft, InspectQuery, Inspection, Outlook, PageRow, Served, StoredCopy};

use super::{search::hit_table, store::page_table};
use crate::{
    components::{
        ActionLink, Heading, ReceiptTable, SiteTabs, Unanswered, frame, from_address, page, tag_links,
    },
    paths,
    ui::{Badge, Fact, Field, Hidden, Panel, Table, Tone, cells, format},
};

#[component]
pub fn InspectPage() -> impl IntoView {
    page(from_address::<InspectQuery>(), |query, inspection| {
        let site = query.site.or_else(|| frame().sites.into_iter().next()).unwrap_or_default();
        let actions = inspection.as_ref().map(|found| {
            let act = |action| paths::preview(action, &site, Draft::of_url(&found.url));
            let (href, label) = found
                .withdrawal
                .as_ref()
                .map_or((act(Action::Withdraw), "Withdraw"), |id| (paths::restore(&site, id), "Restore"));
            view! { <ActionLink href=act(Action::Purge) label="Purge" /><ActionLink href label /> }
        });
        view! {
            <Heading title="Inspect" about="What a URL would get from each replica, and why.">{actions}</Heading>
            <SiteTabs path="/inspect" current=site.clone() />
            <form class="filters wide" method="get" action="/inspect">
                <Hidden name="site" value=site.to_string() />
                <Field label="URL"><input name="url" value=query.url required placeholder="/blog/a, or a whole address" /></Field>
                <button>"Inspect"</button>
            </form>
            {inspection.map(findings)}
        }
        .into_any()
    })
}

fn findings(inspection: Inspection) -> AnyView {
    let Inspection { site, route, tags, withdrawal, last_bust, mut replicas, coverage, url, linked_from } =
        inspection;
    // Its own canonical is no news.
    let linked_from: Vec<_> = linked_from.into_iter().filter(|hit| hit.url != url).collect();
    let all_links = paths::with_query("/search", &[("site", site.as_str()), ("links_to", &url)]);
    let all_links =
        (!linked_from.is_empty()).then(|| view! { <a href=all_links>"Search for all"</a> }).into_any();
    let linking = hit_table(&site, linked_from, "", "No other stored page links to it.");
    let ttl = route
        .ttl_ms
        .map_or("the origin's lifetime".to_owned(), |ttl| format!("ttl {}", format::duration(ttl)));
    let path = if route.path == "*" { "Every other path".to_owned() } else { route.path };
    let tags = if tags.is_empty() { "None".into_any() } else { tag_links(&site, &tags, 100) };
    let tombstone = withdrawal.map_or("None".into_any(), |id| {
        view! { <a href=paths::receipt(&id)>{format!("Withdrawal {id}")}</a> }.into_any()
    });
    let copy =
        replicas.iter_mut().find_map(|outlook| Some(stored_copy(outlook.copy.take()?, &outlook.replica)));
    let held = |outlook: &Outlook| {
        let pages = outlook
            .pages
            .iter()
            .map(|page| PageRow { replicas: vec![outlook.replica.clone()], ..page.clone() });
        pages.collect::<Vec<_>>()
    };
    let pages = page_table(&site, replicas.iter().flat_map(held).collect(), &coverage.answered, true);
    let outlooks = replicas.into_iter().map(outlook).collect();
    let routes = format!("/routes?site={site}");
    view! {
        <Unanswered coverage />
        <section class="panel">
            <dl class="facts">
                <Fact label="Route"><a href=routes>{path}</a>{format!(" · {ttl}")}</Fact>
                <Fact label="Tags">{tags}</Fact>
                <Fact label="Tombstone">{tombstone}</Fact>
            </dl>
        </section>
        <Panel title="A request with no cookie">
            <Table columns=&["Replica", "Would be", "Why", "Key"] rows=outlooks empty=|| "No replica answered." />
        </Panel>
        <Panel title="Stored copies">{pages}</Panel>
        <Panel title="Pages that link to it" aside=all_links>{linking}</Panel>
        <Panel title="Last bust that touched it"><ReceiptTable receipts=Vec::from_iter(last_bust) empty=|| "None is on record." /></Panel>
        {copy}
    }
    .into_any()
}

fn outlook(outlook: Outlook) -> Vec<AnyView> {
    let tone = match outlook.served {
        Served::Hit => Tone::Good,
        Served::Stale => Tone::Warn,
        Served::Miss | Served::Bypass => Tone::Quiet,
        Served::Blocked | Served::Error => Tone::Bad,
    };
    cells![
        view! { <a href="/replicas">{outlook.replica}</a> },
        view! { <Badge tone word=outlook.served.as_str() /> },
        outlook.why,
        view! { <code>{outlook.key}</code> },
    ]
}

fn stored_copy(copy: StoredCopy, replica: &str) -> AnyView {
    let aside = format!("On {replica}{}", if copy.is_whole { "" } else { ", cut short" }).into_any();
    view! {
        <Panel title="Headers and body" aside>
            <pre tabindex="0">{copy.headers.join("\n")}</pre>
            <pre class="wrapped" tabindex="0">{copy.body}</pre>
        </Panel>
    }
    .into_any()
}
