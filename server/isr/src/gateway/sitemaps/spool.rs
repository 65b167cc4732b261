//! Holds a body until it is read. A large one is on disk, so that any number can be on their way.

use std::{
    io::{self, Read, Seek, Write},
    path::PathBuf,
    sync::Arc,
};

use bytes::Bytes;
use content::sitemap::FILE_BYTES;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use sha2::{Digest, Sha256};
use tempfile::SpooledTempFile;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Body, OriginError, cause_chain, limits, streamed};

/// For each site. Past it, the site is busy.
const ROOM_KIB: usize = 1 << 20;

pub(super) struct Spools {
    folder: PathBuf,
    room: Arc<Semaphore>,
}

pub(super) struct Spool {
    pub file: SpooledTempFile,
    pub length: usize,
    pub digest: Sha256,
    /// What is still to come of a body that is too large for a sitemap.
    pub rest: Option<Body>,
    room: OwnedSemaphorePermit,
}

impl Spools {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, room: Arc::new(Semaphore::new(ROOM_KIB)) }
    }

    pub async fn save(&self, mut body: Body) -> Result<Spool, OriginError> {
        let take =
            |kib: usize| self.room.clone().try_acquire_many_owned(kib as u32).map_err(|_| OriginError::Busy);
        let file = tempfile::spooled_tempfile_in(limits::SMALL_BODY, &self.folder);
        let mut spool = Spool { file, length: 0, digest: Sha256::new(), rest: None, room: take(0)? };
        while let Some(frame) = body.frame().await {
            let chunk = frame.map_err(|error| broken(&error))?.into_data().unwrap_or_default();
            spool.length += chunk.len();
            spool.room.merge(take(spool.length / 1_024 - spool.room.num_permits())?);
            spool.digest.update(&chunk);
            spool.file.write_all(&chunk).map_err(|error| broken(&error))?;
            if spool.length as u64 > FILE_BYTES {
                spool.rest = Some(body);
                break;
            }
        }
        spool.file.rewind().map_err(|error| broken(&error))?;
        Ok(spool)
    }
}

impl Spool {
    /// The body as it came.
    pub fn replay(mut self) -> Result<Body, OriginError> {
        self.file.rewind().map_err(|error| broken(&error))?;
        let rest = stream::iter(self.rest.take()).flat_map(Body::into_data_stream).map_err(io::Error::other);
        Ok(streamed(StreamBody::new(chunks(self).chain(rest.map_ok(Frame::data)))))
    }
}

impl Read for Spool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

/// So that a slow reader holds one chunk, and not the whole text.
pub(super) fn chunks(mut text: impl Read) -> impl Stream<Item = io::Result<Frame<Bytes>>> {
    let next = move || -> io::Result<_> {
        let mut chunk = Vec::new();
        (&mut text).take(limits::STREAM_CHUNK as u64).read_to_end(&mut chunk)?;
        Ok((!chunk.is_empty()).then(|| Frame::data(Bytes::from(chunk))))
    };
    stream::iter(std::iter::repeat_with(next).map_while(Result::transpose))
}

pub(super) fn broken(error: &(dyn std::error::Error + 'static)) -> OriginError {
    OriginError::Broken(cause_chain(error))
}
