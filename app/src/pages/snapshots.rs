use leptos::prelude::*;
use model::{Snapshot, SnapshotsQuery};

use crate::{
    components::{Heading, When, from_address, page},
    ui::{Badge, Fact, Panel, Tone, format},
};

#[component]
pub fn SnapshotsPage() -> impl IntoView {
    page(from_address::<SnapshotsQuery>(), |_, snapshots| {
        view! {
            <Heading title="Snapshots" about="JSON documents, each built from one consistent read and stamped with its revision." />
            {snapshots.into_iter().map(panel).collect_view()}
        }
        .into_any()
    })
}

fn panel(snapshot: Snapshot) -> AnyView {
    let Snapshot { name, site, revision, etag, excerpt, .. } = snapshot;
    let (aside, address) = if snapshot.public {
        (
            view! { <Badge tone=Tone::Info word="public" /> },
            view! { <code>{format!("/_purgeboard/snapshots/{name}")}</code> }.into_any(),
        )
    } else {
        (
            view! { <Badge tone=Tone::Quiet word="not served" /> },
            "Set public = true in its [[site.snapshot]] to serve it.".into_any(),
        )
    };
    view! {
        <Panel title=format!("{name} of {site}") aside=aside.into_any()>
            <dl class="facts">
                <Fact label="Revision"><strong>{revision}</strong></Fact>
                <Fact label="Address">{address}</Fact>
                <Fact label="ETag"><code>{etag}</code></Fact>
                <Fact label="Built"><When at=snapshot.built_at /></Fact>
                <Fact label="Size">{format::bytes(snapshot.bytes)}</Fact>
            </dl>
            <pre tabindex="0">{excerpt}</pre>
            {(!snapshot.excerpt_is_whole).then(|| view! { <p class="foot">"Only the first posts are shown."</p> })}
        </Panel>
    }
    .into_any()
}
