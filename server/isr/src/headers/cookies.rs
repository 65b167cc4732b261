use http::{HeaderMap, HeaderValue, header};

/// The console's session. Cookies ignore ports, so a browser sends it to a gateway on the console's
/// host as well. It never goes further.
pub const SESSION_COOKIE: &str = "purgeboard_session";

/// Cookie names, each whole or ending in `*`.
#[derive(Debug, Clone, PartialEq)]
pub struct CookieNames(Vec<String>);

impl<S: Into<String>> FromIterator<S> for CookieNames {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self(names.into_iter().map(Into::into).collect())
    }
}

impl CookieNames {
    pub(crate) fn contains(&self, name: &[u8]) -> bool {
        self.0.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start.as_bytes()),
            None => name == pattern.as_bytes(),
        })
    }
}

/// Each cookie of a request, as its name and its whole `name=value` text.
pub(crate) fn each(headers: &HeaderMap) -> impl Iterator<Item = (&[u8], &[u8])> {
    (headers.get_all(header::COOKIE).into_iter())
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
        .map(<[u8]>::trim_ascii)
        .filter(|pair| !pair.is_empty())
        .map(|pair| (pair.split(|&byte| byte == b'=').next().unwrap_or(pair).trim_ascii(), pair))
}

/// Removes the console's session, and the cookies that `unwanted` names.
pub(crate) fn remove(headers: &mut HeaderMap, unwanted: impl Fn(&[u8]) -> bool) {
    if !headers.contains_key(header::COOKIE) {
        return;
    }
    let kept: Vec<&[u8]> = each(headers)
        .filter(|(name, _)| *name != SESSION_COOKIE.as_bytes() && !unwanted(name))
        .map(|(_, pair)| pair)
        .collect();
    match HeaderValue::from_bytes(&kept.join(&b"; "[..])) {
        Ok(line) if !line.is_empty() => headers.insert(header::COOKIE, line),
        _ => headers.remove(header::COOKIE),
    };
}

impl<S: Into<String>> Extend<S> for CookieNames {
    fn extend<I: IntoIterator<Item = S>>(&mut self, names: I) {
        self.0.extend(names.into_iter().map(Into::into));
    }
}
