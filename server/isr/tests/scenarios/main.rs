//! The gateway against a scripted origin, in one process and on a paused clock.

mod busts;
mod collapsing;
mod edges;
mod failures;
mod http_rules;
mod interleavings;
mod limits;
mod parsers;
mod privacy;
mod routes;
mod sitemap_files;
mod sitemaps;
mod withdrawals;
mod world;
