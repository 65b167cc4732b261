//! A small newspaper with no tags, in the shapes that real sites have.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kit::{Received, Reply, Server};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::process::*;

pub const STORY: &str = "/news/harbour-deal";
pub const TITLE: &str = "Mayor signed the harbour deal in secret";
pub const LEAD: &str = "Minutes that this paper has seen show that the mayor met two shipping firms on a Sunday \
                        in March and promised them the eastern quay for ninety years.";
const REST: &str = "Nobody on the council was told until the autumn, when a clerk found the signed copy behind a \
                    radiator in the old customs house and took it to the auditor, who has since opened an inquiry.";
const SECOND_PAGE: &str = "The firms say that they acted in good faith and that the price was set by an independent \
                           valuer whose name they would not give to reporters who asked for it on Monday.";
/// It stands inside every article.
const APPEAL: &str = "If you value independent local reporting then please consider becoming a member today, because \
                      every small contribution keeps our newsroom open to all readers.";
const OTHERS: [(&str, &str); 3] = [
    ("bridge", "The old bridge reopens"),
    ("library", "A library for the north side"),
    ("ferry", "Ferry fares go up again"),
];

#[derive(Default)]
pub struct Edition {
    pub unpublished: HashSet<String>,
    /// HTML under other addresses, or in place of the usual.
    pub extra: HashMap<String, String>,
    pub redirects: HashMap<String, String>,
}

pub struct Newspaper {
    pub origin: Server,
    pub edition: Arc<Mutex<Edition>>,
}

pub fn page(title: &str, head: &str, main: &str) -> String {
    format!(
        "<!doctype html><html><head><title>{title} | The Courier</title>{head}\
         <link rel=alternate type=application/rss+xml href=/feed.xml></head>\
         <body><header><a href=/>The Courier</a><nav><a href=/news/>News</a></nav></header>\
         <main><h1>{title}</h1>{main}</main><footer>Printed since 1871</footer></body></html>"
    )
}

fn text_of(slug: &str) -> String {
    (1..=40).map(|number| format!("{slug}{} ", number * 37 % 41)).collect()
}

impl Edition {
    /// Path, title and lead.
    fn published(&self) -> Vec<(String, &str, String)> {
        let others = OTHERS.map(|(slug, title)| (format!("/news/{slug}"), title, text_of(slug)));
        let all = [(STORY.to_owned(), TITLE, LEAD.to_owned())].into_iter().chain(others);
        all.filter(|(path, ..)| !self.unpublished.contains(path)).collect()
    }

    fn story(&self, url: &str) -> Option<Reply> {
        let article = |text: &str| format!("<article>{text}<p>{APPEAL}</p></article>");
        let canonical = format!("<link rel=canonical href='http://site.test{STORY}'>");
        let whole = format!("<p>{LEAD}</p><p>{REST}</p>");
        let html = match url.strip_prefix(STORY).unwrap_or(url) {
            "" => {
                let head = format!(
                    "{canonical}<link rel=shortlink href=/?p=7><link rel=alternate type=application/json href=/api/posts/7>\
                     <link rel=alternate hreflang=de href=/de/hafen><meta property=og:image content=/img/logo.png>"
                );
                page(
                    TITLE,
                    &head,
                    &article(&format!("{whole}<img src=/img/quay.jpg><a href={STORY}/2>2</a>")),
                )
            }
            "/2" => page(TITLE, "", &article(&format!("<p>{SECOND_PAGE}</p>"))),
            "/print" => format!("<html><title>Print view</title><body>{whole}"),
            "/m/8841" => page(TITLE, &canonical, &whole),
            "/?p=7" => return Some(Reply::new(301, "").with("location", STORY)),
            "/api/posts/7" | "/api?route=/posts/7" => {
                let record = json!({ "id": 7, "link": format!("http://site.test{STORY}"), "title": { "rendered": TITLE }, "content": whole });
                return Some(
                    Reply::new(200, record.to_string().replace('/', "\\/"))
                        .with("content-type", "application/json"),
                );
            }
            _ => return None,
        };
        Some(as_html(html))
    }

    fn answer(&self, url: &str) -> Reply {
        let published = self.published();
        let each = |item: &dyn Fn(&str, &str, &str) -> String| {
            published.iter().map(|(path, title, lead)| item(path, title, lead)).collect::<Vec<_>>()
        };
        if let Some(target) = self.redirects.get(url) {
            return Reply::new(302, "").with("location", target);
        }
        if let Some(html) = self.extra.get(url) {
            return as_html(html);
        }
        if let Some(reply) = self.story(url).filter(|_| !self.unpublished.contains(STORY)) {
            return reply;
        }
        let logo = "<meta property=og:image content=/img/logo.png>";
        match url {
            "/" | "/news/" => {
                let cards = each(&|path, title, lead| {
                    format!("<article><h2><a href={path}>{title}</a></h2><p>{lead}</p></article>")
                });
                as_html(page(if url == "/" { "The Courier" } else { "News" }, logo, &cards.concat()))
            }
            "/feed.xml" => {
                let items = each(&|path, title, lead| {
                    format!(
                        "<item><title>{title}</title><link>http://site.test{path}</link><description>{lead}</description></item>"
                    )
                });
                let feed = format!(
                    "<?xml version='1.0'?><rss><channel><title>The Courier</title>{}</channel></rss>",
                    items.concat()
                );
                Reply::new(200, feed).with("content-type", "application/rss+xml").with("etag", "\"feed\"")
            }
            "/feed.json" => {
                let items = each(&|path, title, _| {
                    json!({ "url": format!("http://site.test{path}"), "title": title }).to_string()
                });
                let feed = format!(
                    r#"{{"version": "https://jsonfeed.org/version/1.1", "items": [{}]}}"#,
                    items.join(", ")
                );
                Reply::new(200, feed).with("content-type", "application/json")
            }
            "/de/hafen" => as_html(page(
                "Der Hafenvertrag",
                &format!("<link rel=alternate hreflang=en href={STORY}>"),
                "Geheim.",
            )),
            "/img/quay.jpg" | "/img/logo.png" => Reply::new(200, "pixels").with("content-type", "image/jpeg"),
            _ => match published.iter().find(|(path, ..)| path == url) {
                Some((_, title, text)) => {
                    as_html(page(title, logo, &format!("<article><p>{text}</p><p>{APPEAL}</p></article>")))
                }
                None => Reply::new(404, "Not found"),
            },
        }
    }

    fn hear(&mut self, message: &Value) {
        for url in message["urls"].as_array().unwrap().iter().map(|url| url.as_str().unwrap().to_owned()) {
            _ = if message["action"] == "withdraw" {
                self.unpublished.insert(url)
            } else {
                self.unpublished.remove(&url)
            };
        }
    }
}

fn as_html(html: impl ToString) -> Reply {
    Reply::new(200, html).with("content-type", "text/html; charset=utf-8")
}

/// Its hook is at `/hook`.
pub fn publish_at(origin: &Server) -> Arc<Mutex<Edition>> {
    let edition = Arc::new(Mutex::new(Edition::default()));
    let own = edition.clone();
    origin.script(move |request: &Received| match request.url.as_str() {
        "/hook" => {
            own.lock().hear(&request.json());
            Reply::new(204, "")
        }
        url if request.header("cookie").contains("logged_in") => {
            own.lock().answer(url).with("cache-control", "no-store, private")
        }
        url => own.lock().answer(url).with("cache-control", "s-maxage=600"),
    });
    edition
}

impl Newspaper {
    pub async fn start() -> Self {
        let origin = Server::origin().await;
        Self { edition: publish_at(&origin), origin }
    }

    pub fn hook(&self) -> String {
        format!("withdraw_hook = '{}/hook'", self.origin.url())
    }

    /// `more` are further keys of the site.
    pub fn behind(&self, home: &Home, more: &str) -> Process {
        home.write(
            "site.toml",
            &format!("[[site]]\nname = 'paper'\norigin = '{}'\n{more}", self.origin.url()),
        );
        home.serve(&["--config", "site.toml"])
    }

    pub fn redirect(&self, from: &str, to: &str) {
        self.edition.lock().redirects.insert(from.to_owned(), to.to_owned());
    }

    pub fn add(&self, url: &str, html: String) {
        self.edition.lock().extra.insert(url.to_owned(), html);
    }
}
