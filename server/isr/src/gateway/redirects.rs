//! Where an origin's redirects lead visitors.

use std::net::IpAddr;

use http::{HeaderMap, HeaderValue, header};
use names::address::{query, split_url};
use url::{Host, Position, Url};

use super::visit::{Visit, key_of};
use crate::{Rules, headers::forwarding::Arrival};

fn resolve(arrival: &Arrival, url: &str, location: &HeaderValue) -> Option<(Url, Url)> {
    let base = Url::parse(&format!("{}://{}{url}", arrival.scheme, arrival.host)).ok()?;
    let target = base.join(str::from_utf8(location.as_bytes()).ok()?).ok()?;
    matches!(target.scheme(), "http" | "https").then_some((base, target))
}

/// A name by which a server knows itself, and which means nothing to a visitor.
fn is_internal(host: &Host<&str>) -> bool {
    match host {
        Host::Domain(name) => {
            !name.contains('.')
                || [".internal", ".local", ".localdomain", ".localhost"].iter().any(|end| name.ends_with(end))
        }
        Host::Ipv4(address) => is_internal_address((*address).into()),
        Host::Ipv6(address) => is_internal_address(address.to_canonical()),
    }
}

fn is_internal_address(address: IpAddr) -> bool {
    let is_private = match address {
        IpAddr::V4(own) => {
            own.is_private() || own.is_link_local() || matches!(own.octets(), [100, 64..128, ..])
        }
        IpAddr::V6(own) => own.is_unique_local() || own.is_unicast_link_local(),
    };
    is_private || address.is_loopback() || address.is_unspecified()
}

/// An origin that names its own address would lead visitors around the gateway, or nowhere.
pub(super) fn point_at_site(answer: &mut HeaderMap, rules: &Rules, arrival: &Arrival) {
    let origin = &rules.origin;
    for name in [header::LOCATION, header::CONTENT_LOCATION] {
        let Some(location) = answer.get_mut(name).filter(|_| origin.authority != arrival.host) else {
            continue;
        };
        let Some((site, target)) = resolve(arrival, "/", location) else { continue };
        let (Some(host), Some(name)) = (target.host(), target.host_str()) else { continue };
        // nginx joins the `Host` that it was sent with the port that it listens on.
        let has_its_port = target.port().is_some() && target.port() == origin.authority.port_u16();
        let is_the_origin = target[..Position::BeforePath] == origin.to_string()
            || (has_its_port && (name == origin.authority.host() || is_internal(&host)));
        let host = if target.origin() == site.origin() {
            continue;
        } else if is_the_origin || (has_its_port && name == arrival.host.host()) {
            arrival.host.host()
        } else if has_its_port && rules.names_host(name) {
            name
        } else {
            continue;
        };
        let port = arrival.host.port().map(|port| format!(":{port}")).unwrap_or_default();
        let rewritten = format!("{}://{host}{port}{}", arrival.scheme, &target[Position::BeforePath..]);
        if let Ok(rewritten) = HeaderValue::try_from(rewritten) {
            *location = rewritten;
        }
    }
}

/// Whether a redirect only adds what the key leaves out. Followed through the store, it would never end.
pub(super) fn leads_to_the_same_key(answer: &HeaderMap, visit: &Visit) -> bool {
    let resolved = answer
        .get(header::LOCATION)
        .and_then(|location| resolve(&visit.arrival, visit.key.split().1, location));
    resolved.is_some_and(|(base, target)| {
        target.origin() == base.origin()
            && key_of(&visit.arrival, &visit.rules, target.path(), target.query().unwrap_or_default())
                == visit.key
    })
}

/// Whether a redirect passes the page's path on as a parameter, as a consent or bot wall does.
pub(super) fn names_the_way_back(answer: &HeaderMap, visit: &Visit) -> bool {
    let resolved = answer.get(header::LOCATION).and_then(|location| resolve(&visit.arrival, "/", location));
    resolved.is_some_and(|(_, wall)| {
        wall.query_pairs().any(|(_, value)| split_url(&value).0.ends_with(visit.uri.path()))
    })
}

/// Gives a redirect the tracking parameters that its fetch left out. Another site gets them only for the same
/// path, as after a move: a signed address would break.
pub(super) fn restore_tracking(answer: &mut HeaderMap, visit: &Visit) {
    let (Some(given), Some(location)) = (visit.uri.query(), answer.get_mut(header::LOCATION)) else { return };
    let Some((base, target)) = resolve(&visit.arrival, visit.uri.path(), location) else { return };
    let name = |url: &Url| url.host_str().unwrap_or_default().trim_start_matches("www.").to_owned();
    let is_ours =
        name(&target) == name(&base) || visit.rules.names_host(target.host_str().unwrap_or_default());
    let has_moved =
        target.path() == base.path() && target.query().unwrap_or_default() == visit.key.path_and_query().1;
    let lost = query::joined(query::parameters(given).filter(|parameter| {
        parameter.is_in(&visit.rules.ignore_parameters)
            && !target.query_pairs().any(|(own, _)| own == parameter.name())
    }));
    if lost.is_empty() || !(is_ours || has_moved) {
        return;
    }
    let spelled = location.as_bytes();
    let (address, fragment) = spelled.split_at(memchr::memchr(b'#', spelled).unwrap_or(spelled.len()));
    let mark = if address.contains(&b'?') { b"&" } else { b"?" };
    if let Ok(restored) = HeaderValue::try_from([address, mark, lost.as_bytes(), fragment].concat()) {
        *location = restored;
    }
}
