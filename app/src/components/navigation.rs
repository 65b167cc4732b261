use leptos::prelude::*;
use leptos_router::components::A;

const PAGES: [(&str, &str); 12] = [
    ("/", "Overview"),
    ("/busts", "Busts"),
    ("/posts", "Posts"),
    ("/store", "Store"),
    ("/search", "Search"),
    ("/inspect", "Inspect"),
    ("/routes", "Routes"),
    ("/outages", "Outages"),
    ("/snapshots", "Snapshots"),
    ("/sitemaps", "Sitemaps"),
    ("/replicas", "Replicas"),
    ("/access", "Access"),
];

#[component]
pub fn Brand() -> impl IntoView {
    view! {
        <span class="brand">
            <svg viewBox="0 0 16 16" aria-hidden="true"><path d="M2 3h12M2 8h7M2 13h3M9.5 12.5l2 2 3.5-4.5" /></svg>
            "Purgeboard"
        </span>
    }
}

#[component]
pub fn Navigation() -> impl IntoView {
    let link =
        |(href, name): (&'static str, &'static str)| view! { <A href=href exact=href == "/">{name}</A> };
    view! {
        <header class="side">
            <Brand />
            <nav aria-label="Console">{PAGES.into_iter().map(link).collect_view()}</nav>
        </header>
    }
}
