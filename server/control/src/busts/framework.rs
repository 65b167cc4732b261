//! What tags mean to an app on the Ultimate framework, and what it is told of a bust.

use std::collections::BTreeSet;

use ledger::Bust;
use names::Tag;

/// The tags that a bust of these reaches, by the framework's rule: `post:1` matches itself and
/// `post`, while `post` matches every row, each of which carries `e:post`.
pub(crate) fn expand(tags: &[Tag]) -> Vec<Tag> {
    let related = |tag: &Tag| match tag.as_str().split_once(':') {
        Some((entity, _)) => entity.parse().ok(),
        None => format!("e:{tag}").parse().ok(),
    };
    let all: BTreeSet<Tag> = tags.iter().cloned().chain(tags.iter().filter_map(related)).collect();
    all.into_iter().collect()
}

pub(crate) const ACTOR: &str = "ultimate:";

/// Whether a bust of this actor's was heard from the app.
pub(crate) fn is_app(actor: &str) -> bool {
    actor.starts_with(ACTOR)
}

/// What the app is told of a bust.
pub(crate) fn messages(bust: &Bust) -> Vec<String> {
    drivers::ultimate_messages(&bust.selection, bust.for_framework.as_deref())
}
