use leptos::prelude::*;
use model::{BustKind, BustsQuery, ReceiptState};

use crate::{
    components::{ActionLink, Heading, ReceiptTable, Refresh, frame, from_address, page},
    paths,
    ui::{Field, Pager, Select, words},
};

#[component]
pub fn BustsPage() -> impl IntoView {
    page(from_address::<BustsQuery>(), Refresh::Live, |query, receipts| {
        let at = |cursor| paths::busts(&BustsQuery { cursor, ..query.clone() });
        let (first, next) = (query.cursor.is_some().then(|| at(None)), receipts.next.map(Some).map(at));
        let empty = if query == BustsQuery::default() {
            "Nothing has been busted yet."
        } else {
            "No bust matches these filters."
        };
        view! {
            <Heading title="Busts" about="Every purge, flush, withdrawal and restore, newest first.">
                <ActionLink href="/purge?action=flush".to_owned() label="Flush" />
                <ActionLink href="/purge".to_owned() label="Purge" class="primary" />
            </Heading>
            {filters(query)}
            <section class="panel"><ReceiptTable receipts=receipts.items empty=move || empty /></section>
            <Pager first next />
        }
        .into_any()
    })
}

fn filters(query: BustsQuery) -> AnyView {
    let BustsQuery { site, tag, actor, kind, state, .. } = query;
    let sites = frame().sites;
    let site = (sites.len() > 1).then(|| {
        view! { <Field label="Site"><Select name="site" options=words(&sites) chosen=site.map(|site| site.to_string()) blank="any" /></Field> }
    });
    view! {
        <form class="filters" method="get" action="/busts">
            <Field label="Tag"><input name="tag" value=tag /></Field>
            <Field label="Actor"><input name="actor" value=actor /></Field>
            <Field label="Kind">
                <Select name="kind" options=words(BustKind::ALL) chosen=kind.map(|kind| kind.to_string()) blank="any" />
            </Field>
            <Field label="State">
                <Select name="state" options=words(ReceiptState::ALL) chosen=state.map(|state| state.to_string()) blank="any" />
            </Field>
            {site}
            <button>"Filter"</button>
        </form>
    }
    .into_any()
}
