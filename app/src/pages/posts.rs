use leptos::prelude::*;
use model::{Action, Draft, Post, Posts, PostsQuery};

use crate::{
    components::{
        ActionLink, Heading, ReceiptTable, SiteTabs, When, from_address, page, pager, tag_links, url_links,
    },
    paths,
    ui::{Badge, Field, Hidden, Panel, Table, Tone, cells},
};

#[component]
pub fn PostsPage() -> impl IntoView {
    page(from_address::<PostsQuery>(), |query, Posts { site, posts, withdrawals }| {
        let at = |cursor, limit| paths::with_query("/posts", &PostsQuery { cursor, limit, ..query.clone() });
        let pager = pager(query.cursor.clone(), query.limit, posts.next, at);
        let empty = match query.search {
            Some(_) => "No post matches.",
            None => "No post is registered. Have your CMS call PUT /api/v1/posts/{id}, or withdraw by URL.",
        };
        let in_force = (!withdrawals.items.is_empty()).then(|| {
            let name = if withdrawals.next.is_some() { "The latest only: see all withdrawals" } else { "All withdrawals" };
            let aside = view! { <a href="/busts?kind=withdrawal">{name}</a> }.into_any();
            view! { <Panel title="Withdrawals in force" aside><ReceiptTable receipts=withdrawals.items empty=|| () /></Panel> }
        });
        let withdraw_url = paths::preview(Action::Withdraw, &site, Draft::default());
        view! {
            <Heading title="Posts" about="Withdrawing a post blocks each of its URLs, and purges the pages that list it.">
                <ActionLink href=withdraw_url label="Withdraw a URL" />
            </Heading>
            <SiteTabs path="/posts" current=site.clone() />
            <form class="filters" method="get" action="/posts">
                <Hidden name="site" value=site.to_string() />
                <Field label="Title or id"><input name="search" value=query.search /></Field>
                <button>"Find"</button>
            </form>
            <section class="panel">
                <Table
                    columns=&["Post", "State", "URLs", "Tags", "Saved", "Actions"]
                    rows=posts.items.into_iter().map(row).collect()
                    empty=move || empty
                />
            </section>
            {pager}
            {in_force}
        }
        .into_any()
    })
}

fn row(post: Post) -> Vec<AnyView> {
    let Post { id, site, title, urls, tags, updated_at, withdrawal } = post;
    let (state, label, href) = match withdrawal {
        Some(withdrawal) => (
            view! { <a class="plain" href=paths::receipt(&withdrawal)><Badge tone=Tone::Bad word="withdrawn" /></a> }.into_any(),
            "Restore",
            paths::restore(&site, &withdrawal),
        ),
        None => (
            view! { <Badge tone=Tone::Good word="published" /> }.into_any(),
            "Withdraw",
            paths::preview(Action::Withdraw, &site, Draft { post: Some(id.clone()), ..Draft::default() }),
        ),
    };
    let name = format!("{label} {title}");
    cells![
        view! { <strong>{title}</strong><span class="reason">{id}</span> },
        state,
        url_links(&site, &urls, 3),
        tag_links(&site, &tags, 3),
        view! { <When at=updated_at /> },
        view! { <ActionLink href label name class="small" /> },
    ]
}
