use serde::{Deserialize, Serialize};

use crate::{SiteName, Time, words::words};

words! {
    /// Each role may do all that the ones before it may.
    pub enum Role {
        Viewer = "viewer",
        Operator = "operator",
        Admin = "admin",
    }
}

/// Whoever holds the credential of a request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// The name in the ledger: an operator's own, or `token:<name>`.
    pub actor: String,
    pub role: Role,
    /// The one site that this credential is limited to.
    pub site: Option<SiteName>,
}

impl Caller {
    pub fn reaches(&self, site: &SiteName) -> bool {
        self.site.as_ref().is_none_or(|own| own == site)
    }

    /// Operators' names have no colon; tokens and the server's own actors do.
    pub fn is_operator(&self) -> bool {
        !self.actor.contains(':')
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Operator {
    pub name: String,
    pub role: Role,
    pub has_password: bool,
    pub created_at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub site: Option<SiteName>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub operators: Vec<Operator>,
    pub tokens: Vec<Token>,
    /// The latest sign-ins and changes to access, newest first.
    pub history: Vec<AccessEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AccessEntry {
    pub at: Time,
    pub actor: String,
    pub what: String,
}
