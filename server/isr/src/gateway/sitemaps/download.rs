//! Reads the body of an origin's 200, and finds out whether it is a sitemap.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use http::{HeaderMap, Uri, header};
use http_body_util::BodyExt;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    ROBOTS,
    file::{File, Form},
};
use crate::{
    Body, Gateway, OriginError, Site,
    budget::Hold,
    cause_chain,
    sitemap::{self, FILE_BYTES, Role, SitemapError, Text, UnpackError},
};

/// For an answer's head, and again for its body.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Any number of files this small may be on their way at once.
const SMALL_BYTES: usize = 128 << 10;
const LARGE_FILES_AT_ONCE: usize = 2;
const FILES_REMEMBERED: usize = 1_024;

/// Bounds the memory that a site's sitemaps take while they are read.
pub(super) struct Downloads {
    large: Arc<Semaphore>,
    /// One file at a time is unpacked.
    unpacking: Arc<Semaphore>,
    /// By digest, so that the same bytes are read and held once, whoever asked and under which query.
    files: Cache<[u8; 32], (Weak<File>, Option<String>)>,
}

impl Default for Downloads {
    fn default() -> Self {
        Self {
            large: Arc::new(Semaphore::new(LARGE_FILES_AT_ONCE)),
            unpacking: Arc::new(Semaphore::new(1)),
            files: Cache::new(FILES_REMEMBERED),
        }
    }
}

impl Downloads {
    /// Runs work that holds a whole file unpacked. `None` if it panicked.
    pub async fn in_turn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let turn = self.unpacking.clone().acquire_owned().await;
        // The turn goes with the work, which outlasts a visitor who hangs up.
        tokio::task::spawn_blocking(move || (work(), turn).0).await.ok()
    }

    /// `None` if it is too large.
    async fn collect(&self, mut body: Body) -> Result<Option<Collected>, OriginError> {
        let mut collected = Collected::default();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| OriginError::Broken(cause_chain(&error)))?;
            let chunk = frame.into_data().unwrap_or_default();
            let length = collected.bytes.len() + chunk.len();
            if length as u64 > FILE_BYTES {
                return Ok(None);
            }
            if length > SMALL_BYTES && collected.turn.is_none() {
                collected.turn = self.large.clone().acquire_owned().await.ok();
            }
            collected.digest.update(&chunk);
            collected.bytes.extend_from_slice(&chunk);
        }
        Ok(Some(collected))
    }
}

#[derive(Default)]
struct Collected {
    bytes: Vec<u8>,
    digest: Sha256,
    turn: Option<OwnedSemaphorePermit>,
}

#[derive(Default)]
pub(super) struct Download {
    /// Absent if it is no sitemap, or too large to be filtered.
    pub file: Option<Arc<File>>,
    /// Why it is not a whole sitemap.
    pub fault: Option<String>,
}

pub(super) async fn in_time<T>(
    fetch: impl Future<Output = Result<T, OriginError>>,
) -> Result<T, OriginError> {
    tokio::time::timeout(TIMEOUT, fetch).await.map_err(|_| OriginError::TimedOut(TIMEOUT))?
}

impl Gateway {
    pub(super) async fn download_sitemap(
        &self,
        site: &Site,
        uri: &Uri,
        answer: &HeaderMap,
        body: Body,
    ) -> Result<Download, OriginError> {
        let downloads = &site.sitemaps.downloads;
        let Some(Collected { bytes, digest, turn }) = in_time(downloads.collect(body)).await? else {
            return Ok(Download::default());
        };
        let form = Form {
            is_robots: uri.path() == ROBOTS,
            is_gzip_file: sitemap::is_gzip(&bytes)
                && (uri.path().ends_with(".gz") || !answer.contains_key(header::CONTENT_ENCODING)),
            charset: sitemap::charset(answer),
        };
        let digest = digest.chain_update(format!("{form:?}")).finalize().into();
        let known = move |downloads: &Downloads| {
            let (file, fault) = downloads.files.get(&digest)?;
            Some(Download { file: Some(file.upgrade()?), fault })
        };
        if let Some(download) = known(downloads) {
            return Ok(download);
        }

        let hold = self.store.budget.hold(Some(site.id), 0);
        let examined = downloads.in_turn(move || (examine(bytes, form, hold), turn).0).await;
        let (download, named) =
            examined.ok_or_else(|| OriginError::Broken("it cannot be read".to_owned()))??;
        site.know_sitemaps(named);
        Ok(known(downloads).unwrap_or_else(|| {
            if let Some(file) = &download.file {
                downloads.files.insert(digest, (Arc::downgrade(file), download.fault.clone()));
            }
            download
        }))
    }
}

/// Also gives the sitemaps that the file names.
fn examine(body: Vec<u8>, form: Form, hold: Hold) -> Result<(Download, Vec<String>), OriginError> {
    let (mut unpacked, mut named) = (Vec::new(), Vec::new());
    let damage = match sitemap::unpack(&body[..], &mut unpacked) {
        Err(UnpackError::TooLarge) => return Ok(Default::default()),
        unpacked => unpacked.err().map(|error| error.to_string()),
    };
    drop(body);
    let text = Text::decode(&unpacked, form.charset);
    let read = if !form.is_robots {
        text.read(|entry| named.extend((entry.role == Role::Sitemap).then(|| entry.url.to_owned())))
    } else if unpacked.trim_ascii_start().starts_with(b"<") {
        Err(SitemapError::Html)
    } else {
        named = text.named_by_robots();
        Ok(())
    };
    let is_sitemap = !matches!(read, Err(SitemapError::Html | SitemapError::Other));
    let file = is_sitemap.then(|| File::new(&unpacked, form, hold)).transpose()?.map(Arc::new);
    Ok((Download { file, fault: damage.or(read.err().map(|error| error.to_string())) }, named))
}
