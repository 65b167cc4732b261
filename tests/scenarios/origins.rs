//! What takes real sockets to show: TLS, streams, tunnels and broken connections.

use kit::{Daemon, Reply, Server, free_port};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::process::*;

/// A gateway in front of a bare socket, and a visitor who has sent `request` through it.
async fn wired(home: &Home, request: &str) -> (Process, TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server =
        home.serve(&["--origin", &format!("http://{}", listener.local_addr().unwrap()), "--ttl", "5m"]);
    let mut visitor = TcpStream::connect(server.site.trim_start_matches("http://")).await.unwrap();
    send(&mut visitor, request).await;
    (server, visitor, listener.accept().await.unwrap().0)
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

    let mut visitor = TcpStream::connect(server.site.trim_start_matches("http://")).await.unwrap();
    send(&mut visitor, &format!("GET /a HTTP/1.1\nhost: a\nx-large: {}", "x".repeat(66_000))).await;
    read_until(&mut visitor, "431").await;
}

#[tokio::test]
async fn an_https_origin_is_cached_only_if_its_certificate_is_trusted() {
    let (home, folder, port) = (Home::new(), Daemon::folder(), free_port());
    let at = folder.path().display();
    certify(folder.path());
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {at}/{kind};"))
        .concat();
    let config = format!(
        "daemon off; pid {at}/pid; events {{}} http {{ access_log off; {temporary}
         server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {at}/cert.pem; ssl_certificate_key {at}/key.pem; return 200 $host; }} }}"
    );
    std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let _nginx = Daemon::start("nginx", &["-e", "stderr", "-c", &format!("{at}/nginx.conf")], port);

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
