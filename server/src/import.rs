//! Turns an Ultimate app's `x.manifest.json` into routes.

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Result, anyhow, ensure};
use isr::{RouteConfig, Routes};
use model::Mode;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Manifest {
    routes: Vec<AppRoute>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AppRoute {
    url: String,
    render: Option<String>,
    #[serde(default)]
    revalidate_tags: Vec<String>,
    on_invalidate: Option<Mode>,
    max_stale: Option<MaxStale>,
    query: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum MaxStale {
    Text(String),
    Number(u64),
}

#[derive(Serialize)]
struct RouteTable {
    path: String,
    ttl: String,
    tags: BTreeSet<String>,
    on_invalidate: Option<Mode>,
    max_stale: Option<String>,
    query: Option<Vec<String>>,
}

pub fn routes(file: &Path, ttl: Duration) -> Result<String> {
    let Manifest { routes } = crate::tools::read_json(file, "an Ultimate app's x.manifest.json")?;
    let (mut text, mut configs) = (String::new(), Vec::new());
    for route in routes.into_iter().filter(|route| route.render.as_deref() == Some("isr")) {
        let url = route.url.clone();
        let table = toml::to_string(&table(route, ttl)?)?;
        configs.push(
            toml::from_str::<RouteConfig>(&table)
                .map_err(|error| anyhow!("the route {url}: {}", error.message()))?,
        );
        text.push_str(&format!("[[site.route]]\n{table}\n"));
    }
    ensure!(!configs.is_empty(), "{} has no route with \"render\": \"isr\"", file.display());
    Routes::new(configs.clone(), None)
        .map_err(|(index, why)| anyhow!("the route {}: {why}", configs[index].path))?;
    Ok(text)
}

fn table(route: AppRoute, ttl: Duration) -> Result<RouteTable> {
    let max_stale = match route.max_stale {
        None => None,
        Some(MaxStale::Text(text)) => Some(text),
        Some(MaxStale::Number(0)) => Some("0s".to_owned()),
        Some(MaxStale::Number(number)) => {
            anyhow::bail!(
                "the route {}: a maxStale of {number} has no unit\nWrite it as \"{number}s\" or \"{number}ms\".",
                route.url
            )
        }
    };
    // The framework's pages also carry `e:` and their entity, which a bust of the collection names.
    let entities =
        route.revalidate_tags.iter().map(|tag| format!("e:{}", tag.split(':').next().unwrap_or(tag)));
    Ok(RouteTable {
        path: route.url.split('/').map(segment).collect::<Vec<_>>().join("/"),
        ttl: humantime::format_duration(ttl).to_string(),
        tags: entities.chain(route.revalidate_tags.iter().cloned()).collect(),
        on_invalidate: route.on_invalidate,
        max_stale,
        query: route.query,
    })
}

/// `:slug` and `[slug]` are `{slug}`; `*rest` and `[...rest]` are `{*rest}`.
fn segment(text: &str) -> String {
    let bracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    match (
        bracketed.and_then(|name| name.strip_prefix("...")).or(text.strip_prefix('*')),
        bracketed.or(text.strip_prefix(':')),
    ) {
        (Some(""), _) => "{*rest}".to_owned(),
        (Some(rest), _) => format!("{{*{rest}}}"),
        (None, Some(name)) => format!("{{{name}}}"),
        (None, None) => text.to_owned(),
    }
}
