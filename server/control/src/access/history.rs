use ledger::{
    Event, Reading, Result,
    database::{Connection, time},
};
use model::{AccessEntry, Topic};

#[derive(sqlx::FromRow)]
struct EventRow {
    at: i64,
    actor: String,
    body: String,
}

/// An event of a later version is shown as it is stored.
pub(super) async fn latest(connection: &mut Connection) -> Result<Vec<AccessEntry>> {
    let rows: Vec<EventRow> = sqlx::query_as(
        "SELECT at, actor, body FROM events WHERE topic = 'access' ORDER BY seq DESC LIMIT 50",
    )
    .fetch_all(connection)
    .await?;
    let entry = |EventRow { at, actor, body }| AccessEntry {
        at: time(at),
        actor,
        what: Reading::of(Topic::Access.as_str(), &body)
            .ok()
            .and_then(Reading::event)
            .and_then(describe)
            .unwrap_or(body),
    };
    Ok(rows.into_iter().map(entry).collect())
}

fn describe(event: Event) -> Option<String> {
    Some(match event {
        Event::SignedIn { by_link: true } => "Signed in with a one-time link".to_owned(),
        Event::SignedIn { by_link: false } => "Signed in".to_owned(),
        Event::SignedOut => "Signed out".to_owned(),
        Event::SignInsFailed { count } => format!("Failed sign-ins in one minute: {count}"),
        Event::SignInLinkIssued { name } => format!("Issued a one-time sign-in link for {name}"),
        Event::OperatorAdded { name, role } => format!("Added {name} as {role}"),
        Event::RoleSet { name, role } => format!("Made {name} {role}"),
        Event::PasswordSet { name } => format!("Set the password of {name}"),
        Event::OperatorRemoved { name } => format!("Removed {name}"),
        Event::TokenCreated { name, role, site: None } => format!("Created the {role} token {name}"),
        Event::TokenCreated { name, role, site: Some(site) } => {
            format!("Created the {role} token {name} for {site}")
        }
        Event::TokenRevoked { name } => format!("Revoked the token {name}"),
        _ => return None,
    })
}
