//! Counts what a connection holds in buffers while it waits, and ends it if there is no room for that.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{
    budget::{Budget, Hold},
    limits::STREAM_CHUNK,
    reading::read_a_chunk,
};

/// Between the origin and a visitor who reads slowly, or for a request with a large head.
const BUFFERS: usize = 8 * STREAM_CHUNK;
/// Between a visitor and an origin that reads slowly.
const UPLOAD_BUFFERS: usize = 4 * BUFFERS;

pub(super) struct Metered<S> {
    stream: S,
    hold: Hold,
    /// Bytes read since the last write.
    unanswered: usize,
    /// The latest answer's body is not in memory already, where it is counted.
    is_streaming: Arc<AtomicBool>,
}

impl<S> Metered<S> {
    pub fn new(stream: S, budget: &Arc<Budget>, is_streaming: Arc<AtomicBool>) -> Self {
        Self { stream, hold: budget.hold(None, 0), unanswered: 0, is_streaming }
    }

    fn need(&mut self, bytes: usize) -> io::Result<()> {
        self.hold.grow_buffers_to(bytes).then_some(()).ok_or_else(|| io::ErrorKind::OutOfMemory.into())
    }

    fn note_write(&mut self, write: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if std::mem::take(&mut self.unanswered) > 0 {
            self.hold.shrink_to(BUFFERS);
        }
        if write.is_pending() && self.is_streaming.load(Relaxed) {
            self.need(BUFFERS)?;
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
            self.hold.shrink_to(0);
        }
        self.unanswered = self.unanswered.saturating_add(read);
        Poll::Ready(match self.unanswered {
            ..STREAM_CHUNK => Ok(()),
            ..BUFFERS => self.need(BUFFERS),
            _ => self.need(UPLOAD_BUFFERS),
        })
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
