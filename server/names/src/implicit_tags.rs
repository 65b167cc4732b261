//! What Next.js means by the tags that it gives by itself.

use crate::{
    address::{FoldedPath, UrlRule},
    selection::Selection,
    tag::Tag,
};

/// Next.js gives each page one of these for its path, and one for each layout above it.
pub const IMPLICIT: &str = "_N_T_/";
/// The first text after all that start with [`IMPLICIT`].
pub const AFTER_IMPLICIT: &str = "_N_T_0";
const ON_EVERY_PAGE: &str = "_N_T_/layout";
/// Our handler adds this, with the path under which Next.js keeps the page. A rewrite may serve it at others.
const RENDERED_AT: &str = "_N_T_/@";

/// The tag and path of the page that a rewrite serves at `path`, if that is another.
pub fn rewritten<'a>(path: &FoldedPath, tags: &'a [Tag]) -> Option<(&'a Tag, FoldedPath)> {
    let named = tags.iter().filter_map(|tag| {
        Some((tag, tag.as_str().strip_prefix(RENDERED_AT).filter(|at| at.starts_with('/'))?))
    });
    named.map(|(tag, at)| (tag, FoldedPath::of(at).page())).find(|(_, at)| *at != path.page())
}

impl Tag {
    pub fn is_implicit(&self) -> bool {
        self.as_str().starts_with(IMPLICIT)
    }

    /// A bust of it is a flush, so no page needs to carry it.
    pub fn is_on_every_page(&self) -> bool {
        self.as_str() == ON_EVERY_PAGE
    }

    /// The one path that an implicit tag stands for, unless it stands for a route or a layout.
    fn literal_path(&self) -> Option<&str> {
        let path = self.is_implicit().then(|| &self.as_str()[IMPLICIT.len() - 1..])?;
        Some(path).filter(|path| {
            *path != "/index"
                && !self.as_str().starts_with(RENDERED_AT)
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
