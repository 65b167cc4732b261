use leptos::prelude::*;
use model::{
    Action, Draft, PageRow, PageState, SiteName, StoreContents, StoreQuery, StoreRows, StoreTab, TagRow,
};

use crate::{
    components::{ActionLink, Heading, Refresh, SiteTabs, from_address, page, tag_link, tag_links, url_link},
    paths,
    ui::{Badge, Field, Hidden, Pager, Table, Tabs, Tone, cells, format},
};

#[component]
pub fn StorePage() -> impl IntoView {
    page(from_address::<StoreQuery>(), Refresh::Live, |query, StoreContents { usage, rows }| {
        let site = usage.site;
        let is_searching = query.prefix.is_some() || query.tag.is_some();
        let (shown, next, table) = match rows {
            StoreRows::Tags(tags) => (StoreTab::Tags, tags.next, tag_table(&site, tags.items, is_searching)),
            StoreRows::Pages(pages) => {
                (StoreTab::Pages, pages.next, page_table(&site, pages.items, is_searching))
            }
        };
        let at =
            |cursor| paths::with_query("/store", &StoreQuery { cursor, show: Some(shown), ..query.clone() });
        let (first, next) = (query.cursor.is_some().then(|| at(None)), next.map(Some).map(at));
        let tab = |show, name: &str, count: u64| {
            let query = StoreQuery { site: Some(site.clone()), show: Some(show), ..StoreQuery::default() };
            (format!("{name} · {}", format::count(count)), paths::with_query("/store", &query), show == shown)
        };
        let tabs = vec![tab(StoreTab::Tags, "Tags", usage.tags), tab(StoreTab::Pages, "Pages", usage.pages)];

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
            "This replica holds {} of {site}, in {}.",
            format::counted(usage.pages, "page"),
            format::bytes(usage.bytes)
        );
        let label = if shown == StoreTab::Tags { "Tag starts with" } else { "Path starts with" };
        view! {
            <Heading title about>{action}</Heading>
            <SiteTabs path="/store" current=site.clone() />
            <div class="toolbar">
                <Tabs label="Contents" tabs />
                <form class="filters" method="get" action="/store">
                    <Hidden name="site" value=site.to_string() />
                    <Hidden name="show" value=shown.to_string() />
                    <Hidden name="tag" value=query.tag />
                    <Field label><input name="prefix" value=query.prefix /></Field>
                    <button>"Find"</button>
                </form>
            </div>
            <section class="panel">{table}</section>
            <Pager first next />
        }
        .into_any()
    })
}

fn purge_tag(site: &SiteName, tag: &str) -> String {
    paths::preview(Action::Purge, site, Draft { tags: tag.to_owned(), ..Draft::default() })
}

fn tag_table(site: &SiteName, tags: Vec<TagRow>, is_searching: bool) -> AnyView {
    let row = |TagRow { tag, pages, bytes }| {
        cells![
            tag_link(site, &tag),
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
    view! { <Table columns=&["Tag", "#Pages", "#Size", "Actions"] rows=tags.into_iter().map(row).collect() empty=move || empty /> }.into_any()
}

fn page_table(site: &SiteName, pages: Vec<PageRow>, is_searching: bool) -> AnyView {
    let row = |page: PageRow| {
        let tone = match page.state {
            PageState::Fresh => Tone::Good,
            PageState::Stale => Tone::Warn,
            PageState::Expired => Tone::Quiet,
        };
        let details = [vec![page.status.to_string(), page.host], page.variant].concat().join(" · ");
        let act = |action, label: &'static str| {
            let href = paths::preview(action, site, Draft { urls: page.url.clone(), ..Draft::default() });
            view! { <ActionLink href label name=format!("{label} {}", page.url) class="small" /> }
        };
        cells![
            view! { {url_link(site, &page.url)}<span class="reason">{details}</span> },
            view! { <Badge tone word=page.state.as_str() /> },
            tag_links(site, &page.tags, 4),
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
    view! { <Table columns=&["Page", "State", "Tags", "#Age", "#Size", "#Hits", "Actions"] rows empty /> }
        .into_any()
}
