//! One file's pages, a line for each: the host, path and query, a tab, and the `lastmod`.

use std::fmt::Write;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use isr::{Rules, limits};
use model::{Fault, Seq};
use serde::{Deserialize, Serialize};
use url::{Position, Url};
use xxhash_rust::xxh3::xxh3_64;

use super::SAMPLE;
use crate::{Control, Error, Result, database::Connection};

pub(super) const OTHER_HOST: &str = "its host is not one of the site's";

#[derive(Default)]
pub(super) struct List {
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
pub(super) fn target(address: &str) -> &str {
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
        Err("it has an unknown entity, or is not UTF-8")
    } else if !url.host_str().is_some_and(|host| rules.lists(host)) {
        Err(OTHER_HOST)
    } else if address(&url).len() > limits::URL_BYTES {
        Err("it is longer than 2,048 bytes")
    } else {
        Ok(url)
    }
}

/// The same moment gives the same number in any spelling. What is no date is compared as text.
fn moment(lastmod: &str) -> u64 {
    let date = || lastmod.parse::<NaiveDate>().ok().map(|date| date.and_time(NaiveTime::MIN));
    let zoned = || {
        let time = lastmod
            .parse()
            .or_else(|_| DateTime::parse_from_str(lastmod, "%Y-%m-%dT%H:%M%#z"))
            .or_else(|_| DateTime::parse_from_rfc2822(lastmod));
        time.ok().map(|time| time.naive_utc())
    };
    let bare = || lastmod.replace(' ', "T").parse::<NaiveDateTime>().ok();
    date()
        .or_else(zoned)
        .or_else(bare)
        .map_or_else(|| xxh3_64(lastmod.as_bytes()), |time| time.and_utc().timestamp().cast_unsigned())
}

impl List {
    pub fn push(&mut self, address: &str, lastmod: &str) {
        self.push_known(address, if lastmod.is_empty() { 0 } else { moment(lastmod) });
    }

    /// A `lastmod` of zero is none.
    pub fn push_known(&mut self, address: &str, lastmod: u64) {
        let _ = writeln!(self.text, "{address}\t{lastmod:x}");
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

    pub async fn load(control: &Control, root: Seq, digest: &str) -> Result<Self> {
        control
            .database
            .watched(async { Self::read(&mut *control.database.pool().acquire().await?, root, digest).await })
            .await
    }
}

#[cfg(test)]
mod tests {
    use super::moment;

    #[test]
    fn a_date_in_another_spelling_has_not_moved() {
        for spelling in [
            "2027-01-04T00:00:00Z",
            "2027-01-04T02:00+02:00",
            "2027-01-04T00:00:00.250+0000",
            "2027-01-04 00:00:00",
            "Mon, 04 Jan 2027 00:00:00 GMT",
            "2027-1-4",
        ] {
            assert_eq!(moment(spelling), moment("2027-01-04"), "{spelling}");
        }
        assert_ne!(moment("yesterday"), moment("today"));
    }
}
