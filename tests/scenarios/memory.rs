//! Slow readers against a process that the kernel holds to three times its store.

use std::process::Command;

use futures_util::future::join_all;
use kit::eventually;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpSocket, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use crate::process::{Home, Process};

const STORE_MIB: usize = 128;
static PIECE: [u8; 50_000] = [b'x'; 50_000];

/// `/KIND/PIECES` has so many pieces, with its length (`file`), without (`chunked`), or for one visitor (`private`).
async fn answer(stream: TcpStream) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    let parts: Vec<_> = head.split(['/', '?', ' ']).skip(2).take(2).collect();
    let [kind, pieces] = parts[..] else { return Ok(()) };
    let pieces: usize = pieces.parse().unwrap_or_default();
    let framing = match kind {
        "chunked" => "transfer-encoding: chunked".to_owned(),
        _ => format!("content-length: {}", pieces * PIECE.len()),
    };
    let lifetime = if kind == "private" { "private" } else { "max-age=600" };
    let head =
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncache-control: {lifetime}\r\n{framing}\r\n\r\n");
    stream.write_all(head.as_bytes()).await?;
    let chunk = [format!("{:x}\r\n", PIECE.len()).as_bytes(), &PIECE, b"\r\n"].concat();
    for _ in 0..pieces {
        stream.write_all(if kind == "chunked" { &chunk } else { &PIECE }).await?;
    }
    stream.write_all(if kind == "chunked" { b"0\r\n\r\n" } else { b"" }).await
}

/// Reads an answer's first byte, and then nothing more.
async fn stall(server: &Process, url: String) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4_096).unwrap();
    let mut stream = socket.connect(server.site["http://".len()..].parse().unwrap()).await.unwrap();
    stream.write_all(format!("GET {url} HTTP/1.1\r\nhost: site.test\r\n\r\n").as_bytes()).await.unwrap();
    assert_eq!(stream.read_u8().await.unwrap(), b'H');
    stream
}

async fn cache_status(server: &Process, url: &str, length: usize) -> String {
    let answer = server.client.get(format!("{}{url}", server.site)).send().await.unwrap();
    let status = answer.headers()["cache-status"].to_str().unwrap().to_owned();
    assert_eq!(answer.bytes().await.unwrap().len(), length);
    status
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn slow_readers_of_every_kind_fit_into_three_times_the_store() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let _origin = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream));
        }
    }));
    let home = Home::new();
    let serve = home.command(&["serve", "--origin", &origin, "--store-size", &format!("{STORE_MIB}MiB")]);
    let mut limited = Command::new("prlimit");
    limited.arg(format!("--data={}", (3 * STORE_MIB) << 20)).arg(serve.get_program()).args(serve.get_args());
    limited.current_dir(home.path()).envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // Each thread's stack counts against this limit, used or not.
    limited.env("TOKIO_WORKER_THREADS", "2");
    let server = home.start(limited);

    let mut readers = Vec::new();
    // Each is stored, and evicted while it is still being sent.
    for reader in 0..20 {
        let url = format!("/file/300?{reader}");
        cache_status(&server, &url, 15_000_000).await;
        readers.push(stall(&server, url).await);
    }
    for (url, count) in [("/file/300", 100), ("/chunked/1000", 40), ("/private/1000", 40)] {
        readers.extend(
            join_all((0..count).map(|reader| stall(&server, format!("{url}?at-once={reader}")))).await,
        );
    }
    for page in 0..100 {
        let url = format!("/file/4?{page}");
        eventually!(cache_status(&server, &url, 200_000).await.contains("hit"));
    }
    assert_eq!((readers.len(), server.readiness().await.0), (200, 200));
}
