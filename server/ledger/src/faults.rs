//! Tells a database that is away, full or too slow from a query that is wrong.

use sqlx::Error;

pub(crate) const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3);

pub fn describe(error: &Error) -> String {
    match error {
        Error::PoolTimedOut => format!("no connection within {} s", CONNECT_TIMEOUT.as_secs()),
        other => other.to_string(),
    }
}

/// Whether the same query may succeed once the database is well again.
pub fn is_outage(error: &Error) -> bool {
    match error {
        Error::Database(cause) => cause.code().is_some_and(|code| is_outage_code(&code)),
        Error::Io(_)
        | Error::Tls(_)
        | Error::Protocol(_)
        | Error::PoolTimedOut
        | Error::PoolClosed
        | Error::WorkerCrashed => true,
        _ => false,
    }
}

/// PostgreSQL's codes have five characters. SQLite's are shorter numbers, with their kind in the low byte.
fn is_outage_code(code: &str) -> bool {
    if code.len() == 5 {
        // Connection, sign-in, no such database, resources, timeout or shutdown, the server's own system.
        const CLASSES: [&str; 6] = ["08", "28", "3D", "53", "57", "58"];
        // A standby after a failover, idle too long, closed to connections, a lock's timeout.
        const CODES: [&str; 4] = ["25006", "25P03", "55000", "55P03"];
        CLASSES.iter().any(|class| code.starts_with(class)) || CODES.contains(&code)
    } else {
        // Busy, locked, out of memory, read-only, I/O, damaged, full, cannot open, locking, not a database.
        code.parse::<u16>().is_ok_and(|code| matches!(code & 0xff, 5..=8 | 10 | 11 | 13..=15 | 26))
    }
}

/// Nothing came back at all.
pub(crate) fn is_silence(error: &Error) -> bool {
    matches!(error, Error::PoolTimedOut)
        || matches!(error, Error::Io(cause) if cause.kind() == std::io::ErrorKind::TimedOut)
}

/// Whether a commit that failed this way may yet have happened.
pub fn leaves_commit_in_doubt(error: &Error) -> bool {
    match error {
        // SQLite's "full" and "write failed" leave no commit record.
        Error::Database(cause) => {
            cause.code().is_none_or(|code| is_outage_code(&code) && !matches!(&*code, "13" | "778"))
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::is_outage_code;

    #[test]
    fn only_a_database_that_is_away_full_or_slow_is_in_an_outage() {
        for code in ["08006", "53100", "53300", "57014", "57P01", "25006", "5", "517", "13", "778"] {
            assert!(is_outage_code(code), "{code}");
        }
        // No such table, syntax, a duplicate key and a bad value, on each database.
        for code in ["42P01", "42601", "23505", "22021", "1", "1555", "2067", "20"] {
            assert!(!is_outage_code(code), "{code}");
        }
    }
}
