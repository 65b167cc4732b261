use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    pin::Pin,
    task::{Context, Poll},
};

use async_compression::tokio::bufread::GzipDecoder;
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Frame, SizeHint};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::limits;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BodyError(BoxError);

pub enum Body {
    /// Bytes in memory, which cost no allocation to send.
    Whole(Full<Bytes>),
    Stream(UnsyncBoxBody<Bytes, BodyError>),
}

pub fn full(bytes: impl Into<Bytes>) -> Body {
    Body::Whole(Full::new(bytes.into()))
}

pub fn streamed<B>(body: B) -> Body
where
    B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    if body.is_end_stream() {
        full(Bytes::new())
    } else {
        Body::Stream(body.map_err(|error| BodyError(error.into())).boxed_unsync())
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        match self.get_mut() {
            Self::Whole(bytes) => Pin::new(bytes).poll_frame(cx).map_err(|never| match never {}),
            Self::Stream(stream) => Pin::new(stream).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_end_stream(),
            Self::Stream(stream) => stream.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => bytes.size_hint(),
            Self::Stream(stream) => stream.size_hint(),
        }
    }
}

/// Shows `watcher` each chunk before it leaves. An error from it cuts the body off.
pub(crate) fn watched<B, W>(body: B, watcher: W) -> Body
where
    B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    W: FnMut(&Bytes) -> Result<(), &'static str> + Send + 'static,
{
    streamed(Watched { body, watcher: Some(watcher) })
}

pin_project_lite::pin_project! {
    struct Watched<B, W> {
        #[pin]
        body: B,
        // Dropped at the body's end, which may be long before the body is.
        watcher: Option<W>,
    }
}

impl<B, W> hyper::body::Body for Watched<B, W>
where
    B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>>,
    W: FnMut(&Bytes) -> Result<(), &'static str>,
{
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let mut this = self.project();
        let frame = std::task::ready!(this.body.as_mut().poll_frame(cx)).transpose().map_err(Into::into)?;
        if let (Some(chunk), Some(watcher)) = (frame.as_ref().and_then(Frame::data_ref), &mut *this.watcher) {
            watcher(chunk)?;
        }
        this.watcher.take_if(|_| frame.is_none() || this.body.is_end_stream());
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A gzip body's text, as it arrives.
pub(crate) fn gunzipped(body: Body) -> Body {
    let mut text =
        GzipDecoder::new(StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)));
    text.multiple_members(true);
    streamed(StreamBody::new(ReaderStream::with_capacity(text, limits::STREAM_CHUNK).map_ok(Frame::data)))
}

/// These bytes of a body, as it arrives.
pub(crate) fn part_of(body: Body, range: RangeInclusive<usize>) -> Body {
    let (first, end) = (*range.start(), range.end() + 1);
    let frames = stream::try_unfold((body.into_data_stream(), 0), move |(mut chunks, offset)| async move {
        let chunk = if offset < end { chunks.try_next().await? } else { None };
        Ok::<_, BodyError>(chunk.map(|chunk| {
            let within = |position: usize| position.saturating_sub(offset).min(chunk.len());
            (Frame::data(chunk.slice(within(first)..within(end))), (chunks, offset + chunk.len()))
        }))
    });
    streamed(StreamBody::new(frames))
}

/// A body with the chunks that were read from it put back. Its length stays known.
pub(crate) fn after(read: VecDeque<Bytes>, rest: Body) -> Body {
    streamed(Resumed { read, rest })
}

struct Resumed {
    read: VecDeque<Bytes>,
    rest: Body,
}

impl hyper::body::Body for Resumed {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        match self.read.pop_front() {
            Some(chunk) => Poll::Ready(Some(Ok(Frame::data(chunk)))),
            None => Pin::new(&mut self.rest).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let read = self.read.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
        self.rest.size_hint().exact().map_or_else(SizeHint::default, |rest| SizeHint::with_exact(read + rest))
    }
}
