use leptos::prelude::*;
use model::{CommandKind, Coverage, Fault, Held, Sitemap, SitemapFile, SitemapsQuery, Walk, WalkState};

use crate::{
    components::{Heading, Post, Submit, Unanswered, When, frame, from_address, page},
    paths,
    ui::{Badge, Disclosure, Fact, Field, Notice, Panel, Select, Table, Tone, cells, format, words},
};

#[component]
pub fn SitemapsPage() -> impl IntoView {
    page(from_address::<SitemapsQuery>(), |_, sitemaps| {
        let sites = frame().sites;
        let walk_all = |site: &model::SiteName| {
            let label = if sites.len() > 1 { format!("Walk all of {site}") } else { "Walk all".to_owned() };
            view! { <Post command=CommandKind::WalkAll fields=vec![("site", site.to_string())] label /> }
        };
        let walk_all = sites
            .iter()
            .filter(|site| sitemaps.iter().any(|sitemap| sitemap.site == **site))
            .map(walk_all)
            .collect_view();
        let site = (sites.len() > 1).then(
            || view! { <Field label="Site"><Select name="site" options=words(&sites) chosen=None /></Field> },
        );
        let empty = sitemaps.is_empty().then(|| view! { <section class="panel"><p class="empty">"No sitemap has been walked. Start one above."</p></section> });
        view! {
            <Heading title="Sitemaps" about="A walk learns which pages a site has, warms them, and busts those that changed or left.">{walk_all}</Heading>
            <form class="filters" method="post" action=paths::form(CommandKind::Walk)>
                {site}
                <Field label="Sitemap"><input name="url" placeholder="found from robots.txt" /></Field>
                <Field label="Walk again every"><Select name="every" options=words(&["never", "15m", "1h", "6h", "1d"]) chosen=None /></Field>
                <Field label="Its pages"><select name="warm"><option value="false">"are left alone"</option><option value="true">"are kept warm"</option></select></Field>
                <Submit command=CommandKind::Walk label="Walk" class="primary" />
            </form>
            {empty}
            {sitemaps.into_iter().map(panel).collect_view()}
        }
        .into_any()
    })
}

fn panel(sitemap: Sitemap) -> AnyView {
    let Sitemap {
        id,
        site,
        url,
        warm,
        every_ms,
        next_walk_at,
        last_walk,
        held,
        file_count,
        files,
        coverage,
        unanswered,
    } = sitemap;
    let own = || vec![("sitemap", id.to_string())];
    let walk = match last_walk.state {
        WalkState::Running => {
            view! { <Post command=CommandKind::CancelWalk fields=vec![("walk", last_walk.id.clone())] label="Cancel walk" class="small" /> }
        }
        _ => {
            view! { <Post command=CommandKind::Walk fields=vec![("site", site.to_string()), ("url", url.clone())] label="Walk again" class="small" /> }
        }
    };
    let delete = view! { <Post command=CommandKind::DeleteSitemap fields=own() label="Delete it and its schedule" class="small danger" /> };
    let aside = view! { <div class="buttons">{walk}<Disclosure key=id.to_string() label="Delete">{delete}</Disclosure></div> }.into_any();
    let held = (held > 0).then(|| {
        let approve = view! { <Post command=CommandKind::ApproveRemovals fields=own() label=format!("Purge {}", format::counted(held, "URL")) class="danger" /> };
        view! {
            <div class="foot stack">
                <Notice tone=Tone::Warn><strong>{format!("{} left at once.", format::counted(held, "URL"))}</strong>" Nothing was purged, in case the sitemap is broken."</Notice>
                {approve}
            </div>
        }
    });
    let schedule =
        every_ms.map_or("On request".to_owned(), |every| format!("Every {}, next ", format::duration(every)));
    let more = file_count.checked_sub(files.len() as u64).filter(|more| *more > 0);
    let faults = [
        ("Failed", &last_walk.progress.failed, last_walk.progress.failed_count),
        ("Skipped", &last_walk.progress.skipped, last_walk.progress.skipped_count),
    ];
    let faults = faults
        .into_iter()
        .filter(|(.., count)| *count > 0)
        .map(|(label, sample, count)| fault_list(label, sample, count))
        .collect_view();
    view! {
        <Panel title=url.trim_start_matches("http://").to_owned() aside>
            {held}
            <dl class="facts">
                {progress(last_walk)}
                <Fact label="Schedule">{schedule}{next_walk_at.map(|at| view! { <When at /> })}{warm.then_some(" · pages are kept warm")}</Fact>
                {faults}
            </dl>
            <Unanswered coverage=Coverage { unanswered, answered: Vec::new() } />
            <Table
                columns=&["Coverage on", "#Listed", "#Stored", "#Stale", "#Withdrawn", "Counted"]
                rows=coverage.into_iter().map(held_by).collect()
                empty=|| "Coverage is counted once a walk has completed."
            />
            {(!files.is_empty()).then(|| view! { <Table columns=&["File", "#URLs"] rows=files.into_iter().map(file).collect() empty=|| () /> })}
            {more.map(|more| view! { <p class="foot">{format!("And {}.", format::counted(more, "more file"))}</p> })}
        </Panel>
    }
    .into_any()
}

fn progress(walk: Walk) -> AnyView {
    let Walk { state, is_stalled, heartbeat_at, started_at, ended_at, progress, .. } = walk;
    let (tone, word) = match state {
        WalkState::Running if is_stalled => (Tone::Bad, "stalled"),
        WalkState::Running if heartbeat_at.is_none() => (Tone::Info, "waiting"),
        WalkState::Running => (Tone::Info, "running"),
        WalkState::Completed if progress.failed_count > 0 => (Tone::Warn, "completed"),
        WalkState::Completed => (Tone::Good, "completed"),
        WalkState::Failed => (Tone::Bad, "failed"),
        WalkState::Cancelled => (Tone::Quiet, "cancelled"),
    };
    let took =
        ended_at.map(|end| format!(", in {}", format::duration((end - started_at).num_milliseconds())));
    let files = format!(
        "{} of {}, {}",
        format::count(progress.sitemaps_processed),
        format::counted(progress.sitemaps_discovered, "file"),
        format::counted(progress.urls, "URL")
    );
    let bar = (state == WalkState::Running)
        .then(|| view! { <progress aria-label="Files" value=progress.sitemaps_processed max=progress.sitemaps_discovered.max(1)></progress> });
    let changes = [
        (progress.created, "created"),
        (progress.updated, "updated"),
        (progress.unchanged, "unchanged"),
        (progress.removed, "removed"),
    ];
    let changes = (state == WalkState::Completed)
        .then(|| changes.map(|(count, word)| format!("{} {word}", format::count(count))).join(", "));
    let ignored = (progress.lastmod_ignored > 0).then(|| {
        let urls = format::counted(progress.lastmod_ignored, "URL");
        let why = "The sitemap gives the time at which it was made, not that of the page's last change.";
        view! { <Fact label="Lastmod"><Badge tone=Tone::Warn word="ignored" />{format!(" for {urls}")}<span class="reason">{why}</span></Fact> }
    });
    view! {
        <Fact label="Last walk"><Badge tone word />" "<When at=started_at />{took}<span class="reason bad">{progress.error}</span></Fact>
        <Fact label="Found">{files}" "{bar}<span class="reason">{changes}</span></Fact>
        {ignored}
    }
    .into_any()
}

fn fault_list(label: &'static str, sample: &[Fault], count: u64) -> AnyView {
    let fault = |Fault { url, cause }: &Fault| view! { <li><span class="url">{url.clone()}</span><span class="reason">{cause.clone()}</span></li> };
    let (faults, more) = (sample.iter().map(fault).collect_view(), count.saturating_sub(sample.len() as u64));
    view! { <Fact label><ul>{faults}{(more > 0).then(|| view! { <li class="muted">{format!("and {} more", format::count(more))}</li> })}</ul></Fact> }.into_any()
}

fn held_by(held: Held) -> Vec<AnyView> {
    cells![
        view! { <a href="/replicas">{held.replica}</a> },
        format::count(held.listed),
        format!("{} ({})", format::count(held.stored), format::percent(held.stored, held.listed)),
        format::count(held.stale),
        format::count(held.withdrawn),
        view! { <When at=held.counted_at /> },
    ]
}

fn file(file: SitemapFile) -> Vec<AnyView> {
    let branch = file.depth.checked_sub(1).map(|indent| format!("{}└ ", "\u{a0}\u{a0}".repeat(indent)));
    cells![
        view! { <span class="url"><span class="muted" aria-hidden="true">{branch}</span>{file.url}</span><span class="reason bad">{file.error}</span> },
        if file.urls == 0 { "–".to_owned() } else { format::count(file.urls) },
    ]
}
