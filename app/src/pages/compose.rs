//! Every destructive action passes through here: it shows its reach, takes a reason, and lands on
//! its receipt.

use leptos::prelude::*;
use model::{Action, Composed, Draft, Gone, Preview, SiteName, Trace, TrailState};

use crate::{
    components::{
        Heading, PageSample, Refusal, Submit, frame, from_address, page, tag_links, trail_table, url_links,
    },
    paths,
    ui::{Fact, Field, Hidden, Notice, Panel, Select, Tabs, TextArea, Tone, format, words},
};

const NAMES_SHOWN: usize = 200;

#[component]
pub fn ComposePage() -> impl IntoView {
    page(from_address::<Draft>(), |draft, Composed { site, preview }| {
        let is_editable = draft.post.is_none() && draft.action != Action::Restore;
        let subject = preview.iter().flatten().find_map(|preview| preview.title.as_ref());
        let title = match (draft.action, subject) {
            (Action::Withdraw, Some(post)) => format!("Withdraw “{post}”"),
            (Action::Restore, Some(post)) => format!("Restore “{post}”"),
            (Action::Flush, _) => format!("Flush {site}"),
            (action, _) => name(action).to_owned(),
        };
        let site = preview.iter().flatten().next().map_or(site, |preview| preview.site.clone());
        let draft = Draft { site: Some(site.clone()), ..draft };
        let tabs = is_editable.then(|| tabs(&draft, &site));
        // Enter presses a form's first button, which should not be "Preview".
        let on_enter = preview
            .iter()
            .flatten()
            .find(|_| is_editable)
            .map(|preview| view! { <button hidden>{button(&draft, preview)}</button> });
        let outcome = match preview {
            Some(Ok(preview)) => confirm(&draft, preview),
            unconfirmable => view! {
                {unconfirmable.and_then(Result::err).map(|problem| view! { <Refusal problem /> })}
                <Hidden name="reason" value=draft.reason.clone() />
                <Hidden name="status" value=draft.status.map(code) />
            }
            .into_any(),
        };
        // One form, so that a new preview keeps the reason and the status.
        view! {
            <Heading title about=about(draft.action) />
            <form class="narrow" method="post" action=paths::ACT>
                {tabs}{on_enter}{editor(draft, site, is_editable)}{outcome}
            </form>
        }
        .into_any()
    })
}

fn name(action: Action) -> &'static str {
    match action {
        Action::Purge => "Purge",
        Action::Stale => "Mark stale",
        Action::Flush => "Flush",
        Action::Withdraw => "Withdraw",
        Action::Restore => "Restore",
    }
}

fn about(action: Action) -> &'static str {
    match action {
        Action::Purge => "Deletes pages. The next request for each waits for the origin.",
        Action::Stale => {
            "Marks pages for refresh. Where its route allows, a page answers once more while it is fetched."
        }
        Action::Flush => {
            "Deletes every page of the site. The origin takes all requests until the store has refilled."
        }
        Action::Withdraw => {
            "Blocks pages and their copies until they are restored, and purges what mentions them."
        }
        Action::Restore => {
            "Lifts a withdrawal, and purges its pages so that they come from the origin again."
        }
    }
}

fn code(status: Gone) -> String {
    u16::from(status).to_string()
}

fn tabs(draft: &Draft, site: &SiteName) -> AnyView {
    let tab = |action| {
        (name(action).to_owned(), paths::preview(action, site, draft.clone()), action == draft.action)
    };
    let tabs = [Action::Purge, Action::Stale, Action::Withdraw, Action::Flush].map(tab).into();
    view! { <Tabs label="Kind of bust" tabs /> }.into_any()
}

/// What the action is for. Fields that cannot be edited are hidden.
fn editor(draft: Draft, site: SiteName, is_editable: bool) -> AnyView {
    let Draft { action, post, withdrawal, tags, urls, prefixes, mentions, .. } = draft;
    let list = |label, name: &'static str, hint, text: String| {
        view! { <Field label hint><TextArea name text /></Field> }.into_any()
    };
    let mut hidden = vec![("action", Some(action.to_string())), ("post", post), ("withdrawal", withdrawal)];
    let mut shown = match action {
        Action::Withdraw if is_editable => {
            hidden.push(("prefixes", Some(prefixes)));
            vec![
                list(
                    "URLs to block",
                    "urls",
                    "Paths or whole addresses, in every locale. A table can be pasted.",
                    urls,
                ),
                list("Tags to purge", "tags", "Optional. Copies and mentions are found without tags.", tags),
            ]
        }
        Action::Purge | Action::Stale if is_editable => vec![
            list("Tags", "tags", "Separated by commas, blanks or lines.", tags),
            list("URLs", "urls", "Each takes every query and variant. A table can be pasted.", urls),
            view! {
                <label class="check">
                    <input type="checkbox" name="mentions" value="true" checked=mentions == Some(true) />
                    "Also the pages that link to these URLs"
                </label>
            }
            .into_any(),
            list("Prefixes", "prefixes", "/blog/ takes /blog and everything below it.", prefixes),
        ],
        _ => {
            hidden.extend([("tags", Some(tags)), ("urls", Some(urls)), ("prefixes", Some(prefixes))]);
            Vec::new()
        }
    };
    let (sites, chosen) = (frame().sites, Some(site.to_string()));
    if is_editable && sites.len() > 1 {
        shown.insert(
            0,
            view! { <Field label="Site"><Select name="site" options=words(&sites) chosen /></Field> }
                .into_any(),
        );
    } else {
        hidden.push(("site", chosen));
    }
    let panel = (!shown.is_empty()).then(|| {
        view! {
            <div class="panel stack">
                {shown}
                <div class="buttons"><button formmethod="get" formaction="/purge" formnovalidate>"Preview"</button></div>
            </div>
        }
    });
    view! { {panel}{hidden.into_iter().map(|(name, value)| view! { <Hidden name value /> }).collect_view()} }
        .into_any()
}

fn button(draft: &Draft, preview: &Preview) -> String {
    let pages = format::counted(preview.pages.count, "page");
    let things =
        if preview.post.is_some() { "post".to_owned() } else { format::counted(preview.urls.len(), "URL") };
    match draft.action {
        Action::Purge => format!("Purge {pages}"),
        Action::Stale => format!("Mark {pages} stale"),
        Action::Flush => format!("Flush {}", preview.site),
        Action::Withdraw => format!("Withdraw {things}"),
        Action::Restore => format!("Restore {things}"),
    }
}

/// With a link that adds each translation or image to the withdrawal, and one that adds them all.
fn traced(site: &SiteName, draft: &Draft, pages: usize, trace: &Trace) -> AnyView {
    let adding = |urls: Vec<&String>| paths::preview(Action::Withdraw, site, draft.clone().and_urls(urls));
    let offered: Vec<_> = trace.still_reachable.iter().map(|trail| &trail.url).collect();
    let aside = (offered.len() > 1)
        .then(|| view! { <a href=adding(offered)>"Add all translations and media"</a> })
        .into_any();
    let table = trail_table(site, trace, false, |trail| {
        let add = || view! { <a class="button small" href=adding(vec![&trail.url]) aria-label=format!("Add {}", trail.url)>"Add"</a> };
        matches!(trail.state, TrailState::Translation | TrailState::Media).then(|| add().into_any())
    });
    let named = if pages == 1 { "This page".to_owned() } else { format::counted(pages, "page") };
    view! {
        <Panel title=format!("{named}, {}", trace.summary()) aside>
            <p class="foot">"Copies will be blocked. Mentions will be purged, and come back if the origin still has them."</p>
            {table}
        </Panel>
    }
    .into_any()
}

fn confirm(draft: &Draft, preview: Preview) -> AnyView {
    let button = button(draft, &preview);
    let Preview { site, urls, tags, prefixes, pages, stored, warnings, part_of, trace, .. } = preview;
    let trace = trace.map(|trace| traced(&site, draft, urls.len(), &trace));
    let whole_post = part_of.map(|post| {
        let href = paths::preview(Action::Withdraw, &site, Draft { post: Some(post.id), ..Draft::default() });
        view! {
            <Notice tone=Tone::Warn>
                {format!("This is part of the post “{}”, which has {}. ", post.title, format::counted(post.urls.len(), "URL"))}
                <a href=href>"Withdraw the whole post."</a>
            </Notice>
        }
    });
    let status = (draft.action == Action::Withdraw).then(|| {
        let chosen = draft.status.map(code);
        view! {
            <Field label="Answer with" hint="404 Not Found, 410 Gone, or 451 Unavailable For Legal Reasons.">
                <Select name="status" options=Gone::ALL.map(code).into() chosen />
            </Field>
        }
    });
    let (urls_label, class) = match draft.action {
        Action::Purge | Action::Flush => ("URLs", "danger"),
        Action::Stale => ("URLs", "primary"),
        Action::Withdraw => ("Blocks", "danger"),
        Action::Restore => ("Unblocks", "primary"),
    };
    let names: Vec<_> = [
        (urls_label, urls.len(), url_links(&site, &urls, NAMES_SHOWN)),
        ("Prefixes", prefixes.len(), url_links(&site, &prefixes, NAMES_SHOWN)),
        ("Tags", tags.len(), tag_links(&site, &tags, NAMES_SHOWN)),
    ]
    .into_iter()
    .filter(|(_, count, _)| *count > 0)
    .map(|(label, _, links)| view! { <Fact label>{links}</Fact> })
    .collect();
    let besides = if trace.is_some() { " by URL or tag" } else { "" };
    let (reached, stored) = (format::count(pages.count), format::counted(stored, "stored page"));
    let title = format!("Reaches {reached} of {stored}{besides}");
    let (command, previewed, reason) = (draft.action.command(), draft.fingerprint(), draft.reason.clone());
    view! {
        {warnings.into_iter().map(|warning| view! { <Notice tone=Tone::Warn>{warning}</Notice> }).collect_view()}
        {whole_post}
        {trace}
        <Panel title>
            {(!names.is_empty()).then(|| view! { <dl class="facts">{names}</dl> })}
            <PageSample site pages />
        </Panel>
        <div class="panel stack">
            <Hidden name="key" value=frame().form_key />
            <Hidden name="previewed" value=previewed />
            <Field label="Reason" hint="It goes on the receipt, beside your name.">
                <input name="reason" value=reason required maxlength="2000" autocomplete="off" />
            </Field>
            {status}
            <div class="buttons"><Submit command label=button class /></div>
        </div>
    }
    .into_any()
}
