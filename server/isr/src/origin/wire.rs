//! A connection to an origin. hyper gives up at the first failed write and does not say what had been
//! read by then, so both are seen to here, above TLS.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Instant,
};

use futures_util::task::AtomicWaker;
use hyper_util::client::legacy::connect::{Connected, Connection};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::reading::read_a_chunk;

/// What a connection shares with the requests that use it.
pub(super) struct WireState {
    opened: Instant,
    /// Something was written after an answer.
    is_reused: AtomicBool,
    /// Something was read after the last write.
    is_answered: AtomicBool,
    /// Lapses with the upload, so it cannot strike the connection's next request.
    refused_upload: Mutex<Weak<()>>,
    blocked_writer: AtomicWaker,
}

impl WireState {
    /// Whether it lay in the pool, where the origin is free to close it, before a request that began then.
    pub fn was_idle(&self, request_began: Instant) -> bool {
        self.is_reused.load(Relaxed) || self.opened < request_began
    }

    pub fn is_answered(&self) -> bool {
        self.is_answered.load(Relaxed)
    }

    /// While `upload` lives, a write that would wait for the origin ends the connection.
    pub fn stop_waiting_for(&self, upload: Weak<()>) {
        *self.refused_upload.lock() = upload;
        self.blocked_writer.wake();
    }
}

pub(super) struct Wire<S> {
    stream: S,
    state: Arc<WireState>,
    has_read_to_end: bool,
}

impl<S: Unpin> Wire<S> {
    pub fn new(stream: S) -> Self {
        let state = WireState {
            opened: Instant::now(),
            is_reused: AtomicBool::new(false),
            is_answered: AtomicBool::new(false),
            refused_upload: Mutex::default(),
            blocked_writer: AtomicWaker::new(),
        };
        Self { stream, state: Arc::new(state), has_read_to_end: false }
    }

    fn note_write(&self) {
        if self.state.is_answered() {
            self.state.is_answered.store(false, Relaxed);
            self.state.is_reused.store(true, Relaxed);
        }
    }

    /// An origin that has hung up may have answered first. Until that is read, a write counts as `done`.
    fn settle<T>(&self, cx: &Context<'_>, write: Poll<io::Result<T>>, done: T) -> Poll<io::Result<T>> {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};
        match write {
            Poll::Ready(Err(error))
                if !self.has_read_to_end
                    && matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset) =>
            {
                Poll::Ready(Ok(done))
            }
            Poll::Pending => {
                self.state.blocked_writer.register(cx.waker());
                let is_refused = self.state.refused_upload.lock().strong_count() > 0;
                if is_refused { Poll::Ready(Err(ConnectionAborted.into())) } else { Poll::Pending }
            }
            settled => settled,
        }
    }
}

impl<S: Connection> Connection for Wire<S> {
    fn connected(&self) -> Connected {
        self.stream.connected().extra(self.state.clone())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Wire<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = ready!(read_a_chunk(&mut self.stream, cx, buffer));
        if matches!(read, Ok(1..)) {
            self.state.is_answered.store(true, Relaxed);
        } else {
            self.has_read_to_end = true;
        }
        Poll::Ready(read.map(drop))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Wire<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.note_write();
        let write = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.settle(cx, write, bytes.len())
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.note_write();
        let write = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.settle(cx, write, slices.iter().map(|slice| slice.len()).sum())
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flush = Pin::new(&mut self.stream).poll_flush(cx);
        self.settle(cx, flush, ())
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
