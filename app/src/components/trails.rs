use leptos::prelude::*;
use model::{Shown, SiteName, Trace, Trail, TrailState};

use super::url_link;
use crate::ui::{Badge, Table, Tone, cells, format};

/// What a trace found, the most pressing first. Until `is_judged`, a mention is no fault.
pub fn trail_table(
    site: &SiteName,
    trace: &Trace,
    is_judged: bool,
    actions: impl Fn(&Trail) -> Option<AnyView>,
) -> AnyView {
    let Trace { mentions, unread, still_reachable, accepted, copies, counts, notes, .. } = trace;
    let row = |trail: &Trail| {
        let (tone, word) = match trail.state {
            TrailState::Mention => (if is_judged { Tone::Bad } else { Tone::Info }, "mention"),
            TrailState::Unread => (Tone::Warn, "could not be read"),
            TrailState::Translation => (Tone::Quiet, "translation, reachable"),
            TrailState::Media => (Tone::Quiet, "media, reachable"),
            TrailState::Copy if !is_judged => (Tone::Info, "copy"),
            TrailState::Copy => (Tone::Good, "copy, blocked"),
            TrailState::Accepted => (Tone::Quiet, "accepted"),
            TrailState::Blocked | TrailState::Cleared => (Tone::Good, trail.state.as_str()),
        };
        cells![
            view! { {url_link(site, &trail.url)}<span class="reason">{trail.note.clone()}</span> },
            view! { <Badge tone word /> },
            if trail.shows.is_empty() { "–".to_owned() } else { Shown::list(&trail.shows) },
            actions(trail),
        ]
    };
    let lists = match is_judged {
        true => [mentions, unread, still_reachable, accepted, copies],
        false => [copies, still_reachable, unread, mentions, accepted],
    };
    let rows: Vec<_> = lists.into_iter().flatten().map(row).collect();
    let all = counts.mentions
        + counts.unread
        + counts.translations
        + counts.media
        + counts.accepted
        + counts.copies;
    let unlisted = (all > rows.len() as u64)
        .then(|| format!("{} more are in the API.", format::count(all - rows.len() as u64)));
    view! {
        <Table columns=&["URL", "Is", "Shows", "Actions"] rows empty=|| "No other page shows it." />
        {unlisted.iter().chain(notes).map(|note| view! { <p class="foot">{note.clone()}</p> }).collect_view()}
    }
    .into_any()
}
