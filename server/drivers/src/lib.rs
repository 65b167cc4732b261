//! Caches and services outside the fleet, behind one interface.
//!
//! A [`Target`] turns a [`Notice`] of a bust into a plan of [`Item`]s, and sends as many in one call as
//! it takes. It stores nothing, never waits and never retries: it says how long, and its caller does.
//!
//! To add a vendor, write one file in `vendors/` and list it in `vendors.rs`. The conformance suite then
//! fails until `tests/drivers/rig.rs` names a mock for it.

mod answer;
mod bucket;
mod config;
mod driver;
mod origin_names;
mod plan;
mod signing;
mod target;
mod vendors;

pub use answer::{Accepted, Answer, Failure, client};
pub use config::{TargetConfig, read_secret, web_url};
pub use driver::Bus;
pub use plan::{Item, Notice};
pub use reqwest::Client;
pub use signing::{SigningKey, Webhook};
pub use target::Target;
pub use vendors::{kinds, ultimate::messages as ultimate_messages};
