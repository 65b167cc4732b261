use axum::response::Html;
use leptos::prelude::*;

use super::articles::{Article, Locale};

pub const SWITCH: &str = "/_switch";
pub const BUS_SWITCH: &str = "/_switch/bus";

const RELATED: usize = 2;
const STYLE: &str = ":root{color-scheme:light dark}body{max-width:40rem;margin:2rem auto;padding:0 1rem;\
                     font:17px/1.5 system-ui,sans-serif}nav,footer{display:flex;flex-wrap:wrap;gap:1rem;margin:2rem 0}\
                     article{margin:1rem 0;padding:0 1rem;border:1px solid #8885;border-radius:8px}\
                     footer{color:#888;font-size:14px}button{font:inherit;padding:.4rem 1rem}";

fn document(locale: Locale, title: &'static str, content: AnyView) -> Html<String> {
    document_with(locale, title, ().into_any(), content)
}

fn document_with(locale: Locale, title: &'static str, head: AnyView, content: AnyView) -> Html<String> {
    let rendered = format!("Rendered by the origin at {}", chrono::Utc::now().format("%H:%M:%S%.3f UTC"));
    let feed = format!("/{}/feed.xml", locale.code());
    let page = view! {
        <!DOCTYPE html>
        <html lang=locale.code()>
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="icon" href="data:," />
                <title>{title}</title>
                <link rel="alternate" type="application/rss+xml" href=feed.clone() />
                {head}
                <style inner_html=STYLE></style>
            </head>
            <body>
                <nav><a href="/en">"English"</a><a href="/de">"Deutsch"</a><a href="/pricing">"Pricing"</a><a href=feed>"Feed"</a></nav>
                <main><h1>{title}</h1>{content}</main>
                <footer>{rendered}<a href=SWITCH>"The origin's switch"</a></footer>
            </body>
        </html>
    };
    Html(page.to_html())
}

pub fn index(locale: Locale, articles: &[&'static Article]) -> Html<String> {
    let card = |article: &&'static Article| {
        view! { <article><h2><a href=article.path(locale)>{article.title(locale)}</a></h2><p>{article.text(locale)}</p></article> }
    };
    document(
        locale,
        locale.pick(["Notes on caching", "Notizen zum Caching"]),
        articles.iter().map(card).collect_view().into_any(),
    )
}

/// With a box of the other articles.
pub fn article(locale: Locale, article: &'static Article, published: &[&'static Article]) -> Html<String> {
    let translation =
        |other: Locale| view! { <link rel="alternate" hreflang=other.code() href=article.path(other) /> };
    let others = published.iter().filter(|other| other.slug != article.slug).take(RELATED);
    let related = others.map(|other| view! { <li><a href=other.path(locale)>{other.title(locale)}</a></li> });
    let content = view! {
        <p>{article.text(locale)}</p>
        <nav><a href=format!("{}/print", article.path(locale))>{locale.pick(["Print view", "Druckansicht"])}</a></nav>
        <aside><h2>{locale.pick(["Related posts", "Weitere Beiträge"])}</h2><ul>{related.collect_view()}</ul></aside>
    };
    document_with(locale, article.title(locale), Locale::ALL.map(translation).into_any(), content.into_any())
}

pub fn print_view(locale: Locale, article: &'static Article) -> Html<String> {
    let title = article.title(locale);
    let page = view! {
        <!DOCTYPE html>
        <html lang=locale.code()>
            <head><meta charset="utf-8" /><link rel="icon" href="data:," /><title>{title}</title></head>
            <body><h1>{title}</h1><p>{article.text(locale)}</p></body>
        </html>
    };
    Html(page.to_html())
}

/// The articles have no character that XML would need escaped.
pub fn feed(locale: Locale, site: &str, articles: &[&'static Article]) -> String {
    let item = |article: &&Article| {
        let (title, path, text) = (article.title(locale), article.path(locale), article.text(locale));
        format!(
            "<item><title>{title}</title><link>{site}{path}</link><description>{text}</description></item>\n"
        )
    };
    let (items, code) = (articles.iter().map(item).collect::<String>(), locale.code());
    format!(
        "<?xml version=\"1.0\"?>\n<rss version=\"2.0\"><channel><title>Notes</title><link>{site}/{code}</link><description>Notes</description>\n{items}</channel></rss>\n"
    )
}

pub fn pricing(currency: &str) -> Html<String> {
    let price = match currency {
        "eur" => "€9",
        "gbp" => "£8",
        _ => "$10",
    };
    let choice =
        |code: &'static str| view! { <a href=format!("/pricing?currency={code}")>{code.to_uppercase()}</a> };
    let content = view! { <p>{price}" a month."</p><nav>{["usd", "eur", "gbp"].map(choice)}</nav> };
    document(Locale::English, "Pricing", content.into_any())
}

pub fn switch(is_broken: bool, bus_is_cut: Option<bool>) -> Html<String> {
    let (title, button) = if is_broken {
        ("The origin is broken", "Repair the origin")
    } else {
        ("The origin works", "Break the origin")
    };
    let bus = bus_is_cut.map(|is_cut| {
        view! {
            <p>"While the bus is cut, busts reach the replicas through the database."</p>
            <form method="post" action=BUS_SWITCH><button>{if is_cut { "Repair the bus" } else { "Cut the bus" }}</button></form>
        }
    });
    let content = view! {
        <p>"While it is broken, the origin answers 503. Watch the console's Outages page."</p>
        <form method="post" action=SWITCH><button>{button}</button></form>
        {bus}
    };
    document(Locale::English, title, content.into_any())
}
