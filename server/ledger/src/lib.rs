//! The ordered, durable record: the database, its one writer, the events, timed jobs and supervised tasks.

pub mod audit;
pub mod database;
pub mod error;
mod event;
mod evolution;
mod faults;
pub mod jobs;
pub mod leases;
mod read;
pub mod rows;
pub mod secret;
pub mod tasks;
mod writer;

pub use database::DatabaseUrl;
pub use error::{Error, Result, StartError};
pub use event::{Bust, Event};
pub use evolution::{Reading, read_strictly};
pub use read::{Recorded, bust_at, bust_in, events_from};
pub use writer::{Cursor, Ledger, QUEUE, SYSTEM, Standing, Tx};
