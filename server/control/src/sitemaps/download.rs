//! Fetches one file from the origin, and reads it unless it is known.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufReader, Read, Seek, Write},
    sync::Arc,
    time::Duration,
};

use http::{StatusCode, header};
use http_body_util::BodyExt;
use isr::{
    Rules, Site, cause_chain,
    sitemap::{self, FILE_BYTES, Role, SitemapError},
};
use tokio::sync::Semaphore;
use url::Url;
use xxhash_rust::xxh3::Xxh3;

use super::list::{List, Skipped, address, resolve};
use crate::Control;

const REDIRECTS: usize = 5;
/// Downloads wait for the network, but a parse takes a core and megabytes.
static PARSERS: Semaphore = Semaphore::const_new(1);
/// For a whole file. Its first byte, and each one after, must come within `origin_timeout`.
const DEADLINE: Duration = Duration::from_secs(120);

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

/// An error is the whole chain of causes.
pub(super) async fn read(
    control: &Control,
    site: &Site,
    url: &Url,
    known: &HashMap<String, Stored>,
) -> Result<Contents, String> {
    let is_robots = url.path() == "/robots.txt";
    let fetched = tokio::time::timeout(DEADLINE, fetch(control, site, url.clone())).await;
    let (file, digest, url) = match fetched.map_err(|_| "it took longer than 2 minutes")? {
        Err((Some(status), _)) if is_robots && matches!(status.as_u16(), 404 | 410) => {
            return Ok(of_robots(&site.rules(), url, ""));
        }
        fetched => fetched.map_err(|(_, cause)| cause)?,
    };
    if let Some(stored) = known.get(&digest) {
        return Ok(Contents::Pages { digest, stored: stored.clone(), packed: None });
    }
    let rules = site.rules();
    let _turn = PARSERS.acquire().await;
    let parsed = tokio::task::spawn_blocking(move || parse(&rules, &url, file, digest, is_robots)).await;
    parsed.map_err(|error| error.to_string())?.map_err(|error| cause_chain(&error))
}

/// Into a file with no name, so that memory does not grow with it. Also gives the URL that answered.
async fn fetch(
    control: &Control,
    site: &Site,
    mut url: Url,
) -> Result<(File, String, Url), (Option<StatusCode>, String)> {
    let rules = site.rules();
    let broke = |error: &(dyn std::error::Error + 'static)| (None, cause_chain(error));
    for _ in 0..=REDIRECTS {
        let (answer, mut body) =
            control.gateway.download(site, address(&url)).await.map_err(|error| broke(&error))?.into_parts();
        let location = answer.headers.get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
        if let Some(to) = location.filter(|_| answer.status.is_redirection()) {
            url = resolve(&rules, &url, to.as_str())
                .map_err(|why| (None, format!("it redirects to {to:.200}, and {why}")))?;
            continue;
        }
        if answer.status != StatusCode::OK {
            return Err((Some(answer.status), format!("the origin answered {}", answer.status)));
        }

        // What the file yields also depends on where it is, and on the site's hosts.
        let (mut digest, mut size) = (Xxh3::new(), 0);
        digest.update(format!("{} {} {:?}\n", url.authority(), rules.origin, rules.hosts).as_bytes());
        let mut file = tempfile::tempfile_in(&control.settings.data).map_err(|error| broke(&error))?;
        let went_silent = |_| (None, format!("it went silent for {} s", rules.origin_timeout.as_secs()));
        while let Some(frame) =
            tokio::time::timeout(rules.origin_timeout, body.frame()).await.map_err(went_silent)?
        {
            let bytes = frame.map_err(|error| broke(&error))?.into_data().unwrap_or_default();
            size += bytes.len() as u64;
            if size > FILE_BYTES {
                return Err((None, "it is larger than 50 MiB".to_owned()));
            }
            digest.update(&bytes);
            file.write_all(&bytes).map_err(|error| broke(&error))?;
        }
        return Ok((file, format!("{:032x}", digest.digest128()), url));
    }
    Err((None, format!("it redirects more than {REDIRECTS} times")))
}

fn of_robots(rules: &Rules, base: &Url, text: &str) -> Contents {
    let (mut children, mut refused) = (Vec::new(), Skipped::default());
    let mut named: Vec<_> = sitemap::named_by_robots(text).collect();
    if named.is_empty() {
        named.push("/sitemap.xml");
    }
    for url in named {
        resolve(rules, base, url).map_or_else(|why| refused.add(url, why), |url| children.push(url));
    }
    Contents::Index { children, refused }
}

fn parse(
    rules: &Arc<Rules>,
    base: &Url,
    mut file: File,
    digest: String,
    is_robots: bool,
) -> Result<Contents, SitemapError> {
    file.rewind()?;
    let mut text = sitemap::unpack(BufReader::with_capacity(64 << 10, file))?;
    if is_robots {
        let mut bytes = Vec::new();
        text.read_to_end(&mut bytes)?;
        return Ok(of_robots(rules, base, &String::from_utf8_lossy(&bytes)));
    }

    let (mut list, mut urls, mut children, mut skipped, mut is_index) =
        (List::default(), 0, Vec::new(), Skipped::default(), false);
    sitemap::read(text, |entry| {
        is_index |= entry.role == Role::Sitemap;
        match (entry.role, resolve(rules, base, entry.url)) {
            (Role::Alternate, _) => {}
            (_, Err(why)) => skipped.add(entry.url, why),
            (Role::Sitemap, Ok(url)) if children.len() < super::tree::MOST_FILES => children.push(url),
            (Role::Sitemap, Ok(_)) => skipped.add(entry.url, "the index has more than 50,000 children"),
            (Role::Page, Ok(url)) => {
                urls += 1;
                list.push(address(&url), entry.lastmod);
            }
        }
    })?;
    Ok(if is_index {
        Contents::Index { children, refused: skipped }
    } else {
        Contents::Pages { digest, stored: Stored { urls, skipped }, packed: Some(list.pack()) }
    })
}
