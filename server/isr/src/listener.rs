//! Accepts visitors' connections.

mod meter;
mod upload;

use std::{convert::Infallible, net::IpAddr, pin::Pin, sync::Arc, time::Duration};

use http::{HeaderValue, Request, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    meter::{Exchange, Metered},
    upload::{Unread, linger},
};
use crate::{Body, Gateway, limits};

/// How long answers under way get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(10);
const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Serves until `stop`, then drains. When it returns, no visitor is being answered.
pub async fn serve(gateway: Arc<Gateway>, listener: TcpListener, stop: CancellationToken) {
    let connections = TaskTracker::new();
    let most_connections = gateway.store().budget.most_connections();
    let cut_off = CancellationToken::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) if connections.len() >= most_connections => drop(stream.try_write(BUSY)),
            Ok((stream, peer)) => {
                let visitor = converse(gateway.clone(), stream, peer.ip().to_canonical(), stop.child_token());
                connections.spawn(cut_off.child_token().run_until_cancelled_owned(visitor));
            }
            Err(error) => {
                // Usually the process is out of file descriptors, and trying at once would spin.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    if tokio::time::timeout(DRAIN, connections.wait()).await.is_err() {
        cut_off.cancel();
        connections.wait().await;
    }
}

async fn converse(gateway: Arc<Gateway>, stream: TcpStream, peer: IpAddr, stop: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let exchange = &Arc::new(Mutex::new(Exchange::default()));
    let mut stream =
        TimeoutWriter::new(Metered::new(stream, gateway.store().budget.clone(), exchange.clone()));
    stream.set_timeout(Some(limits::VISITOR_TIMEOUT));
    let (gateway, unread) = (&gateway, &Unread::default());
    let service = service_fn(|request: Request<Incoming>| async move {
        let mut answer = gateway
            .handle_for(request.map(|body| unread.watch(body)), peer, |site| {
                exchange.lock().site = Some(site)
            })
            .await;
        // The rest may never be read, and then no other request can follow it.
        if unread.remains() && answer.status() != StatusCode::SWITCHING_PROTOCOLS {
            answer.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        exchange.lock().is_streaming = matches!(answer.body(), Body::Stream(_));
        Ok::<_, Infallible>(answer)
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits::VISITOR_TIMEOUT)
        .max_buf_size(limits::VISITOR_HEAD_BYTES)
        .serve_connection(TokioIo::new(Box::pin(stream)), service)
        .with_upgrades();
    let ended = match stop.run_until_cancelled(&mut connection).await {
        Some(ended) => ended,
        None => {
            Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };
    // An error here is a visitor who hung up or spoke nonsense, and hyper has answered what it could.
    let may_be_sending = ended.map_or_else(|error| error.is_parse(), |()| unread.remains());
    if may_be_sending && let Some(parts) = connection.into_parts() {
        linger(parts.io.into_inner()).await;
    }
}
