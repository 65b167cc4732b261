//! What Next.js means by its implicit tags, and by the fence that our handler puts on its answers.

use http::{HeaderMap, HeaderName};
use model::Seq;

use crate::{Selection, Tag, UrlRule};

/// Next.js gives each page one of these for its path, and one for each layout above it.
pub(crate) const IMPLICIT: &str = "_N_T_/";
/// The first text after all that start with [`IMPLICIT`].
pub(crate) const AFTER_IMPLICIT: &str = "_N_T_0";
const ON_EVERY_PAGE: &str = "_N_T_/layout";
pub(crate) const SEGMENT_PREFETCH: &str = "next-router-segment-prefetch";

/// No bust up to this event voids the answer.
pub const FENCE_HEADER: HeaderName = HeaderName::from_static("purgeboard-fence");

pub(crate) fn take_fence(answer: &mut HeaderMap) -> Option<Seq> {
    Some(Seq(answer.remove(FENCE_HEADER)?.to_str().ok()?.parse().ok()?))
}

impl Tag {
    pub(crate) fn is_implicit(&self) -> bool {
        self.as_str().starts_with(IMPLICIT)
    }

    /// A bust of it is a flush, so no page needs to carry it.
    pub(crate) fn is_on_every_page(&self) -> bool {
        self.as_str() == ON_EVERY_PAGE
    }

    /// The one path that an implicit tag stands for, unless it stands for a route or a layout.
    pub(crate) fn literal_path(&self) -> Option<&str> {
        let path = self.is_implicit().then(|| &self.as_str()[IMPLICIT.len() - 1..])?;
        Some(path).filter(|path| {
            *path != "/index"
                && !path.contains('?')
                && !["/layout", "/page", "/route"].iter().any(|end| path.ends_with(end))
        })
    }
}

impl Selection {
    /// Spells out what `revalidatePath` asked for. Its tags stay, since a rewrite may serve the page elsewhere.
    #[must_use]
    pub fn with_implied_paths(mut self) -> Self {
        if self.tags.iter().any(Tag::is_on_every_page) {
            return Self::whole_site();
        }
        self.urls.extend(
            self.tags.iter().filter_map(Tag::literal_path).map(|path| UrlRule::from(path.to_owned())),
        );
        self
    }
}
