//! What takes real sockets to show: TLS, streams, tunnels and broken connections.

use std::path::Path;

use kit::{Daemon, Reply, Server, free_port};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::process::*;

/// More than the sockets on the way can hold.
const UPLOAD_BYTES: usize = 24 << 20;

/// A gateway in front of a bare socket, and a visitor who has sent `request` through it.
async fn wired(home: &Home, request: &str) -> (Process, TcpStream, TcpStream) {
    let (server, listener) = before_a_socket(home).await;
    let visitor = ask(&server, request).await;
    (server, visitor, accept(&listener).await)
}

async fn before_a_socket(home: &Home) -> (Process, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    (home.serve(&["--origin", &origin, "--ttl", "5m"]), listener)
}

async fn ask(server: &Process, request: &str) -> TcpStream {
    let mut visitor = TcpStream::connect(server.site.trim_start_matches("http://")).await.unwrap();
    send(&mut visitor, request).await;
    visitor
}

async fn accept(listener: &TcpListener) -> TcpStream {
    tokio::time::timeout(kit::DEADLINE, listener.accept()).await.unwrap().unwrap().0
}

/// `server` is the inside of its server block.
fn nginx(folder: &Path, port: u16, server: &str) -> Daemon {
    let at = folder.display();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {at}/{kind};"))
        .concat();
    let config = format!(
        "daemon off; pid {at}/pid; events {{}} http {{ access_log off; {temporary}
         ssl_certificate {at}/cert.pem; ssl_certificate_key {at}/key.pem; server {{ {server} }} }}"
    );
    certify(folder);
    std::fs::write(folder.join("nginx.conf"), config).unwrap();
    Daemon::start("nginx", &["-e", "stderr", "-c", &format!("{at}/nginx.conf")], port)
}

async fn send(stream: &mut TcpStream, text: &str) {
    stream.write_all(text.replace('\n', "\r\n").as_bytes()).await.unwrap();
}

async fn read_until(stream: &mut TcpStream, marker: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(marker.as_bytes()) {
        read.push(tokio::time::timeout(kit::DEADLINE, stream.read_u8()).await.expect(marker).expect(marker));
    }
    String::from_utf8(read).unwrap()
}

#[tokio::test]
async fn an_event_stream_flows_before_it_ends() {
    let home = Home::new();
    let (_server, mut visitor, mut origin) = wired(&home, "GET /events HTTP/1.1\nhost: a\n\n").await;
    read_until(&mut origin, "\r\n\r\n").await;
    send(&mut origin, "HTTP/1.1 200 OK\ncontent-type: text/event-stream\n\ndata: first").await;
    assert!(read_until(&mut visitor, "data: first").await.contains("detail=stream"));
    send(&mut origin, "data: second").await;
    read_until(&mut visitor, "data: second").await;
}

#[tokio::test]
async fn an_upload_flows_before_it_ends() {
    let home = Home::new();
    let (_server, mut visitor, mut origin) =
        wired(&home, "PUT /file HTTP/1.1\nhost: a\ncontent-length: 10\n\nfirst").await;
    read_until(&mut origin, "first").await;
    send(&mut visitor, "later").await;
    read_until(&mut origin, "later").await;
    send(&mut origin, "HTTP/1.1 201 Created\ncontent-length: 0\n\n").await;
    read_until(&mut visitor, "201 Created").await;
}

#[tokio::test]
async fn a_websocket_is_tunnelled_both_ways() {
    let home = Home::new();
    let (_server, mut visitor, mut origin) =
        wired(&home, "GET /ws HTTP/1.1\nhost: a\nconnection: Upgrade\nupgrade: websocket\n\n").await;
    assert!(read_until(&mut origin, "\r\n\r\n").await.contains("upgrade: websocket"));
    send(&mut origin, "HTTP/1.1 101 Switching Protocols\nconnection: upgrade\nupgrade: websocket\n\nhello")
        .await;
    assert!(read_until(&mut visitor, "hello").await.starts_with("HTTP/1.1 101"));
    send(&mut visitor, "and back").await;
    read_until(&mut origin, "and back").await;
}

#[tokio::test]
async fn a_body_that_is_cut_off_is_a_502_and_is_not_stored() {
    let home = Home::new();
    let (server, mut visitor, mut origin) = wired(&home, "GET /a HTTP/1.1\nhost: a\n\n").await;
    read_until(&mut origin, "\r\n\r\n").await;
    send(&mut origin, "HTTP/1.1 200 OK\ncontent-length: 100\n\nhalf").await;
    drop(origin);
    read_until(&mut visitor, "502 Bad Gateway").await;
    assert_eq!(server.list("/pages").await.len(), 0);
}

#[tokio::test]
async fn a_get_with_a_body_is_never_stored() {
    let home = Home::new();
    let (server, mut visitor, mut origin) =
        wired(&home, "GET /a HTTP/1.1\nhost: a\ntransfer-encoding: chunked\n\n3\nq=1\n0\n\n").await;
    read_until(&mut origin, "q=1").await;
    send(&mut origin, "HTTP/1.1 200 OK\ncontent-length: 4\n\nmine").await;
    read_until(&mut visitor, "mine").await;
    assert_eq!(server.list("/pages").await.len(), 0);
}

#[tokio::test]
async fn large_origin_headers_are_read_and_large_visitor_headers_refused() {
    let tags = |request: &kit::Received| {
        (0..4_000).fold(Reply::page(request, "body"), |reply, n| {
            reply.with("x-drupal-cache-tags", format!("config:block.block.{n}"))
        })
    };
    let (home, origin) = (Home::new(), Server::start(tags).await);
    let server = home.serve(&["--origin", &origin.url()]);
    assert_eq!(server.get("/a").await, "body");
    assert_eq!(server.list("/pages?tag=config:block.block.3999").await.len(), 1);

    for bytes in [66_000, UPLOAD_BYTES] {
        let request = format!("GET /a HTTP/1.1\nhost: a\nx-large: {}", "x".repeat(bytes));
        read_until(&mut ask(&server, &request).await, "431").await;
    }
}

#[tokio::test]
async fn an_https_origin_is_cached_only_if_its_certificate_is_trusted() {
    let (home, folder, port) = (Home::new(), Daemon::folder(), free_port());
    let _nginx = nginx(folder.path(), port, &format!("listen 127.0.0.1:{port} ssl; return 200 $host;"));

    let flags = ["serve", "--origin", &format!("https://localhost:{port}"), "--ttl", "5m"];
    let untrusting = home.start(home.command(&flags));
    assert_eq!(untrusting.get("/").await, "502");
    assert!(untrusting.log().contains("certificate"));
    drop(untrusting);

    let mut command = home.command(&flags);
    command.env("SSL_CERT_FILE", folder.path().join("cert.pem"));
    let server = home.start(command);
    assert_eq!(server.get("/").await, "localhost");
    assert_eq!(server.list("/pages").await.len(), 1);
}

/// The origin's ends of connections that have each answered once, and are kept alive.
async fn kept_alive(server: &Process, listener: &TcpListener, count: usize) -> Vec<TcpStream> {
    let mut pairs = Vec::new();
    for _ in 0..count {
        let visitor = ask(server, "POST /first HTTP/1.1\nhost: a\n\n").await;
        let mut origin = accept(listener).await;
        read_until(&mut origin, "\r\n\r\n").await;
        pairs.push((visitor, origin));
    }
    for (visitor, origin) in &mut pairs {
        send(origin, "HTTP/1.1 204 No Content\n\n").await;
        read_until(visitor, "204 No Content").await;
    }
    pairs.into_iter().map(|(_, origin)| origin).collect()
}

/// Ends the connection with these words when the next request arrives. With it unread, that is a reset.
async fn hang_up(mut origin: TcpStream, reads_first: bool, last_words: &str) {
    if reads_first {
        read_until(&mut origin, "\r\n\r\n").await;
    } else {
        origin.peek(&mut [0]).await.unwrap();
    }
    send(&mut origin, last_words).await;
}

#[tokio::test]
async fn a_safe_request_that_meets_a_closing_connection_is_sent_again_on_a_new_one() {
    let idle_too_long = "HTTP/1.1 408 Request Timeout\nconnection: close\ncontent-length: 0\n\n";
    for (method, reads_first, last_words) in [
        ("GET", true, ""),
        ("GET", false, ""),
        ("HEAD", true, ""),
        ("OPTIONS", false, ""),
        ("GET", true, idle_too_long),
    ] {
        let home = Home::new();
        let (server, listener) = before_a_socket(&home).await;
        for origin in kept_alive(&server, &listener, 5).await {
            tokio::spawn(hang_up(origin, reads_first, last_words));
        }
        for page in 0..5 {
            let mut visitor = ask(&server, &format!("{method} /{page} HTTP/1.1\nhost: a\n\n")).await;
            let mut origin = accept(&listener).await;
            assert!(read_until(&mut origin, "\r\n\r\n").await.contains(&format!(" /{page} HTTP/1.1")));
            send(&mut origin, "HTTP/1.1 200 OK\nconnection: close\ncontent-length: 0\n\n").await;
            assert_eq!(read_until(&mut visitor, "\r\n").await, "HTTP/1.1 200 OK\r\n");
        }
        assert_eq!(server.outages("origin").await.len(), 0);
    }
}

#[tokio::test]
async fn a_request_that_may_have_been_acted_on_is_not_sent_again() {
    for (request, last_words) in [
        ("POST /a HTTP/1.1\nhost: a\n\n", ""),
        ("POST /a HTTP/1.1\nhost: a\ncontent-length: 2\n\nhi", ""),
        ("DELETE /a HTTP/1.1\nhost: a\n\n", ""),
        ("GET /a HTTP/1.1\nhost: a\ncontent-length: 2\n\nhi", ""),
        ("GET /a HTTP/1.1\nhost: a\n\n", "HTTP/1.1 2"),
    ] {
        let home = Home::new();
        let (server, listener) = before_a_socket(&home).await;
        let origin = kept_alive(&server, &listener, 1).await.remove(0);
        let mut visitor = ask(&server, request).await;
        hang_up(origin, true, last_words).await;
        // A second try would get no answer, and end as a 504.
        assert_eq!(read_until(&mut visitor, "\r\n").await, "HTTP/1.1 502 Bad Gateway\r\n", "{request}");
    }
}

#[tokio::test]
async fn a_get_that_a_new_connection_drops_is_not_sent_again() {
    for idle_connections in [0, 1] {
        let home = Home::new();
        let (server, listener) = before_a_socket(&home).await;
        let idle = kept_alive(&server, &listener, idle_connections).await;
        let mut visitor = ask(&server, "GET /a HTTP/1.1\nhost: a\n\n").await;
        for origin in idle {
            hang_up(origin, true, "").await;
        }
        hang_up(accept(&listener).await, true, "").await;
        assert_eq!(read_until(&mut visitor, "\r\n").await, "HTTP/1.1 502 Bad Gateway\r\n");
    }
}

/// The answer that a visitor gets who, like most scripts, sends everything before reading anything.
async fn upload(server: &Process, is_chunked: bool) -> String {
    let (framing, end) = if is_chunked {
        (format!("transfer-encoding: chunked\n\n{UPLOAD_BYTES:x}\n"), "\n0\n\n")
    } else {
        (format!("content-length: {UPLOAD_BYTES}\n\n"), "")
    };
    let exchange = async {
        let mut visitor = ask(server, &format!("POST /upload HTTP/1.1\nhost: a\n{framing}")).await;
        visitor.write_all(&vec![0; UPLOAD_BYTES]).await.unwrap();
        send(&mut visitor, end).await;
        let mut answer = String::new();
        visitor.read_to_string(&mut answer).await.unwrap();
        answer
    };
    tokio::time::timeout(kit::DEADLINE, exchange).await.unwrap()
}

#[tokio::test]
async fn an_answer_that_comes_before_the_upload_ends_reaches_the_visitor() {
    let home = Home::new();
    let (server, listener) = before_a_socket(&home).await;
    for (status, rest, stays_open) in [
        ("413 Payload Too Large", "connection: close\ncontent-length: 2\n\nno", false),
        ("401 Unauthorized", "content-length: 2\n\nno", false),
        ("403 Forbidden", "transfer-encoding: chunked\n\n2\nno\n0\n\n", false),
        ("307 Temporary Redirect", "location: /b\ncontent-length: 2\n\nno", false),
        // One text ends only with the connection, and the other is cut short.
        ("413 Payload Too Large", "\nno", false),
        ("413 Payload Too Large", "content-length: 100\n\nno", false),
        ("413 Payload Too Large", "content-length: 2\n\nno", true),
    ] {
        for is_chunked in [false, true].repeat(10) {
            let refuse = async {
                let mut origin = accept(&listener).await;
                read_until(&mut origin, "\r\n\r\n").await;
                origin.peek(&mut [0]).await.unwrap();
                send(&mut origin, &format!("HTTP/1.1 {status}\n{rest}")).await;
                stays_open.then_some(origin)
            };
            let (answer, _origin) = tokio::join!(upload(&server, is_chunked), refuse);
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}\r\n")), "{rest}: {answer}");
            assert!(answer.contains("connection: close\r\n") && answer.ends_with("\r\nno"), "{answer}");
        }
    }
    assert_eq!(server.outages("origin").await.len(), 0);
}

#[tokio::test]
async fn a_finished_upload_keeps_both_connections_and_a_slow_refusal_streams() {
    let home = Home::new();
    let request = "POST /a HTTP/1.1\nhost: a\ncontent-length: 2\n\nhi";
    let (_server, mut visitor, mut origin) = wired(&home, request).await;
    read_until(&mut origin, "\r\n\r\nhi").await;
    send(&mut origin, "HTTP/1.1 303 See Other\nlocation: /b\ncontent-length: 4\n\ndone").await;
    assert!(!read_until(&mut visitor, "done").await.contains("connection: close"));

    send(&mut visitor, request).await;
    read_until(&mut origin, "\r\n\r\nhi").await;
    send(&mut origin, "HTTP/1.1 422 Unprocessable\ncontent-length: 10\n\nfirst").await;
    read_until(&mut visitor, "first").await;
    send(&mut origin, "later").await;
    assert_eq!(read_until(&mut visitor, "later").await, "later");
}

#[tokio::test]
async fn the_413_of_nginx_reaches_the_visitor_every_time() {
    for (scheme, ssl, lingers) in [("http", "", "on"), ("http", "", "off"), ("https", "ssl", "off")] {
        let (home, folder, port) = (Home::new(), Daemon::folder(), free_port());
        let config = format!(
            "listen 127.0.0.1:{port} {ssl}; client_max_body_size 1k; lingering_close {lingers};
             location / {{ proxy_pass http://127.0.0.1:{port}; }}"
        );
        let _nginx = nginx(folder.path(), port, &config);
        let mut command = home.command(&["serve", "--origin", &format!("{scheme}://127.0.0.1:{port}")]);
        command.env("SSL_CERT_FILE", folder.path().join("cert.pem"));
        let server = home.start(command);
        for is_chunked in [false, true].repeat(50) {
            let answer = upload(&server, is_chunked).await;
            assert!(answer.starts_with("HTTP/1.1 413 ") && answer.ends_with("</html>\r\n"), "{answer}");
        }
    }
}
