//! An action that the caller may not take stays visible, and says why.

use leptos::prelude::*;
use model::{Action, CommandKind, Role};

use super::frame;
use crate::paths;

fn missing_role(role: Role) -> Option<String> {
    (frame().caller.role < role).then(|| format!("Needs the {role} role"))
}

/// Leads to an action's preview. `name` is read out where the label alone would be ambiguous.
#[component]
pub fn ActionLink(
    href: String,
    label: &'static str,
    #[prop(optional, into)] name: Option<String>,
    #[prop(optional)] class: &'static str,
) -> impl IntoView {
    let class = format!("button {class}");
    match missing_role(Action::least_role()) {
        None => view! { <a class=class href=href aria-label=name>{label}</a> }.into_any(),
        Some(why) => {
            view! { <button class=class disabled title=why aria-label=name>{label}</button> }.into_any()
        }
    }
}

#[component]
pub fn Submit(
    command: CommandKind,
    #[prop(into)] label: String,
    #[prop(optional)] class: &'static str,
) -> impl IntoView {
    let why = missing_role(command.least_role());
    view! {
        <button class=class disabled=why.is_some()>{label}</button>
        {why.map(|why| view! { <small class="muted">{why}</small> })}
    }
}

/// A button that sends a few fixed fields, for an action that needs no preview.
#[component]
pub fn Post(
    command: CommandKind,
    fields: Vec<(&'static str, String)>,
    #[prop(into)] label: String,
    #[prop(optional)] class: &'static str,
) -> impl IntoView {
    let field = |(name, value)| view! { <crate::ui::Hidden name value=Some(value) /> };
    view! {
        <form class="buttons" method="post" action=paths::form(command)>
            {fields.into_iter().map(field).collect_view()}
            <Submit command label class />
        </form>
    }
}
