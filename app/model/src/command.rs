use serde::{Deserialize, Serialize};

use crate::{BustKind, Pages, Role, SiteName, names, words::words};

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

/// Every change that a caller can ask for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Bust(NewBust),
    Flush(NewFlush),
    Withdraw(NewWithdrawal),
    Restore {
        withdrawal: String,
        reason: String,
    },
    SavePost {
        id: String,
        post: NewPost,
    },
    DeletePost {
        id: String,
        site: Option<SiteName>,
    },
    RetryDeliveries {
        bust: String,
    },
    WaiveDelivery {
        bust: String,
        target: String,
    },
    AttestStopped {
        replica: String,
    },
    AddNote {
        incident: crate::Seq,
        text: String,
    },
    RebuildSnapshot {
        site: Option<SiteName>,
        name: String,
    },
    Walk(crate::NewWalk),
    /// Walks each of the site's roots that is not being walked.
    WalkAll {
        site: Option<SiteName>,
    },
    CancelWalk {
        walk: String,
    },
    ApproveRemovals {
        sitemap: crate::Seq,
    },
    DeleteSitemap {
        sitemap: crate::Seq,
    },
    AddOperator(NewOperator),
    SetRole {
        name: String,
        role: Role,
    },
    SetPassword(NewPassword),
    RemoveOperator {
        name: String,
    },
    CreateToken(NewToken),
    RevokeToken {
        name: String,
    },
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
