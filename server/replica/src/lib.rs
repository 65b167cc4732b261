//! Joins a gateway to the control plane: it follows the ledger, and answers for the gateway's store.

mod backup;
mod blocking;
mod chores;
mod follower;
mod joining;
mod local_copy;
mod member;
mod origins;
mod own_busts;
mod own_store;
mod replica;
mod rules;
mod settings;
mod shared;
mod warming;

pub use backup::back_up;
pub use replica::Replica;
pub use settings::Settings;
