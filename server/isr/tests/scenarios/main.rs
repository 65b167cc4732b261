//! The gateway against a scripted origin, in one process and on a paused clock.

mod addresses;
mod busts;
mod collapsing;
mod credentials;
mod edges;
mod failures;
mod http_rules;
mod interleavings;
mod limits;
mod memory;
mod origin_cap;
mod parsers;
mod privacy;
mod real_visitors;
mod redirects;
mod routes;
mod sitemap_files;
mod sitemaps;
mod streaming;
mod withdrawals;
mod world;
