//! Accepts visitors' connections.

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Gateway, limits};

/// How long answers under way get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(10);
const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Serves until `stop`, then drains. When it returns, no visitor is being answered.
pub async fn serve(gateway: Arc<Gateway>, listener: TcpListener, stop: CancellationToken) {
    let connections = TaskTracker::new();
    let cut_off = CancellationToken::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) if connections.len() >= limits::CONNECTIONS => drop(stream.try_write(BUSY)),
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
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(limits::VISITOR_TIMEOUT));
    let gateway = &gateway;
    let service =
        service_fn(|request| async move { Ok::<_, Infallible>(gateway.handle(request, peer).await) });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits::VISITOR_TIMEOUT)
        .max_buf_size(limits::VISITOR_HEAD_BYTES)
        .serve_connection(TokioIo::new(Box::pin(stream)), service)
        .with_upgrades();
    tokio::pin!(connection);
    // An error here is a visitor who hung up or spoke nonsense, and hyper has answered what it could.
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
