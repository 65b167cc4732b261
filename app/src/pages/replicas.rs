use leptos::prelude::*;
use model::{CommandKind, Replica, ReplicaState, ReplicasQuery};

use crate::{
    components::{Heading, Submit, When, from_address, page},
    paths,
    ui::{Badge, Disclosure, Hidden, Table, Tone, cells, format},
};

#[component]
pub fn ReplicasPage() -> impl IntoView {
    page(from_address::<ReplicasQuery>(), |_, replicas| {
        view! {
            <Heading title="Replicas" about="A bust is confirmed once every replica on the roster has acknowledged it." />
            <section class="panel">
                <Table
                    columns=&["Replica", "State", "Role", "Version", "Config", "Started", "Heard", "#Cursor", "#Busts behind", "#Store", "Actions"]
                    rows=replicas.into_iter().map(row).collect()
                    empty=|| "No replica is running."
                />
            </section>
        }
        .into_any()
    })
}

fn row(replica: Replica) -> Vec<AnyView> {
    let tone = match replica.state {
        ReplicaState::Live => Tone::Good,
        ReplicaState::Silent => Tone::Bad,
        ReplicaState::Stopped => Tone::Quiet,
    };
    let (id, name) = (replica.id.clone(), replica.name.clone());
    let attest = (replica.state == ReplicaState::Silent).then(|| {
        view! {
            <Disclosure key=id.clone() label="Attest stopped">
                <form class="stack" method="post" action=paths::form(CommandKind::AttestStopped)>
                    <Hidden name="replica" value=id />
                    <p>"Receipts stop waiting for it, on your word. If it still runs, or starts again while database and bus are both away, it may serve what was withdrawn."</p>
                    <Submit command=CommandKind::AttestStopped label=format!("Attest that {name} is stopped") class="danger" />
                </form>
            </Disclosure>
        }
    });
    cells![
        view! { <strong>{replica.name}</strong><span class="reason">{replica.id}</span> },
        view! { <Badge tone word=replica.state.as_str() /> },
        replica.role.as_str(),
        replica.version,
        view! { <code>{replica.config}</code>" "{replica.has_drifted.then(|| view! { <Badge tone=Tone::Warn word="drifted" /> })} },
        view! { <When at=replica.booted_at /> },
        view! { <When at=replica.heard_at /> },
        replica.cursor.to_string(),
        format::count(replica.lag),
        format!("{} · {}", format::counted(replica.pages, "page"), format::bytes(replica.bytes)),
        attest,
    ]
}
