//! One file's pages, a line for each: the host, path and query, a tab, and the `lastmod`.

use std::{collections::HashSet, fmt::Write};

use isr::{Rules, limits};
use ledger::{
    Error, Result,
    database::{Connection, Database},
};
use model::{Fault, Seq};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::{SAMPLE, lastmod::FOLLOWS_THE_CLOCK};

pub(super) const OTHER_HOST: &str = "its host is not one of the site's";

#[derive(Default)]
pub struct List {
    text: String,
}

/// Entries that are not pages of the site.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Skipped {
    pub count: u64,
    pub sample: Vec<Fault>,
}

impl Skipped {
    pub fn add(&mut self, url: &str, cause: &str) {
        self.count += 1;
        if self.sample.len() < SAMPLE {
            self.sample.push(Fault { url: format!("{url:.200}"), cause: cause.to_owned() });
        }
    }
}

pub(super) fn address(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterQuery]
}

/// The path and query of an address.
pub fn target(address: &str) -> &str {
    &address[address.find('/').unwrap_or(0)..]
}

/// Reads a URL that the file at `base` names.
pub(super) fn resolve(rules: &Rules, base: &Url, text: &str) -> Result<Url, &'static str> {
    let url = if text.starts_with('/') { base.join(text) } else { Url::parse(text) };
    let url = url
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("it is not an http or https URL")?;
    if text.contains(char::REPLACEMENT_CHARACTER) {
        Err("it has an unknown entity, or is not in the file's encoding")
    } else if !url.host_str().is_some_and(|host| rules.lists(host)) {
        Err(OTHER_HOST)
    } else if address(&url).len() > limits::URL_BYTES {
        Err("it is longer than 2,048 bytes")
    } else {
        Ok(url)
    }
}

impl List {
    pub fn push(&mut self, address: &str, lastmod: u64) {
        let _ = writeln!(self.text, "{address}\t{lastmod:x}");
    }

    /// This list, in which a `lastmod` that has already moved in a later reading is not believed.
    pub fn checked_against(&self, later: &Self) -> Self {
        let (later, mut checked) = (later.entries().collect::<HashSet<_>>(), Self::default());
        let still_listed: HashSet<_> = later.iter().map(|(address, _)| *address).collect();
        for (address, lastmod) in self.entries() {
            let has_moved = still_listed.contains(address) && !later.contains(&(address, lastmod));
            checked.push(address, if has_moved { FOLLOWS_THE_CLOCK } else { lastmod });
        }
        checked
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, u64)> {
        self.text
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(address, lastmod)| (address, u64::from_str_radix(lastmod, 16).unwrap_or(0)))
    }

    pub fn pack(&self) -> Vec<u8> {
        lz4_flex::compress_prepend_size(self.text.as_bytes())
    }

    /// Empty if a later walk has replaced it.
    pub async fn read(connection: &mut Connection, root: Seq, digest: &str) -> Result<Self> {
        let query = sqlx::query_scalar("SELECT entries FROM sitemap_lists WHERE root = $1 AND digest = $2");
        let packed: Option<Vec<u8>> = query.bind(root.0).bind(digest).fetch_optional(connection).await?;
        let unpack =
            |packed: Vec<u8>| String::from_utf8(lz4_flex::decompress_size_prepended(&packed).ok()?).ok();
        let text = packed
            .map_or(Some(String::new()), unpack)
            .ok_or_else(|| Error::Unreadable("a sitemap's list is damaged".to_owned()))?;
        Ok(Self { text })
    }

    pub async fn load(database: &Database, root: Seq, digest: &str) -> Result<Self> {
        database
            .watched(async { Self::read(&mut *database.pool().acquire().await?, root, digest).await })
            .await
    }
}
