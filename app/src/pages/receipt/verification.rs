use leptos::prelude::*;
use model::{Finding, Probe, SiteName, Verification};

use crate::{
    components::{When, url_link},
    ui::{Badge, Panel, Table, Tone, cells},
};

pub fn panel(site: &SiteName, verification: Verification) -> AnyView {
    let Verification { round, is_final, mut probes, not_checked, .. } = verification;
    probes.sort_by_key(|probe| std::cmp::Reverse(probe.finding));
    let row = |probe: Probe| {
        let (tone, word) = match probe.finding {
            Finding::Gone => (Tone::Good, "gone"),
            Finding::Unknown => (Tone::Warn, "unknown"),
            Finding::StillServed => (Tone::Bad, "still served"),
        };
        cells![
            view! { {url_link(site, &probe.url)}<span class="reason">{probe.detail}</span> },
            probe.vantage,
            view! { <Badge tone word /> },
            probe.status.map_or("–".to_owned(), |status| status.to_string()),
            probe
                .cache_headers
                .into_iter()
                .map(|line| view! { <code class="reason">{line}</code> })
                .collect_view(),
            view! { <When at=probe.at /> },
        ]
    };
    let rows = probes.into_iter().map(row).collect();
    let aside = format!("Round {round}{}", if is_final { "" } else { ", and another follows" });
    view! {
        <Panel title="Probes" aside=aside.into_any()>
            <Table columns=&["URL", "Seen from", "Finding", "Status", "Cache headers", "When"] rows empty=|| "There was nothing to ask for." />
            <p class="foot">{format!("Not checked: {}.", not_checked.join(". "))}</p>
        </Panel>
    }
    .into_any()
}
