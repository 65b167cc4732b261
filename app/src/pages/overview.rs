use leptos::prelude::*;
use model::{BustsQuery, Chart, DrawnOverview, Overview, OverviewQuery, Served, SiteUsage};

use crate::{
    components::{ActionLink, Heading, OutageTable, Picture, ReceiptTable, Verdict, from_address, page},
    ui::{Panel, Stat, Tone, format},
};

#[component]
pub fn OverviewPage() -> impl IntoView {
    page(from_address::<OverviewQuery>(), |_, DrawnOverview { overview, traffic, latency }| {
        let verdict = verdict(&overview);
        let busts = (!overview.recent.is_empty()).then(|| busts(&overview, latency));
        let Overview { open_outages, unsettled, recent, sites, still_served, incomplete, .. } = overview;
        let incomplete = (!incomplete.is_empty()).then(
            || view! { <Panel title="Incomplete"><ReceiptTable receipts=incomplete empty=|| () /></Panel> },
        );
        let still_served = (!still_served.is_empty())
            .then(|| view! { <Panel title="Still served"><ReceiptTable receipts=still_served empty=|| () /></Panel> });
        let outages = (!open_outages.is_empty()).then(|| {
            let aside = view! { <a href="/outages">"Timeline"</a> }.into_any();
            view! { <Panel title="Open outages" aside><OutageTable outages=open_outages /></Panel> }
        });
        let unsettled = (!unsettled.items.is_empty()).then(|| {
            let aside = view! { <a href="/busts?state=partial">"All partial receipts"</a> }.into_any();
            view! { <Panel title="Not yet confirmed" aside><ReceiptTable receipts=unsettled.items empty=|| () /></Panel> }
        });
        view! {
            <Heading title="Overview">
                <ActionLink href="/purge?action=withdraw".to_owned() label="Withdraw a URL" />
                <ActionLink href="/purge".to_owned() label="Purge" class="primary" />
            </Heading>
            {verdict}
            {still_served}
            {incomplete}
            {outages}
            {unsettled}
            {sites.into_iter().zip(traffic).map(usage).collect_view()}
            {busts}
            <Panel title="Latest busts" aside=view! { <a href="/busts">"All busts"</a> }.into_any()>
                <ReceiptTable
                    receipts=recent
                    empty=|| view! { "Nothing has been busted yet. "<a href="/store">"See what the store holds."</a> }
                />
            </Panel>
        }
        .into_any()
    })
}

/// Answers: is anything wrong, and is anything old still being served?
fn verdict(overview: &Overview) -> AnyView {
    let mut wrongs: Vec<String> = Vec::new();
    wrongs.extend(overview.halted.iter().map(|why| format!("This replica has stopped storing pages. {why}")));
    wrongs.extend(
        (overview.failing_tasks.iter()).map(|task| {
            format!("The task “{}” is failing: {}.", task.name, task.cause.trim_end_matches('.'))
        }),
    );
    if !overview.still_served.is_empty() {
        wrongs.push(format!(
            "Probes found old content after {}.",
            format::counted(overview.still_served.len(), "bust")
        ));
    }
    if !overview.incomplete.is_empty() {
        wrongs.push(format!(
            "A target was given up for {}.",
            format::counted(overview.incomplete.len(), "bust")
        ));
    }
    let of_dependencies =
        overview.open_outages.iter().filter(|outage| outage.dependency != model::Dependency::Replica);
    let mut down: Vec<String> = of_dependencies.map(|outage| outage.subject()).collect();
    down.sort();
    down.dedup();
    wrongs.extend(down.iter().map(|subject| format!("The {subject} is failing.")));
    wrongs.extend(
        overview.silent_replicas.iter().map(|replica| format!("The replica {} is silent.", replica.name)),
    );

    let old_content = match (overview.unsettled.items.len(), &overview.unsettled.next) {
        (0, _) => "Every bust is confirmed.".to_owned(),
        (count, more) => format!(
            "Old content may still be served: {}{} not confirmed.",
            if more.is_some() { "more than " } else { "" },
            if count == 1 { "1 bust is".to_owned() } else { format!("{count} busts are") },
        ),
    };
    let has_traffic = overview.sites.iter().any(|site| site.requests() > 0);
    let (tone, headline, rest) = match (wrongs.is_empty(), overview.unsettled.items.is_empty()) {
        (false, _) => (Tone::Bad, wrongs.join(" "), old_content),
        (true, false) => (Tone::Warn, old_content, "No outage is open.".to_owned()),
        (true, true) if has_traffic => {
            (Tone::Good, "Nothing is wrong.".to_owned(), format!("No outage is open. {old_content}"))
        }
        (true, true) => (
            Tone::Quiet,
            "No request has reached the gateway yet.".to_owned(),
            "Send visitors to the gateway's address, and their pages will show here.".to_owned(),
        ),
    };
    view! { <Verdict tone headline rest /> }.into_any()
}

fn usage((site, [hit_ratio, origin_load]): (SiteUsage, [Chart; 2])) -> AnyView {
    let from_store = site.count(Served::Hit) + site.count(Served::Stale);
    let to_origin = site.count(Served::Miss) + site.count(Served::Bypass);
    let (requests, errors, blocked) =
        (site.requests(), site.count(Served::Error), site.count(Served::Blocked));
    let stale = site.count(Served::Stale);
    let aside =
        view! { <span>{format!("{} · {}, since each started", site.origin, format::counted(site.coverage.answered.len(), "replica"))}</span> }.into_any();
    view! {
        <Panel title=site.site.to_string() aside>
            <dl class="stats">
                <Stat label="Hit ratio" value=format::percent(from_store, requests) note=format!("{} stale", format::count(stale)) />
                <Stat label="Requests" value=format::count(requests) note=format!("{} needed the origin", format::count(to_origin)) />
                <Stat label="Failed" value=format::count(errors) note="with no copy to serve" />
                <Stat label="Blocked" value=format::count(blocked) note="by a withdrawal" />
                <Stat
                    label="Pages"
                    value=format::count(site.pages)
                    note=format::bytes(site.bytes)
                />
            </dl>
            <div class="pair">
                <figure><figcaption>"Hit ratio"</figcaption><Picture chart=hit_ratio /></figure>
                <figure><figcaption>"Requests to the origin"</figcaption><Picture chart=origin_load /></figure>
            </div>
        </Panel>
    }
    .into_any()
}

fn busts(overview: &Overview, latency: Chart) -> AnyView {
    let mut latencies = overview.latencies_ms.clone();
    latencies.sort_unstable();
    let at = |percent: usize| {
        latencies
            .get(latencies.len() * percent / 100)
            .map_or("no data".to_owned(), |millis| format::duration(*millis))
    };
    let caption = format!("Time to confirm: median {}, 95th percentile {}", at(50), at(95));
    let tag = |(site, tag, count): &(model::SiteName, String, i64)| {
        let href = crate::paths::busts(&BustsQuery {
            site: Some(site.clone()),
            tag: Some(tag.clone()),
            ..BustsQuery::default()
        });
        view! { <li><a class="chip" href=href>{tag.clone()}</a><span class="muted">{format::counted(*count, "bust")}</span></li> }
    };
    let tags = overview.busiest_tags.iter().map(tag).collect_view();
    view! {
        <Panel title="Bust activity" aside="Of the latest 200".into_any()>
            <div class="pair">
                <figure><figcaption>{caption}</figcaption><Picture chart=latency /></figure>
                <figure><figcaption>"Busiest tags"</figcaption><ul class="ranking">{tags}</ul></figure>
            </div>
        </Panel>
    }
    .into_any()
}
