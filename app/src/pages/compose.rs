//! Every destructive action passes through here: it shows its reach, takes a reason, and lands on
//! its receipt.

use leptos::prelude::*;
use model::{Action, Composed, Draft, Gone, Preview, Role, SiteName};

use crate::{
    components::{Heading, PageSample, Refusal, Submit, frame, from_address, page, tag_links, url_links},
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
        let outcome = preview.map(|preview| match preview {
            Ok(preview) => confirm(draft.clone(), preview),
            Err(problem) => view! { <Refusal problem /> }.into_any(),
        });
        view! {
            <Heading title about=about(draft.action) />
            <div class="narrow">{is_editable.then(|| editor(draft, site))}{outcome}</div>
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
        Action::Withdraw => "Blocks URLs, whatever the origin says, until they are restored.",
        Action::Restore => {
            "Lifts a withdrawal, and purges its pages so that they come from the origin again."
        }
    }
}

fn editor(draft: Draft, site: SiteName) -> AnyView {
    let tab = |action| {
        (name(action).to_owned(), paths::preview(action, &site, draft.clone()), action == draft.action)
    };
    let tabs = [Action::Purge, Action::Stale, Action::Withdraw, Action::Flush].map(tab).into();
    let Draft { action, tags, urls, prefixes, .. } = draft;
    let list = |label, name: &'static str, hint, text: String| {
        view! { <Field label hint><TextArea name text /></Field> }.into_any()
    };
    let lists = match action {
        Action::Withdraw => vec![
            list("URLs to block", "urls", "Paths or whole addresses, in every locale.", urls),
            list("Tags to purge", "tags", "The pages that link to them, such as indexes.", tags),
        ],
        Action::Purge | Action::Stale => vec![
            list("Tags", "tags", "Separated by commas, blanks or lines.", tags),
            list("URLs", "urls", "Each takes every query and variant.", urls),
            list("Prefixes", "prefixes", "/blog/ takes /blog and everything below it.", prefixes),
        ],
        Action::Flush | Action::Restore => Vec::new(),
    };
    let sites = frame().sites;
    let choose_site = (sites.len() > 1)
        .then(|| view! { <Field label="Site"><Select name="site" options=words(&sites) chosen=Some(site.to_string()) /></Field> });
    let form = (choose_site.is_some() || !lists.is_empty()).then(|| {
        view! {
            <form class="panel stack" method="get" action="/purge">
                <Hidden name="action" value=action.to_string() />
                {choose_site}
                {lists}
                <div class="buttons"><button>"Preview"</button></div>
            </form>
        }
    });
    view! { <Tabs label="Kind of bust" tabs />{form} }.into_any()
}

fn confirm(draft: Draft, preview: Preview) -> AnyView {
    let Preview { site, urls, tags, prefixes, pages, stored, warnings, post, part_of, .. } = preview;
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
        let code = |status: Gone| u16::from(status).to_string();
        view! {
            <Field label="Answer with" hint="404 Not Found, 410 Gone, or 451 Unavailable For Legal Reasons.">
                <Select name="status" options=Gone::ALL.map(code).into() chosen=draft.status.map(code) />
            </Field>
        }
    });
    let things = if post.is_some() { "post".to_owned() } else { format::counted(urls.len(), "URL") };
    let (urls_label, button, class) = match draft.action {
        Action::Purge => ("URLs", format!("Purge {}", format::counted(pages.count, "page")), "danger"),
        Action::Stale => ("URLs", format!("Mark {} stale", format::counted(pages.count, "page")), "primary"),
        Action::Flush => ("URLs", format!("Flush {site}"), "danger"),
        Action::Withdraw => ("Blocks", format!("Withdraw {things}"), "danger"),
        Action::Restore => ("Unblocks", format!("Restore {things}"), "primary"),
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
    let title =
        format!("Reaches {} of {}", format::count(pages.count), format::counted(stored, "stored page"));
    let Draft { action, post, withdrawal, tags, urls, prefixes, reason, .. } = draft;
    let site_name = site.to_string();
    view! {
        {warnings.into_iter().map(|warning| view! { <Notice tone=Tone::Warn>{warning}</Notice> }).collect_view()}
        {whole_post}
        <Panel title>
            {(!names.is_empty()).then(|| view! { <dl class="facts">{names}</dl> })}
            <PageSample site pages />
        </Panel>
        <form class="panel stack" method="post" action=paths::ACT>
            <Hidden name="key" value=frame().form_key />
            <Hidden name="action" value=action.to_string() />
            <Hidden name="site" value=site_name />
            <Hidden name="post" value=post />
            <Hidden name="withdrawal" value=withdrawal />
            <Hidden name="tags" value=tags />
            <Hidden name="urls" value=urls />
            <Hidden name="prefixes" value=prefixes />
            <Field label="Reason" hint="It goes on the receipt, beside your name.">
                <input name="reason" value=reason required maxlength="2000" autocomplete="off" />
            </Field>
            {status}
            <div class="buttons"><Submit role=Role::Operator label=button class /></div>
        </form>
    }
    .into_any()
}
