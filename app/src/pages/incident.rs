use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use model::{BustsQuery, CommandKind, Incident, IncidentQuery, Note, Seq};

use crate::{
    components::{
        Heading, OutageTable, ReceiptTable, Submit, Verdict, When, frame, page, unreadable_address,
    },
    paths,
    ui::{Field, Hidden, Panel, Tone, format},
};

#[component]
pub fn IncidentPage() -> impl IntoView {
    let params = use_params_map();
    let query = Memo::new(move |_| {
        params
            .read()
            .get("id")
            .unwrap_or_default()
            .parse()
            .map(|id| IncidentQuery { id: Seq(id) })
            .map_err(unreadable_address)
    });
    page(query, |_, incident| {
        let verdict = verdict(&incident);
        let Incident { id, started_at, ended_at, outages, busts, notes, .. } = incident;
        let all =
            paths::busts(&BustsQuery { since: Some(started_at), until: ended_at, ..BustsQuery::default() });
        let aside = busts.next.map(|_| view! { <a href=all>"The latest only: see all"</a> }).into_any();
        let note = |Note { at, actor, text }| view! { <li><strong>{actor}</strong>" "<span class="muted"><When at /></span><p>{text}</p></li> };
        view! {
            <Heading title=format!("Incident {id}") about=format!("Began {}", format::exact(started_at)) />
            {verdict}
            <Panel title="Outages"><OutageTable outages /></Panel>
            <Panel title="Busts accepted meanwhile" aside><ReceiptTable receipts=busts.items empty=|| "None, so it delayed nothing." /></Panel>
            <Panel title="Notes">
                <ul class="notes">{notes.into_iter().map(note).collect_view()}</ul>
                <form class="stack foot" method="post" action=paths::form(CommandKind::AddNote)>
                    <Hidden name="incident" value=id.to_string() />
                    <Field label="New note" hint="It goes into the ledger, beside your name.">
                        <textarea name="text" rows="2" required maxlength="2000"></textarea>
                    </Field>
                    <div class="buttons"><Submit command=CommandKind::AddNote label="Add note" /></div>
                </form>
            </Panel>
        }
        .into_any()
    })
}

fn verdict(incident: &Incident) -> AnyView {
    let length =
        format::duration((incident.ended_at.unwrap_or(frame().now) - incident.started_at).num_milliseconds());
    let headline = if incident.ended_at.is_some() {
        format!("Ended after {length}.")
    } else {
        format!("Open for {length}.")
    };
    let rest = match (incident.unconfirmed, incident.caught_up_at, incident.ended_at) {
        (0, None, _) => "No bust was accepted during it.".to_owned(),
        (0, Some(at), Some(end)) if at > end => {
            format!(
                "Its last bust was confirmed {} after it ended.",
                format::duration((at - end).num_milliseconds())
            )
        }
        (0, ..) => "Every bust was confirmed in spite of it.".to_owned(),
        (waiting, ..) => format!("Not yet confirmed: {}.", format::counted(waiting, "bust")),
    };
    let tone = match (incident.ended_at, incident.unconfirmed) {
        (None, _) => Tone::Bad,
        (_, 0) => Tone::Good,
        _ => Tone::Warn,
    };
    view! { <Verdict tone headline rest /> }.into_any()
}
