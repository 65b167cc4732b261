//! What every page shares: reading its view, and keeping it current.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use leptos_meta::Title;
use leptos_router::hooks::use_location;
use model::{Answer, Code, Problem, Query, Reading, Time, View};
use serde::de::DeserializeOwned;

use super::{Refusal, bar::Bar};
use crate::{
    live::{Link, Live, Stage},
    paths, port,
};

/// Between two reads of one view.
const PAUSE: Duration = Duration::from_millis(250);
/// For views that change with no event.
const STALE_AFTER_MS: i64 = 1_900;

pub fn unreadable_address(error: impl std::fmt::Display) -> Problem {
    Code::InvalidRequest
        .because(format!("The address cannot be read: {error}."), "Start again from the menu.")
}

/// A view's query, read from the address.
pub fn from_address<T: DeserializeOwned + PartialEq + Send + Sync + 'static>() -> Memo<Result<T, Problem>> {
    let search = use_location().search;
    Memo::new(move |_| {
        serde_html_form::from_str(search.read().trim_start_matches('?')).map_err(unreadable_address)
    })
}

pub fn page<V: View>(query: Memo<Result<V, Problem>>, render: fn(V, V::Data) -> AnyView) -> AnyView {
    let asked = Signal::derive(move || query.get().map(Into::into));
    let render = move |reading: Reading| {
        let query = V::of(reading.query)?;
        Some(render(query, V::data(reading.answer)?))
    };
    follow(asked, Callback::new(render))
}

/// Its state dies with the page, so an answer that comes after the reader has left installs nothing.
#[derive(Clone, Copy)]
struct Reader {
    query: Signal<Result<Query, Problem>>,
    reading: Resource<Result<Reading, Problem>>,
    /// Why the data on the page could not be renewed.
    trouble: RwSignal<Option<Problem>>,
    is_busy: StoredValue<bool>,
    is_wanted_again: StoredValue<bool>,
}

fn will_pass(problem: &Problem) -> bool {
    matches!(problem.code, Code::Unavailable | Code::Throttled)
}

impl Reader {
    fn hear(self, live: Live) {
        let (news, now) = (live.news.get(), live.now.get_untracked());
        let is_behind = live.pending.with_untracked(|pending| {
            pending.as_ref().is_some_and(|pending| matches!(pending.stage, Stage::Accepted(_)))
        });
        let is_old =
            |read_at: Time| now.is_some_and(|now| (now - read_at).num_milliseconds() >= STALE_AFTER_MS);
        let is_due = |shown: &Option<Result<Reading, Problem>>| match shown {
            Some(Ok(Reading { query, answer, frame })) => {
                is_behind
                    || self.trouble.read_untracked().is_some()
                    || query.topics().iter().any(|topic| news.changed.contains(topic))
                    || (answer.moves_with_time() && is_old(frame.now) && !document().hidden())
            }
            Some(Err(problem)) => will_pass(problem),
            None => false,
        };
        if self.reading.with_untracked(is_due) {
            self.read_again();
        }
    }

    fn read_again(self) {
        let Some(Ok(asked)) = self.query.try_get_untracked() else { return };
        if self.is_busy.try_update_value(|is_busy| std::mem::replace(is_busy, true)) != Some(false) {
            self.is_wanted_again.try_set_value(true);
            return;
        }
        let held = self.reading.with_untracked(|shown| {
            held_still(asked.clone(), shown.as_ref().and_then(|shown| shown.as_ref().ok()))
        });
        spawn_local(async move {
            let answer = port::read(held).await;
            if self.query.try_get_untracked() == Some(Ok(asked)) {
                self.install(answer);
            }
            let resume = move || {
                self.is_busy.try_set_value(false);
                if self.is_wanted_again.try_update_value(std::mem::take) == Some(true) {
                    self.read_again();
                }
            };
            set_timeout(resume, PAUSE);
        });
    }

    /// What is on the page stays there through a failure that will pass.
    fn install(self, answer: Result<Reading, Problem>) {
        let has_data = self.reading.with_untracked(|shown| matches!(shown, Some(Ok(_))));
        match answer {
            Err(problem) if has_data && will_pass(&problem) => self.trouble.set(Some(problem)),
            // The store's rows change places, and a link must not become another under the pointer.
            Ok(Reading { answer: Answer::Store(_), .. }) if has_data && points_at_a_row() => {}
            answer => self.reading.set(Some(answer)),
        }
    }
}

/// Once the reader has scrolled, the list of busts keeps its top row.
fn held_still(query: Query, shown: Option<&Reading>) -> Query {
    match (query, shown) {
        (
            Query::Busts(window),
            Some(Reading { query: Query::Busts(last), answer: Answer::Busts(busts), .. }),
        ) if last.filter == window.filter && window_is_scrolled() => {
            model::BustsWindow { top: busts.receipts.items.first().map(|top| top.seq), ..window }.into()
        }
        (query, _) => query,
    }
}

fn points_at_a_row() -> bool {
    document().query_selector("tbody a:hover").is_ok_and(|link| link.is_some())
}

fn window_is_scrolled() -> bool {
    window().scroll_y().is_ok_and(|y| y > 0.0)
}

/// Lets a part of a page ask for a new reading.
#[derive(Clone, Copy)]
pub struct ReadAgain(pub Callback<()>);

/// Not generic, so that the browser gets one copy of it.
fn follow(query: Signal<Result<Query, Problem>>, render: Callback<Reading, Option<AnyView>>) -> AnyView {
    let live: Live = expect_context();
    let reading = Resource::new(move || query.get(), |query| async move { port::read(query?).await });
    let reader = Reader {
        query,
        reading,
        trouble: RwSignal::default(),
        is_busy: StoredValue::default(),
        is_wanted_again: StoredValue::default(),
    };
    provide_context(ReadAgain(Callback::new(move |()| reader.read_again())));
    provide_context(crate::ui::Expanded::default());

    Effect::new(move || reader.hear(live));
    Effect::new(move || {
        reading.with(|shown| match shown {
            Some(Ok(reading)) => {
                reader.trouble.set(None);
                live.shown(Some(reading.frame.clone()));
            }
            Some(Err(problem)) if problem.code == Code::Unauthenticated => live.link.set(Link::Failed),
            Some(Err(problem)) => {
                reader.trouble.set(Some(problem.clone()).filter(will_pass));
                live.shown(None);
            }
            None => {}
        });
    });

    let show = move |reading: Result<Reading, Problem>| match reading {
        Ok(reading) => {
            provide_context(reading.frame.clone());
            view! { <Bar caller=Some(reading.frame.caller.clone()) trouble=reader.trouble />{render.run(reading)} }.into_any()
        }
        Err(problem) => {
            let action = if problem.code == Code::Unauthenticated {
                view! { <a class="button primary" href=paths::SIGN_IN rel="external">"Sign in"</a> }
                    .into_any()
            } else {
                // Without scripts, the link loads the page again.
                let retry = move |click: leptos::ev::MouseEvent| {
                    click.prevent_default();
                    reader.read_again();
                };
                view! { <a class="button" href="" rel="external" on:click=retry>"Try again"</a> }.into_any()
            };
            view! {
                <Bar caller=None trouble=reader.trouble />
                <Heading title="This page cannot be shown">{action}</Heading>
                <Refusal problem />
            }
            .into_any()
        }
    };
    view! { <Transition>{move || reading.get().map(show)}</Transition> }.into_any()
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
