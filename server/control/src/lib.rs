//! The control plane's services. Each is a value that holds only what it uses, and none holds a gateway.
//!
//! What they need of one comes through [`questions::OwnStore`] and [`origins::Origins`].

pub mod access;
pub mod alerts;
pub mod bus;
pub mod busts;
pub mod commands;
pub mod dashboard;
pub mod data_folder;
pub mod deliveries;
mod findings;
pub mod fleet;
pub mod following;
pub mod index_names;
pub mod input;
pub mod inspection;
pub mod left_work;
pub mod live;
pub mod origins;
pub mod outages;
mod post_changes;
pub mod posts;
pub mod previews;
pub mod questions;
pub mod receipts;
pub mod refolding;
pub mod retention;
mod revisions;
pub mod roster;
pub mod settings;
pub mod signals;
pub mod sitemaps;
pub mod sites;
pub mod snapshots;
pub mod trace;
pub mod ultimate;
pub mod verification;
pub mod withdrawals;
