//! The types that the browser and the server share. They are also the API's JSON.

mod access;
mod command;
mod draft;
mod ids;
mod inspection;
mod listing;
mod live;
mod names;
mod outage;
mod post;
mod problem;
mod receipt;
mod replica;
mod sitemap;
mod snapshot;
mod store;
mod trace;
mod traffic;
mod view;
mod words;

pub use access::*;
pub use command::*;
pub use draft::*;
pub use ids::*;
pub use inspection::*;
pub use listing::*;
pub use live::*;
pub use names::*;
pub use outage::*;
pub use post::*;
pub use problem::*;
pub use receipt::*;
pub use replica::*;
pub use sitemap::*;
pub use snapshot::*;
pub use store::*;
pub use trace::*;
pub use traffic::*;
pub use view::*;

pub type Time = chrono::DateTime<chrono::Utc>;
