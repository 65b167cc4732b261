use leptos::prelude::*;
use model::{Access, AccessEntry, AccessQuery, CommandKind, Operator, Role, Token};

use super::account::NewPasswordField;
use crate::{
    components::{Heading, When, frame, from_address, page},
    paths,
    ui::{Badge, Disclosure, Field, Hidden, Panel, Select, Table, Tone, cells, words},
};

#[component]
pub fn AccessPage() -> impl IntoView {
    page(from_address::<AccessQuery>(), |_, Access { operators, tokens, history }| {
        let entry = |AccessEntry { at, actor, what }| cells![what, actor, view! { <When at /> }];
        let operators = operators.into_iter().map(operator).collect();
        let tokens = tokens.into_iter().map(token).collect();
        let history = history.into_iter().map(entry).collect();
        let sites = words(&frame().sites);
        view! {
            <Heading title="Access" about="Viewers read. Operators also bust and withdraw. Admins also manage access." />
            <Panel title="Operators">
                <Table columns=&["Name", "Role", "Added", "Actions"] rows=operators empty=|| "There is no operator yet." />
                <form class="filters foot" method="post" action=paths::form(CommandKind::AddOperator) aria-label="Add an operator">
                    <Field label="Name"><input name="name" required autocomplete="off" /></Field>
                    {role_field(Role::Operator)}
                    <NewPasswordField />
                    <button>"Add operator"</button>
                </form>
            </Panel>
            <Panel title="API tokens">
                <Table columns=&["Name", "State", "Role", "Site", "Created", "Actions"] rows=tokens empty=|| "There is no token yet." />
                <form class="filters foot" method="post" action=paths::form(CommandKind::CreateToken) aria-label="Create a token">
                    <Field label="Name"><input name="name" required autocomplete="off" /></Field>
                    {role_field(Role::Operator)}
                    <Field label="Site"><Select name="site" options=sites chosen=None blank="all sites" /></Field>
                    <button>"Create token"</button>
                </form>
            </Panel>
            <Panel title="Latest sign-ins and changes">
                <Table columns=&["What", "Actor", "When"] rows=history empty=|| "Nothing yet." />
            </Panel>
        }
        .into_any()
    })
}

fn role_field(chosen: Role) -> AnyView {
    view! { <Field label="Role"><Select name="role" options=words(Role::ALL) chosen=Some(chosen.to_string()) /></Field> }.into_any()
}

/// A form about one operator or token.
fn form_for(
    name: &str,
    command: CommandKind,
    fields: AnyView,
    button: String,
    class: &'static str,
) -> AnyView {
    view! {
        <form class="stack" method="post" action=paths::form(command)>
            <Hidden name="name" value=name.to_owned() />
            {fields}
            <button class=class>{button}</button>
        </form>
    }
    .into_any()
}

fn operator(operator: Operator) -> Vec<AnyView> {
    let Operator { name, role, has_password, created_at } = operator;
    let password = if name == frame().caller.actor {
        view! { <p class="stack"><a href="/account">"Change your password"</a></p> }.into_any()
    } else {
        form_for(
            &name,
            CommandKind::SetPassword,
            view! { <NewPasswordField /> }.into_any(),
            "Set password".to_owned(),
            "",
        )
    };
    let set_role = form_for(&name, CommandKind::SetRole, role_field(role), "Set role".to_owned(), "");
    let forms = [
        set_role,
        password,
        form_for(&name, CommandKind::RemoveOperator, ().into_any(), format!("Remove {name}"), "danger"),
    ];
    let actions = view! {
            <Disclosure key=name.clone() label="Change" name=format!("Change {name}")>{forms}</Disclosure>
    };
    cells![
        view! { <strong>{name}</strong>" "{(!has_password).then(|| view! { <Badge tone=Tone::Warn word="no password" /> })} },
        role.as_str(),
        view! { <When at=created_at /> },
        actions,
    ]
}

fn token(token: Token) -> Vec<AnyView> {
    let Token { name, role, site, created_at, revoked_at } = token;
    let (tone, word) = if revoked_at.is_some() { (Tone::Quiet, "revoked") } else { (Tone::Good, "active") };
    let revoke = revoked_at.is_none().then(|| {
        let warning = view! { <p>"Whatever uses it is refused from then on."</p> }.into_any();
        let form = form_for(&name, CommandKind::RevokeToken, warning, format!("Revoke {name}"), "danger");
        view! { <Disclosure key=format!("token:{name}") label="Revoke">{form}</Disclosure> }
    });
    cells![
        view! { <strong>{name}</strong> },
        view! { <Badge tone word /> },
        role.as_str(),
        site.map_or("all sites".to_owned(), |site| site.to_string()),
        view! { <When at=created_at /> },
        revoke,
    ]
}
