//! Connections to SQLite or PostgreSQL. Every query outside this file is one text for both.

use std::{
    fmt,
    io::ErrorKind::TimedOut,
    path::Path,
    str::FromStr,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use isr::{Health, Impact};
use model::{Seq, Time};
use parking_lot::RwLock;
use serde::Deserialize;
use sqlx::{
    Any, AnyPool, Arguments, AssertSqlSafe, ConnectOptions, Connection as _, Encode, Executor, FromRow, Type,
    any::{AnyArguments, AnyConnectOptions, AnyPoolOptions, AnyRow},
    migrate::{MigrateError, Migrator},
};
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    Error, Result, StartError,
    faults::{self, CONNECT_TIMEOUT, describe},
};

pub type Connection = sqlx::AnyConnection;
pub type Transaction = sqlx::Transaction<'static, Any>;

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("../../migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("../../migrations/postgres");

const READERS: u32 = 8;

/// For one read or one batch of writes. Past it the database counts as away.
pub const TIMEOUT: Duration = Duration::from_secs(8);

/// A `sqlite:` or `postgres:` URL. It is shown without its password.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct DatabaseUrl(pub Url);

impl DatabaseUrl {
    /// The SQLite file of a data folder.
    pub fn in_folder(folder: &Path) -> Result<Self, StartError> {
        Self::of_file(&folder.join("purgeboard.db"))
    }

    pub fn of_file(file: &Path) -> Result<Self, StartError> {
        let file =
            std::path::absolute(file).map_err(|cause| StartError::Folder { path: file.to_owned(), cause })?;
        let url =
            Url::from_file_path(&file).ok().and_then(|file| format!("sqlite://{}", file.path()).parse().ok());
        url.ok_or_else(|| StartError::Folder {
            path: file,
            cause: std::io::ErrorKind::InvalidFilename.into(),
        })
    }

    pub fn is_sqlite(&self) -> bool {
        self.0.scheme() == "sqlite"
    }
}

impl FromStr for DatabaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "sqlite" | "postgres" | "postgresql"))
            .ok_or("a database is postgres://USER:PASSWORD@HOST/NAME or sqlite:///PATH")?;
        if url.scheme() == "sqlite" {
            if url.path().contains(":memory:") || url.query().is_some() {
                return Err("give SQLite a file's path and no options".to_owned());
            }
            url.set_query(Some("mode=rwc"));
        }
        Ok(Self(url))
    }
}

impl TryFrom<String> for DatabaseUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = self.0.clone();
        let _ = shown.set_password(None);
        shown.set_query(None);
        shown.fmt(f)
    }
}

#[derive(Clone)]
pub struct Database(Arc<Inner>);

struct Inner {
    url: DatabaseUrl,
    options: AnyConnectOptions,
    pools: RwLock<Pools>,
    health: Arc<Health>,
    migrated: OnceCell<()>,
}

#[derive(Clone)]
struct Pools {
    readers: AnyPool,
    /// Apart from the readers, so that no number of them delays a command.
    writer: AnyPool,
    opened: Instant,
}

impl Pools {
    fn new(options: &AnyConnectOptions, is_sqlite: bool) -> Self {
        let setup = if is_sqlite {
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY"
        } else {
            // A writer that is cut off in mid-transaction must not hold the fleet's lock for long.
            // Every query has its index. Compiling one takes longer than running it, and a plan that was made
            // while a table was small would go on scanning it.
            "SET jit = off; SET enable_seqscan = off;
             SET synchronous_commit = on; SET idle_in_transaction_session_timeout = '5s'; SET statement_timeout = '8s'"
        };
        let pool = |size| {
            AnyPoolOptions::new()
                .max_connections(size)
                // A file is always there to connect to, so a wait for SQLite is only a queue.
                .acquire_timeout(if is_sqlite { TIMEOUT } else { CONNECT_TIMEOUT })
                .test_before_acquire(!is_sqlite)
                .after_connect(move |connection, _| {
                    Box::pin(async move { connection.execute(setup).await.map(drop) })
                })
                .connect_lazy_with(options.clone())
        };
        Self { readers: pool(READERS), writer: pool(1), opened: Instant::now() }
    }
}

impl Database {
    /// Connects to nothing yet. Call [`Self::migrate`] before any query.
    pub fn new(url: &DatabaseUrl, impact: Impact) -> Result<Self, StartError> {
        sqlx::any::install_default_drivers();
        let options = AnyConnectOptions::from_url(&url.0)
            .map_err(|cause| StartError::Database { url: url.to_string(), cause: cause.to_string() })?
            .disable_statement_logging();
        Ok(Self(Arc::new(Inner {
            pools: RwLock::new(Pools::new(&options, url.is_sqlite())),
            url: url.clone(),
            options,
            health: Arc::new(Health::new("the database".to_owned(), impact)),
            migrated: OnceCell::new(),
        })))
    }

    /// For a command beside the server. It creates and migrates nothing.
    pub async fn existing(url: &DatabaseUrl) -> Result<Self, StartError> {
        let mut url = url.clone();
        if url.is_sqlite() {
            url.0.set_query(Some("mode=rw"));
        }
        let database = Self::new(&url, Impact::CannotWork)?;
        let _ = database.connect().await?.close().await;
        Ok(database)
    }

    /// Not through a pool, which would retry and then report only that it timed out.
    pub async fn connect(&self) -> Result<Connection, StartError> {
        let away = |cause: String| StartError::DatabaseAway { url: self.0.url.to_string(), cause };
        let connection = tokio::time::timeout(CONNECT_TIMEOUT, self.0.options.connect()).await;
        connection
            .map_err(|_| away("it does not answer".to_owned()))?
            .map_err(|cause| away(cause.to_string()))
    }

    pub fn url(&self) -> &DatabaseUrl {
        &self.0.url
    }

    pub async fn migrate(&self) -> Result<(), StartError> {
        self.0.migrated.get_or_try_init(|| self.run_migrations()).await.copied()
    }

    async fn run_migrations(&self) -> Result<(), StartError> {
        let url = &self.0.url;
        let failed = |cause: String| StartError::Database { url: url.to_string(), cause };
        let mut connection = self.connect().await?;
        let migrations = if url.is_sqlite() { &SQLITE_MIGRATIONS } else { &POSTGRES_MIGRATIONS };
        migrations.run_direct(None, &mut connection, false).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => StartError::NewerDatabase(url.to_string()),
            other => failed(other.to_string()),
        })?;
        if url.is_sqlite() {
            // The switch needs the file to itself, so it comes before the pools open.
            connection
                .execute("PRAGMA journal_mode = WAL")
                .await
                .map_err(|cause| failed(cause.to_string()))?;
        }
        connection.close().await.map_err(|cause| failed(cause.to_string()))
    }

    pub fn health(&self) -> &Arc<Health> {
        &self.0.health
    }

    /// Differs between a database and any copy of it, where that can be known.
    pub async fn identity(&self) -> Result<Option<String>> {
        if self.0.url.is_sqlite() {
            return Ok(None);
        }
        let read = async |query: &'static str| -> Result<String> {
            self.watched(async { Ok(sqlx::query_scalar(query).fetch_one(&self.pool()).await?) }).await
        };
        // A dump is restored into new tables or a new cluster, and a base backup onto a new timeline.
        let tables = read(
            "SELECT oid || '/' || CAST(CAST('ledger_head' AS regclass) AS oid) FROM pg_database WHERE datname = current_database()",
        );
        let cluster = read(
            "SELECT system_identifier || '/' || LEFT(pg_walfile_name(pg_current_wal_lsn()), 8) FROM pg_control_system()",
        );
        let cluster = match cluster.await {
            // A hosted server may keep these to itself.
            Err(Error::Database(sqlx::Error::Database(cause))) => {
                tracing::debug!(%cause, "the database does not name its cluster");
                String::new()
            }
            cluster => cluster?,
        };
        Ok(Some(format!("{cluster}/{}", tables.await?)))
    }

    /// For single statements.
    pub fn pool(&self) -> AnyPool {
        self.0.pools.read().readers.clone()
    }

    /// Several statements that see one state of the database.
    pub async fn snapshot(&self) -> Result<Transaction> {
        let begin =
            if self.0.url.is_sqlite() { "BEGIN" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" };
        Ok(self.pool().begin_with(begin).await?)
    }

    /// Begins a write, holding the lock on the ledger's head.
    pub async fn lock_head(&self) -> Result<(Transaction, Seq, String)> {
        let (begin, head) = if self.0.url.is_sqlite() {
            ("BEGIN IMMEDIATE", "SELECT seq, hash FROM ledger_head")
        } else {
            ("BEGIN", "SELECT seq, hash FROM ledger_head FOR UPDATE")
        };
        let writer = self.0.pools.read().writer.clone();
        let mut transaction = writer.begin_with(begin).await?;
        let (seq, hash) = sqlx::query_as(head).fetch_one(&mut *transaction).await?;
        Ok((transaction, Seq(seq), hash))
    }

    /// Runs database work under a deadline, and notes whether the database was there for it.
    pub async fn watched<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let timed_out = |_| Err(sqlx::Error::Io(TimedOut.into()).into());
        let result = tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(timed_out);
        if let Err(Error::Database(cause)) = &result
            && faults::is_silence(cause)
        {
            // Connections to a host that has gone silent would hold their places for minutes.
            let mut pools = self.0.pools.write();
            if pools.opened.elapsed() >= CONNECT_TIMEOUT {
                *pools = Pools::new(&self.0.options, self.0.url.is_sqlite());
            }
        }
        match &result {
            Err(Error::Database(cause)) if faults::is_outage(cause) => {
                self.0.health.failed(Utc::now(), &describe(cause), None)
            }
            Ok(_) => self.0.health.succeeded(Utc::now),
            Err(_) => {}
        }
        result
    }

    pub async fn close(&self) {
        let Pools { readers, writer, .. } = self.0.pools.read().clone();
        let _ =
            tokio::time::timeout(CONNECT_TIMEOUT, async { tokio::join!(readers.close(), writer.close()) })
                .await;
    }
}

pub fn millis(time: Time) -> i64 {
    time.timestamp_millis()
}

pub fn time(millis: i64) -> Time {
    Time::from_timestamp_millis(millis).unwrap_or(Time::MAX_UTC)
}

/// Reads back a word or name that this program stored.
pub fn parsed<T: FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(Error::Unreadable)
}

/// A statement that is put together at run time. Text only ever enters it as a bound value.
#[derive(Default)]
pub struct Sql {
    text: String,
    arguments: AnyArguments,
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn push(&mut self, text: &'static str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub fn bind<'a>(&mut self, value: impl Encode<'a, Any> + Type<Any>) -> &mut Self {
        // Text and integers always encode.
        let _ = self.arguments.add(value);
        self.text.push_str(&format!("${}", self.arguments.len()));
        self
    }

    /// Adds `IN` and these, as one value however many they are.
    pub fn is_among(&mut self, seqs: &[Seq]) -> &mut Self {
        let rows: Vec<_> = seqs.iter().map(|seq| format!("[{seq}]")).collect();
        self.push(" IN (SELECT CAST(value ->> 0 AS BIGINT) FROM json_each(")
            .bind(format!("[{}]", rows.join(",")))
            .push("))")
    }

    /// As [`Self::is_among`].
    pub fn is_among_texts<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let rows = serde_json::Value::from_iter(texts.into_iter().map(|text| vec![text]));
        self.push(" IN (SELECT value ->> 0 FROM json_each(").bind(rows.to_string()).push("))")
    }

    /// Adds `text` and a value after it, if there is one.
    pub fn filter<'a>(
        &mut self,
        text: &'static str,
        value: Option<impl Encode<'a, Any> + Type<Any>>,
    ) -> &mut Self {
        match value {
            Some(value) => self.push(text).bind(value),
            None => self,
        }
    }

    /// Adds one `row` for each item, with commas between.
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut row: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            row(self.push(if index == 0 { "" } else { ", " }), item);
        }
        self
    }

    pub async fn rows<T>(self, connection: &mut Connection) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        Ok(sqlx::query_as_with(AssertSqlSafe(self.text), self.arguments).fetch_all(connection).await?)
    }

    pub async fn run(self, connection: &mut Connection) -> Result<()> {
        sqlx::query_with(AssertSqlSafe(self.text), self.arguments).execute(connection).await?;
        Ok(())
    }
}
