use leptos::prelude::*;
use model::{DrawnTimeline, Range, TimelineQuery};

use crate::{
    components::{Heading, OutageTable, Picture, from_address, page},
    paths,
    ui::{Notice, Panel, Tabs, Tone, format},
};

#[component]
pub fn OutagesPage() -> impl IntoView {
    page(from_address::<TimelineQuery>(), |query, DrawnTimeline { wide, narrow, timeline }| {
        let tab = move |&range: &Range| {
            (range.to_string(), paths::with_query("/outages", &TimelineQuery { range }), range == query.range)
        };
        let mut outages: Vec<_> = timeline.bands.into_iter().flat_map(|band| band.outages).collect();
        outages.sort_by_key(|outage| std::cmp::Reverse(outage.started_at));
        let summary = format!("Timeline with {}", format::counted(outages.len(), "outage"));
        view! {
            <Heading title="Outages" about="Each span in which a replica could not use a dependency.">
                <Tabs label="Range" tabs=Range::ALL.iter().map(tab).collect() />
            </Heading>
            {timeline.cut_short.then(|| view! { <Notice tone=Tone::Warn>"Only the latest outages are shown. Pick a shorter range."</Notice> })}
            <Panel title="Timeline" aside="Times in UTC".into_any()>
                <figure class="timeline" aria-label=summary>
                    <Picture chart=wide class="wide" />
                    <Picture chart=narrow class="slim" />
                </figure>
                <ul class="legend">
                    <li class="bad">"outage"</li>
                    <li class="good">"no failure seen"</li>
                    <li class="quiet">"replica not running"</li>
                    <li class="info">"bust"</li>
                    <li class="warn">"flush or config change"</li>
                    <li class="start">"start"</li>
                </ul>
            </Panel>
            <section class="panel"><OutageTable outages /></section>
        }
        .into_any()
    })
}
