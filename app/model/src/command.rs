use serde::{Deserialize, Serialize};

use crate::{BustKind, Pages, Role, SiteName, words::words};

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
    pub tags: Vec<String>,
    pub urls: Vec<String>,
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
    pub urls: Vec<String>,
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
    pub urls: Vec<String>,
    #[serde(default)]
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

words! {
    #[derive(Default)]
    pub enum Action {
        #[default]
        Purge = "purge",
        Stale = "stale",
        Flush = "flush",
        Withdraw = "withdraw",
        Restore = "restore",
    }
}

/// A command as the console's form holds it: lists are text, as people type or paste them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub action: Action,
    pub site: Option<SiteName>,
    pub post: Option<String>,
    pub withdrawal: Option<String>,
    pub tags: String,
    pub urls: String,
    pub prefixes: String,
    pub status: Option<Gone>,
    pub reason: String,
}

impl Draft {
    /// Whether the form has yet to say what the action is for.
    pub fn is_blank(&self) -> bool {
        self.action != Action::Flush
            && self.post.is_none()
            && self.withdrawal.is_none()
            && [&self.tags, &self.urls, &self.prefixes].iter().all(|list| list.trim().is_empty())
    }

    pub fn into_command(self) -> Command {
        let Self { action, site, post, withdrawal, reason, .. } = self;
        let tags = split_words(&self.tags).map(String::from).collect();
        let urls = split_urls(&self.urls);
        let prefixes = split_urls(&self.prefixes);
        let dry_run = false;
        match action {
            Action::Purge | Action::Stale => {
                let mode = if action == Action::Stale { Mode::Stale } else { Mode::Purge };
                Command::Bust(NewBust { site, tags, urls, prefixes, mode, reason, dry_run })
            }
            Action::Flush => Command::Flush(NewFlush { site, reason, dry_run }),
            Action::Withdraw => Command::Withdraw(NewWithdrawal {
                site,
                post,
                urls,
                tags,
                status: self.status.unwrap_or_default(),
                reason,
                dry_run,
            }),
            Action::Restore => Command::Restore { withdrawal: withdrawal.unwrap_or_default(), reason },
        }
    }
}

fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\u{201c}' | '\u{201d}' | '\u{feff}')
}

pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || is_quote(c) || c == ',').filter(|word| !word.is_empty())
}

/// A comma or semicolon can be part of a URL, so it separates only before another URL or a blank.
pub fn split_urls(text: &str) -> Vec<String> {
    let starts_url = |rest: &str| {
        rest.is_empty() || ["/", "http://", "https://"].iter().any(|start| rest.starts_with(start))
    };
    let mut urls = Vec::new();
    for word in text.split(|c: char| c.is_whitespace() || is_quote(c)) {
        let mut start = 0;
        for (at, _) in word.match_indices([',', ';']) {
            if starts_url(word[at..].trim_start_matches([',', ';'])) {
                urls.push(&word[start..at]);
                start = at + 1;
            }
        }
        urls.push(&word[start..]);
    }
    urls.into_iter().filter(|url| !url.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_list_reads_the_same_however_it_was_pasted() {
        for pasted in [
            "/a\n/b,c\nhttps://x.example/d",
            "\u{feff}/a\r\n\r\n  /b,c\r\nhttps://x.example/d\r\n",
            "/a, /b,c, https://x.example/d,",
            "/a,/b,c,https://x.example/d",
            "/a;/b,c;;https://x.example/d;;",
            "\"/a\",\"/b,c\"\t\"https://x.example/d\"",
        ] {
            assert_eq!(split_urls(pasted), ["/a", "/b,c", "https://x.example/d"], "{pasted:?}");
        }
    }

    #[test]
    fn a_password_is_never_written_out() {
        let password = Password("correct horse".into());
        assert_eq!(format!("{password:?}"), "Password");
    }
}
