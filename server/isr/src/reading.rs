use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use crate::limits::STREAM_CHUNK;

/// hyper doubles its buffer whenever a read fills it, up to the size of the largest head. Reads that stop just
/// short of two chunks keep it there. Returns how many bytes came.
pub(crate) fn read_a_chunk(
    stream: &mut (impl AsyncRead + Unpin),
    cx: &mut Context<'_>,
    buffer: &mut ReadBuf<'_>,
) -> Poll<io::Result<usize>> {
    let before = buffer.filled().len();
    ready!(Pin::new(&mut stream.take(2 * STREAM_CHUNK as u64 - 1)).poll_read(cx, buffer))?;
    Poll::Ready(Ok(buffer.filled().len() - before))
}
