use std::{fmt::Write, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue, header};
use sfv::{BareItem, Dictionary, ListEntry, Parser};

use super::{MAX_SECONDS, joined, members, remove_where, seconds, value};

/// The directives that a shared cache acts on.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct CacheControl {
    pub public: bool,
    pub private: bool,
    pub no_store: bool,
    pub no_cache: bool,
    pub no_transform: bool,
    pub must_revalidate: bool,
    pub immutable: bool,
    pub max_age: Option<Duration>,
    pub s_maxage: Option<Duration>,
    pub stale_while_revalidate: Option<Duration>,
    pub stale_if_error: Option<Duration>,
    /// Read from `CDN-Cache-Control`, which also replaces `Expires`.
    pub targeted: bool,
}

impl CacheControl {
    /// `CDN-Cache-Control` (RFC 9213) where it is valid, else `Cache-Control`.
    pub fn of_answer(headers: &HeaderMap) -> Self {
        let general = Self::parse(headers);
        let mut control = match Self::parse_targeted(headers) {
            Some(targeted) if targeted.max_age.or(targeted.s_maxage).is_some() => targeted,
            // It grants no lifetime, so a route's ttl must not make a private answer shared.
            Some(targeted) => Self {
                private: targeted.private || general.private,
                no_store: targeted.no_store || general.no_store,
                ..targeted
            },
            None => general,
        };
        // `Surrogate-Control` is meant for an edge, so here it can only make the rules stricter.
        for directive in members(headers, "surrogate-control") {
            control.no_store |= directive.eq_ignore_ascii_case(b"no-store");
            if let Some(limit) = directive.strip_prefix(b"max-age=").and_then(seconds) {
                control.max_age =
                    control.max_age.map(|own| own.min(limit)).or(limit.is_zero().then_some(limit));
                control.s_maxage = control.s_maxage.map(|own| own.min(limit));
            }
        }
        control
    }

    pub fn parse(headers: &HeaderMap) -> Self {
        let mut control = Self::default();
        for (name, directive) in directives(headers) {
            let argument = directive.splitn(2, |&byte| byte == b'=').nth(1).unwrap_or_default();
            let unquoted = argument.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
            control.set(&name, seconds(unquoted.unwrap_or(argument)));
        }
        control
    }

    fn parse_targeted(headers: &HeaderMap) -> Option<Self> {
        let field = joined(headers, "cdn-cache-control")?;
        let directives: Dictionary = Parser::new(&field).parse().ok()?;
        let mut control = Self { targeted: true, ..Self::default() };
        for (name, entry) in &directives {
            let ListEntry::Item(item) = entry else { continue };
            let number = match item.bare_item {
                BareItem::Boolean(false) => continue,
                BareItem::Integer(number) => u64::try_from(i64::from(number)).ok(),
                _ => None,
            };
            control.set(name.as_str().as_bytes(), number.map(|n| Duration::from_secs(n.min(MAX_SECONDS))));
        }
        (!directives.is_empty()).then_some(control)
    }

    /// A number that cannot be read counts as zero, and of two numbers the smaller wins.
    fn set(&mut self, name: &[u8], number: Option<Duration>) {
        let number = number.unwrap_or_default();
        let shorten = |field: &mut Option<Duration>| *field = Some(field.unwrap_or(number).min(number));
        match name {
            b"public" => self.public = true,
            b"private" => self.private = true,
            b"no-store" => self.no_store = true,
            b"no-cache" => self.no_cache = true,
            b"no-transform" => self.no_transform = true,
            b"must-revalidate" | b"proxy-revalidate" => self.must_revalidate = true,
            b"immutable" => self.immutable = true,
            b"max-age" => shorten(&mut self.max_age),
            b"s-maxage" => shorten(&mut self.s_maxage),
            b"stale-while-revalidate" => shorten(&mut self.stale_while_revalidate),
            b"stale-if-error" => shorten(&mut self.stale_if_error),
            _ => {}
        }
    }

    /// A `Cache-Control` with these lifetimes, which keeps the directives that are not about time.
    /// It never says `stale-while-revalidate`: browsers obey that too, and would show a withdrawn page.
    pub fn rewritten(&self, max_age: Duration, s_maxage: Duration, stale: Duration) -> HeaderValue {
        let whole = |span: Duration| span.as_secs().min(MAX_SECONDS);
        let mut text = format!("max-age={}, s-maxage={}", whole(max_age), whole(s_maxage));
        if whole(stale) > 0 {
            let _ = write!(text, ", stale-if-error={}", whole(stale));
        }
        for (kept, word) in [(self.immutable, ", immutable"), (self.no_transform, ", no-transform")] {
            if kept {
                text.push_str(word);
            }
        }
        value(text)
    }
}

/// Each directive's name in lower case, and its whole text.
fn directives(headers: &HeaderMap) -> impl Iterator<Item = (Vec<u8>, &[u8])> {
    let in_line = |line| {
        let mut quoted = false;
        HeaderValue::as_bytes(line).split(move |&byte| {
            quoted ^= byte == b'"';
            byte == b',' && !quoted
        })
    };
    headers.get_all(header::CACHE_CONTROL).iter().flat_map(in_line).map(<[u8]>::trim_ascii).map(|directive| {
        let name = directive.split(|&byte| byte == b'=').next().unwrap_or_default();
        (name.trim_ascii().to_ascii_lowercase(), directive)
    })
}

/// The fields that tell some cache how long to keep an answer.
pub(crate) fn is_lifetime_field(name: &HeaderName) -> bool {
    let name = name.as_str();
    name.ends_with("cache-control")
        || matches!(name, "expires" | "surrogate-control" | "edge-control" | "x-accel-expires")
}

pub(crate) const NO_STORE: HeaderValue = HeaderValue::from_static("private, no-store");

/// Tells every cache further out not to keep this answer.
pub(crate) fn forbid_storing(headers: &mut HeaderMap) {
    remove_where(headers, is_lifetime_field);
    headers.insert(header::CACHE_CONTROL, NO_STORE);
}

/// Tells shared caches not to keep this answer, and leaves what it tells the visitor's browser.
pub(crate) fn keep_private(headers: &mut HeaderMap) {
    let is_for_shared_caches = |name: &[u8]| matches!(name, b"public" | b"s-maxage");
    let is_private = directives(headers).any(|(_, directive)| directive.eq_ignore_ascii_case(b"private"));
    if !is_private || directives(headers).any(|(name, _)| is_for_shared_caches(&name)) {
        let kept = directives(headers).filter(|(name, _)| !is_for_shared_caches(name) && name != b"private");
        let all: Vec<&[u8]> =
            [&b"private"[..]].into_iter().chain(kept.map(|(_, directive)| directive)).collect();
        let line = HeaderValue::from_bytes(&all.join(&b", "[..])).unwrap_or(NO_STORE);
        headers.insert(header::CACHE_CONTROL, line);
    }
    remove_where(headers, |name| {
        is_lifetime_field(name) && name != header::CACHE_CONTROL && name != header::EXPIRES
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(fields: &[(&'static str, &'static str)]) -> CacheControl {
        let fields = fields.iter().map(|(name, text)| (name.parse().unwrap(), text.parse().unwrap()));
        CacheControl::of_answer(&fields.collect())
    }

    #[test]
    fn quoted_text_is_not_read_as_directives() {
        let control = read(&[("cache-control", r#"ext="a, max-age=60", MAX-AGE="5""#)]);
        assert_eq!(control.max_age, Some(Duration::from_secs(5)));
    }

    #[test]
    fn conflicting_and_unreadable_lifetimes_take_the_shorter() {
        let twice = read(&[("cache-control", "max-age=60"), ("cache-control", "max-age=1")]);
        assert_eq!(twice.max_age, Some(Duration::from_secs(1)));
        assert_eq!(read(&[("cache-control", "max-age=-1")]).max_age, Some(Duration::ZERO));
    }

    #[test]
    fn only_a_valid_targeted_field_replaces_cache_control() {
        assert!(!read(&[("cache-control", "no-store"), ("cdn-cache-control", "max-age=9")]).no_store);
        assert!(read(&[("cache-control", "no-store"), ("cdn-cache-control", "max-age=9, &")]).no_store);
    }
}
