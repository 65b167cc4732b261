//! Leaves items out of RSS, Atom and JSON feeds. All else stays byte for byte.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::document::Source;

#[derive(Default, Deserialize)]
pub(crate) struct JsonItem {
    url: Option<String>,
    id: Option<serde_json::Value>,
}

impl JsonItem {
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.url.as_deref().into_iter().chain(self.id.as_ref().and_then(|id| id.as_str()))
    }
}

/// Each with its text, which is a part of `feed`.
pub(crate) fn json_items(feed: &str) -> Vec<(&str, JsonItem)> {
    #[derive(Deserialize)]
    struct Feed<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    let items = serde_json::from_str::<Feed<'_>>(feed.trim_start_matches('\u{feff}')).map(|feed| feed.items);
    let read = |item| (RawValue::get(item), serde_json::from_str(RawValue::get(item)).unwrap_or_default());
    items.unwrap_or_default().into_iter().map(read).collect()
}

/// `None` if no item's address is unwanted.
pub fn without(feed: Source<'_>, is_unwanted: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    if !feed.is_json() {
        return feed.text().without(is_unwanted);
    }
    let json = str::from_utf8(feed.body).ok()?;
    let items = json_items(json);
    let kept = items.iter().filter(|(_, item)| !item.addresses().any(&is_unwanted));
    let kept: Vec<&str> = kept.map(|(text, _)| *text).collect();
    let offset = |part: &str| part.as_ptr().addr() - json.as_ptr().addr();
    let ((first, _), (last, _)) = (items.first()?, items.last()?);
    let (before, after) = (&json[..offset(first)], &json[offset(last) + last.len()..]);
    (kept.len() < items.len()).then(|| [before, &kept.join(","), after].concat().into_bytes())
}
