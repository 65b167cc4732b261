//! Fetches one file from the origin, and reads it unless it is known.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufReader, Seek, Write},
    path::Path,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use chrono::Utc;
use content::sitemap::{self, FILE_BYTES, Role, SitemapError, Text};
use http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;
use isr::{Rules, cause_chain};
use tokio::{sync::Semaphore, time::Instant};
use url::Url;
use xxhash_rust::xxh3::Xxh3;

use super::{
    lastmod,
    list::{List, Skipped, address, resolve},
};
use crate::{origins::Origins, sites::Site};

const REDIRECTS: usize = 5;
/// Downloads wait for the network, but a parse takes a core and megabytes.
static PARSERS: Semaphore = Semaphore::const_new(1);
/// For a whole file. Its first byte, and each one after, must come within `origin_timeout`.
const DEADLINE: Duration = Duration::from_secs(120);
/// Each takes over a second, and a walk has an hour.
const SECOND_READINGS: u32 = 1_000;

/// A list that is in the database.
#[derive(Clone)]
pub(super) struct Stored {
    pub urls: u64,
    pub skipped: Skipped,
}

pub(super) enum Contents {
    Index {
        children: Vec<Url>,
        refused: Skipped,
    },
    /// `packed` is absent if the list is already stored.
    Pages {
        digest: String,
        stored: Stored,
        packed: Option<Vec<u8>>,
    },
}

/// A file as it came. It is on disk with no name, so that files which wait for the parser take no memory.
struct Fetched {
    file: File,
    digest: String,
    /// The one that answered.
    url: Url,
    headers: HeaderMap,
}

struct Failure {
    status: Option<StatusCode>,
    cause: String,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { status: None, cause }
    }
}

#[derive(Default)]
struct Parsed {
    /// Present for an index.
    children: Option<Vec<Url>>,
    list: List,
    urls: u64,
    skipped: Skipped,
}

/// Reads the files of one walk.
pub(super) struct Downloader<'a> {
    origins: &'a dyn Origins,
    spool_folder: &'a Path,
    site: &'a Site,
    known: HashMap<String, Stored>,
    second_readings: AtomicU32,
}

impl<'a> Downloader<'a> {
    pub fn new(
        origins: &'a dyn Origins,
        spool_folder: &'a Path,
        site: &'a Site,
        known: HashMap<String, Stored>,
    ) -> Self {
        Self { origins, spool_folder, site, known, second_readings: AtomicU32::new(0) }
    }

    /// An error is the whole chain of causes.
    pub async fn read(&self, url: &Url) -> Result<Contents, String> {
        let is_robots = url.path() == "/robots.txt";
        let fetched = match self.fetch(url).await {
            Err(Failure { status: Some(StatusCode::NOT_FOUND | StatusCode::GONE), .. }) if is_robots => {
                let Parsed { children, skipped, .. } = of_robots(&self.site.rules(), url, Vec::new());
                return Ok(Contents::Index { children: children.unwrap_or_default(), refused: skipped });
            }
            fetched => fetched.map_err(|failure| failure.cause)?,
        };
        let (digest, fetched_at) = (fetched.digest.clone(), Instant::now());
        if let Some(stored) = self.known.get(&digest) {
            return Ok(Contents::Pages { digest, stored: stored.clone(), packed: None });
        }
        let Parsed { children, mut list, urls, skipped } = self.parse(fetched, is_robots).await?;
        if let Some(children) = children {
            return Ok(Contents::Index { children, refused: skipped });
        }

        if lastmod::may_follow_the_clock(list.entries().map(|(_, lastmod)| lastmod), Utc::now())
            && self.second_readings.fetch_add(1, Relaxed) < SECOND_READINGS
        {
            tokio::time::sleep_until(fetched_at + lastmod::CLOCK_TICK).await;
            // The first reading was good, so it stands if the origin will not give a second.
            if let Ok(again) = self.fetch(url).await
                && again.digest != digest
                && let Ok(again) = self.parse(again, is_robots).await
            {
                list = list.checked_against(&again.list);
            }
        }
        Ok(Contents::Pages { digest, stored: Stored { urls, skipped }, packed: Some(list.pack()) })
    }

    async fn fetch(&self, url: &Url) -> Result<Fetched, Failure> {
        let fetched = tokio::time::timeout(DEADLINE, self.follow_redirects(url.clone())).await;
        fetched.map_err(|_| "it took longer than 2 minutes".to_owned())?
    }

    async fn follow_redirects(&self, mut url: Url) -> Result<Fetched, Failure> {
        let rules = self.site.rules();
        // If the origin wants the other scheme, its redirect says so.
        let _ = url.set_scheme(self.origins.usual_scheme(&self.site.name, &url));
        for _ in 0..=REDIRECTS {
            let (answer, body) = self.origins.get(&self.site.name, &url).await?.into_parts();
            let location =
                answer.headers.get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            if let Some(to) = location.filter(|_| answer.status.is_redirection()) {
                url = resolve(&rules, &url, to.as_str())
                    .map_err(|why| format!("it redirects to {to:.200}, and {why}"))?;
            } else if answer.status == StatusCode::OK {
                return Ok(self.save(url, answer.headers, body).await?);
            } else {
                let cause = format!("the origin answered {}", answer.status);
                return Err(Failure { status: Some(answer.status), cause });
            }
        }
        Err(format!("it redirects more than {REDIRECTS} times").into())
    }

    async fn save(&self, url: Url, headers: HeaderMap, mut body: isr::Body) -> Result<Fetched, String> {
        let rules = self.site.rules();
        // What the file yields also depends on where it is, on the site's hosts, and on its encoding.
        let (mut digest, mut size, charset) = (Xxh3::new(), 0, sitemap::charset(&headers));
        digest.update(
            format!("{} {} {:?} {charset:?}\n", url.authority(), rules.origin, rules.hosts).as_bytes(),
        );
        let mut file = tempfile::tempfile_in(self.spool_folder).map_err(|error| cause_chain(&error))?;
        let went_silent = |_| format!("it went silent for {} s", rules.origin_timeout.as_secs());
        while let Some(frame) =
            tokio::time::timeout(rules.origin_timeout, body.frame()).await.map_err(went_silent)?
        {
            let bytes = frame.map_err(|error| cause_chain(&error))?.into_data().unwrap_or_default();
            size += bytes.len() as u64;
            if size > FILE_BYTES {
                return Err(sitemap::UnpackError::TooLarge.to_string());
            }
            digest.update(&bytes);
            file.write_all(&bytes).map_err(|error| cause_chain(&error))?;
        }
        file.rewind().map_err(|error| cause_chain(&error))?;
        Ok(Fetched { file, digest: format!("{:032x}", digest.digest128()), url, headers })
    }

    async fn parse(&self, fetched: Fetched, is_robots: bool) -> Result<Parsed, String> {
        let (rules, Fetched { file, url, headers, .. }) = (self.site.rules(), fetched);
        let parse = move || {
            let mut unpacked = Vec::new();
            sitemap::unpack(BufReader::new(file), &headers, &mut unpacked)
                .map_err(|error| error.to_string())?;
            let text = Text::decode(&unpacked, sitemap::charset(&headers));
            if is_robots {
                return Ok(of_robots(&rules, &url, text.named_by_robots()));
            }
            of_sitemap(&rules, &url, &text).map_err(|error| error.to_string())
        };
        let _turn = PARSERS.acquire().await;
        tokio::task::spawn_blocking(parse).await.map_err(|error| error.to_string())?
    }
}

fn of_robots(rules: &Rules, base: &Url, mut named: Vec<String>) -> Parsed {
    let (mut children, mut skipped) = (Vec::new(), Skipped::default());
    if named.is_empty() {
        named.push("/sitemap.xml".to_owned());
    }
    for url in &named {
        resolve(rules, base, url).map_or_else(|why| skipped.add(url, why), |url| children.push(url));
    }
    Parsed { children: Some(children), skipped, ..Parsed::default() }
}

fn of_sitemap(rules: &Rules, base: &Url, text: &Text<'_>) -> Result<Parsed, SitemapError> {
    let mut parsed = Parsed::default();
    let Parsed { children, list, urls, skipped } = &mut parsed;
    let read = text.read(|entry| {
        if entry.role == Role::Attachment {
            return;
        }
        let children = (entry.role == Role::Sitemap).then(|| children.get_or_insert_default());
        match (resolve(rules, base, entry.url), children) {
            (Err(why), _) => skipped.add(entry.url, why),
            (Ok(url), Some(children)) if children.len() < super::tree::MOST_FILES => children.push(url),
            (Ok(_), Some(_)) => skipped.add(entry.url, "the index has more than 50,000 children"),
            (Ok(url), None) => {
                *urls += 1;
                list.push(address(&url), lastmod::moment(entry.lastmod));
            }
        }
    });
    match read {
        Ok(()) | Err(SitemapError::Empty) => Ok(parsed),
        Err(error) => Err(error),
    }
}
