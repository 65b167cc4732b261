//! The rest of a shared body that turned out too large to keep. Its readers get it hand to hand.
//!
//! One who would hold up the others goes on from a fetch of its own, if that begins with the same bytes.

use std::time::Duration;

use bytes::Bytes;
use flate2::Crc;
use futures_util::future::join_all;
use tokio::{sync::mpsc::Sender, time::timeout};

use super::{Rest, next_chunk};
use crate::Body;

const LONGEST_LAG: Duration = Duration::from_millis(250);

pub(crate) struct Overflow {
    readers: Vec<Sender<Rest>>,
    sent: usize,
    checksum: Crc,
}

impl Overflow {
    pub(super) fn new(readers: Vec<Sender<Rest>>) -> Self {
        Self { readers, sent: 0, checksum: Crc::new() }
    }

    pub(super) fn note_sent(&mut self, bytes: &[u8]) {
        self.sent += bytes.len();
        self.checksum.update(bytes);
    }

    /// Sends `chunk`, and then `body`.
    pub async fn hand_on<F>(
        mut self,
        chunk: Bytes,
        mut body: Body,
        idle: Duration,
        fetch_again: impl Fn() -> F,
    ) where
        F: Future<Output = Option<Body>> + Send + 'static,
    {
        let mut next = Some(chunk);
        while self.readers.len() > 1 {
            let is_ready =
                join_all(self.readers.iter().map(|reader| timeout(LONGEST_LAG, reader.reserve()))).await;
            let mut is_ready: Vec<_> = is_ready.into_iter().map(|room| matches!(room, Ok(Ok(_)))).collect();
            // If all are slow, one keeps this fetch.
            is_ready[0] |= !is_ready.contains(&true);
            let mut is_ready = is_ready.into_iter();
            for laggard in self.readers.extract_if(.., |_| is_ready.next() == Some(false)) {
                tokio::spawn(resume(laggard, (self.sent, self.checksum.sum()), fetch_again(), idle));
            }
            join_all(self.readers.iter().map(|reader| reader.send(next.clone()))).await;
            let Some(chunk) = next else { return };
            self.note_sent(&chunk);
            let Ok(following) = next_chunk(&mut body, idle).await else { return };
            next = following;
        }
        if let Some(reader) = self.readers.pop() {
            send_rest(reader, next, body, idle).await;
        }
    }
}

async fn send_rest(reader: Sender<Rest>, mut next: Rest, mut body: Body, idle: Duration) {
    while reader.send(next.clone()).await.is_ok() && next.is_some() {
        let Ok(following) = next_chunk(&mut body, idle).await else { return };
        next = following;
    }
}

async fn resume(
    reader: Sender<Rest>,
    (sent, checksum): (usize, u32),
    fetch: impl Future<Output = Option<Body>>,
    idle: Duration,
) -> Option<()> {
    // Not before the reader wants more, or the origin would tire of waiting.
    drop(reader.reserve_many(reader.max_capacity()).await.ok()?);
    let (mut body, mut skipped, mut left) = (fetch.await?, Crc::new(), sent);
    let mut chunk = Bytes::new();
    while left > 0 {
        chunk = next_chunk(&mut body, idle).await.ok()??;
        let known = chunk.split_to(left.min(chunk.len()));
        skipped.update(&known);
        left -= known.len();
    }
    if skipped.sum() == checksum {
        send_rest(reader, Some(chunk), body, idle).await;
    }
    Some(())
}
