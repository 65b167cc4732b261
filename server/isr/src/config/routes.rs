use std::{sync::Arc, time::Duration};

use model::RouteManifest;
use names::{
    Tag,
    address::{companions, route_path, split_url},
};

use super::{Route, RouteConfig};

/// One of each depth. A route that begins with a parameter matches them by accident.
const NEEDING_THEIR_QUERY: [&str; 5] = [
    "/wp-json/wp/v2/posts?page=2",
    "/wp-json/wp/v2/posts/1?context=edit",
    "/api/auth/callback?code=1",
    "/api/search?q=a",
    "/search?q=a",
];

/// A site's routes. The most specific one that matches a path applies.
pub struct Routes {
    matcher: matchit::Router<usize>,
    routes: Vec<Arc<Route>>,
    fallback: Arc<Route>,
}

impl Routes {
    /// `ttl` applies to the paths that no route matches. An error has the index of its route.
    pub fn new(configs: Vec<RouteConfig>, ttl: Option<Duration>) -> Result<Self, (usize, String)> {
        let mut matcher = matchit::Router::new();
        let mut routes = Vec::new();
        for (index, config) in configs.into_iter().enumerate() {
            let route = Route::new(config).map_err(|why| (index, why))?;
            matcher.insert(route_path(&route.path), index).map_err(|error| match error {
                matchit::InsertError::Conflict { with } => {
                    (index, format!("it matches the same paths as the route {with:?}: keep one of them"))
                }
                other => (index, format!("`path` cannot be read: {other}")),
            })?;
            routes.push(Arc::new(route));
        }
        // `/docs/{*rest}` takes `/docs/` as well, unless that has a route of its own.
        for (index, route) in routes.iter().enumerate() {
            if let Some((parent, _)) = route.path.split_once("/{*") {
                let _ = matcher.insert(route_path(&format!("{parent}/")), index);
            }
        }
        Ok(Self { matcher, routes, fallback: Arc::new(Route::fallback(ttl)) })
    }

    pub(crate) fn find(&self, path: &str) -> &Arc<Route> {
        if self.routes.is_empty() {
            return &self.fallback;
        }
        self.matcher.at(&route_path(path)).map_or(&self.fallback, |found| &self.routes[*found.value])
    }

    /// The routes whose `query` would drop the parameters of a well-known address, by index and with that address.
    pub fn overreaching(&self) -> Vec<(usize, &'static str)> {
        let mut found: Vec<_> = (NEEDING_THEIR_QUERY.into_iter())
            .filter_map(|url| Some((*self.matcher.at(split_url(url).0).ok()?.value, url)))
            .filter(|(index, _)| {
                self.routes[*index].lists_its_query() && self.routes[*index].path.starts_with("/{")
            })
            .collect();
        found.sort_by_key(|(index, _)| *index);
        found.dedup_by_key(|(index, _)| *index);
        found
    }

    /// The tags that routes give a path, and the page that it is a companion or another spelling of.
    /// `None` if one of them comes out too long.
    pub(crate) fn tags(&self, path: &str) -> Option<Vec<Tag>> {
        let path = route_path(path);
        let bare =
            path.split('/').filter_map(|segment| segment.split(';').next()).collect::<Vec<_>>().join("/");
        let page = companions::page_of(&bare);
        let page = page.as_deref().map_or(bare.as_str(), |page| if page.is_empty() { "/" } else { page });
        let mut tags = Vec::new();
        for found in [&*path, page].into_iter().filter_map(|path| self.matcher.at(path).ok()) {
            tags.extend(self.routes[*found.value].tags(&found.params)?);
        }
        Some(tags)
    }

    /// Where routes give this tag: whole paths, and the starts of paths that it does not fill in.
    pub fn paths_tagged(&self, tag: &Tag) -> impl Iterator<Item = (String, bool)> {
        self.routes.iter().flat_map(move |route| route.paths_tagged(tag))
    }

    /// Every route, and last the one for all other paths, whose path is `*`.
    pub fn all(&self) -> impl Iterator<Item = &Route> {
        self.routes.iter().chain([&self.fallback]).map(Arc::as_ref)
    }

    pub fn manifest(&self) -> Vec<RouteManifest> {
        self.all().map(Route::manifest).collect()
    }
}
