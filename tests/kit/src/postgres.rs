use std::{
    path::Path,
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use crate::{Daemon, free_port, program};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    /// The URL of a new, empty database. A SQLite file goes into `folder`.
    pub fn new_database(self, folder: &Path) -> String {
        match self {
            Self::Sqlite => format!("sqlite://{}/ledger.db", folder.display()),
            Self::Postgres => Postgres::shared().url(&Postgres::shared().create(None), None),
        }
    }
}

/// One server for all the tests of a process, each with its own database.
pub struct Postgres {
    pub port: u16,
    databases: AtomicU32,
    _daemon: Daemon,
}

impl Postgres {
    pub fn shared() -> &'static Self {
        // No test cuts the machine's power, so the disk need not be waited for.
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::start("fsync=off"));
        &SHARED
    }

    pub fn start(setting: &str) -> Self {
        let (folder, port) = (Daemon::folder().keep(), free_port());
        let data = folder.join("data").display().to_string();
        let mut initdb = Daemon::unprivileged(program("initdb"));
        let made = initdb
            .args([
                "--no-sync",
                "--auth=trust",
                "--username=postgres",
                "--encoding=UTF8",
                "--locale=C",
                &data,
            ])
            .output()
            .unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));

        let arguments =
            ["-D", &data, "-p", &port.to_string(), "-h", "127.0.0.1", "-k", "", "-c", setting, "-N", "300"];
        let _daemon = Daemon::supervised("postgres", &arguments, port, "QUIT", Some(&folder));
        let postgres = Self { port, databases: AtomicU32::new(0), _daemon };
        while !postgres.run("postgres", "SELECT 1") {
            std::thread::yield_now();
        }
        postgres
    }

    /// Returns the name of a new database: empty, or a copy of one that nobody is using.
    pub fn create(&self, copy_of: Option<&str>) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        assert!(
            self.run(
                "postgres",
                &format!("CREATE DATABASE {name} TEMPLATE {}", copy_of.unwrap_or("template0"))
            )
        );
        name
    }

    /// `through` is the port of a proxy in front of the server.
    pub fn url(&self, database: &str, through: Option<u16>) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}?sslmode=disable", through.unwrap_or(self.port))
    }

    pub fn run(&self, database: &str, sql: &str) -> bool {
        let psql = Command::new(program("psql"))
            .args([&self.url(database, None), "--no-psqlrc", "--command", sql])
            .output();
        psql.unwrap().status.success()
    }
}
