//! An upstream cache knows its pages by the origin's tags, hosts and paths, and not by our keys.

use isr::Rules;
use model::Layer;
use names::{Selection, Tag};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::{
    config::TargetConfig,
    plan::{Item, texts},
};

const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ');

/// A selection in those terms.
pub(crate) struct OriginNames {
    pub tags: Vec<Item>,
    pub urls: Vec<String>,
    /// The whole site is `/`.
    pub prefixes: Vec<String>,
}

impl OriginNames {
    pub fn of(selection: &Selection, rules: &Rules) -> Self {
        let (mut urls, mut prefixes) = (texts(&selection.urls), texts(&selection.prefixes));
        // The origin never sent the tags that routes give, so those go as the routes' paths.
        for (path, is_whole) in selection.tags.iter().flat_map(|tag| rules.routes.paths_tagged(tag)) {
            if is_whole { &mut urls } else { &mut prefixes }.push(path);
        }
        prefixes.extend(selection.whole_site.then(|| "/".to_owned()));
        let escaped = |paths: Vec<String>| {
            paths.iter().map(|path| utf8_percent_encode(path, NOT_IN_A_PATH).to_string()).collect()
        };
        Self {
            tags: selection.tags.iter().flat_map(spellings).map(Item::Key).collect(),
            urls: escaped(urls),
            prefixes: escaped(prefixes),
        }
    }
}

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

/// Each path under each `Host` that the gateway sends upstream: `None` if that can be any.
pub(crate) fn on_each_host(paths: Vec<String>, rules: &Rules) -> Vec<(Option<String>, String)> {
    let hosts = match (rules.keep_host, &rules.hosts[..]) {
        (false, _) => vec![Some(rules.origin.authority.to_string())],
        (true, []) => vec![None],
        (true, hosts) => hosts.iter().cloned().map(Some).collect(),
    };
    paths.iter().flat_map(|path| hosts.iter().map(|host| (host.clone(), path.clone()))).collect()
}

/// A CDN removes the header in which it reads tags. Behind the gateway, that leaves the gateway's own
/// pages untagged, unless the origin sends its tags in a second header. Only the operator knows if it does.
#[derive(PartialEq)]
pub(crate) struct HiddenTags {
    header: &'static str,
}

impl HiddenTags {
    /// `None` if the gateway is not left without tags.
    pub fn read(config: &TargetConfig<'_>, header: &'static str) -> Result<Option<Self>, String> {
        if config.layer == Layer::Edge && config.text("origin_tags").is_some() {
            return Err("only an upstream target has `origin_tags`".to_owned());
        }
        let is_settled =
            config.choice("origin_tags", &[("hidden", false), ("repeated", true), ("none", true)])?;
        Ok((config.layer == Layer::Upstream && !is_settled).then_some(Self { header }))
    }

    pub fn advice(&self) -> String {
        format!(
            "it removes {} from the origin's answers, so a purge by tag would leave Purgeboard's own pages. \
             Have the origin send the same tags in X-Cache-Tags too, and set `origin_tags = \"repeated\"`. \
             If the origin sends no tags, set `origin_tags = \"none\"`",
            self.header
        )
    }
}
