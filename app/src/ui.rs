//! Pieces that know nothing about caches.

pub mod format;

use leptos::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Info,
    Quiet,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Info => "info",
            Self::Quiet => "quiet",
        }
    }
}

/// A state: always a colour and a word.
#[component]
pub fn Badge(tone: Tone, #[prop(into)] word: String) -> impl IntoView {
    view! { <span class=format!("badge {}", tone.class())>{word}</span> }
}

#[component]
pub fn Notice(tone: Tone, children: Children) -> impl IntoView {
    let role = if tone == Tone::Bad { "alert" } else { "status" };
    view! { <div class=format!("notice {}", tone.class()) role=role>{children()}</div> }
}

#[component]
pub fn Panel(
    #[prop(into)] title: String,
    /// A few words, or a link, on the right of the title.
    #[prop(optional)]
    aside: Option<AnyView>,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="panel">
            <header><h2>{title}</h2><div class="aside">{aside}</div></header>
            {children()}
        </section>
    }
}

/// A table of `rows`, or `empty` if there are none. A column whose name starts with `#` holds numbers.
#[component]
pub fn Table(
    columns: &'static [&'static str],
    rows: Vec<Vec<AnyView>>,
    #[prop(into)] empty: ViewFn,
) -> impl IntoView {
    if rows.is_empty() {
        return view! { <p class="empty">{empty.run()}</p> }.into_any();
    }
    let describe = |column: &&'static str| match column.strip_prefix('#') {
        Some(name) => (name, "number"),
        None if *column == "Actions" => (*column, "actions"),
        None => (*column, "text"),
    };
    let row = |cells: Vec<AnyView>| {
        let cell = |(cell, (name, class))| view! { <td class=class data-label=name>{cell}</td> };
        view! { <tr>{cells.into_iter().zip(columns.iter().map(describe)).map(cell).collect_view()}</tr> }
    };
    let heading = |(name, class)| view! { <th scope="col" class=class><span>{name}</span></th> };
    view! {
        <table>
            <thead><tr>{columns.iter().map(describe).map(heading).collect_view()}</tr></thead>
            <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}

/// The cells of one row of a [`Table`].
macro_rules! cells {
    ($($cell:expr),+ $(,)?) => { vec![$(leptos::prelude::IntoAny::into_any($cell)),+] };
}
pub(crate) use cells;

#[component]
pub fn Stat(label: &'static str, value: String, #[prop(into)] note: String) -> impl IntoView {
    view! { <div class="stat"><dt>{label}</dt><dd><strong>{value}</strong><span>{note}</span></dd></div> }
}

/// One line of a `<dl class="facts">`.
#[component]
pub fn Fact(label: &'static str, children: Children) -> impl IntoView {
    view! { <div><dt>{label}</dt><dd>{children()}</dd></div> }
}

#[component]
pub fn Field(label: &'static str, #[prop(optional)] hint: &'static str, children: Children) -> impl IntoView {
    view! {
        <label class="field">
            <span>{label}</span>
            {children()}
            {(!hint.is_empty()).then(|| view! { <small>{hint}</small> })}
        </label>
    }
}

#[component]
pub fn TextArea(name: &'static str, text: String) -> impl IntoView {
    // Leptos writes a textarea's children without escaping them.
    let escaped = html_escape::encode_text(&text).into_owned();
    view! { <textarea name=name rows="2" spellcheck="false" inner_html=escaped></textarea> }
}

/// `blank` names an option that stands for no choice.
#[component]
pub fn Select(
    name: &'static str,
    options: Vec<String>,
    chosen: Option<String>,
    #[prop(optional)] blank: Option<&'static str>,
) -> impl IntoView {
    let option = |word: String| {
        let selected = chosen.as_ref() == Some(&word);
        view! { <option value=word.clone() selected=selected>{word.clone()}</option> }
    };
    view! {
        <select name=name>
            {blank.map(|blank| view! { <option value="">{blank}</option> })}
            {options.into_iter().map(option).collect_view()}
        </select>
    }
}

#[component]
pub fn Hidden(name: &'static str, #[prop(into)] value: Option<String>) -> impl IntoView {
    value.map(|value| view! { <input type="hidden" name=name value=value /> })
}

/// Links of which one is current: name, address, and whether it is.
#[component]
pub fn Tabs(label: &'static str, tabs: Vec<(String, String, bool)>) -> impl IntoView {
    let tab = |(name, href, is_current): (String, String, bool)| {
        view! { <a href=href aria-current=is_current.then_some("true")>{name}</a> }
    };
    view! { <nav class="tabs" aria-label=label>{tabs.into_iter().map(tab).collect_view()}</nav> }
}

/// `more` is the same list with a longer window.
#[component]
pub fn Pager(first: Option<String>, more: Option<String>, next: Option<String>) -> impl IntoView {
    let next = next.filter(|_| more.is_none());
    (first.is_some() || more.is_some() || next.is_some()).then(|| {
        view! {
            <nav class="pager" aria-label="Pages of the list">
                {first.map(|href| view! { <a class="button" href=href>"First page"</a> })}
                {more.map(|href| view! { <a class="button" href=href data-noscroll="">"Show more"</a> })}
                {next.map(|href| view! { <a class="button" href=href>"Next page"</a> })}
            </nav>
        }
    })
}

/// The keys of a page's open [`Disclosure`]s.
#[derive(Clone, Copy, Default)]
pub struct Expanded(RwSignal<Vec<String>>);

/// It is open by its key and not by its place, so it stays with its row when rows move.
#[component]
pub fn Disclosure(
    key: String,
    label: &'static str,
    /// Read out where the label alone would be ambiguous.
    #[prop(optional)]
    name: Option<String>,
    children: Children,
) -> impl IntoView {
    let (Expanded(keys), own) = (expect_context(), key.clone());
    let toggle = move |click: leptos::ev::MouseEvent| {
        click.prevent_default();
        keys.update(|keys| match keys.iter().position(|open| *open == key) {
            Some(index) => drop(keys.remove(index)),
            None => keys.push(key.clone()),
        });
    };
    view! {
        <details open=move || keys.read().contains(&own)>
            <summary class="button small" aria-label=name on:click=toggle>{label}</summary>
            {children()}
        </details>
    }
}

/// Text with a button that copies it, where the browser can.
#[component]
pub fn Copyable(text: String) -> impl IntoView {
    let (can_copy, copied) = (RwSignal::new(false), RwSignal::new(false));
    Effect::new(move || can_copy.set(window().is_secure_context()));
    let copy = {
        let text = text.clone();
        move |_| {
            let _ = window().navigator().clipboard().write_text(&text);
            copied.set(true);
        }
    };
    view! {
        <code class="copyable">{text}</code>
        <button type="button" class="small" hidden=move || !can_copy.get() on:click=copy>
            {move || if copied.get() { "Copied" } else { "Copy" }}
        </button>
    }
}

/// The options of a [`Select`].
pub fn words(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}
