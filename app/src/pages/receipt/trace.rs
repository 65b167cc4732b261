use leptos::prelude::*;
use model::{CommandKind, Receipt, Trace, TraceStage, Trail, TrailState};

use crate::{
    components::{Post, Submit, trail_table},
    paths,
    ui::{Disclosure, Field, Hidden, Panel, Tone, format},
};

/// What the trace adds to the verdict of a withdrawal that is confirmed, if it is not all clear.
pub fn caveat(trace: &Trace) -> Option<(Tone, String, String)> {
    let (tone, headline, rest) = match trace {
        Trace { unknown_urls, .. } if !unknown_urls.is_empty() => (
            Tone::Warn,
            format!("Nothing was stored for {}, and the origin does not know it.", unknown_urls.join(", ")),
            "It is blocked, but there was no page to look for. Check the spelling.",
        ),
        Trace { stage: TraceStage::Learning | TraceStage::Looking, .. } => {
            (Tone::Info, "Blocked on every replica.".to_owned(), "Its copies and mentions are being traced.")
        }
        Trace { counts, .. } if counts.unread > 0 => (
            Tone::Warn,
            format!("Blocked, but {} could not be read.", format::counted(counts.unread, "page")),
            "Nobody knows what they show. They are tried again.",
        ),
        _ => return None,
    };
    Some((tone, headline, rest.to_owned()))
}

/// What `verified` means for a withdrawal. It must not hide what an operator has let stand.
pub fn all_clear(trace: Option<&Trace>) -> &'static str {
    if trace.is_some_and(|trace| !trace.accepted.is_empty() || !trace.still_reachable.is_empty()) {
        "Every replica blocks it and its copies. What was accepted or not withdrawn is still reachable, and listed below. Copies in browsers are out of reach."
    } else {
        "Every replica blocks it and its copies, and no mention is left. Copies in browsers are out of reach."
    }
}

pub fn panel(receipt: &Receipt) -> Option<AnyView> {
    let is_in_force = receipt.kind == model::BustKind::Withdrawal && receipt.restored_by.is_none();
    let check = |label| {
        let fields = vec![("withdrawal", receipt.id.clone())];
        view! { <Post command=CommandKind::CheckAgain fields label class="small" /> }.into_any()
    };
    let Some(trace) = &receipt.trace else {
        let untraced = || {
            view! { <Panel title="Copies and mentions" aside=check("Trace it")><p class="empty">"It has not been traced."</p></Panel> }
        };
        return is_in_force.then(|| untraced().into_any());
    };
    if trace.stage == TraceStage::Learning || !is_in_force {
        let why = if is_in_force {
            "The page is being read.".to_owned()
        } else {
            format!("Before the restore: {}.", trace.summary())
        };
        return Some(
            view! { <Panel title="Copies and mentions"><p class="empty">{why}</p></Panel> }.into_any(),
        );
    }
    let is_judged = trace.stage == TraceStage::Watching || receipt.state == model::ReceiptState::StillServed;
    let table = trail_table(&receipt.site, trace, is_judged, |trail| actions(&receipt.id, trail));
    Some(view! { <Panel title=format!("Trace: {}", trace.summary()) aside=check("Check again")>{table}</Panel> }.into_any())
}

fn actions(withdrawal: &str, trail: &Trail) -> Option<AnyView> {
    if matches!(trail.state, TrailState::Copy | TrailState::Blocked | TrailState::Cleared) {
        return None;
    }
    let url = trail.url.clone();
    let names = || view! { <Hidden name="withdrawal" value=withdrawal.to_owned() /><Hidden name="urls" value=url.clone() /> };
    let (to_block, to_accept, label) = (names(), names(), format!("Block {url}"));
    let accept = matches!(trail.state, TrailState::Mention | TrailState::Unread).then(|| {
        view! {
            <Disclosure key=format!("accept {url}") label="Accept" name=format!("Accept {url}")>
                <form class="stack" method="post" action=paths::form(CommandKind::AcceptMentions)>
                    {to_accept}
                    <Field label="Why it may stay" hint="It goes on the receipt, beside your name.">
                        <input name="reason" required maxlength="2000" autocomplete="off" />
                    </Field>
                    <Submit command=CommandKind::AcceptMentions label="Accept this mention" class="primary" />
                </form>
            </Disclosure>
        }
    });
    let view = view! {
        <div class="buttons">
            <Disclosure key=format!("block {url}") label="Block" name=format!("Block {url} too")>
                <form class="stack" method="post" action=paths::form(CommandKind::BlockUrls)>
                    {to_block}
                    <p>"Nobody gets this page, under any query, until the withdrawal is restored."</p>
                    <Submit command=CommandKind::BlockUrls label class="danger" />
                </form>
            </Disclosure>
            {accept}
        </div>
    };
    Some(view.into_any())
}
