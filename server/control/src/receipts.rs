//! A receipt's state: the rules by which it changes, and where it is kept.

pub(crate) mod progress;
pub(crate) mod store;
