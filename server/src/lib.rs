//! The `purgeboard` program: its command line, its config, its HTTP API, and the wiring between them.

#![recursion_limit = "256"]

mod cli;
mod config;
mod demo;
mod import;
mod lists;
mod log;
mod remote;
mod serve;
mod tools;
mod web;

pub use cli::run;
pub use web::{Access, Endpoint, endpoints};
