//! Whole HTML documents: the one around the console, and the few that stand outside it.

use leptos::{nonce::use_nonce, prelude::*};
use leptos_meta::MetaTags;
use model::Problem;

use crate::{
    App,
    components::{Brand, Refusal},
    paths,
    ui::{Field, Hidden, Notice, Tone},
};

/// Where the server serves the console's files.
pub struct Assets {
    pub stylesheet: String,
    pub icon: String,
    /// The script and its WebAssembly. A build without them is rendered on the server only.
    pub browser_half: Option<(String, String)>,
}

fn head(assets: &Assets) -> AnyView {
    view! {
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <link rel="stylesheet" href=assets.stylesheet.clone() />
        <link rel="icon" href=assets.icon.clone() />
    }
    .into_any()
}

pub fn console(assets: &Assets) -> AnyView {
    let hydration = assets.browser_half.as_ref().map(|(script, wasm)| {
        let start = format!("import init, {{ hydrate }} from '{script}'; await init({{ module_or_path: '{wasm}' }}); hydrate();");
        view! { <script type="module" nonce=use_nonce() inner_html=start></script> }
    });
    let not_live = hydration.is_none().then(|| {
        view! {
            <footer class="not-live">
                "Pages do not update by themselves in this build. For the live console, run "
                <code>"rustup target add wasm32-unknown-unknown"</code>" and build again."
            </footer>
        }
    });
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>{head(assets)}<MetaTags />{hydration}</head>
            <body class="console"><App />{not_live}</body>
        </html>
    }
    .into_any()
}

fn standalone(assets: &Assets, title: &'static str, content: impl FnOnce() -> AnyView) -> String {
    Owner::new().with(|| {
        view! {
            <!DOCTYPE html>
            <html lang="en">
                <head>{head(assets)}<title>{format!("{title} · Purgeboard")}</title></head>
                <body class="standalone"><main class="panel stack"><Brand /><h1>{title}</h1>{content()}</main></body>
            </html>
        }
        .to_html()
    })
}

/// `next` is the page to go on to.
pub fn sign_in(assets: &Assets, name: String, next: Option<String>, problem: Option<Problem>) -> String {
    standalone(assets, "Sign in", || {
        view! {
            {problem.map(|problem| view! { <Refusal problem /> })}
            <form class="stack" method="post" action=paths::SIGN_IN>
                <Hidden name="next" value=next />
                <Field label="Name"><input name="name" value=name required autofocus autocomplete="username" autocapitalize="none" /></Field>
                <Field label="Password"><input type="password" name="password" required autocomplete="current-password" /></Field>
                <button class="primary">"Sign in"</button>
            </form>
            <p class="muted">"No password? Run "<code>"purgeboard sign-in-link"</code>" on the server."</p>
        }
        .into_any()
    })
}

pub fn refused(assets: &Assets, problem: Problem, form: Option<String>) -> String {
    let title = if problem.code == model::Code::OutcomeUnknown {
        "The outcome is unknown"
    } else {
        "That was not done"
    };
    standalone(assets, title, || {
        view! {
            <Refusal problem />
            {form.map(|href| view! { <a class="button" href=href>"Return to the form"</a> })}
            <p>"Go back to correct the form, reload to send it again, or return to the "<a href="/">"overview"</a>"."</p>
        }
        .into_any()
    })
}

pub fn token_created(assets: &Assets, secret: String) -> String {
    standalone(assets, "Token created", || {
        view! {
            <Notice tone=Tone::Warn>"Copy it now. Only its hash is kept, so it cannot be shown again."</Notice>
            <Field label="Token"><input readonly value=secret /></Field>
            <a class="button" href="/access">"Back to access"</a>
        }
        .into_any()
    })
}
