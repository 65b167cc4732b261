use leptos::prelude::*;
use model::{CommandKind, Revision, ServedSnapshot, Snapshot, SnapshotState, SnapshotsQuery};

use crate::{
    components::{Heading, Post, Unanswered, When, from_address, page},
    ui::{Badge, Disclosure, Fact, Panel, Table, Tone, cells, format},
};

#[component]
pub fn SnapshotsPage() -> impl IntoView {
    page(from_address::<SnapshotsQuery>(), |_, snapshots| {
        let coverage = snapshots.first().map(|snapshot| snapshot.coverage.clone()).unwrap_or_default();
        view! {
            <Heading title="Snapshots" about="JSON documents, each built from one consistent read and stamped with its revision." />
            <Unanswered coverage />
            {snapshots.into_iter().map(panel).collect_view()}
        }
        .into_any()
    })
}

fn panel(snapshot: Snapshot) -> AnyView {
    let Snapshot { name, site, public, source_revision, replicas, recent, .. } = snapshot;
    let address = if public {
        view! { <code>{format!("/_purgeboard/snapshots/{name}")}</code> }.into_any()
    } else {
        "Not served. Set public = true in its [[site.snapshot]].".into_any()
    };
    let title = format!("{name} of {site}");
    let recent = recent.into_iter().map(|each| revision(&title, each)).collect_view();
    let fields = vec![("site", site.to_string()), ("name", name.clone())];
    let aside = view! { <Post command=CommandKind::RebuildSnapshot fields label=format!("Rebuild {name}") class="small" /> }
        .into_any();
    view! {
        <Panel title aside>
            <dl class="facts">
                <Fact label="Address">{address}</Fact>
                <Fact label="Source is at"><code>{source_revision.unwrap_or_else(|| "unknown".to_owned())}</code></Fact>
            </dl>
            <Table
                columns=&["Replica", "State", "Serves", "Built", "#Took", "#Size"]
                rows=replicas.into_iter().map(served).collect()
                empty=|| "No replica answered."
            />
            <ul class="revisions" aria-label="Recent revisions">{recent}</ul>
        </Panel>
    }
    .into_any()
}

fn served(served: ServedSnapshot) -> Vec<AnyView> {
    let tone = match served.state {
        SnapshotState::Fresh => Tone::Good,
        SnapshotState::Fallback => Tone::Warn,
        SnapshotState::Cold => Tone::Bad,
    };
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "–".to_owned());
    cells![
        view! { <a href="/replicas">{served.replica}</a><span class="reason bad">{served.last_error}</span> },
        view! { <Badge tone word=served.state.as_str() /> },
        view! { <code>{or_dash(served.revision)}</code> },
        served.built_at.map(|at| view! { <When at /> }),
        or_dash(served.build_ms.map(format::duration)),
        or_dash(served.bytes.map(format::bytes)),
    ]
}

fn revision(snapshot: &str, Revision { revision, seen_at, diff }: Revision) -> AnyView {
    let line = |line: String| {
        let class = match line.as_bytes().first() {
            Some(b'+') => "good",
            Some(b'-') => "bad",
            _ => "quiet",
        };
        view! { <code class=class>{line}</code> }
    };
    let lines = if diff.is_empty() { vec!["No row changed.".to_owned()] } else { diff };
    let (key, name) = (format!("{snapshot} {revision}"), format!("Diff of {revision}"));
    view! {
        <li>
            <code>{revision}</code><span class="muted"><When at=seen_at /></span>
            <Disclosure key label="Diff" name><div class="diff">{lines.into_iter().map(line).collect_view()}</div></Disclosure>
        </li>
    }
    .into_any()
}
