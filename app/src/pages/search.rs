use leptos::prelude::*;
use model::{Action, Draft, SearchHit, SearchQuery, SearchResults, SiteName};

use crate::{
    components::{ActionLink, Heading, SiteTabs, Unanswered, frame, from_address, page, pager, url_link},
    paths,
    ui::{Field, Hidden, Panel, Table, cells, format},
};

/// More would not fit into the address of a preview.
const URLS_IN_ONE_ACTION: usize = 200;

#[component]
pub fn SearchPage() -> impl IntoView {
    page(from_address::<SearchQuery>(), |query, results| {
        let site = query.site.clone().or_else(|| frame().sites.into_iter().next()).unwrap_or_default();
        let found = results.map(|results| found(&site, &query, results));
        view! {
            <Heading title="Search" about="The stored pages that have some words, or that link to a URL." />
            <SiteTabs path="/search" current=site.clone() />
            <form class="filters wide" method="get" action="/search">
                <Hidden name="site" value=site.to_string() />
                <Field label="Text"><input name="text" value=query.text maxlength="500" placeholder="A name, or words in a row" /></Field>
                <Field label="Links to"><input name="links_to" value=query.links_to placeholder="/blog/a" /></Field>
                <button>"Search"</button>
            </form>
            {found}
        }
        .into_any()
    })
}

fn found(site: &SiteName, query: &SearchQuery, results: SearchResults) -> AnyView {
    let SearchResults { items, next, searched, stored, coverage } = results;
    let listed = Draft::default().and_urls(items.iter().map(|hit| &hit.url));
    let all = |action, label| view! { <ActionLink href=paths::preview(action, site, listed.clone()) label class="small" /> };
    let aside = (1..=URLS_IN_ONE_ACTION).contains(&items.len());
    let aside = aside.then(|| view! { <div class="buttons">{all(Action::Purge, "Purge these")}{all(Action::Withdraw, "Withdraw these")}</div> });
    let (title, is_done) = (format::counted(items.len(), "page"), next.is_none());
    let progress = match is_done {
        true => format!(
            "Searched all {}. Personal variants are left out.",
            format::counted(stored, "stored page")
        ),
        false => format!(
            "Searched {} of {} so far.",
            format::count(searched),
            format::counted(stored, "stored page")
        ),
    };
    let at = |cursor, limit| paths::with_query("/search", &SearchQuery { cursor, limit, ..query.clone() });
    let pager = pager(query.cursor.clone(), query.limit, next, at);
    let empty = if is_done { "No stored page matches." } else { "None so far." };
    let table = hit_table(site, items, query.text.as_deref().unwrap_or_default(), empty);
    view! {
        <Unanswered coverage />
        <Panel title aside=aside.into_any()>{table}<p class="foot">{progress}</p></Panel>
        {pager}
    }
    .into_any()
}

/// The search also takes other spellings, which stay unmarked.
fn marked(excerpt: &str, sought: &str) -> AnyView {
    let sought = sought.trim().to_ascii_lowercase();
    let Some(start) = excerpt.to_ascii_lowercase().find(&sought) else {
        return excerpt.to_owned().into_any();
    };
    let end = start + sought.len();
    let [before, found, after] =
        [&excerpt[..start], &excerpt[start..end], &excerpt[end..]].map(str::to_owned);
    view! { {before}<mark>{found}</mark>{after} }.into_any()
}

pub fn hit_table(site: &SiteName, hits: Vec<SearchHit>, sought: &str, empty: &'static str) -> AnyView {
    let row = |hit: SearchHit| {
        let act = |action, label| {
            let href = paths::preview(action, site, Draft::of_url(&hit.url));
            view! { <ActionLink href label name=format!("{label} {}", hit.url) class="small" /> }
        };
        cells![
            view! { {url_link(site, &hit.url)}<span class="reason">{hit.title.clone()}</span> },
            hit.excerpt.as_ref().map_or_else(|| "A link".into_any(), |excerpt| marked(excerpt, sought)),
            hit.replicas.join(", "),
            view! { <div class="buttons">{act(Action::Purge, "Purge")}{act(Action::Withdraw, "Withdraw")}</div> },
        ]
    };
    let rows = hits.into_iter().map(row).collect();
    view! { <Table columns=&["Page", "Has", "Stored on", "Actions"] rows empty=move || empty /> }.into_any()
}
