//! Pieces that know the domain, and are shared between pages.

mod actions;
mod bar;
mod chart;
mod navigation;
mod outages;
mod page;
mod receipts;
mod trails;

use leptos::prelude::*;
use model::{Coverage, Frame, Pages, Problem, SiteName, Time};

pub use actions::{ActionLink, Post, Submit};
pub use bar::CommandStatus;
pub use chart::Picture;
#[cfg(feature = "ssr")]
pub use navigation::Brand;
pub use navigation::Navigation;
pub use outages::OutageTable;
pub use page::{Heading, ReadAgain, from_address, page, unreadable_address};
pub use receipts::{ReceiptBadge, ReceiptTable, Selected, verb};
pub use trails::trail_table;

use crate::{
    paths,
    ui::{Notice, Tabs, Tone, format},
};

/// The frame of the reading that is being rendered.
pub fn frame() -> Frame {
    expect_context()
}

#[component]
pub fn When(at: Time) -> impl IntoView {
    let (read_at, told) = (frame().now, expect_context::<crate::live::Live>().now);
    let now = move || told.get().map_or(read_at, |told| told.max(read_at));
    view! { <time title=format::exact(at)>{move || format::relative(at, now())}</time> }
}

#[component]
pub fn Refusal(problem: Problem) -> impl IntoView {
    view! { <Notice tone=Tone::Bad><strong>{problem.detail}</strong>" "<span>{problem.fix}</span></Notice> }
}

pub fn tag_link(site: &SiteName, tag: &str) -> AnyView {
    view! { <a class="chip" href=paths::tag(site, tag)>{tag.to_owned()}</a> }.into_any()
}

pub fn url_link(site: &SiteName, url: &str) -> AnyView {
    view! { <a class="url" href=paths::url(site, url)>{url.to_owned()}</a> }.into_any()
}

/// The first `most` of some links, and how many more there are.
pub fn some_of(links: impl Iterator<Item = AnyView>, total: usize, most: usize) -> AnyView {
    let more = (total > most)
        .then(|| view! { <span class="muted">{format!("and {} more", format::count(total - most))}</span> });
    view! { <span class="links">{links.take(most).collect_view()}{more}</span> }.into_any()
}

pub fn tag_links(site: &SiteName, tags: &[String], most: usize) -> AnyView {
    some_of(tags.iter().map(|tag| tag_link(site, tag)), tags.len(), most)
}

pub fn url_links(site: &SiteName, urls: &[String], most: usize) -> AnyView {
    some_of(urls.iter().map(|url| url_link(site, url)), urls.len(), most)
}

/// The sample of a count of pages, and the named URLs that matched none.
#[component]
pub fn PageSample(site: SiteName, pages: Pages) -> impl IntoView {
    let rest = pages.count.saturating_sub(pages.sample.len() as u64);
    let unmatched = (!pages.unmatched_urls.is_empty()).then(|| {
        view! { <p class="foot">"Nothing was stored under "{url_links(&site, &pages.unmatched_urls, 20)}</p> }
    });
    view! {
        <ul class="sample">
            {pages.sample.iter().map(|url| view! { <li>{url_link(&site, url)}</li> }).collect_view()}
            {(rest > 0).then(|| view! { <li class="muted">{format!("and {} more", format::count(rest))}</li> })}
            {(pages.count == 0).then(|| view! { <li class="muted">"None."</li> })}
        </ul>
        {unmatched}
    }
}

/// Switches a page between sites, where there are several.
#[component]
pub fn SiteTabs(path: &'static str, current: SiteName) -> impl IntoView {
    let sites = frame().sites;
    let tabs = sites
        .iter()
        .map(|site| (site.to_string(), format!("{path}?site={site}"), *site == current))
        .collect();
    (sites.len() > 1).then(|| view! { <Tabs label="Sites" tabs /> })
}

/// Names the replicas that a merged answer lacks.
#[component]
pub fn Unanswered(coverage: Coverage) -> impl IntoView {
    (!coverage.unanswered.is_empty()).then(|| {
        view! {
            <Notice tone=Tone::Warn>
                <strong>{format!("{} did not answer.", coverage.unanswered.join(", "))}</strong>
                " What is shown leaves out their stores. "<a href="/replicas">"See the replicas."</a>
            </Notice>
        }
    })
}

/// Links around one window of a list. `at` gives the address of a cursor and a limit.
pub fn pager(
    cursor: Option<String>,
    limit: Option<usize>,
    next: Option<String>,
    at: impl Fn(Option<String>, Option<usize>) -> String,
) -> AnyView {
    let longer = limit.unwrap_or(model::DEFAULT_LIMIT).saturating_mul(2);
    let more = (next.is_some() && longer <= model::MAX_LIMIT).then(|| at(cursor.clone(), Some(longer)));
    let (first, next) = (cursor.map(|_| at(None, None)), next.map(|next| at(Some(next), limit)));
    view! { <crate::ui::Pager first more next /> }.into_any()
}

/// The answer that a page exists to give.
#[component]
pub fn Verdict(tone: Tone, headline: String, rest: String) -> impl IntoView {
    view! { <div class="verdict"><Notice tone><strong>{headline}</strong>" "<span>{rest}</span></Notice></div> }
}
