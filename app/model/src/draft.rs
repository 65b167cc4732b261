use std::hash::{DefaultHasher, Hasher};

use serde::{Deserialize, Serialize};

use crate::{CommandKind, Gone, Role, SiteName, words::words};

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

impl Action {
    pub fn command(self) -> CommandKind {
        match self {
            Self::Purge | Self::Stale => CommandKind::Bust,
            Self::Flush => CommandKind::Flush,
            Self::Withdraw => CommandKind::Withdraw,
            Self::Restore => CommandKind::Restore,
        }
    }

    /// The least role that may take any action.
    pub fn least_role() -> Role {
        Self::ALL.iter().map(|action| action.command().least_role()).fold(Role::Admin, Role::min)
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
    pub mentions: Option<bool>,
    pub status: Option<Gone>,
    pub reason: String,
}

impl Draft {
    /// With the URL written so that no part of it reads as another item of the list.
    pub fn of_url(url: &str) -> Self {
        let url = escaped(url, "");
        Self { urls: if url.contains([',', ';']) { format!("\"{url}\"") } else { url }, ..Self::default() }
    }

    #[must_use]
    pub fn and_urls<'a>(self, urls: impl IntoIterator<Item = &'a String>) -> Self {
        let lines = [self.urls.trim_end().to_owned()]
            .into_iter()
            .chain(urls.into_iter().map(|url| Self::of_url(url).urls));
        Self { urls: lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"), ..self }
    }

    pub fn of_tag(tag: &str) -> Self {
        Self { tags: escaped(tag, "#;"), ..Self::default() }
    }

    /// Whether the form has yet to say what the action is for.
    pub fn is_blank(&self) -> bool {
        self.action != Action::Flush
            && self.post.is_none()
            && self.withdrawal.is_none()
            && [&self.tags, &self.urls, &self.prefixes].iter().all(|list| list.trim().is_empty())
    }

    /// Of what can be edited after a preview. A browser rewrites line ends, so they do not count.
    pub fn fingerprint(&self) -> String {
        let mut hasher = DefaultHasher::new();
        for text in [self.site.as_ref().map_or("", SiteName::as_str), &self.tags, &self.urls, &self.prefixes]
        {
            for line in text.split(['\r', '\n']).filter(|line| !line.is_empty()) {
                hasher.write(line.as_bytes());
                hasher.write_u8(b'\n');
            }
            hasher.write_u8(0);
        }
        hasher.write_u8(u8::from(self.mentions == Some(true)));
        hasher.finish().to_string()
    }
}

/// Percent-encodes blanks, quotes and `more`.
fn escaped(name: &str, more: &str) -> String {
    let mut text = String::new();
    for c in name.chars() {
        if c.is_whitespace() || "\"“”„".contains(c) || more.contains(c) {
            text.extend(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}")));
        } else {
            text.push(c);
        }
    }
    text
}
