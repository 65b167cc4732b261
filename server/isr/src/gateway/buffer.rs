//! Reads an origin's body into memory, or gives up on that without losing a byte.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Body as _, Frame};
use model::Unstored;
use tokio::{sync::OwnedSemaphorePermit, time::Instant};

use super::{Gateway, visit::Visit};
use crate::{Body, OriginError, Site, cause_chain, headers::encoding::exact, streamed};

pub(super) enum Buffered {
    /// The bytes count against the gateway's budget until the permit is dropped.
    Whole(Bytes, Option<OwnedSemaphorePermit>),
    /// The whole body, of which a part may already be read.
    Streaming(Body, Unstored),
}

impl Gateway {
    pub(super) async fn buffer(
        &self,
        site: &Site,
        visit: &Visit,
        body: Body,
    ) -> Result<Buffered, OriginError> {
        let buffered = self.read_body(body, visit.rules.origin_timeout).await;
        buffered.inspect_err(|error| site.note_failure(error, visit.key.path_and_query().0))
    }

    /// A body that stalls for `timeout` has failed. One that is still flowing by then is a stream.
    async fn read_body(&self, mut body: Body, timeout: Duration) -> Result<Buffered, OriginError> {
        let began = Instant::now();
        let largest = self.store.largest_page();
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > largest {
            return Ok(Buffered::Streaming(body, Unstored::TooLarge));
        }
        let mut bytes = Vec::with_capacity(announced.min(1 << 20));
        let mut reserved: Option<OwnedSemaphorePermit> = None;
        while let Some(frame) =
            tokio::time::timeout(timeout, body.frame()).await.map_err(|_| OriginError::TimedOut(timeout))?
        {
            let frame = frame.map_err(|error| OriginError::Broken(cause_chain(&error)))?;
            let Ok(chunk) = frame.into_data() else { continue };
            bytes.extend_from_slice(&chunk);
            let more = self.buffered_bytes.clone().try_acquire_many_owned(chunk.len() as u32);
            let reason = match (more, &mut reserved) {
                _ if bytes.len() > largest => Unstored::TooLarge,
                _ if began.elapsed() > timeout => Unstored::Stream,
                (Err(_), _) => Unstored::Busy,
                (Ok(more), Some(reserved)) => {
                    reserved.merge(more);
                    continue;
                }
                (Ok(first), None) => {
                    reserved = Some(first);
                    continue;
                }
            };
            // The permit travels with the bytes, so a slow reader's copy still counts.
            let read = Bytes::from_owner(Reserved { bytes, _permit: reserved });
            let whole = stream::once(async { Ok(Frame::data(read)) }).chain(BodyStream::new(body));
            return Ok(Buffered::Streaming(streamed(StreamBody::new(whole)), reason));
        }
        Ok(Buffered::Whole(exact(bytes), reserved))
    }
}

struct Reserved {
    bytes: Vec<u8>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Reserved {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
