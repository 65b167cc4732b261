//! What a bust can name a page by, as the indexes in the database spell it.

pub(crate) fn tag_name(tag: &str) -> String {
    format!("t{tag}")
}

pub(crate) fn path_name(folded: &str) -> String {
    format!("p{folded}")
}

pub(crate) fn prefix_name(folded: &str) -> String {
    format!("d{folded}")
}
