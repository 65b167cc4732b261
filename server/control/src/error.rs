use std::{io, path::PathBuf};

use model::{Code, Problem};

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
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Problem {
    Code::Unavailable.because(
        format!("The database cannot be used ({cause}). Nothing was changed."),
        "Pages are still being served. Check the database and its disk, then try again.",
    )
}

pub(crate) fn too_many_waiting() -> Problem {
    Code::Throttled.because("Too many commands are waiting. Nothing was changed.", "Try again in a second.")
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(problem) => problem,
            Error::Database(cause) => unavailable(crate::database::describe(&cause)),
            other => unavailable(other),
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
    Client(#[from] reqwest::Error),
    #[error("cannot join the ledger: {0}")]
    Ledger(#[from] Error),
}
