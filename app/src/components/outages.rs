use leptos::prelude::*;
use model::Outage;

use super::{When, frame};
use crate::ui::{Badge, Table, Tone, cells, format};

#[component]
pub fn OutageTable(outages: Vec<Outage>) -> impl IntoView {
    let now = frame().now;
    let row = |outage: Outage| {
        let length =
            format::duration((outage.ended_at.unwrap_or(now) - outage.started_at).num_milliseconds());
        let (tone, word, length) = match outage.ended_at {
            None => (Tone::Bad, "open", length),
            Some(_) if outage.end_unknown => (Tone::Warn, "end unknown", format!("at least {length}")),
            Some(_) => (Tone::Quiet, "ended", length),
        };
        cells![
            view! { <a class="title" href=crate::paths::incident(outage.incident)>{outage.subject()}</a> },
            view! { <Badge tone word /> },
            view! { <a href="/replicas">{outage.replica}</a> },
            view! { <When at=outage.started_at /> },
            length,
            format::count(outage.failures),
            format::count(outage.delayed_busts),
            outage.cause,
        ]
    };
    view! {
        <Table
            columns=&["Dependency", "State", "Replica", "Began", "#Lasted", "#Failures", "#Busts delayed", "Cause"]
            rows=outages.into_iter().map(row).collect()
            empty=|| "No outage was recorded in this range."
        />
    }
}
