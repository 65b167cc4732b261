//! Real servers on loopback, for the tests.

mod daemon;
mod peers;
mod postgres;
mod proxy;
mod server;
pub mod vendors;

use std::time::Duration;

pub use daemon::{Daemon, free_port, program};
pub use peers::{Nats, Varnish};
pub use postgres::{Engine, Postgres};
pub use proxy::{Fault, Proxy};
pub use server::{Received, Reply, Server};

/// Long enough for a loaded machine. A passing test never waits it out.
pub const DEADLINE: Duration = Duration::from_secs(45);

/// Evaluates an expression until it is `Some`, or `true`. Fails at the deadline.
#[macro_export]
macro_rules! eventually {
    ($condition:expr) => {{
        let deadline = std::time::Instant::now() + $crate::DEADLINE;
        loop {
            if let Some(value) = $crate::Awaited::ready($condition) {
                break value;
            }
            assert!(std::time::Instant::now() < deadline, "never came true: {}", stringify!($condition));
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }};
}

pub trait Awaited {
    type Value;

    fn ready(self) -> Option<Self::Value>;
}

impl Awaited for bool {
    type Value = ();

    fn ready(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Awaited for Option<T> {
    type Value = T;

    fn ready(self) -> Self {
        self
    }
}

/// Runs each `async fn name(engine: Engine)` as one test on SQLite and one on PostgreSQL.
#[macro_export]
macro_rules! on_both_databases {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$scenario($crate::Engine::Sqlite).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$scenario($crate::Engine::Postgres).await;
            }
        }
    )+};
}
