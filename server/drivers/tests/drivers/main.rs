//! What every driver must do, and then what is particular to each.

mod cloudflare;
mod conformance;
mod fastly;
mod messages;
mod rig;
mod varnish;
