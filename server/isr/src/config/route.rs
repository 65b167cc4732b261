use std::{borrow::Cow, time::Duration};

use model::{Mode, RouteManifest};
use names::{
    NameList, Tag,
    address::{companions, query},
};
use serde::Deserialize;

use super::Span;
use crate::{limits, stats::RouteStats};

/// A `[[site.route]]` as it is written.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteConfig {
    pub path: String,
    pub ttl: Option<Span>,
    #[serde(default)]
    pub tags: Vec<String>,
    pub on_invalidate: Option<Mode>,
    pub max_stale: Option<Span>,
    pub not_found_ttl: Option<Span>,
    pub query: Option<Vec<String>>,
}

#[derive(Debug)]
pub struct Route {
    pub(crate) path: String,
    pub(crate) ttl: Option<Duration>,
    tags: Vec<String>,
    pub(crate) on_invalidate: Mode,
    pub(crate) max_stale: Duration,
    pub(crate) not_found_ttl: Duration,
    /// Sorted.
    query: Option<Vec<String>>,
    pub(crate) stats: RouteStats,
}

/// The names in `{braces}`, without a catch-all's star.
fn parameters(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).map(|rest| rest.split('}').next().unwrap_or(rest).trim_start_matches('*'))
}

impl Route {
    /// The route of every path that no other route matches.
    pub(crate) fn fallback(ttl: Option<Duration>) -> Self {
        Self::with_defaults(RouteConfig {
            path: "*".to_owned(),
            ttl: ttl.map(Span),
            ..RouteConfig::default()
        })
    }

    pub(crate) fn new(config: RouteConfig) -> Result<Self, String> {
        let purges = config.on_invalidate == Some(Mode::Purge);
        if !config.path.starts_with('/') || config.path.contains(['?', '#']) {
            return Err("`path` starts with `/` and has no query, as in \"/blog/{slug}\"".to_owned());
        }
        if config
            .path
            .split('/')
            .any(|part| part.starts_with([':', '[']) || part.replace("{*", "").contains('*'))
        {
            return Err("write a path parameter as {slug}, and the rest of a path as {*rest}".to_owned());
        }
        if config.ttl == Some(Span::UNBOUNDED) || config.ttl == Some(Span(Duration::ZERO)) {
            return Err("`ttl` is a duration above zero; leave it out to follow the origin".to_owned());
        }
        if purges && (config.ttl.is_none() || config.tags.is_empty()) {
            return Err("on_invalidate = \"purge\" needs both `tags` and `ttl`: add them".to_owned());
        }
        if config.max_stale.is_some() && config.ttl.is_none() {
            return Err("`max_stale` counts from the end of a ttl: add `ttl`".to_owned());
        }
        for tag in &config.tags {
            tag.parse::<Tag>().map_err(|why| format!("the tag {tag:?} cannot be used: {why}"))?;
            if let Some(unknown) =
                parameters(tag).find(|name| !parameters(&config.path).any(|own| own == *name))
            {
                return Err(format!(
                    "the tag {tag:?} uses {{{unknown}}}, which is not a parameter of `path`"
                ));
            }
            if tag.matches('{').count() != tag.matches('}').count() {
                return Err(format!("the tag {tag:?} has a brace that is not closed"));
            }
        }
        Ok(Self::with_defaults(config))
    }

    fn with_defaults(config: RouteConfig) -> Self {
        let on_invalidate = config.on_invalidate.unwrap_or(Mode::Stale);
        let default_max_stale = if on_invalidate == Mode::Purge { Duration::ZERO } else { limits::MAX_STALE };
        let sorted = |mut names: Vec<String>| {
            names.sort();
            names.dedup();
            names
        };
        Self {
            path: config.path,
            ttl: config.ttl.map(|span| span.0),
            tags: sorted(config.tags.iter().map(|tag| tag.trim().replace("{*", "{")).collect()),
            on_invalidate,
            max_stale: config.max_stale.map_or(default_max_stale, |span| span.0),
            not_found_ttl: config.not_found_ttl.map_or(limits::NOT_FOUND_TTL, |span| span.0),
            query: config.query.map(sorted),
            stats: RouteStats::default(),
        }
    }

    pub(crate) fn tags(&self, parameters: &matchit::Params<'_, '_>) -> Option<Vec<Tag>> {
        let fill = |template: &String| {
            let mut pieces = template.split(['{', '}']);
            let mut tag = pieces.next().unwrap_or_default().to_owned();
            while let Some(name) = pieces.next() {
                tag.push_str(parameters.get(name).unwrap_or_default());
                tag.push_str(pieces.next().unwrap_or_default());
            }
            (!tag.is_empty()).then(|| Tag::from_bytes(tag.as_bytes()).ok())
        };
        self.tags.iter().filter_map(fill).collect()
    }

    pub(crate) fn paths_tagged(&self, tag: &Tag) -> impl Iterator<Item = (String, bool)> {
        self.tags.iter().filter_map(|template| {
            let path = match (template.split_once('{'), template.rsplit_once('}')) {
                (Some((before, _)), Some((_, after))) => {
                    let value = tag.as_str().strip_prefix(before)?.strip_suffix(after)?;
                    // With two parameters there is no telling where one ends, so neither is filled in.
                    let name = &template[before.len()..template.len() - after.len()];
                    let path = self.path.replace("{*", "{");
                    if parameters(name).count() == 1 { path.replace(name, value) } else { path }
                }
                _ => (template.parse().as_ref() == Ok(tag)).then(|| self.path.clone())?,
            };
            Some(path.split_once('{').map_or((path.clone(), true), |(start, _)| (start.to_owned(), false)))
        })
    }

    /// The query that goes into the key and into a shared fetch.
    pub(crate) fn keyed_query<'a>(&self, path: &str, query: &'a str, tracking: &NameList) -> Cow<'a, str> {
        if query.is_empty() {
            return query.into();
        }
        let Some(keyed) = self.query.as_ref().filter(|_| companions::resizer_parameter(path).is_none())
        else {
            if !query::parameters(query).any(|parameter| parameter.is_in(tracking)) {
                return query.into();
            }
            return query::joined(query::parameters(query).filter(|each| !each.is_in(tracking))).into();
        };
        let mut kept = Vec::new();
        for parameter in query::parameters(query) {
            let name = parameter.name();
            // PHP and Rails write a repeated `colour` as `colour[]`.
            let stem = name.split('[').next().unwrap_or_default();
            if keyed.iter().any(|own| *own == name || own == stem) || parameter.asks_for_another_form() {
                kept.push((stem.to_owned(), parameter));
            } else if !parameter.is_in(tracking) {
                self.stats.dropped.count(&name);
            }
        }
        // The order of one name's values may matter.
        kept.sort_by(|(one, _), (other, _)| one.cmp(other));
        // Some origins split at `;` too, which would bring in a parameter that is not keyed by name.
        query::joined(kept.into_iter().map(|(_, parameter)| parameter)).replace(';', "%3B").into()
    }

    /// Whether the route itself says which parameters matter.
    pub(crate) fn lists_its_query(&self) -> bool {
        self.query.is_some()
    }

    /// How long one of its pages can answer, if the route says so and not the origin.
    pub fn longest_life(&self) -> Option<Duration> {
        self.ttl.map(|ttl| ttl.saturating_add(self.max_stale))
    }

    pub fn manifest(&self) -> RouteManifest {
        let millis = |span: Duration| u64::try_from(span.as_millis()).ok();
        RouteManifest {
            path: self.path.clone(),
            ttl_ms: self.ttl.and_then(millis),
            tags: self.tags.clone(),
            on_invalidate: self.on_invalidate,
            max_stale_ms: millis(self.max_stale),
            not_found_ttl_ms: millis(self.not_found_ttl),
            query: self.query.clone(),
        }
    }
}
