//! Operators and tokens.

use std::{io::IsTerminal, path::Path};

use anyhow::Result;
use model::{CommandKind, Listing, NewToken, Operator, Role, Token};
use serde_json::{Value, json};

use super::{client::Server, files, print};

#[derive(clap::Args)]
pub struct Operators {
    #[command(subcommand)]
    change: Option<OperatorChange>,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Subcommand)]
enum OperatorChange {
    /// Add one. The password is asked for, or read from standard input
    Add {
        name: String,
        /// viewer, operator or admin
        #[arg(long, default_value = "operator")]
        role: Role,
    },
    /// Change a role to viewer, operator or admin
    Role { name: String, role: Role },
    /// Set a password, which ends the operator's sessions
    Password { name: String },
    /// Remove one
    Remove { name: String },
}

/// Never an argument, which other users could see.
fn password() -> Result<String> {
    if std::io::stdin().is_terminal() {
        eprint!("Password: ");
        return Ok(console::Term::stderr().read_secure_line()?);
    }
    Ok(files::text(Path::new("-"))?.trim_end_matches(['\r', '\n']).to_owned())
}

impl Operators {
    pub async fn run(self) -> Result<()> {
        let client = self.server.connect()?;
        let (kind, name, body) = match &self.change {
            Some(OperatorChange::Add { name, role }) => (
                CommandKind::AddOperator,
                None,
                json!({ "name": name, "role": role, "password": password()? }),
            ),
            Some(OperatorChange::Role { name, role }) => {
                (CommandKind::SetRole, Some(name), json!({ "role": role }))
            }
            Some(OperatorChange::Password { name }) => {
                (CommandKind::SetPassword, Some(name), json!({ "password": password()? }))
            }
            Some(OperatorChange::Remove { name }) => (CommandKind::RemoveOperator, Some(name), json!({})),
            None => {
                let Listing { items, .. } = client.get(&["operators"], &()).await?;
                let row = |each: &Operator| {
                    [each.name.clone(), each.role.to_string(), print::time(each.created_at)]
                };
                return Ok(print::list(client.json, &items, ["name", "role", "created"], row)?);
            }
        };
        client.command(kind, name.map(String::as_str), &body).await
    }
}

#[derive(clap::Args)]
pub struct Tokens {
    #[command(subcommand)]
    change: Option<TokenChange>,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Subcommand)]
enum TokenChange {
    /// Create one, and print it this once. With --site it reaches only that
    Create {
        name: String,
        /// viewer, operator or admin
        #[arg(long, default_value = "operator")]
        role: Role,
    },
    /// Revoke one
    Revoke { name: String },
}

impl Tokens {
    pub async fn run(self) -> Result<()> {
        let client = self.server.connect()?;
        match self.change {
            Some(TokenChange::Create { name, role }) => {
                let created: Value = client
                    .command(
                        CommandKind::CreateToken,
                        None,
                        &NewToken { name, role, site: client.site.clone() },
                    )
                    .await?;
                Ok(if client.json {
                    print::json(&created)
                } else {
                    print::rows([created["token"].as_str()])
                }?)
            }
            Some(TokenChange::Revoke { name }) => {
                client.command(CommandKind::RevokeToken, Some(&name), &json!({})).await
            }
            None => {
                let Listing { items, .. } = client.get(&["tokens"], &()).await?;
                let row = |each: &Token| {
                    let site = each.site.as_ref().map_or("all".to_owned(), ToString::to_string);
                    [
                        each.name.clone(),
                        each.role.to_string(),
                        site,
                        print::time(each.created_at),
                        each.revoked_at.map(print::time).unwrap_or_default(),
                    ]
                };
                Ok(print::list(client.json, &items, ["name", "role", "site", "created", "revoked"], row)?)
            }
        }
    }
}
