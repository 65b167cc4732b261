//! Purge APIs, as mocks that refuse whatever the vendors' published limits do, and any soft purge.

use serde_json::{Map, Value, json};

use crate::{Received, Reply};

/// The credential of Fastly's service `s1` and of Cloudflare's zone `z1`.
pub const TOKEN: &str = "a-vendor-token";

/// What a cache would drop. An address is a host and a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Purge {
    Key(String),
    Url(String),
    Prefix(String),
    Everything,
}

pub struct Handled {
    pub reply: Reply,
    pub purges: Vec<Purge>,
}

pub type Mock = fn(&Received) -> Handled;

fn refused(status: u16, body: impl ToString) -> Handled {
    Handled { reply: Reply::new(status, body), purges: Vec::new() }
}

fn accepted(body: impl ToString, purges: impl IntoIterator<Item = Purge>) -> Handled {
    Handled { reply: Reply::new(200, body), purges: purges.into_iter().collect() }
}

fn body_of(request: &Received) -> Value {
    let is_json = request.header("content-type") == "application/json";
    serde_json::from_slice(&request.body).ok().filter(|_| is_json).unwrap_or_default()
}

fn strings(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap_or_default()
}

pub fn fastly(request: &Received) -> Handled {
    if request.header("fastly-key") != TOKEN {
        return refused(401, json!({ "msg": format!("{} is invalid", request.header("fastly-key")) }));
    }
    let keys = strings(&body_of(request)["surrogate_keys"]);
    let keys_fit = (1..=256).contains(&keys.len())
        && keys.iter().all(|key| (1..=1_024).contains(&key.len()) && !key.contains(' '));
    let is_hard_purge = request.method == "POST" && !request.headers.contains_key("fastly-soft-purge");
    match request.url.as_str() {
        "/service/s1/purge" if is_hard_purge && keys_fit => {
            let ids: Map<_, _> = keys.iter().map(|key| (key.clone(), json!("1-2"))).collect();
            accepted(Value::from(ids), keys.into_iter().map(Purge::Key))
        }
        "/service/s1/purge_all" if is_hard_purge => accepted(json!({ "status": "ok" }), [Purge::Everything]),
        _ => refused(400, "Bad request"),
    }
}

pub fn cloudflare(request: &Received) -> Handled {
    let failure = |status, message: &str| {
        refused(status, json!({ "success": false, "errors": [{ "code": 1_012, "message": message }] }))
    };
    if request.header("authorization") != format!("Bearer {TOKEN}") {
        return failure(401, &format!("{} is invalid", request.header("authorization")));
    }
    let is_purge = request.method == "POST" && request.url == "/client/v4/zones/z1/purge_cache";
    let body = body_of(request);
    let fields: Vec<_> = body.as_object().into_iter().flatten().collect();
    let [(field, names)] = fields[..] else { return failure(400, "Give exactly one field") };
    let purge = |name: String| match field.as_str() {
        "tags" => (!name.contains([' ', ','])).then_some(Purge::Key(name)),
        "files" => Some(Purge::Url(name.split_once("://")?.1.to_owned())),
        "prefixes" => (!name.contains("://") && !name.starts_with('/')).then_some(Purge::Prefix(name)),
        _ => None,
    };
    match strings(names).into_iter().map(purge).collect::<Option<Vec<_>>>() {
        Some(purges) if is_purge && (1..=100).contains(&purges.len()) => {
            accepted(json!({ "success": true, "errors": [] }), purges)
        }
        _ => failure(400, "Bad request"),
    }
}

/// As with our VCL. Keys in the other dialect's header make a purge by URL, which is still answered 200.
pub fn varnish(request: &Received) -> Handled {
    let address = format!("{}{}", request.header("host"), request.url);
    let keys = request.headers.get(if request.method == "PURGEKEYS" { "xkey-purge" } else { "xkey" });
    match (request.method.as_str(), keys) {
        ("PURGE" | "PURGEKEYS", Some(keys)) if keys.len() <= 7_500 => {
            let keys = String::from_utf8_lossy(keys.as_bytes());
            accepted("Purged", keys.split([' ', ',']).map(|key| Purge::Key(key.to_owned())))
        }
        ("PURGE", None) => accepted("Banned", [Purge::Url(address)]),
        ("BAN", None) => accepted("Banned", [Purge::Prefix(address)]),
        _ => refused(400, ""),
    }
}

/// A receiver by the Standard Webhooks scheme, which drops what a message names.
pub fn webhook(request: &Received) -> Handled {
    let body = body_of(request);
    let has_headers = ["webhook-id", "webhook-timestamp"].iter().all(|name| !request.header(name).is_empty());
    if request.method != "POST" || !has_headers || !body["action"].is_string() {
        return refused(400, "");
    }
    let named = |field, purge: fn(String) -> Purge| strings(&body[field]).into_iter().map(purge);
    if body["layer"] == "edge" {
        return accepted("", named("keys", Purge::Key));
    }
    let everything = (body["everything"] == true).then_some(Purge::Everything);
    accepted(
        "",
        named("tags", Purge::Key)
            .chain(named("urls", Purge::Url))
            .chain(named("prefixes", Purge::Prefix))
            .chain(everything),
    )
}
