//! An origin's refusal of an upload, which may come while the upload is still being sent.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::time::{Instant, timeout_at};

use super::wire::WireState;
use crate::{Body, full, streamed};

/// A refusal that is larger or slower streams like any other answer.
const READ_AHEAD_BYTES: usize = 64 << 10;
const READ_AHEAD_TIME: Duration = Duration::from_millis(250);

/// Reads it before passing it on. To close on an unread upload resets the connection, which can cut the
/// origin's own text short, and the visitor must get the status all the same.
pub(super) async fn read(answer: Response<Incoming>, upload: Weak<()>) -> Response<Body> {
    let (mut head, mut body) = answer.into_parts();
    let (mut text, deadline) = (Vec::new(), Instant::now() + READ_AHEAD_TIME);
    while text.len() < READ_AHEAD_BYTES
        && let Ok(frame) = timeout_at(deadline, body.frame()).await
    {
        match frame {
            Some(Ok(frame)) => {
                text.extend_from_slice(&frame.into_data().unwrap_or_default());
                continue;
            }
            Some(Err(_)) => drop(head.headers.remove(header::CONTENT_LENGTH)),
            None => {}
        }
        if let Some(wire) = head.extensions.get::<Arc<WireState>>() {
            wire.stop_waiting_for(upload);
        }
        return Response::from_parts(head, full(text));
    }
    let start = stream::iter([Ok(Frame::data(Bytes::from(text)))]);
    Response::from_parts(head, streamed(StreamBody::new(start.chain(BodyStream::new(body)))))
}
