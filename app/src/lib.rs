//! The console. It is rendered on the server, and hydrated in the browser where scripts run.
//!
//! Pages read through the [`Port`]. Every action is a plain form that the server handles, so all of
//! them work without scripts.

#![recursion_limit = "256"]

#[cfg(feature = "ssr")]
pub mod charts;
mod components;
#[cfg(feature = "ssr")]
pub mod documents;
mod live;
mod pages;
pub mod paths;
mod port;
mod ui;

use leptos::prelude::*;
use leptos_meta::{Title, provide_meta_context};
use leptos_router::{
    SsrMode,
    components::{FlatRoutes, Route, Router},
    path,
};

pub use port::Port;

use crate::{
    components::{CommandStatus, Navigation},
    live::Live,
    pages::*,
};

#[component]
pub fn App() -> impl IntoView {
    provide_meta_context();
    Live::provide();
    // Rendered whole before it is sent, so that a page needs no script to appear.
    const WHOLE: SsrMode = SsrMode::Async;
    let (_, set_is_routing) = signal(false);
    view! {
        <Title formatter=|page| format!("{page} · Purgeboard") />
        <Router set_is_routing>
            <a class="skip" href="#main">"Skip to the page"</a>
            <Navigation />
            <Main>
                <FlatRoutes fallback=|| "There is no such page." transition=true>
                    <Route path=path!("/") view=OverviewPage ssr=WHOLE />
                    <Route path=path!("/busts") view=BustsPage ssr=WHOLE />
                    <Route path=path!("/busts/:id") view=ReceiptPage ssr=WHOLE />
                    <Route path=path!("/purge") view=ComposePage ssr=WHOLE />
                    <Route path=path!("/store") view=StorePage ssr=WHOLE />
                    <Route path=path!("/inspect") view=InspectPage ssr=WHOLE />
                    <Route path=path!("/search") view=SearchPage ssr=WHOLE />
                    <Route path=path!("/incidents/:id") view=IncidentPage ssr=WHOLE />
                    <Route path=path!("/routes") view=RoutesPage ssr=WHOLE />
                    <Route path=path!("/posts") view=PostsPage ssr=WHOLE />
                    <Route path=path!("/outages") view=OutagesPage ssr=WHOLE />
                    <Route path=path!("/snapshots") view=SnapshotsPage ssr=WHOLE />
                    <Route path=path!("/sitemaps") view=SitemapsPage ssr=WHOLE />
                    <Route path=path!("/replicas") view=ReplicasPage ssr=WHOLE />
                    <Route path=path!("/access") view=AccessPage ssr=WHOLE />
                    <Route path=path!("/account") view=AccountPage ssr=WHOLE />
                </FlatRoutes>
            </Main>
        </Router>
    }
}

/// Where scripts run, every form inside is sent without leaving the page.
#[component]
fn Main(children: Children) -> impl IntoView {
    let (live, navigate) = (expect_context::<Live>(), leptos_router::hooks::use_navigate());
    let navigate = std::rc::Rc::new(move |page: &str| navigate(page, Default::default()));
    let submit = move |event| {
        live.submit(&event, navigate.clone());
    };
    view! { <main id="main" on:submit=submit>{children()}<CommandStatus /></main> }
}

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    hydrate_body(App);
}
