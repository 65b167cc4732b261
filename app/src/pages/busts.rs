use leptos::prelude::*;
use model::{BustKind, Busts, BustsQuery, BustsWindow, ReceiptState, Time};

use crate::{
    components::{ActionLink, Heading, ReadAgain, ReceiptTable, frame, from_address, page, pager},
    paths,
    ui::{Field, Select, format, words},
};

#[component]
pub fn BustsPage() -> impl IntoView {
    let filter = from_address::<BustsQuery>();
    let window = Memo::new(move |_| filter.get().map(|filter| BustsWindow { filter, top: None }));
    page(window, |BustsWindow { filter, .. }, Busts { receipts, newer }| {
        let at = |cursor, limit| paths::busts(&BustsQuery { cursor, limit, ..filter.clone() });
        let pager = pager(filter.cursor.clone(), filter.limit, receipts.next, at);
        let empty = if filter == BustsQuery::default() {
            "Nothing has been busted yet."
        } else {
            "No bust matches these filters."
        };
        let export =
            |path| paths::with_query(path, &BustsQuery { cursor: None, limit: None, ..filter.clone() });
        let [csv, json_lines] = [paths::EXPORT_CSV, paths::EXPORT_JSON_LINES].map(export);
        view! {
            <Heading title="Busts" about="Every purge, flush, withdrawal and restore, newest first.">
                <a class="button" href=csv download="">"Export CSV"</a>
                <a class="button" href=json_lines download="">"Export JSON Lines"</a>
                <ActionLink href="/purge?action=flush".to_owned() label="Flush" />
                <ActionLink href="/purge".to_owned() label="Purge" class="primary" />
            </Heading>
            {filters(filter)}
            <section class="panel"><ReceiptTable receipts=receipts.items empty=move || empty /></section>
            {pager}
            {(newer > 0).then(|| show_newer(newer))}
        }
        .into_any()
    })
}

fn show_newer(count: usize) -> AnyView {
    let ReadAgain(read_again) = expect_context();
    let show = move |_| {
        window().scroll_to_with_x_and_y(0.0, 0.0);
        read_again.run(());
    };
    view! { <button class="primary newer" on:click=show>{format!("{count}{} new", if count >= 100 { "+" } else { "" })}</button> }.into_any()
}

fn filters(query: BustsQuery) -> AnyView {
    let BustsQuery { site, tag, url, actor, kind, state, since, until, .. } = query;
    let sites = frame().sites;
    let site = (sites.len() > 1).then(|| {
        view! { <Field label="Site"><Select name="site" options=words(&sites) chosen=site.map(|site| site.to_string()) blank="any" /></Field> }
    });
    let moment = |label, name: &'static str, time: Option<Time>| {
        let value = time.map(|time| format::exact(time).replace(" UTC", "").replace(' ', "T"));
        view! { <Field label><input type="datetime-local" step="1" name=name value=value /></Field> }
    };
    view! {
        <form class="filters many" method="get" action="/busts">
            <Field label="Tag"><input name="tag" value=tag /></Field>
            <Field label="URL"><input name="url" value=url /></Field>
            <Field label="Actor"><input name="actor" value=actor /></Field>
            <Field label="Kind">
                <Select name="kind" options=words(BustKind::ALL) chosen=kind.map(|kind| kind.to_string()) blank="any" />
            </Field>
            <Field label="State">
                <Select name="state" options=words(ReceiptState::ALL) chosen=state.map(|state| state.to_string()) blank="any" />
            </Field>
            {site}
            {moment("From (UTC)", "since", since)}
            {moment("Until (UTC)", "until", until)}
            <button>"Filter"</button>
        </form>
    }
    .into_any()
}
