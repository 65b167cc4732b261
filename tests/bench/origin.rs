//! The origin of every benchmark, and bare hyper as the ceiling for hits.
//!
//! `/KIND/SIZE/N` is a page whose text and tags depend on N. KIND is `page`, `gzip`, `pass` or `hang`;
//! or `anonymous`, which is not `public`. `/file/N` has 15 MB.

use std::{collections::HashMap, convert::Infallible, io::Write, sync::LazyLock};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http::{Request, Response};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

use crate::stories;

pub const ROLES: [&str; 2] = ["origin", "bare"];
pub const SITEMAP_CHILDREN: usize = 20;
pub const URLS_PER_CHILD: usize = 50_000;

/// Markup that packs about as well as real pages do.
static TEXT: LazyLock<Bytes> = LazyLock::new(|| {
    let words: Vec<_> = include_str!("../../docs/caching.md").split_whitespace().collect();
    let states = std::iter::successors(Some(1_u64), |state| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    let line = |state: u64| {
        format!(
            "<li class=\"entry\"><a href=\"/blog/{}\">{}</a></li>\n",
            state >> 54,
            words[(state >> 32) as usize % (words.len() - 6)..][..6].join(" ")
        )
    };
    states.take(30_000).map(line).collect::<String>().into()
});

static MADE: LazyLock<Mutex<HashMap<String, Bytes>>> = LazyLock::new(Mutex::default);

fn once(path: &str, make: impl FnOnce() -> Vec<u8>) -> Bytes {
    let mut made = MADE.lock();
    made.get(path).cloned().unwrap_or_else(|| made.entry(path.to_owned()).or_insert(make().into()).clone())
}

fn sitemap(path: &str, host: &str) -> Vec<u8> {
    let namespace = "xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\"";
    let text = if path == "/sitemap.xml" {
        let children: String = (0..SITEMAP_CHILDREN)
            .map(|child| format!("<sitemap><loc>http://{host}/sitemap-{child}.xml</loc></sitemap>\n"))
            .collect();
        format!("<sitemapindex {namespace}>{children}</sitemapindex>")
    } else {
        let child = path.trim_matches(|c: char| !c.is_ascii_digit());
        let entry = |page| {
            format!(
                "<url><loc>http://{host}/blog/{child}/a-post-numbered-{page}</loc><lastmod>2026-{:02}-{:02}</lastmod></url>\n",
                page % 12 + 1,
                page % 28 + 1
            )
        };
        format!("<urlset {namespace}>{}</urlset>", (0..URLS_PER_CHILD).map(entry).collect::<String>())
    };
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}").into()
}

async fn answer(
    request: Request<Incoming>,
    port: u16,
    is_bare: bool,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (path, response) =
        (request.uri().path(), Response::builder().header("content-type", "text/html; charset=utf-8"));
    let parts = || {
        let mut parts = path.split('/').skip(1);
        let (kind, size, number): (_, usize, usize) =
            (parts.next()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        Some((kind, number, TEXT.slice(number * 7_919 % (TEXT.len() - size)..).slice(..size)))
    };
    let body = |kind: &str, text: Bytes| {
        once(path, || {
            let mut packed = GzEncoder::new(Vec::new(), Compression::default());
            if kind == "gzip" {
                packed.write_all(&text).and_then(|()| packed.finish()).unwrap()
            } else {
                text.to_vec()
            }
        })
    };
    let known = is_bare.then(|| MADE.lock().get(path).cloned()).flatten();
    let response = match known.ok_or_else(parts) {
        Ok(body) => response.body(body),
        Err(Some((kind, _, text))) if is_bare => response.body(body(kind, text)),
        Err(Some(("hang", ..))) => std::future::pending().await,
        Err(Some(("pass", _, text))) => response.header("cache-control", "private, no-store").body(text),
        Err(Some(("anonymous", _, text))) => response.header("cache-control", "max-age=3600").body(text),
        Err(Some((kind, number, text))) => {
            let tags = format!("all page:{number} author:{} section:{}", number % 1_000, number % 20);
            let response = response
                .header("cache-control", "public, max-age=3600")
                .header("etag", format!("\"{number}\""))
                .header("xkey", tags);
            if kind == "gzip" {
                response
                    .header("content-encoding", "gzip")
                    .header("vary", "accept-encoding")
                    .body(body(kind, text))
            } else {
                response.body(text)
            }
        }
        Err(None) if path.starts_with("/story/") || path.contains("/docs/") || path == "/mirror" => {
            let story =
                path.strip_prefix("/story/").and_then(|number| number.parse().ok()).map(stories::story);
            match story.or_else(|| stories::doc(&request.uri().to_string())) {
                Some(page) => response.header("cache-control", "public, max-age=3600").body(page.into()),
                None => response.status(404).body(Bytes::new()),
            }
        }
        Err(None) if path.starts_with("/sitemap") => {
            response.body(once(path, || sitemap(path, &format!("127.0.0.1:{port}"))))
        }
        Err(None) if path.starts_with("/file") => {
            response.header("cache-control", "max-age=3600").body(once("/file", || vec![0; 15_000_000]))
        }
        Err(None) => response.body(Bytes::from("Plain text")),
    };
    Ok(response.unwrap().map(Full::new))
}

pub async fn serve(role: &str, port: u16) {
    let (socket, is_bare) = (tokio::net::TcpSocket::new_v4().unwrap(), role == "bare");
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], port).into()).unwrap();
    let listener = socket.listen(4_096).unwrap();
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        let _ = stream.set_nodelay(true);
        tokio::spawn(http1::Builder::new().serve_connection(
            TokioIo::new(stream),
            service_fn(move |request| answer(request, port, is_bare)),
        ));
    }
}
