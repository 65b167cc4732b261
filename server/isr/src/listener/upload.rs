//! A visitor who is answered while still sending. To close on unread bytes would reset the connection,
//! and the answer could be lost with it.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::timeout,
};

use crate::limits;

/// A visitor who sends nothing for this long has stopped to read.
const LINGER_PAUSE: Duration = Duration::from_secs(5);
/// hyper queues 16 pieces for an origin that reads slowly, whatever their size.
const PIECE_BYTES: usize = 6 << 10;
const DISCARD_BYTES: usize = 16 << 10;

/// Whether a connection's latest request has a body that was not read to its end.
#[derive(Default)]
pub(super) struct Unread(Arc<AtomicBool>);

impl Unread {
    pub fn watch(&self, body: Incoming) -> Upload {
        let is_unread = !body.is_end_stream();
        self.0.store(is_unread, Relaxed);
        Upload { body, ahead: Bytes::new(), unread: is_unread.then(|| self.0.clone()) }
    }

    pub fn remains(&self) -> bool {
        self.0.load(Relaxed)
    }
}

pub(super) struct Upload {
    body: Incoming,
    /// Read, and not yet passed on.
    ahead: Bytes,
    unread: Option<Arc<AtomicBool>>,
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if self.ahead.is_empty() {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()?;
            if (frame.is_none() || self.body.is_end_stream())
                && let Some(unread) = self.unread.take()
            {
                unread.store(false, Relaxed);
            }
            match frame.map(Frame::into_data) {
                Some(Ok(chunk)) => self.ahead = chunk,
                other => return Poll::Ready(other.and_then(Result::err).map(Ok)),
            }
        }
        let length = self.ahead.len().min(PIECE_BYTES);
        Poll::Ready(Some(Ok(Frame::data(self.ahead.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.ahead.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.body.size_hint().exact();
        rest.map_or_else(SizeHint::new, |rest| SizeHint::with_exact(rest + self.ahead.len() as u64))
    }
}

/// RFC 9112 section 9.6: discards what still arrives, until the visitor closes.
pub(super) async fn linger(mut stream: impl AsyncRead + Unpin) {
    let mut discarded = vec![0; DISCARD_BYTES];
    let discard =
        async { while let Ok(Ok(1..)) = timeout(LINGER_PAUSE, stream.read(&mut discarded)).await {} };
    let _ = timeout(limits::VISITOR_TIMEOUT, discard).await;
}
