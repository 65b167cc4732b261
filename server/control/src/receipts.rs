//! What became of each bust: how that changes, how it is stored, and how it is read.

pub(crate) mod ids;
pub mod lists;
pub mod probe_schedule;
pub mod progress;
pub mod removals;
pub(crate) mod report;
pub(crate) mod store;
pub mod waiting;
