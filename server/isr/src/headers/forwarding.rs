//! Who a request is from and for. A visitor's own word on that would poison the cache.

use std::net::IpAddr;

use http::{HeaderMap, HeaderName, HeaderValue, header, request::Parts, uri::Authority};

use super::{joined, members, remove_where};

pub(crate) const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// The scheme and host that the visitor asked for, and the address that the request came from.
#[derive(Debug, Clone)]
pub(crate) struct Arrival {
    pub scheme: &'static str,
    pub host: Authority,
    peer: IpAddr,
}

impl Arrival {
    /// Reads the request's forwarding fields, believed only from a trusted proxy, and removes them.
    /// `None` if it names no valid host.
    pub fn take(request: &mut Parts, peer: IpAddr, trusted: bool) -> Option<Self> {
        let headers = &request.headers;
        let believed = |name| trusted.then(|| members(headers, name).last()).flatten();
        let scheme = match believed(FORWARDED_PROTO) {
            Some(scheme) if scheme.eq_ignore_ascii_case(b"https") => "https",
            _ => "http",
        };
        let mut hosts = headers.get_all(header::HOST).iter();
        let (own, another) = (hosts.next(), hosts.next());
        let host = believed(FORWARDED_HOST)
            .or_else(|| request.uri.authority().map(|host| host.as_str().as_bytes()))
            .or_else(|| own.map(HeaderValue::as_bytes))
            .filter(|host| another.is_none() && !host.contains(&b'@'))?;
        let host = Authority::try_from(host.to_ascii_lowercase()).ok()?;

        remove_where(&mut request.headers, |name| match name.as_str() {
            "x-forwarded-for" | "x-real-ip" | "true-client-ip" | "cf-connecting-ip" => !trusted,
            name => changes_the_page_unkeyed(name),
        });
        Some(Self { scheme, host, peer })
    }

    /// A request that the gateway makes up itself.
    pub fn own(scheme: &'static str, host: Authority) -> Self {
        Self { scheme, host, peer: std::net::Ipv4Addr::LOCALHOST.into() }
    }

    /// Writes the forwarding fields of a request to the origin.
    pub fn describe(&self, headers: &mut HeaderMap) {
        let peer = self.peer.to_string().into_bytes();
        let chain = match joined(headers, FORWARDED_FOR) {
            Some(earlier) => [earlier, peer].join(&b", "[..]),
            None => peer,
        };
        if let Ok(chain) = HeaderValue::try_from(chain) {
            headers.insert(FORWARDED_FOR, chain);
        }
        headers.insert(FORWARDED_HOST, super::value(self.host.to_string()));
        headers.insert(FORWARDED_PROTO, HeaderValue::from_static(self.scheme));
        headers.append(header::VIA, HeaderValue::from_static("1.1 purgeboard"));
    }
}

/// Fields that make frameworks build another URL or skip their own cache. Proxies tend to pass a
/// visitor's copy on, so they are dropped whoever sends them. CGI-style servers read `_` as `-`.
fn changes_the_page_unkeyed(name: &str) -> bool {
    if name.contains('_') {
        return changes_the_page_unkeyed(&name.replace('_', "-"));
    }
    name.starts_with("x-forwarded-")
        || name.starts_with("x-prerender-revalidate")
        || matches!(
            name,
            "forwarded" | "x-host" | "x-original-url" | "x-rewrite-url" | "x-middleware-subrequest"
        )
}
