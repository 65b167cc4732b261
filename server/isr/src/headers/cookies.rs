use http::{HeaderMap, HeaderValue, header};

use crate::{CookieRules, config::cookies::CookieRole};

/// The console's session. Cookies ignore ports, so a browser sends it to a gateway on the console's
/// host as well. It never goes further.
pub const SESSION_COOKIE: &str = "purgeboard_session";

/// A cookie's name, and its whole `name=value` text.
type Cookie<'a> = (&'a [u8], &'a [u8]);

pub(crate) fn each_in(line: &HeaderValue) -> impl Iterator<Item = Cookie<'_>> {
    let (line, mut start) = (line.as_bytes(), 0);
    (memchr::memchr_iter(b';', line).chain([line.len()]))
        .map(move |end| line[std::mem::replace(&mut start, end + 1)..end].trim_ascii())
        .filter(|pair| !pair.is_empty())
        .map(|pair| (pair.split(|&byte| byte == b'=').next().unwrap_or(pair).trim_ascii(), pair))
}

pub(crate) fn each(headers: &HeaderMap) -> impl Iterator<Item = Cookie<'_>> {
    headers.get_all(header::COOKIE).into_iter().flat_map(each_in)
}

fn line_of<'a>(cookies: impl Iterator<Item = Cookie<'a>>) -> Option<HeaderValue> {
    let pairs: Vec<&[u8]> = cookies.map(|(_, pair)| pair).collect();
    HeaderValue::from_bytes(&pairs.join(&b"; "[..])).ok().filter(|line| !line.is_empty())
}

/// A request's cookies, by what they mean for the store.
#[derive(Default)]
pub(crate) struct SortedCookies {
    pub all: Option<HeaderValue>,
    /// Those that choose a variant, by name.
    pub choosing: Option<HeaderValue>,
    pub weightiest: CookieRole,
}

impl SortedCookies {
    /// Also leaves the request with one `Cookie` line at most, which lacks the console's session.
    pub fn take(request: &mut HeaderMap, rules: &CookieRules) -> Self {
        let mut lines = request.get_all(header::COOKIE).iter();
        let (mut all, mut is_untidy) = (lines.next().cloned(), lines.next().is_some());
        if all.is_none() {
            return Self::default();
        }
        let (mut choosing, mut weightiest) = (Vec::new(), CookieRole::default());
        for cookie @ (name, _) in each(request) {
            if name == SESSION_COOKIE.as_bytes() {
                is_untidy = true;
                continue;
            }
            let role = rules.role(name);
            weightiest = weightiest.max(role);
            choosing.extend((role == CookieRole::Chooses).then_some(cookie));
        }
        choosing.sort_by_key(|(name, _)| *name);
        let choosing = line_of(choosing.into_iter());
        if is_untidy {
            all = line_of(each(request).filter(|(name, _)| *name != SESSION_COOKIE.as_bytes()));
            request.remove(header::COOKIE);
            request.extend(all.clone().map(|all| (header::COOKIE, all)));
        }
        Self { all, choosing, weightiest }
    }
}
