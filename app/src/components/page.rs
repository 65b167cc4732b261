//! What every page shares: reading its view, keeping it current, and the bar above it.

use std::time::Duration;

use leptos::prelude::*;
use leptos_meta::Title;
use leptos_router::hooks::use_location;
use model::{Code, Frame, Problem, Reading, View};
use serde::de::DeserializeOwned;

use super::Refusal;
use crate::{
    paths, port,
    ui::{Badge, Tone},
};

const REFRESH_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    Live,
    /// For pages that are mostly a form.
    Never,
}

/// A view's query, read from the address.
pub fn from_address<V: View + DeserializeOwned>() -> Memo<Result<V, Problem>> {
    let search = use_location().search;
    Memo::new(move |_| {
        serde_html_form::from_str(search.read().trim_start_matches('?')).map_err(|error| {
            Code::InvalidRequest
                .because(format!("The address cannot be read: {error}."), "Start again from the menu.")
        })
    })
}

pub fn page<V: View>(
    query: Memo<Result<V, Problem>>,
    refresh: Refresh,
    render: fn(V, V::Data) -> AnyView,
) -> AnyView {
    let asked = Signal::derive(move || query.get().map(Into::into));
    let render = move |reading: Reading| {
        let query = V::of(reading.query)?;
        Some(render(query, V::data(reading.answer)?))
    };
    live(asked, refresh, Callback::new(render))
}

/// Not generic, so that the browser gets one copy of it.
fn live(
    query: Signal<Result<model::Query, Problem>>,
    refresh: Refresh,
    render: Callback<Reading, Option<AnyView>>,
) -> AnyView {
    let reading = Resource::new(move || query.get(), |query| async move { port::read(query?).await });
    let is_live = RwSignal::new(false);
    let is_joining = RwSignal::new(false);
    let is_reading = StoredValue::new(false);

    let read_again = move || {
        let Some(Ok(asked)) = query.try_get_untracked() else { return };
        let is_final = |problem: &Problem| problem.code != Code::Unavailable;
        let shown = reading.try_get_untracked().flatten();
        if shown.as_ref().is_none_or(|shown| shown.as_ref().is_err_and(is_final))
            || is_reading.try_get_value() != Some(false)
            || document().hidden()
        {
            return;
        }
        is_reading.set_value(true);
        leptos::task::spawn_local(async move {
            let answer = port::read(asked.clone()).await;
            is_reading.try_set_value(false);
            if query.try_get_untracked() != Some(Ok(asked)) {
                return;
            }
            // What is on the page stays there through a failure that will pass.
            let keeps_old = answer.as_ref().is_err_and(|problem| !is_final(problem));
            is_joining.try_set(keeps_old);
            if !keeps_old {
                reading.try_set(Some(answer));
            }
        });
    };
    Effect::new(move || {
        if refresh == Refresh::Live
            && let Ok(timer) = set_interval_with_handle(read_again, REFRESH_INTERVAL)
        {
            is_live.set(true);
            on_cleanup(move || timer.clear());
        }
    });

    let status = move || match (is_live.get(), is_joining.get()) {
        (false, _) => None,
        (true, false) => Some(view! { <Badge tone=Tone::Good word="live" /> }),
        (true, true) => Some(view! { <Badge tone=Tone::Warn word="joining" /> }),
    };
    let show = move |reading: Result<Reading, Problem>| match reading {
        Ok(reading) => {
            provide_context(reading.frame.clone());
            let account = account(&reading.frame);
            view! { <div class="bar"><span role="status">{status}</span>{account}</div> {render.run(reading)} }.into_any()
        }
        Err(problem) => failed(problem),
    };
    view! { <Transition>{move || reading.get().map(show)}</Transition> }.into_any()
}

fn account(frame: &Frame) -> AnyView {
    let Frame { caller, .. } = frame;
    let who = format!("{} · {}", caller.actor, caller.role);
    if !caller.is_operator() {
        return view! { <span>{who}</span> }.into_any();
    }
    view! {
        <a href="/account">{who}</a>
        <form method="post" action=paths::SIGN_OUT><button class="small">"Sign out"</button></form>
    }
    .into_any()
}

fn failed(problem: Problem) -> AnyView {
    let sign_in = (problem.code == Code::Unauthenticated)
        .then(|| view! { <a class="button primary" href=paths::SIGN_IN rel="external">"Sign in"</a> });
    view! {
        <div class="bar"></div>
        <Heading title="This page cannot be shown">{sign_in}</Heading>
        <Refusal problem />
    }
    .into_any()
}

#[component]
pub fn Heading(
    #[prop(into)] title: String,
    #[prop(optional, into)] about: Option<String>,
    /// The page's actions.
    #[prop(optional)]
    children: Option<Children>,
) -> impl IntoView {
    // The server writes the document's title unescaped, and the browser sets it as plain text.
    let tab_title = title.replace('<', "‹");
    view! {
        <Title text=tab_title />
        <header class="heading">
            <div><h1>{title}</h1>{about.map(|about| view! { <p>{about}</p> })}</div>
            <div class="buttons">{children.map(|children| children())}</div>
        </header>
    }
}
