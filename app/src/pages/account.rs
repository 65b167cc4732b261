use leptos::prelude::*;
use model::{AccountQuery, CommandKind};

use crate::{
    components::{Heading, frame, from_address, page},
    paths,
    ui::{Field, Hidden, Notice, Tone},
};

#[component]
pub fn AccountPage() -> impl IntoView {
    page(from_address::<AccountQuery>(), |_, account| {
        let name = frame().caller.actor;
        let current = if account.has_password {
            view! {
                <Field label="Current password">
                    <input type="password" name="current" required autocomplete="current-password" />
                </Field>
            }
            .into_any()
        } else {
            view! { <Notice tone=Tone::Warn>"You have no password yet. Set one, so that you can sign in again."</Notice> }.into_any()
        };
        view! {
            <Heading title=format!("Password of {name}") about="Setting it signs you out everywhere." />
            <form class="panel stack narrow" method="post" action=paths::form(CommandKind::SetPassword)>
                <Hidden name="name" value=name />
                {current}
                <NewPasswordField />
                <div class="buttons"><button class="primary">"Set password"</button></div>
            </form>
        }
        .into_any()
    })
}

#[component]
pub fn NewPasswordField() -> impl IntoView {
    view! {
        <Field label="New password">
            <input type="password" name="password" required minlength="12" placeholder="12 characters or more" autocomplete="new-password" />
        </Field>
    }
}
