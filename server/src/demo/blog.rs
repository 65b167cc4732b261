//! The demo's origin. It knows Purgeboard only as any site would: by its tags and its hook.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    Router,
    body::Bytes,
    extract::{Path, Query, Request, State, rejection::PathRejection},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use drivers::SigningKey;
use http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::net::TcpListener;

use super::{
    articles::{self, Article, Locale},
    bus::Relay,
    pages::{self, BUS_SWITCH, SWITCH},
};

pub const HOOK: &str = "/_cms/withdrawals";

struct Blog {
    address: String,
    key: SigningKey,
    unpublished: Mutex<HashSet<&'static str>>,
    is_broken: AtomicBool,
    bus: Option<Relay>,
}

type Shared = State<Arc<Blog>>;

/// Returns the origin's address.
pub async fn start(key: SigningKey, bus: Option<Relay>) -> std::io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = format!("http://{}", listener.local_addr()?);
    let blog = Arc::new(Blog {
        address: address.clone(),
        key,
        unpublished: Mutex::default(),
        is_broken: AtomicBool::new(false),
        bus,
    });
    let router = Router::new()
        .route("/", get(Redirect::temporary("/en")))
        .route("/pricing", get(pricing))
        .route("/sitemap.xml", get(sitemap))
        .route("/{locale}", get(index))
        .route("/{locale}/search", get(search))
        .route("/{locale}/blog/{slug}", get(article))
        .route("/{locale}/blog/{slug}/print", get(print_view))
        .route("/{locale}/feed.xml", get(feed))
        .route(HOOK, post(hook))
        .layer(middleware::from_fn_with_state(blog.clone(), fail_when_broken))
        .route(SWITCH, get(switch).post(flip_switch))
        .route(BUS_SWITCH, post(flip_bus))
        .with_state(blog);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(address)
}

impl Blog {
    fn find(&self, slug: &str) -> Result<&'static Article, StatusCode> {
        self.published().into_iter().find(|article| article.slug == slug).ok_or(StatusCode::NOT_FOUND)
    }

    fn published(&self) -> Vec<&'static Article> {
        let unpublished = self.unpublished.lock();
        articles::ALL.iter().filter(|article| !unpublished.contains(article.slug)).collect()
    }
}

async fn fail_when_broken(blog: Shared, request: Request, next: Next) -> Response {
    if blog.is_broken.load(Ordering::Relaxed) {
        return (StatusCode::SERVICE_UNAVAILABLE, "The origin is switched off.\n").into_response();
    }
    next.run(request).await
}

async fn index(blog: Shared, locale: Result<Path<Locale>, PathRejection>) -> Result<Response, StatusCode> {
    let Path(locale) = locale.map_err(|_| StatusCode::NOT_FOUND)?;
    Ok(pages::index(locale, &blog.published()).into_response())
}

async fn article(blog: Shared, Path((locale, slug)): Path<(Locale, String)>) -> Result<Response, StatusCode> {
    Ok(pages::article(locale, blog.find(&slug)?, &blog.published()).into_response())
}

async fn print_view(
    blog: Shared,
    Path((locale, slug)): Path<(Locale, String)>,
) -> Result<Response, StatusCode> {
    Ok(pages::print_view(locale, blog.find(&slug)?).into_response())
}

async fn feed(blog: Shared, Path(locale): Path<Locale>) -> Response {
    ([(header::CONTENT_TYPE, "application/xml")], pages::feed(locale, &blog.address, &blog.published()))
        .into_response()
}

async fn sitemap(blog: Shared) -> Response {
    let articles =
        blog.published().into_iter().flat_map(|article| Locale::ALL.map(|locale| article.path(locale)));
    let entries: String =
        (Locale::ALL.map(|locale| format!("/{}", locale.code())).into_iter().chain(articles))
            .map(|path| format!("<url><loc>{}{path}</loc></url>", blog.address))
            .collect();
    (
        [(header::CONTENT_TYPE, "application/xml")],
        format!(r#"<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>"#),
    )
        .into_response()
}

#[derive(Deserialize)]
struct Parameters {
    #[serde(default)]
    q: String,
    #[serde(default)]
    currency: String,
}

async fn search(blog: Shared, Path(locale): Path<Locale>, Query(parameters): Query<Parameters>) -> Response {
    let mut found = blog.published();
    found.retain(|article| article.title(locale).to_lowercase().contains(&parameters.q.to_lowercase()));
    ([(header::CACHE_CONTROL, "no-store")], pages::index(locale, &found)).into_response()
}

async fn pricing(Query(parameters): Query<Parameters>) -> Response {
    ([("surrogate-key", "pricing")], pages::pricing(&parameters.currency)).into_response()
}

#[derive(Deserialize)]
struct HookMessage {
    action: String,
    urls: Vec<String>,
}

async fn hook(blog: Shared, headers: HeaderMap, body: Bytes) -> Result<StatusCode, StatusCode> {
    if !blog.key.signed(&headers, &body) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let message: HookMessage = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let is_named =
        |article: &&Article| Locale::ALL.iter().any(|&locale| message.urls.contains(&article.path(locale)));
    let mut unpublished = blog.unpublished.lock();
    for article in articles::ALL.iter().filter(is_named) {
        if message.action == "withdraw" {
            unpublished.insert(article.slug);
        } else {
            unpublished.remove(article.slug);
        }
    }
    Ok(StatusCode::NO_CONTENT)
}

async fn switch(blog: Shared) -> Response {
    let bus_is_cut = blog.bus.as_ref().map(|bus| *bus.is_cut.borrow());
    ([(header::CACHE_CONTROL, "no-store")], pages::switch(blog.is_broken.load(Ordering::Relaxed), bus_is_cut))
        .into_response()
}

async fn flip_switch(blog: Shared) -> Redirect {
    blog.is_broken.fetch_not(Ordering::Relaxed);
    Redirect::to(SWITCH)
}

async fn flip_bus(blog: Shared) -> Redirect {
    blog.bus.iter().for_each(|bus| bus.is_cut.send_modify(|is_cut| *is_cut = !*is_cut));
    Redirect::to(SWITCH)
}
