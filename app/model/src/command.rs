mod declaration;
mod fields;

use serde::{Deserialize, Deserializer, Serialize};

pub use self::declaration::Declaration;
use self::{declaration::commands, fields::Variant};
use crate::{BustKind, Caller, NewWalk, Pages, Role, Seq, SiteName, names, words::words};

words! {
    #[derive(Default)]
    pub enum Mode {
        /// Delete: the next request waits for the origin.
        #[default]
        Purge = "purge",
        /// Mark for refresh: the old page may answer while the new one is fetched.
        Stale = "stale",
    }
}

/// The status that a withdrawn URL answers with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u16", into = "u16")]
pub enum Gone {
    #[default]
    NotFound = 404,
    ForGood = 410,
    ForLegalReasons = 451,
}

impl Gone {
    pub const ALL: [Self; 3] = [Self::NotFound, Self::ForGood, Self::ForLegalReasons];
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Gone {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Gone".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "integer", "enum": Self::ALL })
    }
}

impl From<Gone> for u16 {
    fn from(gone: Gone) -> Self {
        gone as Self
    }
}

impl TryFrom<u16> for Gone {
    type Error = &'static str;

    fn try_from(status: u16) -> Result<Self, Self::Error> {
        Self::ALL
            .into_iter()
            .find(|gone| *gone as u16 == status)
            .ok_or("a withdrawn URL answers 404, 410 or 451")
    }
}

// A command's JSON is the fingerprint of a stored idempotency key, so variants and fields keep their names.
commands! {
    Bust(NewBust)
        = "bust", Operator, POST "/busts", "Purge or mark stale by tag, URL or prefix";
    Flush(NewFlush)
        = "flush", Operator, POST "/flushes", "Purge a whole site";
    Withdraw(NewWithdrawal)
        = "withdraw", Operator, POST "/withdrawals", "Withdraw a post or URLs";
    Restore { withdrawal: String, reason: String }
        = "restore", Operator, DELETE "/withdrawals/{id}", "End a withdrawal";
    BlockUrls { withdrawal: String, urls: Vec<String> }
        = "block", Operator, POST "/withdrawals/{id}/blocks", "Block more URLs under a withdrawal";
    AcceptMentions { withdrawal: String, urls: Vec<String>, reason: String }
        = "accept", Operator, POST "/withdrawals/{id}/acceptances", "Let mentions of a withdrawn page stand";
    CheckAgain { withdrawal: String }
        = "check-again", Operator, POST "/withdrawals/{id}/checks", "Purge a withdrawal's mentions and look again";
    SavePost { id: String, post: NewPost }
        = "save-post", Operator, PUT "/posts/{id}", "Register a post";
    DeletePost { id: String, site: Option<SiteName> }
        = "delete-post", Operator, DELETE "/posts/{id}", "Forget a post";
    RetryDeliveries { bust: String }
        = "retry", Operator, POST "/busts/{id}/retries", "Try failed deliveries again";
    WaiveDelivery { bust: String, target: String }
        = "waive", Operator, POST "/busts/{id}/waivers", "Stop waiting for a target";
    AttestStopped { replica: String }
        = "attest-stopped", Operator, DELETE "/replicas/{id}", "Attest that a replica is stopped";
    AddNote { incident: Seq, text: String }
        = "add-note", Operator, POST "/incidents/{id}/notes", "Add a note to an incident";
    RebuildSnapshot { site: Option<SiteName>, name: String }
        = "rebuild", Operator, POST "/snapshots/{name}/rebuilds", "Build a snapshot again";
    Walk(NewWalk)
        = "walk", Operator, POST "/sitemap-walks", "Walk a sitemap";
    /// Walks each of the site's roots that is not being walked.
    WalkAll { site: Option<SiteName> }
        = "walk-all", Operator, POST "/sitemaps/walks", "Walk every sitemap";
    CancelWalk { walk: String }
        = "cancel-walk", Operator, DELETE "/sitemap-walks/{id}", "Cancel a walk";
    ApproveRemovals { sitemap: Seq }
        = "approve-removals", Operator, POST "/sitemaps/{id}/removals", "Purge URLs that left a sitemap";
    DeleteSitemap { sitemap: Seq }
        = "delete-sitemap", Operator, DELETE "/sitemaps/{id}", "Forget a sitemap";
    AddOperator(NewOperator)
        = "add-operator", Admin, POST "/operators", "Add an operator";
    SetRole { name: String, role: Role }
        = "set-role", Admin, PUT "/operators/{name}/role", "Set an operator's role";
    SetPassword(NewPassword)
        = "set-password", Admin, PUT "/operators/{name}/password", "Set an operator's password";
    RemoveOperator { name: String }
        = "remove-operator", Admin, DELETE "/operators/{name}", "Remove an operator";
    CreateToken(NewToken)
        = "create-token", Admin, POST "/tokens", "Create a token";
    RevokeToken { name: String }
        = "revoke-token", Admin, DELETE "/tokens/{name}", "Revoke a token";
}

impl Command {
    /// The declared role, except that anyone may set their own password.
    pub fn role_needed(&self, caller: &Caller) -> Role {
        match self {
            Self::SetPassword(change) if change.name == caller.actor => Role::Viewer,
            _ => self.kind().declaration().role,
        }
    }
}

impl CommandKind {
    /// The least that [`Command::role_needed`] can ask for, which is all that is known before a form is read.
    pub fn least_role(self) -> Role {
        if self == Self::SetPassword { Role::Viewer } else { self.declaration().role }
    }

    /// The command of this kind that has these fields.
    pub fn read<'de, D: Deserializer<'de>>(self, fields: D) -> Result<Command, D::Error> {
        Variant { index: self as u32, fields }.read()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewBust {
    pub site: Option<SiteName>,
    #[serde(deserialize_with = "names::bounded")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "names::bounded")]
    pub urls: Vec<String>,
    #[serde(deserialize_with = "names::bounded")]
    pub prefixes: Vec<String>,
    /// Also take the pages that link to `urls`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mentions: bool,
    pub mode: Mode,
    pub reason: String,
    pub dry_run: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewFlush {
    pub site: Option<SiteName>,
    pub reason: String,
    pub dry_run: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewWithdrawal {
    pub site: Option<SiteName>,
    pub post: Option<String>,
    #[serde(deserialize_with = "names::bounded")]
    pub urls: Vec<String>,
    #[serde(deserialize_with = "names::bounded")]
    pub tags: Vec<String>,
    pub status: Gone,
    pub reason: String,
    pub dry_run: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewPost {
    pub site: Option<SiteName>,
    pub title: String,
    #[serde(deserialize_with = "names::bounded")]
    pub urls: Vec<String>,
    #[serde(default, deserialize_with = "names::bounded")]
    pub tags: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewOperator {
    pub name: String,
    pub role: Role,
    pub password: Password,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewPassword {
    pub name: String,
    pub password: Password,
    /// Needed to change one's own password, once there is one.
    pub current: Option<Password>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
    pub site: Option<SiteName>,
}

/// Read from a request and never written again, so it stays out of logs and command fingerprints.
#[derive(Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Password(pub String);

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Password")
    }
}

impl Serialize for Password {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

/// What a command would reach, with nothing changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Preview {
    pub site: SiteName,
    pub kind: BustKind,
    pub mode: Mode,
    pub post: Option<String>,
    pub title: Option<String>,
    /// A post that has one of the URLs to block, and others that would stay up.
    pub part_of: Option<crate::Post>,
    pub tags: Vec<String>,
    pub urls: Vec<String>,
    pub prefixes: Vec<String>,
    pub pages: Pages,
    /// All the pages that the site has in the store.
    pub stored: u64,
    /// For a withdrawal: what its trace would find now.
    pub trace: Option<crate::Trace>,
    pub warnings: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_written_out() {
        let password = Password("correct horse".into());
        assert_eq!(format!("{password:?}"), "Password");
    }
}
