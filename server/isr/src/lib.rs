//! The ISR engine: what may be cached, the fence that voids it, the store, and the gateway.
//!
//! Nothing here knows about the ledger. Its follower calls [`Gateway::apply`] with each event's
//! [`Effect`]s, and reads what the gateway saw from each [`Site`].

mod body;
mod budget;
mod config;
mod costs;
mod edge;
mod effect;
mod fence;
mod gateway;
mod headers;
mod health;
mod lifetime;
pub mod limits;
mod listener;
mod next;
mod origin;
mod page;
mod priority;
mod reading;
mod scan;
mod shared;
mod site;
mod stamp;
mod stats;
mod store;
mod tombstones;
mod watch;

pub use body::{Body, BoxError, full, streamed};
pub use config::{
    CookieLists, CookieRules, HeaderRules, OriginUrl, Route, RouteChange, RouteConfig, Routes, Rules, Span,
    diff_routes, parse_duration,
};
pub use edge::{KeyHeader, STAMP_HEADER};
pub use effect::Effect;
pub use gateway::{
    Documents, EntryName, EntryRead, EntryRefusal, Gateway, GatewayOptions, GroupInvalidations, Habits,
    LEARNING_HEADER, Look, NewEntry, SESSION_COOKIE, StoredText, Visitors, Way,
};
pub use headers::conditional::etag_matches;
pub use health::{Failing, Health, Impact, Transition};
pub use lifetime::is_file;
pub use listener::serve;
pub use next::FENCE_HEADER;
pub use origin::{HttpOrigin, Origin, OriginError, cause_chain};
pub use page::Address;
pub use priority::step_back;
pub use scan::{Match, Scan, Scanned, Scanner};
pub use shared::{SharedPage, SharedStore, SharedWrite};
pub use site::{Site, SiteId};
pub use store::{PageFilter, Size, Store, Swept};
pub use tombstones::Block;
pub use watch::Seen;
