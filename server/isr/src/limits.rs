//! Every bound of the engine. `docs/limits.md` lists them for users.

use std::time::Duration;

pub use names::{TAG_BYTES, URL_BYTES};

/// A larger body streams through.
pub const PAGE_BYTES: usize = 16 << 20;
/// Up to this size a body takes no more than a connection's buffers do, and is not counted.
pub const SMALL_BODY: usize = 64 << 10;
/// When memory is short, larger bodies are the first to stream through unstored.
pub const ORDINARY_BODY: usize = 1 << 20;
/// A stream is read in pieces of this size, which bounds what a slow reader holds.
pub const STREAM_CHUNK: usize = 16 << 10;
/// A larger error page goes only to the visitor who fetched it.
pub const ERROR_PAGE_BYTES: usize = 256 << 10;
/// A page with more is not stored: dropping tags would let it outlive a purge.
pub const TAGS_PER_PAGE: usize = 4_096;
/// Tags, URLs and prefixes together.
pub const NAMES_PER_BUST: usize = model::NAMES_PER_BUST;
pub const VARIANTS_PER_URL: usize = 32;
/// Each of the fence's two generations; about 15 MB when full.
pub const FENCE_MARKS: usize = 200_000;

pub const ORIGIN_HEAD_BYTES: usize = 1 << 20;
pub const ORIGIN_HEADER_LINES: usize = 5_000;
pub const VISITOR_HEAD_BYTES: usize = 64 << 10;
/// Per site, unless it sets its own.
pub const ORIGIN_CONCURRENCY: usize = 256;
/// Per site. Fetches outlive their visitors, so the limit on connections does not bound them.
pub const ORIGIN_QUEUE: usize = 16_000;
pub const CONNECTIONS: usize = 20_000;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For a request's head, a pause in its body, and a pause in reading the answer.
pub const VISITOR_TIMEOUT: Duration = Duration::from_secs(30);
/// Event streams and WebSockets are quiet by nature.
pub const STREAM_IDLE_TIMEOUT: Duration = Duration::from_secs(3_600);
/// After a failed fetch, the same page is not asked for again for this long.
pub const COOLDOWN: Duration = Duration::from_secs(1);
/// After an answer that could not be stored, requests for the page do not wait for each other.
pub const UNSTORED_MEMORY: Duration = Duration::from_secs(30);

pub const NOT_FOUND_TTL: Duration = Duration::from_secs(60);
pub const MAX_STALE: Duration = Duration::from_secs(24 * 3_600);
/// Per site. Any visitor can send a POST, and each one would otherwise cost a fetch.
pub const LOCAL_INVALIDATIONS_PER_SECOND: u32 = 100;
