//! Sitemaps tell which pages a site has, so that they can be warmed and their removal noticed.
//!
//! No URL has a row. A file's URLs are one packed *list*, named by a digest of the file, so a file that
//! has not changed is neither parsed nor written. A walk builds a new tree of files beside the old one,
//! and one transaction swaps the two and records the busts: a walk that dies has changed nothing.

pub(crate) mod commands;
mod difference;
mod download;
mod lastmod;
pub mod list;
pub mod reads;
mod tree;
mod walker;

use chrono::TimeDelta;

pub(crate) use commands::{approve_removals, cancel, delete, start as start_walk, start_all};
pub use walker::Walkers;

/// After this long without a heartbeat, a walk is taken over.
const STALLED_AFTER: TimeDelta = TimeDelta::seconds(6);
/// Of each list in a walk's progress.
const SAMPLE: usize = 20;
