//! A body on its way into the store, which visitors read while it arrives.
//!
//! Each reader goes at its own pace. If the body turns out not to fit, nobody else may join, and the readers
//! get the rest through an [`Overflow`].

mod overflow;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use model::Unstored;
use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};

use self::overflow::Overflow;
use crate::{
    Body, BoxError, OriginError, body::after, budget::Hold, cause_chain, limits, page::Page, streamed,
};

/// The start of a body, with the room that it takes.
pub(super) struct Buffer {
    bytes: Vec<u8>,
    hold: Hold,
    largest: usize,
}

pub(super) enum Start {
    Whole,
    /// Its time is up, and more is to come.
    Unfinished,
    /// This chunk was read too, and found no room.
    Overflowed(Bytes, Unstored),
}

pub(super) async fn next_chunk(body: &mut Body, idle: Duration) -> Result<Option<Bytes>, OriginError> {
    loop {
        match tokio::time::timeout(idle, body.frame()).await.map_err(|_| OriginError::TimedOut(idle))? {
            Some(Ok(frame)) if frame.is_data() => return Ok(frame.into_data().ok()),
            Some(Ok(_trailers)) => {}
            Some(Err(error)) => return Err(OriginError::Broken(cause_chain(&error))),
            None => return Ok(None),
        }
    }
}

impl Buffer {
    pub fn empty(hold: Hold, largest: usize) -> Self {
        Self { bytes: Vec::new(), hold, largest }
    }

    pub fn for_body(body: &Body, hold: Hold, largest: usize) -> Result<Self, Unstored> {
        let mut buffer = Self::empty(hold, largest);
        buffer.make_room(usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX))?;
        Ok(buffer)
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    fn make_room(&mut self, length: usize) -> Result<(), Unstored> {
        if length > self.largest {
            return Err(Unstored::TooLarge);
        }
        if length > self.bytes.capacity() {
            let capacity = length.max(2 * self.bytes.capacity()).min(self.largest);
            self.hold.grow_to(capacity).then_some(()).ok_or(Unstored::Busy)?;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        Ok(())
    }

    fn push(&mut self, chunk: &[u8]) -> Result<(), Unstored> {
        self.make_room(self.bytes.len() + chunk.len())?;
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    /// Reads what comes within `wait`.
    pub async fn read(&mut self, body: &mut Body, wait: Duration) -> Result<Start, OriginError> {
        let deadline = Instant::now() + wait;
        while !body.is_end_stream() {
            let left = deadline.saturating_duration_since(Instant::now());
            match next_chunk(body, left).await {
                Ok(Some(chunk)) => match self.push(&chunk) {
                    Ok(()) if left.is_zero() => return Ok(Start::Unfinished),
                    Ok(()) => {}
                    Err(reason) => return Ok(Start::Overflowed(chunk, reason)),
                },
                Ok(None) => break,
                Err(OriginError::TimedOut(_)) => return Ok(Start::Unfinished),
                Err(error) => return Err(error),
            }
        }
        Ok(Start::Whole)
    }

    /// Reads one chunk, however long the origin may take for it.
    pub async fn read_once(&mut self, body: &mut Body, idle: Duration) -> Result<Start, OriginError> {
        Ok(match next_chunk(body, idle).await? {
            Some(chunk) => match self.push(&chunk) {
                Ok(()) if body.is_end_stream() => Start::Whole,
                Ok(()) => Start::Unfinished,
                Err(reason) => Start::Overflowed(chunk, reason),
            },
            None => Start::Whole,
        })
    }

    /// The bytes have no spare capacity, which the store would not count.
    pub fn finish(self) -> (Bytes, Hold) {
        (crate::headers::encoding::exact(self.bytes), self.hold)
    }

    /// What was read, and then the rest, for one reader.
    pub fn before(self, start: Start, rest: Body) -> Body {
        let unbuffered = if let Start::Overflowed(chunk, _) = start { chunk } else { Bytes::new() };
        let read = [Bytes::from_owner(self), unbuffered].into_iter().filter(|bytes| !bytes.is_empty());
        after(read.collect(), rest)
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

enum Progress {
    /// Readers see so much of the buffer.
    Arriving(Buffer, usize),
    /// It has all arrived, and its end waits for the store.
    Storing(Bytes),
    Whole(Bytes),
    /// What follows the buffer goes through the readers' channels.
    Overflowed(Bytes),
    Failed,
}

/// `None` is the body's end. A channel that closes without it has failed.
type Rest = Option<Bytes>;

pub(super) struct Download {
    /// The page that it will be, without a body.
    pub head: Arc<Page>,
    pub length: Option<usize>,
    progress: watch::Receiver<Progress>,
    /// `None` once nobody may join.
    readers: Mutex<Option<Vec<mpsc::Sender<Rest>>>>,
}

/// The end of a download that the fetch holds. Dropping it cuts off the readers of an unfinished body.
pub(super) struct Feed {
    download: Arc<Download>,
    progress: watch::Sender<Progress>,
}

pub(super) enum Ended {
    Whole(Bytes, Hold),
    Overflowed(Bytes, Unstored),
}

impl Download {
    /// With its first reader.
    pub fn begin(head: Arc<Page>, length: Option<usize>, buffer: Buffer) -> (Arc<Self>, Body, Feed) {
        let shown = buffer.bytes.len();
        let (sender, progress) = watch::channel(Progress::Arriving(buffer, shown));
        let (reader, body) = Reader::of(progress.clone());
        let download = Arc::new(Self { head, length, progress, readers: Mutex::new(Some(vec![reader])) });
        (download.clone(), body, Feed { download, progress: sender })
    }

    /// The body from its start. `None` if it is too late for that.
    pub fn read(&self) -> Option<Body> {
        let mut readers = self.readers.lock();
        let readers = readers.as_mut()?;
        if readers.len() == readers.capacity() {
            readers.retain(|reader| !reader.is_closed());
        }
        let (reader, body) = Reader::of(self.progress.clone());
        readers.push(reader);
        Some(body)
    }

    /// Waits until it is stored, or will not be.
    pub async fn settled(&self) {
        let mut progress = self.progress.clone();
        while progress.changed().await.is_ok() {}
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.download.readers.lock().take();
    }
}

impl Feed {
    /// Reads to the end, or until the body cannot be stored. `timeout` is for a pause, and for the whole.
    pub async fn read(&self, body: &mut Body, timeout: Duration) -> Result<Ended, OriginError> {
        let began = Instant::now();
        while let Some(chunk) = next_chunk(body, timeout).await? {
            let mut pushed = if began.elapsed() > timeout { Err(Unstored::Stream) } else { Ok(()) };
            self.progress.send_modify(|progress| {
                if let (Progress::Arriving(buffer, shown), Ok(())) = (progress, pushed) {
                    pushed = buffer.push(&chunk);
                    // The last byte waits for the store, so that its reader's next request is a hit.
                    *shown =
                        buffer.bytes.len() - usize::from(Some(buffer.bytes.len()) == self.download.length);
                }
            });
            if let Err(reason) = pushed {
                return Ok(Ended::Overflowed(chunk, reason));
            }
        }
        let mut ended = Err(OriginError::Request);
        self.progress.send_if_modified(|progress| {
            if let Progress::Arriving(buffer, shown) = std::mem::replace(progress, Progress::Failed) {
                let (bytes, hold) = buffer.finish();
                *progress = Progress::Storing(bytes.slice(..shown));
                ended = Ok(Ended::Whole(bytes, hold));
            }
            false
        });
        ended
    }

    /// `bytes` count for as long as a reader has them.
    pub fn finish(self, bytes: Bytes) {
        self.progress.send_replace(Progress::Whole(bytes));
    }

    /// From here only the readers keep the buffer.
    pub fn overflow(self) -> Overflow {
        let mut overflow = Overflow::new(self.download.readers.lock().take().unwrap_or_default());
        self.progress.send_modify(|progress| {
            if let Progress::Arriving(buffer, _) = std::mem::replace(progress, Progress::Failed) {
                overflow.note_sent(&buffer.bytes);
                *progress = Progress::Overflowed(Bytes::from_owner(buffer));
            }
        });
        overflow
    }
}

struct Reader {
    /// `None` once it is past the buffer.
    progress: Option<watch::Receiver<Progress>>,
    offset: usize,
    rest: mpsc::Receiver<Rest>,
}

impl Reader {
    fn of(progress: watch::Receiver<Progress>) -> (mpsc::Sender<Rest>, Body) {
        let (sender, rest) = mpsc::channel(1);
        let frames =
            stream::try_unfold(Self { progress: Some(progress), offset: 0, rest }, async |mut reader| {
                Ok::<_, BoxError>(reader.next().await?.map(|chunk| (Frame::data(chunk), reader)))
            });
        (sender, streamed(StreamBody::new(frames)))
    }

    async fn next(&mut self) -> Result<Option<Bytes>, &'static str> {
        const CUT_OFF: &str = "the origin's answer broke off";
        while let Some(progress) = &mut self.progress {
            let from = self.offset;
            let up_to = |length: usize| from..length.min(from + limits::STREAM_CHUNK);
            let (chunk, is_closed) = match &*progress.borrow_and_update() {
                // A copy, since the buffer moves as it grows.
                Progress::Arriving(buffer, shown) => {
                    (Bytes::copy_from_slice(&buffer.bytes[up_to(*shown)]), false)
                }
                Progress::Storing(bytes) => (bytes.slice(up_to(bytes.len())), false),
                Progress::Whole(bytes) if from == bytes.len() => return Ok(None),
                Progress::Whole(bytes) | Progress::Overflowed(bytes) => {
                    (bytes.slice(up_to(bytes.len())), true)
                }
                Progress::Failed => return Err(CUT_OFF),
            };
            if !chunk.is_empty() {
                self.offset += chunk.len();
                return Ok(Some(chunk));
            } else if is_closed {
                self.progress = None;
            } else {
                progress.changed().await.map_err(|_| CUT_OFF)?;
            }
        }
        self.rest.recv().await.ok_or(CUT_OFF)
    }
}
