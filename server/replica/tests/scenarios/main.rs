//! The control plane in one process, on real SQLite and real PostgreSQL.

mod access;
mod evolution;
mod faults;
mod ledger;
mod pooling;
mod receipts;
mod restores;
mod stores;
mod withdrawals;
mod world;
