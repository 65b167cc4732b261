//! SQLite's rows as JSON. It stores booleans, times and JSON as numbers and text, so only a column's
//! declared type tells them apart.

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{NaiveDateTime, SecondsFormat};
use futures_util::TryStreamExt;
use serde_json::{json, value::RawValue};
use sqlx::{AssertSqlSafe, Row, SqliteConnection, TypeInfo, ValueRef, sqlite::SqliteRow};

use super::rows::{Rows, failure};

/// Call it in a transaction that is rolled back, which drops the view again.
pub(super) async fn read(
    connection: &mut SqliteConnection,
    query: &str,
    rows: &mut Rows,
) -> sqlx::Result<()> {
    let view = format!("CREATE TEMP VIEW purgeboard_rows AS SELECT * FROM {query}");
    sqlx::query(AssertSqlSafe(view)).persistent(false).execute(&mut *connection).await?;
    let columns: Vec<(String, String)> =
        sqlx::query_as("SELECT name, UPPER(type) FROM pragma_table_info('purgeboard_rows')")
            .fetch_all(&mut *connection)
            .await?;
    // An expression has no declared type, so it can name one: `json_array(a, b) AS "pair:json"`.
    let typed = |(name, declared): &(String, String)| match name.rsplit_once(':') {
        Some((name, kind @ ("json" | "boolean" | "datetime"))) => (json!(name), kind.to_uppercase()),
        _ => (json!(name), declared.clone()),
    };
    let columns: Vec<_> = columns.iter().map(typed).collect();

    let mut stream = sqlx::query("SELECT * FROM purgeboard_rows").persistent(false).fetch(connection);
    while let Some(row) = stream.try_next().await? {
        let field = |(index, (name, declared)): (usize, &(_, String))| {
            Ok(format!("{name}:{}", value(&row, index, declared)?))
        };
        rows.push(format!(
            "{{{}}}",
            columns.iter().enumerate().map(field).collect::<sqlx::Result<Vec<_>>>()?.join(",")
        ))?;
    }
    Ok(())
}

fn value(row: &SqliteRow, index: usize, declared: &str) -> sqlx::Result<String> {
    let raw = row.try_get_raw(index)?;
    let value = match raw.type_info().name() {
        _ if raw.is_null() => json!(null),
        "INTEGER" if declared.starts_with("BOOL") => json!(row.try_get_unchecked::<i64, _>(index)? != 0),
        "INTEGER" => json!(row.try_get_unchecked::<i64, _>(index)?),
        "REAL" => json!(row.try_get_unchecked::<f64, _>(index)?),
        "BLOB" => json!(BASE64_STANDARD.encode(row.try_get_unchecked::<&[u8], _>(index)?)),
        _ => {
            let text: &str = row.try_get_unchecked(index)?;
            if declared.starts_with("JSON") {
                return serde_json::from_str::<&RawValue>(text)
                    .map(ToString::to_string)
                    .map_err(|error| failure(format!("a JSON column holds something else: {error}")));
            }
            // `CURRENT_TIMESTAMP` writes UTC, and does not say so.
            let time = declared
                .contains("TIME")
                .then(|| NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok())
                .flatten();
            time.map_or_else(
                || json!(text),
                |time| json!(time.and_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            )
        }
    };
    Ok(value.to_string())
}
