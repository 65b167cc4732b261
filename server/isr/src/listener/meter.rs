//! Counts what a connection holds in buffers while it waits, and ends it if there is no room for that.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{
    SiteId,
    budget::{Budget, Hold},
    limits::STREAM_CHUNK,
    reading::read_a_chunk,
};

/// Between the origin and a visitor, if either reads slowly; or for a request with a large head.
const BUFFERS: usize = 8 * STREAM_CHUNK;

/// What a connection's latest request has turned out to be.
#[derive(Default)]
pub(super) struct Exchange {
    pub site: Option<SiteId>,
    /// The answer's body is not in memory already, where it is counted.
    pub is_streaming: bool,
}

pub(super) struct Metered<S> {
    stream: S,
    budget: Arc<Budget>,
    hold: Option<Hold>,
    /// Bytes read since the last write.
    unanswered: usize,
    exchange: Arc<Mutex<Exchange>>,
}

impl<S> Metered<S> {
    pub fn new(stream: S, budget: Arc<Budget>, exchange: Arc<Mutex<Exchange>>) -> Self {
        Self { stream, budget, hold: None, unanswered: 0, exchange }
    }

    fn need_buffers(&mut self) -> io::Result<()> {
        let site = self.exchange.lock().site;
        self.hold.take_if(|hold| hold.site != site);
        let hold = self.hold.get_or_insert_with(|| self.budget.hold_buffers(site));
        hold.grow_to(BUFFERS).then_some(()).ok_or_else(|| io::ErrorKind::OutOfMemory.into())
    }

    fn note_write(&mut self, write: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.unanswered = 0;
        if write.is_pending() && self.exchange.lock().is_streaming {
            self.need_buffers()?;
        }
        write
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = ready!(read_a_chunk(&mut self.stream, cx, buffer))?;
        if self.unanswered == 0 && read > 0 {
            self.hold = None;
        }
        self.unanswered = self.unanswered.saturating_add(read);
        Poll::Ready(if self.unanswered < STREAM_CHUNK { Ok(()) } else { self.need_buffers() })
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.note_write(write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.note_write(write)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
