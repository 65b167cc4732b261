//! The real binary, as an operator and a visitor meet it.

mod api;
mod audit;
mod bus;
mod chaos;
mod cli;
mod crashes;
mod fleet;
mod gate;
mod memory;
mod operations;
mod origins;
mod process;
mod proof;
mod races;
mod remote;
mod sitemaps;
mod snapshots;
mod trace;
mod ultimate;
mod upgrade;
mod varnish;
mod vendors;
mod warming;
