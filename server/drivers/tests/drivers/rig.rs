//! A target that is connected to a mock of its vendor.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use isr::{Routes, Rules};
use kit::{
    Server,
    vendors::{self, Mock, Purge, TOKEN},
};
use model::Layer;
use names::Selection;
use parking_lot::Mutex;
use purgeboard_drivers::{
    Accepted, Bus, Failure, Item, Notice, Target, TargetConfig, Webhook, client, kinds,
};

pub type Keys<'a> = &'a [(&'a str, &'a str)];

/// A new vendor adds its line here, or the whole suite fails.
fn mock_of(kind: &str) -> (Mock, Keys<'static>) {
    match kind {
        "varnish" => (vendors::varnish, &[]),
        "fastly" => (vendors::fastly, &[("service", "s1"), ("token_file", "token")]),
        "cloudflare" => (vendors::cloudflare, &[("zone", "z1"), ("token_file", "token")]),
        "webhook" | Target::WITHDRAW_HOOK | Target::ULTIMATE => (vendors::webhook, &[]),
        _ => panic!("{kind} has no mock"),
    }
}

/// With the keys that its mock needs. The file `wrong-token` holds `a-wrong-secret`.
pub fn configure(kind: &str, layer: Layer, url: &str, keys: Keys<'_>) -> Result<Target, String> {
    match kind {
        Target::WITHDRAW_HOOK => {
            return Ok(Target::withdraw_hook(Webhook { url: url.parse().unwrap(), key: None }));
        }
        Target::ULTIMATE => return Ok(Target::ultimate(url.to_owned())),
        _ => {}
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("token"), TOKEN).unwrap();
    std::fs::write(folder.path().join("wrong-token"), "a-wrong-secret").unwrap();
    let keys = [&[("kind", kind), ("url", url)], mock_of(kind).1, keys].concat();
    let keys: BTreeMap<_, _> = keys.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    Target::from_config(&TargetConfig { layer, keys: &keys, folder: folder.path() })
}

/// A site `site.test`, whose origin is asked by that name.
pub fn rules() -> Rules {
    let rules = Rules::new("http://origin.test".parse().unwrap(), Routes::new(Vec::new(), None).unwrap());
    Rules { hosts: vec!["site.test".to_owned()], ..rules }
}

pub fn notice_of(selection: Selection) -> Notice {
    let ultimate_tags = Some(selection.tags.clone());
    Notice { ultimate_tags, ..Notice::purge(&"blog".parse().unwrap(), selection, "r1") }
}

pub fn notice(tags: &[&str], urls: &[&str], prefixes: &[&str]) -> Notice {
    let [tags, urls, prefixes] =
        [tags, urls, prefixes].map(|names| Vec::from_iter(names.iter().map(ToString::to_string)));
    notice_of(rules().select(&tags, &urls, &prefixes).unwrap())
}

/// A bus with an Ultimate app on it.
struct App(Arc<Mutex<Vec<Purge>>>);

#[async_trait]
impl Bus for App {
    async fn publish(&self, _: &str, message: &str) -> Result<(), String> {
        assert!(message.len() < (1 << 20) - 100, "NATS takes 1 MiB, with headers");
        match message {
            r#"{"flush":"all"}"# => self.0.lock().push(Purge::Everything),
            tags => self
                .0
                .lock()
                .extend(serde_json::from_str::<Vec<_>>(tags).unwrap().into_iter().map(Purge::Key)),
        }
        Ok(())
    }
}

pub struct Rig {
    pub kind: &'static str,
    pub target: Target,
    pub api: Server,
    pub client: reqwest::Client,
    purges: Arc<Mutex<Vec<Purge>>>,
}

impl Rig {
    pub async fn new(kind: &'static str, layer: Layer, keys: Keys<'_>) -> Self {
        let (purges, mock) = (Arc::<Mutex<Vec<_>>>::default(), mock_of(kind).0);
        let record = purges.clone();
        let api = Server::start(move |request| {
            let handled = mock(request);
            record.lock().extend(handled.purges);
            handled.reply
        })
        .await;
        let target = configure(kind, layer, &api.url(), keys).unwrap();
        Self { kind, target, api, client: client().unwrap(), purges }
    }

    /// Each kind as an upstream and as an edge.
    pub async fn caches() -> Vec<Self> {
        let mut rigs = Vec::new();
        for kind in kinds() {
            rigs.extend([
                Self::new(kind, Layer::Upstream, &[]).await,
                Self::new(kind, Layer::Edge, &[]).await,
            ]);
        }
        rigs
    }

    pub async fn over_http() -> Vec<Self> {
        let mut rigs = Self::caches().await;
        rigs.push(Self::new(Target::WITHDRAW_HOOK, Layer::Upstream, &[]).await);
        rigs
    }

    pub async fn all() -> Vec<Self> {
        let mut rigs = Self::over_http().await;
        rigs.push(Self::new(Target::ULTIMATE, Layer::Upstream, &[]).await);
        rigs
    }

    pub fn name(&self) -> &str {
        &self.target.name
    }

    pub fn plan(&self, notice: &Notice) -> Vec<Item> {
        self.target.plan(notice, &rules())
    }

    pub async fn send(&self, call: &[Item], round: i64) -> Result<Accepted, Failure> {
        self.target.send(&self.client, Some(&App(self.purges.clone())), call, round).await
    }

    pub async fn send_one_tag(&self) -> Result<Accepted, Failure> {
        self.send(&self.plan(&notice(&["a"], &[], &[])), 0).await
    }

    /// Sends a plan in as few calls as the target allows, and returns what the vendor has dropped.
    pub async fn deliver(&self, mut plan: &[Item]) -> Vec<Purge> {
        while !plan.is_empty() {
            let fits = |count: &usize| self.target.takes(&plan[..*count], &plan[*count]);
            let (call, rest) = plan.split_at((0..plan.len()).take_while(fits).count());
            assert!(!call.is_empty(), "{} takes nothing", self.name());
            self.send(call, 0).await.unwrap_or_else(|failure| panic!("{}: {failure:?}", self.name()));
            plan = rest;
        }
        self.take_purges()
    }

    pub fn take_purges(&self) -> Vec<Purge> {
        std::mem::take(&mut self.purges.lock())
    }
}
