//! Above each page: whether it is live, who else is here, and what became of the last command.

use leptos::prelude::*;
use model::{Caller, Problem};

use crate::{
    live::{Link, Live, Pending, Stage},
    paths,
    ui::{Badge, Notice, Tone},
};

#[component]
pub fn Bar(caller: Option<Caller>, trouble: RwSignal<Option<Problem>>) -> impl IntoView {
    let live: Live = expect_context();
    let state = move || {
        let (tone, word) = match live.link.get() {
            Link::None => return None,
            Link::Failed => (Tone::Bad, "failed"),
            Link::Live if trouble.read().is_none() => (Tone::Good, "live"),
            Link::Live | Link::Joining => (Tone::Warn, "joining"),
        };
        Some(view! { <Badge tone word /> })
    };
    let present = move || {
        let names = live.present.get();
        (!names.is_empty() && live.link.get() == Link::Live)
            .then(|| view! { <span class="present">{format!("Also here: {}", names.join(", "))}</span> })
    };
    let has_data = caller.is_some();
    let stall = move || {
        match (live.link.get(), trouble.get()) {
        _ if !has_data => None,
        (Link::Failed, _) => Some(
            view! {
                <Notice tone=Tone::Bad>
                    <strong>"Your access has ended."</strong>" This page no longer updates. "
                    <a href=paths::SIGN_IN rel="external">"Sign in again."</a>
                </Notice>
            }
            .into_any(),
        ),
        (_, Some(problem)) => Some(view! { <Notice tone=Tone::Warn><strong>"This page is not current. "</strong>{problem.detail}</Notice> }.into_any()),
        (_, None) => None,
    }
    };
    view! {
        <div class="bar">{present}<span role="status">{state}</span>{caller.map(account)}</div>
        {stall}
    }
}

fn account(caller: Caller) -> AnyView {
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

/// It stays in sight across pages, until the command's effect is shown.
#[component]
pub fn CommandStatus() -> impl IntoView {
    let live: Live = expect_context();
    let show = move |Pending { label, stage }| {
        let is_over = matches!(stage, Stage::Refused(_) | Stage::Unknown);
        let (tone, word, rest) = match stage {
            Stage::Sending | Stage::Accepted(_) => (Tone::Info, "pending", String::new()),
            Stage::Held => (
                Tone::Warn,
                "pending",
                "No answer has come. It is being sent again, and cannot act twice.".to_owned(),
            ),
            Stage::Refused(problem) => (Tone::Bad, "refused", problem.to_string()),
            Stage::Unknown => (
                Tone::Warn,
                "unknown",
                "It may or may not be recorded. Look before you repeat it.".to_owned(),
            ),
        };
        view! {
            <Notice tone>
                <strong>{format!("{label}: {word}. ")}</strong>{rest}" "
                <button class="small" hidden=!is_over on:click=move |_| live.pending.set(None)>"Dismiss"</button>
            </Notice>
        }
    };
    view! { <div class="command">{move || live.pending.get().map(show)}</div> }
}
