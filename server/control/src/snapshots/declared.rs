//! A snapshot that an operator declares as two queries on their own database.

use std::{
    os::unix::fs::MetadataExt,
    time::{Duration, Instant},
};

use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, PgConnection, SqliteConnection, postgres::PgConnectOptions,
    sqlite::SqliteConnectOptions,
};

use super::{
    edition::Row,
    rows::{Rows, failure},
    sqlite_rows,
};
use crate::settings::Declared;

/// The database cancels a query at its timeout. This much later, the database itself is given up.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Reader {
    declared: Declared,
    /// Put back only after a success, so that no half-finished transaction is ever used again.
    link: Option<Link>,
    /// The device and inode of a SQLite file. A connection would go on reading one that was replaced.
    file: Option<(u64, u64)>,
}

enum Link {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// A query that can stand in parentheses, even if it ends in a semicolon or a comment.
fn nested(query: &str) -> String {
    format!("(\n{}\n)", query.trim().trim_end_matches(|c: char| c == ';' || c.is_whitespace()))
}

impl Reader {
    pub fn new(declared: Declared) -> Self {
        Self { declared, link: None, file: None }
    }

    pub async fn revision(&mut self) -> Result<String, String> {
        Ok(self.read(false).await?.0)
    }

    pub async fn build(&mut self) -> Result<(String, Vec<Row>), String> {
        self.read(true).await
    }

    async fn read(&mut self, with_rows: bool) -> Result<(String, Vec<Row>), String> {
        let Self { declared, link, file } = self;
        let options = SqliteConnectOptions::from_url(&declared.database.0)
            .ok()
            .filter(|_| declared.database.is_sqlite());
        let now = options
            .and_then(|options| options.get_filename().metadata().ok())
            .map(|file| (file.dev(), file.ino()));
        if std::mem::replace(file, now) != now {
            *link = None;
        }
        let attempt = async |link: Option<Link>| {
            let mut link = match link {
                Some(link) => link,
                None => Link::open(declared).await?,
            };
            let read = link.read(declared, with_rows).await?;
            Ok((link, read))
        };
        let read = async {
            match attempt(link.take()).await {
                // The server may have closed a connection that was idle.
                Err(sqlx::Error::Io(_)) => attempt(None).await,
                read => read,
            }
        };
        let read = tokio::time::timeout(declared.timeout + GRACE, read)
            .await
            .map_err(|_| "the database did not answer within the timeout")?;
        let (kept, read) = read.map_err(|error| error.to_string())?;
        *link = Some(kept);
        Ok(read)
    }
}

impl Link {
    async fn open(declared: &Declared) -> sqlx::Result<Self> {
        let mut url = declared.database.0.clone();
        if declared.database.is_sqlite() {
            url.set_query(Some("mode=ro"));
            let options = SqliteConnectOptions::from_url(&url)?
                .busy_timeout(declared.timeout)
                .disable_statement_logging();
            return options.connect().await.map(Self::Sqlite);
        }
        let mut connection = PgConnectOptions::from_url(&url)?.disable_statement_logging().connect().await?;
        let setup = format!(
            "SET statement_timeout = {}; SET TIME ZONE 'UTC'; SET default_transaction_read_only = on",
            declared.timeout.as_millis()
        );
        connection.execute(AssertSqlSafe(setup)).await?;
        Ok(Self::Postgres(connection))
    }

    async fn read(&mut self, declared: &Declared, with_rows: bool) -> sqlx::Result<(String, Vec<Row>)> {
        let revision = format!(
            "WITH purgeboard_revision (value) AS {} SELECT CAST(value AS TEXT) FROM purgeboard_revision LIMIT 2",
            nested(&declared.revision)
        );
        let mut rows = Rows { rows: Vec::new(), room: declared.max_size };
        let values: Vec<Option<String>>;
        match self {
            Self::Sqlite(connection) => {
                let deadline = Instant::now() + declared.timeout;
                connection
                    .lock_handle()
                    .await?
                    .set_progress_handler(10_000, move || Instant::now() < deadline);
                connection.execute("BEGIN").await?;
                values = sqlx::query_scalar(AssertSqlSafe(revision)).fetch_all(&mut *connection).await?;
                if with_rows {
                    sqlite_rows::read(connection, &nested(&declared.body), &mut rows).await?;
                }
                connection.execute("ROLLBACK").await?;
            }
            Self::Postgres(connection) if with_rows => {
                connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
                values = sqlx::query_scalar(AssertSqlSafe(revision)).fetch_all(&mut *connection).await?;
                let body = format!(
                    "SELECT CAST(row_to_json(purgeboard_row) AS TEXT) FROM {} purgeboard_row",
                    nested(&declared.body)
                );
                let mut stream = sqlx::query_scalar(AssertSqlSafe(body)).fetch(&mut *connection);
                while let Some(row) = stream.try_next().await? {
                    rows.push(row)?;
                }
                drop(stream);
                connection.execute("ROLLBACK").await?;
            }
            Self::Postgres(connection) => {
                values = sqlx::query_scalar(AssertSqlSafe(revision)).fetch_all(connection).await?
            }
        }
        match <[_; 1]>::try_from(values) {
            Ok([Some(revision)]) if revision.len() <= 255 => Ok((revision, rows.rows)),
            _ => Err(failure(
                "the revision query must give one row, with one value of up to 255 bytes that is not NULL",
            )),
        }
    }
}
