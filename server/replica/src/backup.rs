use std::{io, path::Path};

use isr::Impact;
use ledger::{DatabaseUrl, StartError, database::Database};
use sqlx::{Connection as _, Executor};

use crate::shared;

/// Writes one consistent, compact copy of a SQLite ledger, while it is in use. The file must be new.
/// Shared pages are left out: a restore would bring back those that were purged since.
pub async fn back_up(database: &DatabaseUrl, to: &Path) -> Result<(), StartError> {
    let failed =
        |cause: &dyn std::fmt::Display| StartError::Backup { path: to.to_owned(), cause: cause.to_string() };
    if !database.is_sqlite() {
        return Err(failed(&"only SQLite is copied this way; PostgreSQL has pg_dump"));
    }
    if to.exists() {
        return Err(failed(&io::Error::from(io::ErrorKind::AlreadyExists)));
    }
    // Under another name until it is whole. It holds password hashes, so only its owner can read it.
    let folder = to.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(|cause| failed(&cause))?;
    let database = Database::existing(database).await?;
    let copied = sqlx::query("VACUUM INTO $1")
        .bind(draft.path().to_string_lossy().into_owned())
        .execute(&database.pool())
        .await;
    database.close().await;
    copied.map_err(|cause| failed(&cause))?;
    let mut copy = Database::new(&DatabaseUrl::of_file(draft.path())?, Impact::CannotWork)?.connect().await?;
    let emptied = async {
        shared::leave_out(&mut copy).await?;
        copy.execute("VACUUM").await?;
        copy.close().await
    };
    emptied.await.map_err(|cause| failed(&cause))?;
    draft.as_file().sync_all().map_err(|cause| failed(&cause))?;
    draft.persist_noclobber(to).map(drop).map_err(|cause| failed(&cause))
}
