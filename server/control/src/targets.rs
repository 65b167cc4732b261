//! Caches and services outside the fleet, behind one interface: a bust becomes [`Item`]s, and a
//! call carries as many of them as its target takes.

mod cloudflare;
mod fastly;
mod varnish;
mod webhook;

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode, header};
use isr::{KeyHeader, Rules, Selection, Tag, cause_chain, purge_keys};
use model::{BustKind, Layer, SiteName};
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::json;

pub use cloudflare::Cloudflare;
pub use fastly::Fastly;
pub use varnish::{Dialect, Varnish};
pub use webhook::{SigningKey, Webhook};

use crate::{StartError, bus::Bus, busts::texts, ledger::Bust, ultimate};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// A longer `Retry-After` is taken for a mistake.
const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);
/// More than the answer to any batch.
const ANSWER_BYTES: usize = 1 << 20;

pub(crate) fn client() -> Result<reqwest::Client, StartError> {
    Ok(reqwest::Client::builder()
        .timeout(CALL_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("purgeboard/", env!("CARGO_PKG_VERSION")))
        .build()?)
}

#[derive(Clone, PartialEq)]
pub struct Target {
    pub name: String,
    pub layer: Layer,
    pub driver: Driver,
}

#[derive(Clone, PartialEq)]
pub enum Driver {
    /// Tells the CMS to unpublish or republish.
    WithdrawHook(Webhook),
    Webhook(Webhook),
    Varnish(Varnish),
    Fastly(Fastly),
    Cloudflare(Cloudflare),
    /// Publishes on this subject of the bus.
    Ultimate(String),
}

/// One thing to purge.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Key(String),
    /// The host is absent on a site that has no `hosts`.
    Url {
        host: Option<String>,
        path: String,
    },
    Prefix {
        host: Option<String>,
        path: String,
    },
    /// Sent alone, as it is.
    Message {
        id: String,
        body: String,
    },
}

impl Item {
    /// The key or message, or the address without a scheme.
    fn text(&self) -> String {
        match self {
            Self::Key(text) | Self::Message { body: text, .. } => text.clone(),
            Self::Url { host, path } | Self::Prefix { host, path } => {
                format!("{}{path}", host.as_deref().unwrap_or_default())
            }
        }
    }
}

/// A bust, as a target may hear of it.
pub(crate) struct Notice<'a> {
    pub bust: &'a Bust,
    pub receipt: &'a str,
    pub actor: &'a str,
    pub round: i64,
}

/// Why a call did not count.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub cause: String,
    /// Retrying will not fix it.
    pub is_refusal: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_refusal: false, retry_after: None }
    }
}

impl Target {
    pub const WITHDRAW_HOOK: &str = "withdraw_hook";
    pub const ULTIMATE: &str = "ultimate";

    pub fn withdraw_hook(hook: Webhook) -> Self {
        Self {
            name: Self::WITHDRAW_HOOK.to_owned(),
            layer: Layer::Upstream,
            driver: Driver::WithdrawHook(hook),
        }
    }

    pub fn ultimate(subject: String) -> Self {
        Self { name: Self::ULTIMATE.to_owned(), layer: Layer::Upstream, driver: Driver::Ultimate(subject) }
    }

    pub(crate) fn is_hook(&self) -> bool {
        matches!(self.driver, Driver::WithdrawHook(_))
    }

    pub(crate) fn is_cache(&self) -> bool {
        !matches!(self.driver, Driver::WithdrawHook(_) | Driver::Ultimate(_))
    }

    /// The header in which this target reads a page's keys, if it is an edge.
    pub fn key_header(&self) -> Option<KeyHeader> {
        (self.layer == Layer::Edge).then_some(match self.driver {
            Driver::Varnish(_) => KeyHeader::Xkey,
            Driver::Cloudflare(_) => KeyHeader::CacheTag,
            _ => KeyHeader::SurrogateKey,
        })
    }

    /// Always the same for one bust, since a delivery's progress is an index into it.
    pub(crate) fn items(&self, notice: &Notice<'_>, rules: &Rules) -> Vec<Item> {
        let Notice { bust, receipt, actor, round } = notice;
        let (site, selection) = (&bust.site, &*bust.selection);
        let message =
            |id: String, body: serde_json::Value| vec![Item::Message { id, body: body.to_string() }];
        match (&self.driver, self.layer) {
            (Driver::WithdrawHook(_), _) => message(
                (*receipt).to_owned(),
                json!({
                    "action": if bust.kind == BustKind::Restore { "restore" } else { "withdraw" },
                    "receipt": receipt, "site": site, "post": bust.post, "actor": actor, "reason": bust.reason,
                    "urls": texts(&selection.urls), "tags": texts(&selection.tags),
                }),
            ),
            // Each round has its own id, or the receiver would drop the second purge as a repeat.
            (Driver::Webhook(_), layer) => message(
                format!("{receipt}-{}-{round}", self.name),
                json!({
                    "action": "purge", "receipt": receipt, "site": site, "layer": layer, "mode": bust.mode,
                    "tags": texts(&selection.tags), "urls": texts(&selection.urls),
                    "prefixes": texts(&selection.prefixes), "everything": selection.whole_site,
                    "keys": if layer == Layer::Edge { purge_keys(site, selection) } else { Vec::new() },
                }),
            ),
            (Driver::Ultimate(_), _) => ultimate::messages(bust)
                .into_iter()
                .map(|body| Item::Message { id: String::new(), body })
                .collect(),
            (_, Layer::Edge) => purge_keys(site, selection).into_iter().map(Item::Key).collect(),
            // Our VCL finds a URL's companions by itself.
            _ => upstream_items(selection, rules, !matches!(self.driver, Driver::Varnish(_))),
        }
    }

    /// Whether one call can carry `next` as well as `call`, whose items' texts have `bytes` in all.
    pub(crate) fn takes(&self, call: &[Item], bytes: usize, next: &Item) -> bool {
        let Some(first) = call.first() else { return true };
        std::mem::discriminant(first) == std::mem::discriminant(next)
            && match (&self.driver, next) {
                (Driver::Varnish(_), Item::Key(key)) => {
                    bytes + call.len() + key.len() <= varnish::HEADER_BYTES
                }
                (Driver::Fastly(_), Item::Key(_)) => call.len() < fastly::KEYS_PER_CALL,
                (Driver::Fastly(_), Item::Prefix { .. }) => true,
                (Driver::Cloudflare(_), _) => call.len() < cloudflare::ITEMS_PER_CALL,
                _ => false,
            }
    }

    /// Every purge is a hard one: a soft purge would let an edge keep answering with the old page.
    pub(crate) async fn send(
        &self,
        client: &reqwest::Client,
        bus: Option<&Bus>,
        call: &[Item],
    ) -> Result<(), Failure> {
        match (&self.driver, call) {
            (_, []) => Ok(()),
            (Driver::WithdrawHook(hook) | Driver::Webhook(hook), [Item::Message { id, body }]) => {
                hook.send(client, id, body).await
            }
            (Driver::Ultimate(subject), [Item::Message { body, .. }]) => {
                ultimate::publish(bus, subject, body).await
            }
            (Driver::Varnish(varnish), _) => varnish.send(client, call).await,
            (Driver::Fastly(fastly), _) => fastly.send(client, call).await,
            (Driver::Cloudflare(cloudflare), _) => cloudflare.send(client, call).await,
            _ => Err(Failure::passing("this target takes only messages")),
        }
    }

    /// Makes one harmless call, which shows that the target is there and accepts the credential.
    pub async fn try_out(
        &self,
        site: &SiteName,
        rules: &Rules,
        nats: Option<&crate::Nats>,
    ) -> Result<(), String> {
        let client = client().map_err(|error| error.to_string())?;
        let probe =
            Selection { tags: "purgeboard:probe".parse().into_iter().collect(), ..Selection::default() };
        let id = format!("probe-{}", crate::secret::random_id());
        let call = match &self.driver {
            Driver::Ultimate(_) => return nats.ok_or("it needs --nats")?.try_out().await,
            Driver::WithdrawHook(_) | Driver::Webhook(_) => {
                let body = json!({ "action": "probe", "site": site, "urls": [], "tags": [] }).to_string();
                Item::Message { id, body }
            }
            _ => {
                let bust = Bust::purge(site, probe, String::new());
                self.items(&Notice { bust: &bust, receipt: &id, actor: "", round: 0 }, rules).swap_remove(0)
            }
        };
        self.send(&client, None, &[call]).await.map_err(|failure| failure.cause)
    }
}

/// An origin's own cache knows its pages by the origin's tags and URLs, not by our keys.
fn upstream_items(selection: &Selection, rules: &Rules, lists_companions: bool) -> Vec<Item> {
    let hosts = &rules.hosts;
    // The origin never sent the tags that routes give, so those go as the routes' paths.
    let (mut urls, mut prefixes) = (texts(&selection.urls), texts(&selection.prefixes));
    for (path, is_whole) in selection.tags.iter().flat_map(|tag| rules.routes.paths_tagged(tag)) {
        if is_whole { &mut urls } else { &mut prefixes }.push(path);
    }
    if lists_companions {
        let pages: Vec<_> = urls
            .iter()
            .filter(|url| !url.contains('?'))
            .map(|url| url.trim_end_matches('/').to_owned())
            .collect();
        let companions = pages.iter().flat_map(|page| {
            ["", "/"].iter().chain(&isr::COMMON_COMPANIONS).map(move |rest| format!("{page}{rest}"))
        });
        urls.extend(companions.filter(|url| !url.is_empty()));
    }
    let hosts: Vec<_> = if hosts.is_empty() { vec![None] } else { hosts.iter().cloned().map(Some).collect() };
    let on_each_host = |path: String| {
        let path = utf8_percent_encode(&path, SPACES).to_string();
        hosts.iter().map(move |host| (host.clone(), path.clone()))
    };
    let prefixes = prefixes.into_iter().chain(selection.whole_site.then(|| "/".to_owned()));
    (selection.tags.iter().flat_map(spellings).map(Item::Key))
        .chain(urls.into_iter().flat_map(on_each_host).map(|(host, path)| Item::Url { host, path }))
        .chain(prefixes.flat_map(on_each_host).map(|(host, path)| Item::Prefix { host, path }))
        .collect()
}

const SPACES: &percent_encoding::AsciiSet = &CONTROLS.add(b' ');

/// The origin may have written a tag raw or escaped, and its cache compares bytes.
fn spellings(tag: &Tag) -> Vec<String> {
    let raw = percent_decode_str(tag.as_str()).decode_utf8().ok().filter(|raw| raw.parse::<Tag>().is_ok());
    let raw = raw.filter(|raw| !raw.contains(char::is_control)).map(String::from);
    let mut spellings: Vec<_> = [tag.to_string(), utf8_percent_encode(tag.as_str(), CONTROLS).to_string()]
        .into_iter()
        .chain(raw)
        .collect();
    spellings.sort();
    spellings.dedup();
    spellings
}

/// A credential. It has no `Debug` or `Display`, so it cannot be logged by mistake.
#[derive(Clone, PartialEq)]
pub struct ApiToken(String);

impl std::str::FromStr for ApiToken {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let token = Some(text.trim())
            .filter(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()));
        token.map(|token| Self(token.to_owned())).ok_or("it must be one token, with no blank inside")
    }
}

/// What a target answered.
pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    /// An error names its cause but never the URL, which may hold a secret. A long body is cut short.
    pub async fn to(request: reqwest::RequestBuilder, most_bytes: usize) -> Result<Self, Failure> {
        let broke = |error: reqwest::Error| Failure::passing(cause_chain(&error.without_url()));
        let mut response = request.send().await.map_err(broke)?;
        let mut body = Vec::new();
        while body.len() < most_bytes
            && let Some(chunk) = response.chunk().await.map_err(broke)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Self { status: response.status(), headers: response.headers().clone(), body })
    }

    fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    fn failure(&self) -> Failure {
        let status = self.status;
        let retry_after =
            self.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(|text| {
                let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
                text.trim().parse().ok().map(Duration::from_secs).or_else(until)
            });
        Failure {
            cause: format!("answered {status}"),
            is_refusal: (status.is_redirection() || status.is_client_error())
                && !matches!(status.as_u16(), 408 | 409 | 425 | 429),
            retry_after: retry_after.map(|pause| pause.min(LONGEST_PAUSE)),
        }
    }

    /// The failure with a vendor's own words, less the token in case they repeat it.
    fn failure_saying(&self, words: &str, token: &ApiToken) -> Failure {
        let words: String =
            words.replace(&token.0, "(token)").chars().filter(|c| !c.is_control()).take(200).collect();
        let failure = self.failure();
        Failure { cause: format!("{}: {words}", failure.cause), ..failure }
    }

    pub fn success(self) -> Result<(), Failure> {
        if self.status.is_success() { Ok(()) } else { Err(self.failure()) }
    }
}
