//! What `<link>` elements and `Link` headers say.

use http::{HeaderMap, header};

use super::{Reader, Relation, lossy};

/// `None` for what no reader follows, such as a stylesheet.
pub(super) fn relation_of(rel: &str, media_type: &str, has_language: bool) -> Option<Relation> {
    let has = |wanted: &str| rel.split_whitespace().any(|own| own.eq_ignore_ascii_case(wanted));
    let media_type = media_type.to_ascii_lowercase();
    if ["stylesheet", "icon", "modulepreload", "preconnect", "dns-prefetch"].into_iter().any(has) {
        None
    } else if has("canonical") || has("shortlink") {
        Some(Relation::Name)
    } else if has("amphtml") {
        Some(Relation::Alternate)
    } else if !has("alternate") {
        Some(Relation::Plain)
    } else if ["rss", "atom", "feed", "rdf"].iter().any(|feed| media_type.contains(feed)) {
        Some(Relation::Feed)
    } else if has_language {
        Some(Relation::Translation)
    } else {
        Some(Relation::Alternate)
    }
}

impl Reader {
    /// RFC 8288.
    pub(super) fn read_link_headers(&mut self, headers: &HeaderMap) {
        for line in headers.get_all(header::LINK) {
            for (address, parameters) in
                lossy(line.as_bytes()).split('<').filter_map(|link| link.split_once('>'))
            {
                let parameter = |wanted: &str| {
                    let mut pairs = parameters.split(';').filter_map(|pair| pair.split_once('='));
                    let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
                    Some(value.trim_matches(['"', ',', ' ']))
                };
                let media_type = parameter("type").unwrap_or_default();
                match relation_of(
                    parameter("rel").unwrap_or_default(),
                    media_type,
                    parameter("hreflang").is_some(),
                ) {
                    Some(Relation::Alternate) if media_type == "text/html" => {
                        self.link(address, Relation::Name, false)
                    }
                    relation => relation.and_then(|relation| self.link(address, relation, false)),
                };
            }
        }
    }
}
