use leptos::prelude::*;
use model::{
    Action, Draft, Merged, PageRow, PageState, SiteName, StoreContents, StoreQuery, StoreRows, StoreTab,
    TagOrder, TagRow,
};

use crate::{
    components::{
        ActionLink, Heading, SiteTabs, Unanswered, from_address, page, pager, tag_link, tag_links, url_link,
    },
    paths,
    ui::{Badge, Field, Hidden, Select, Table, Tabs, Tone, cells, format, words},
};

#[component]
pub fn StorePage() -> impl IntoView {
    page(from_address::<StoreQuery>(), |query, StoreContents { usage, rows }| {
        let site = usage.site;
        let is_searching =
            query.prefix.is_some() || query.tag.is_some() || query.show == Some(StoreTab::Stuck);
        let (shown, next, coverage, table) = match rows {
            StoreRows::Tags(Merged { items, next, coverage }) => {
                let table = tag_table(&site, items, &coverage.answered, is_searching);
                (StoreTab::Tags, next, coverage, table)
            }
            StoreRows::Pages(Merged { items, next, coverage }) => {
                let table = page_table(&site, items, &coverage.answered, is_searching);
                (StoreTab::Pages, next, coverage, table)
            }
        };
        let shown = if query.show == Some(StoreTab::Stuck) { StoreTab::Stuck } else { shown };
        let at = |cursor, limit| {
            paths::with_query("/store", &StoreQuery { cursor, limit, show: Some(shown), ..query.clone() })
        };
        let pager = pager(query.cursor.clone(), query.limit, next, at);
        let tab = |show, name: String| {
            let query = StoreQuery { site: Some(site.clone()), show: Some(show), ..StoreQuery::default() };
            (name, paths::with_query("/store", &query), show == shown)
        };
        let tabs = vec![
            tab(StoreTab::Tags, format!("Tags · {}", format::count(usage.tags))),
            tab(StoreTab::Pages, format!("Pages · {}", format::count(usage.pages))),
            tab(StoreTab::Stuck, "Stuck stale".to_owned()),
        ];
        let sort = (shown == StoreTab::Tags).then(|| {
            view! { <Field label="Sort by"><Select name="sort" options=words(TagOrder::ALL) chosen=query.sort.map(|sort| sort.to_string()) /></Field> }
        });

        let (title, action) = match &query.tag {
            Some(tag) => (
                format!("Pages tagged {tag}"),
                view! { <ActionLink href=purge_tag(&site, tag) label="Purge this tag" /> },
            ),
            None => {
                let href = paths::preview(Action::Flush, &site, Draft::default());
                ("Store".to_owned(), view! { <ActionLink href label="Flush" /> })
            }
        };
        let about = format!(
            "{} holds {} of {site}, in {}.",
            if coverage.answered.len() > 1 { "The fullest replica" } else { "The store" },
            format::counted(usage.pages, "page"),
            format::bytes(usage.bytes)
        );
        let label = if shown == StoreTab::Tags { "Tag starts with" } else { "Path starts with" };
        let list = paths::preview(Action::Purge, &site, Draft::default());
        view! {
            <Heading title about>{action}<ActionLink href=list label="Purge a list" /></Heading>
            <SiteTabs path="/store" current=site.clone() />
            <Unanswered coverage />
            <div class="toolbar">
                <Tabs label="Contents" tabs />
                <form class="filters" method="get" action="/store">
                    <Hidden name="site" value=site.to_string() />
                    <Hidden name="show" value=shown.to_string() />
                    <Hidden name="tag" value=query.tag />
                    <Field label><input name="prefix" value=query.prefix /></Field>
                    {sort}
                    <button>"Find"</button>
                </form>
            </div>
            <section class="panel">{table}</section>
            {pager}
        }
        .into_any()
    })
}

fn purge_tag(site: &SiteName, tag: &str) -> String {
    paths::preview(Action::Purge, site, Draft::of_tag(tag))
}

/// Names the replicas only where they differ.
fn holders(is_even: bool, each: impl Iterator<Item = String>, fleet: &[String]) -> AnyView {
    let text = match fleet {
        [only] => only.clone(),
        _ if is_even => format!("all {}", fleet.len()),
        _ => each.collect::<Vec<_>>().join(", "),
    };
    view! { <a class="plain" href="/replicas">{text}</a> }.into_any()
}

fn tag_table(site: &SiteName, tags: Vec<TagRow>, fleet: &[String], is_searching: bool) -> AnyView {
    let row = |TagRow { tag, pages, bytes, replicas }| {
        let is_even = replicas.len() == fleet.len() && replicas.iter().all(|(_, own)| *own == pages);
        cells![
            tag_link(site, &tag),
            holders(
                is_even,
                replicas.iter().map(|(name, pages)| format!("{name}: {}", format::count(*pages))),
                fleet
            ),
            format::count(pages),
            format::bytes(bytes),
            view! { <ActionLink href=purge_tag(site, &tag) label="Purge" name=format!("Purge {tag}") class="small" /> },
        ]
    };
    let empty = if is_searching {
        "No tag starts with this."
    } else {
        "No stored page has a tag. Send a Surrogate-Key or Cache-Tag header, or give a route tags."
    };
    view! { <Table columns=&["Tag", "Replicas", "#Pages", "#Size", "Actions"] rows=tags.into_iter().map(row).collect() empty=move || empty /> }.into_any()
}

pub(super) fn page_table(
    site: &SiteName,
    pages: Vec<PageRow>,
    fleet: &[String],
    is_searching: bool,
) -> AnyView {
    let row = |page: PageRow| {
        let tone = match page.state {
            PageState::Fresh => Tone::Good,
            PageState::Stale => Tone::Warn,
            PageState::Expired => Tone::Quiet,
        };
        let details = [vec![page.status.to_string(), page.host], page.variant].concat().join(" · ");
        let error = page.last_error.map(|error| format!("Last refresh: {error}"));
        let act = |action, label: &'static str| {
            let href = paths::preview(action, site, Draft::of_url(&page.url));
            view! { <ActionLink href label name=format!("{label} {}", page.url) class="small" /> }
        };
        cells![
            view! { {url_link(site, &page.url)}<span class="reason">{details}</span><span class="reason bad">{error}</span> },
            view! { <Badge tone word=page.state.as_str() /> },
            tag_links(site, &page.tags, 4),
            holders(page.replicas.len() == fleet.len(), page.replicas.into_iter(), fleet),
            format!("{} of {}", format::seconds(page.age_seconds), format::seconds(page.ttl_seconds)),
            format::bytes(page.bytes),
            format::count(page.hits),
            view! { <span class="buttons">{act(Action::Purge, "Purge")}{act(Action::Withdraw, "Withdraw")}</span> },
        ]
    };
    let empty = move || {
        if is_searching {
            "No stored page matches.".into_any()
        } else {
            view! { "Nothing is stored. "<a href="/routes">"See why answers were not stored."</a> }.into_any()
        }
    };
    let rows = pages.into_iter().map(row).collect();
    view! { <Table columns=&["Page", "State", "Tags", "Replicas", "#Age", "#Size", "#Hits", "Actions"] rows empty /> }
        .into_any()
}
