use std::time::Duration;

use rand::random_range;

use super::articles::{self, Locale};

const PAUSE: Duration = Duration::from_millis(200);

/// Light traffic through the gateway, until it is aborted.
pub async fn browse(site_urls: Vec<String>) -> reqwest::Result<()> {
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(5)).build()?;
    loop {
        let site_url = &site_urls[random_range(0..site_urls.len())];
        // What failed is on the console, which is the point.
        let _ = client.get(format!("{site_url}{}", next_path())).send().await;
        tokio::time::sleep(PAUSE / site_urls.len() as u32).await;
    }
}

fn next_path() -> String {
    let locale = Locale::ALL[random_range(0..Locale::ALL.len())];
    let article = &articles::ALL[random_range(0..articles::ALL.len())];
    match random_range(0..12) {
        0..2 => format!("/{}", locale.code()),
        2..5 => article.path(locale),
        5 => format!("{}?utm_source=newsletter", article.path(locale)),
        6..8 => format!("/pricing?currency={}", ["usd", "eur", "gbp"][random_range(0..3)]),
        8 => format!("{}/print", article.path(locale)),
        9 => format!("/{}/feed.xml", locale.code()),
        _ => format!("/{}/search?q=page", locale.code()),
    }
}
