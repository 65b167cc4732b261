//! Finds out whether the body of a 200 is a sitemap.

use std::{
    io::{BufRead, BufReader},
    sync::{Arc, Weak},
    time::Duration,
};

use content::sitemap::{self, Role, SitemapError, Text, UnpackError};
use http::{HeaderMap, header};
use quick_cache::sync::Cache;
use sha2::Digest;
use tokio::sync::Semaphore;

use super::{
    ROBOTS,
    file::{File, Form},
    spool::{Spool, broken},
};
use crate::{Gateway, OriginError, Site};

/// For an answer's head, and again for its body.
const TIMEOUT: Duration = Duration::from_secs(30);
const FILES_REMEMBERED: usize = 1_024;

/// Bounds the memory that a site's sitemaps take while they are read.
pub(super) struct Downloads {
    /// One file at a time is unpacked.
    unpacking: Arc<Semaphore>,
    /// By digest, so that the same bytes are read and held once, whoever asked and under which query.
    files: Cache<[u8; 32], (Weak<File>, Option<String>)>,
}

impl Default for Downloads {
    fn default() -> Self {
        Self { unpacking: Arc::new(Semaphore::new(1)), files: Cache::new(FILES_REMEMBERED) }
    }
}

impl Downloads {
    /// Runs work that holds a whole file unpacked.
    pub async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, OriginError> + Send + 'static,
    ) -> Result<T, OriginError> {
        let turn = self.unpacking.clone().acquire_owned().await;
        // The turn goes with the work, which outlasts a visitor who hangs up.
        tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(|error| broken(&error))?
    }

    fn known(&self, digest: &[u8; 32]) -> Option<Found> {
        let (file, fault) = self.files.get(digest)?;
        Some(Found::Sitemap(file.upgrade()?, fault))
    }
}

/// Each with the reason why it is not a whole sitemap.
pub(super) enum Found {
    Sitemap(Arc<File>, Option<String>),
    Other(Box<Spool>, String),
    /// It may be a sitemap, but cannot be filtered.
    Unreadable(Box<Spool>, String),
}

pub(super) async fn in_time<T>(
    fetch: impl Future<Output = Result<T, OriginError>>,
) -> Result<T, OriginError> {
    tokio::time::timeout(TIMEOUT, fetch).await.map_err(|_| OriginError::TimedOut(TIMEOUT))?
}

impl Gateway {
    pub(super) async fn examine(
        self: &Arc<Self>,
        site: &Site,
        path: &str,
        answer: &HeaderMap,
        spool: Spool,
    ) -> Result<Found, OriginError> {
        if spool.rest.is_some() {
            return Ok(Found::Unreadable(spool.into(), UnpackError::TooLarge.to_string()));
        }
        let (length, digest, mut body) = (spool.length, spool.digest.clone(), BufReader::new(spool));
        let form = Form {
            is_robots: path == ROBOTS,
            is_gzip_file: body.fill_buf().is_ok_and(sitemap::is_gzip)
                && (path.ends_with(".gz") || !answer.contains_key(header::CONTENT_ENCODING)),
            charset: sitemap::charset(answer),
        };
        let digest = digest.chain_update(format!("{form:?}")).finalize().into();
        if let Some(found) = site.sitemaps.downloads.known(&digest) {
            return Ok(found);
        }

        let (gateway, id, answer) = (self.clone(), site.id, answer.clone());
        let read = move || {
            let site = gateway.site_by_id(id);
            // The same bytes may have had their turn just before.
            if let Some(found) = site.sitemaps.downloads.known(&digest) {
                return Ok(found);
            }
            let mut unpacked = Vec::with_capacity(length);
            let damage = sitemap::unpack(&mut body, &answer, &mut unpacked).err();
            let spool = Box::new(body.into_inner());
            match (damage, read(site, &unpacked, form)) {
                (Some(error @ (UnpackError::TooLarge | UnpackError::Coding)), _) => {
                    Ok(Found::Unreadable(spool, error.to_string()))
                }
                (_, Err(error @ (SitemapError::Html | SitemapError::Other))) => {
                    Ok(Found::Other(spool, error.to_string()))
                }
                (damage, read) => {
                    let fault =
                        damage.map(|error| error.to_string()).or(read.err().map(|error| error.to_string()));
                    let file = Arc::new(File::new(&gateway, site, &unpacked, form)?);
                    site.sitemaps.downloads.files.insert(digest, (Arc::downgrade(&file), fault.clone()));
                    Ok(Found::Sitemap(file, fault))
                }
            }
        };
        site.sitemaps.downloads.in_turn(read).await
    }
}

/// Tells the site of the sitemaps that the file names.
fn read(site: &Site, unpacked: &[u8], form: Form) -> Result<(), SitemapError> {
    let (text, mut named) = (Text::decode(unpacked, form.charset), Vec::new());
    let read = if !form.is_robots {
        text.read(|entry| named.extend((entry.role == Role::Sitemap).then(|| entry.url.to_owned())))
    } else if unpacked.trim_ascii_start().starts_with(b"<") {
        Err(SitemapError::Html)
    } else {
        named = text.named_by_robots();
        Ok(())
    };
    site.know_sitemaps(named);
    read
}
