use std::{io, path::PathBuf};

use model::{Code, Problem};

use crate::faults::{self, describe};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("a stored record cannot be read: {0}")]
    Unreadable(String),
    #[error("cannot write to the data folder: {0}")]
    Disk(io::Error),
    #[error("it panicked: {0}")]
    Panicked(String),
}

impl Error {
    /// The database is away or behind, and the same work may well succeed later.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Refused(problem) => {
                matches!(problem.code, Code::Unavailable | Code::OutcomeUnknown | Code::Throttled)
            }
            Self::Database(cause) => faults::is_outage(cause),
            Self::Unreadable(_) | Self::Disk(_) | Self::Panicked(_) => false,
        }
    }

    /// For an error that has nobody to go to. An outage is already logged by the database's health.
    pub fn log_unless_outage(&self, failed_to: &str) {
        if !self.is_outage() {
            tracing::error!(error = %self, "could not {failed_to}");
        }
    }
}

/// For a task that would lose something by being restarted in an outage.
pub fn none_in_outage<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    result.map(Some).or_else(|error| if error.is_outage() { Ok(None) } else { Err(error) })
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Panicked(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub fn unavailable(cause: impl std::fmt::Display) -> Problem {
    Code::Unavailable.because(
        format!("The database cannot be used ({cause}). Nothing was changed."),
        "Pages are still being served. Check the database and its disk, then try again.",
    )
}

pub fn too_many_waiting() -> Problem {
    Code::Throttled.because("Too many commands are waiting. Nothing was changed.", "Try again in a second.")
}

/// A fault is logged here, on its way to the caller, since nothing else would show it.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(problem) => problem,
            Error::Database(cause) if faults::is_outage(&cause) => unavailable(describe(&cause)),
            error => {
                tracing::error!(%error, "a request failed");
                Code::InternalError.because(
                    format!("Purgeboard could not do this ({error}). Nothing was changed."),
                    "Unless its tables were edited, this is a bug. Report it with the server's log.",
                )
            }
        }
    }
}

/// Why a replica cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use the data folder {}: {cause}\nGive --data a folder that this user can write to.", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("another Purgeboard is using the data folder {}\nStop it, or give this one its own --data.", .0.display())]
    FolderInUse(PathBuf),
    #[error("cannot open the database {url}: {cause}\nCheck --database, and that the server is running.")]
    DatabaseAway { url: String, cause: String },
    #[error(
        "cannot prepare the database {url}: {cause}\nCheck --database, and that its user may create tables."
    )]
    Database { url: String, cause: String },
    #[error(
        "the database {0} was written by a newer Purgeboard, and was left untouched\nRun that version or a later one."
    )]
    NewerDatabase(String),
    #[error(
        "this replica was attested as stopped, so its tombstones may be out of date, and the database is away\nStart it once the database is back."
    )]
    Attested,
    #[error("cannot write the backup {}: {cause}", path.display())]
    Backup { path: PathBuf, cause: String },
    #[error("cannot set up outgoing requests: {0}")]
    Client(String),
    #[error("cannot join the ledger: {0}")]
    Ledger(#[from] Error),
}
