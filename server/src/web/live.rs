//! The socket that keeps an open console current.

use std::time::Duration;

use axum::{
    extract::{
        State,
        ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade},
    },
    response::Response,
};
use control::live::Feed;
use http::{HeaderMap, Method};
use model::{ACCESS_ENDED, Code, Role, Seq, Topic};
use serde::Deserialize;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    Access, Web,
    extract::{Call, QueryString},
    gate,
    refusal::Refusal,
};

static SOCKETS: Semaphore = Semaphore::const_new(1_000);
/// The browser sends nothing but pongs.
const FRAME_BYTES: usize = 1_024;
/// Between announcements, however fast the ledger grows.
const PAUSE: Duration = Duration::from_millis(250);
/// For a reader to take an announcement, and to answer a ping.
const SOCKET_TIMEOUT: Duration = Duration::from_secs(15);
/// A session can expire with no event.
const RECHECK: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub struct Resume {
    cursor: Seq,
}

pub async fn open(
    State(web): State<Web>,
    call: Call,
    headers: HeaderMap,
    QueryString(Resume { cursor }): QueryString<Resume>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let place = SOCKETS
        .try_acquire()
        .map_err(|_| Code::Throttled.because("Too many consoles are open.", "Close some."))?;
    let upgrade =
        upgrade.max_frame_size(FRAME_BYTES).max_message_size(FRAME_BYTES).read_buffer_size(FRAME_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| {
        let feed = call.replica.live.feed(call.caller, cursor);
        web.stop.run_until_cancelled(announce(&web, &headers, socket, feed)).await;
        drop(place);
    }))
}

async fn announce(web: &Web, headers: &HeaderMap, mut socket: WebSocket, mut feed: Feed) -> Option<()> {
    let (mut heard_at, mut check_at) = (Instant::now(), Instant::now() + RECHECK);
    while heard_at.elapsed() < SOCKET_TIMEOUT {
        let announcement = {
            let mut next = std::pin::pin!(async {
                sleep(PAUSE).await;
                feed.next().await
            });
            loop {
                tokio::select! {
                    announcement = &mut next => break announcement,
                    received = socket.recv() => match received?.ok()? {
                        Message::Pong(_) => heard_at = Instant::now(),
                        _ => return None,
                    },
                }
            }
        };

        if announcement.changed.contains(&Topic::Access) || Instant::now() >= check_at {
            match gate::identify(web, Access::Socket(Role::Viewer), &Method::GET, headers).await {
                Ok(_) => check_at = Instant::now() + RECHECK,
                Err(problem) if problem.code == Code::Unavailable => {
                    check_at = Instant::now() + SOCKET_TIMEOUT
                }
                Err(_) => {
                    let close = CloseFrame { code: ACCESS_ENDED, reason: "Access has ended.".into() };
                    return timeout(SOCKET_TIMEOUT, socket.send(Message::Close(Some(close))))
                        .await
                        .ok()?
                        .ok();
                }
            }
        }
        for message in
            [Message::text(serde_json::to_string(&announcement).ok()?), Message::Ping(Default::default())]
        {
            timeout(SOCKET_TIMEOUT, socket.send(message)).await.ok()?.ok()?;
        }
    }
    None
}
