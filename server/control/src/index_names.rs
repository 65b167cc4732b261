//! What a bust can name a page by, as the indexes in the database spell it.

pub fn tag_name(tag: &str) -> String {
    format!("t{tag}")
}

pub fn path_name(folded: &str) -> String {
    format!("p{folded}")
}

pub(crate) fn prefix_name(folded: &str) -> String {
    format!("d{folded}")
}

pub(crate) fn texts(names: &[impl ToString]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}
