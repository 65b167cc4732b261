use leptos::prelude::*;
use model::{CommandKind, Delivery, DeliveryState, Layer, Receipt, Time};

use crate::{
    components::{Submit, When, frame},
    paths,
    ui::{Badge, Disclosure, Hidden, Panel, Table, Tone, cells, format},
};

/// Each layer's bars begin where the layer inside it ended.
pub fn waterfall(receipt: &Receipt) -> AnyView {
    let last_answer = receipt.deliveries.iter().filter_map(|delivery| delivery.acknowledged_at).max();
    let settled_at = receipt.confirmed_at.or(last_answer.filter(|_| receipt.state.is_settled()));
    let (began, ended) = (receipt.accepted_at, settled_at.unwrap_or(frame().now));
    let since_start = |time: Time| (time - began).num_milliseconds().max(0);
    let percent = |time: Time| (since_start(time) * 100 / since_start(ended).max(1)).min(100);
    let start_of = |layer: Layer| {
        let inner = receipt.deliveries.iter().filter(|delivery| delivery.layer < layer);
        inner.filter_map(|delivery| delivery.acknowledged_at).max().unwrap_or(began)
    };
    let row = |delivery: &Delivery| {
        let tone = tone(delivery.state);
        let end = percent(delivery.acknowledged_at.unwrap_or(ended)).max(1);
        let start = percent(start_of(delivery.layer)).min(end - 1);
        let next_try = (delivery.next_try_at.filter(|_| delivery.state == DeliveryState::Retrying))
            .map(|at| view! { <span class="reason">"Next try "<When at /></span> });
        cells![
            view! { <strong>{delivery.target.clone()}</strong><span class="reason">{delivery.note.clone()}</span>{next_try} },
            delivery.layer.as_str(),
            view! { <Badge tone word=delivery.state.as_str() /> },
            view! {
                <svg class=format!("span {}", tone.class()) aria-hidden="true">
                    <rect x=format!("{start}%") width=format!("{}%", end - start) height="100%" rx="2" />
                </svg>
            },
            delivery.acknowledged_at.map_or("–".to_owned(), |at| format::duration(since_start(at))),
            format::count(delivery.attempts),
            delivery.pages.map_or("–".to_owned(), format::count),
            actions(receipt, delivery),
        ]
    };
    let rows = receipt.deliveries.iter().map(row).collect();
    view! {
        <Panel title="Deliveries" aside="From the inside out".into_any()>
            <Table
                columns=&["Target", "Layer", "State", "Time", "#After", "#Attempts", "#Pages", "Actions"]
                rows
                empty=|| "No replica was running."
            />
        </Panel>
    }
    .into_any()
}

fn tone(state: DeliveryState) -> Tone {
    match state {
        DeliveryState::Confirmed => Tone::Good,
        DeliveryState::Pending => Tone::Info,
        DeliveryState::Late | DeliveryState::Retrying => Tone::Warn,
        DeliveryState::Failed => Tone::Bad,
        DeliveryState::Stopped | DeliveryState::Expired | DeliveryState::Waived | DeliveryState::Sent => {
            Tone::Quiet
        }
    }
}

fn actions(receipt: &Receipt, delivery: &Delivery) -> Option<AnyView> {
    let target = delivery.target.clone();
    let names = || view! { <Hidden name="bust" value=receipt.id.clone() /><Hidden name="target" value=target.clone() /> };
    let retry = |label: &'static str| {
        view! { <form method="post" action=paths::form(CommandKind::RetryDeliveries)>{names()}<Submit command=CommandKind::RetryDeliveries label class="small" /></form> }
    };
    if delivery.state == DeliveryState::Waived && receipt.confirmed_at.is_none() {
        return Some(retry("Send again").into_any());
    }
    let is_stuck =
        matches!(delivery.state, DeliveryState::Late | DeliveryState::Retrying | DeliveryState::Failed);
    if !is_stuck {
        return None;
    }
    if delivery.layer == Layer::Replica {
        return Some(view! { <a class="button small" href="/replicas">"See replicas"</a> }.into_any());
    }
    let retry = (delivery.state == DeliveryState::Failed).then(|| retry("Retry"));
    let (key, fields) = (target.clone(), names());
    let view = view! {
        <div class="buttons">
            {retry}
            <Disclosure key label="Give up">
                <form class="stack" method="post" action=paths::form(CommandKind::WaiveDelivery)>
                    {fields}
                    <p>"The receipt ends as incomplete, and says that you decided so. It may keep serving the old pages."</p>
                    <Submit command=CommandKind::WaiveDelivery label=format!("Give up on {target}") class="danger" />
                </form>
            </Disclosure>
        </div>
    };
    Some(view.into_any())
}
