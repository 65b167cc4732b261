//! Writes any number of rows with one statement whose text never changes: they travel as one JSON value.

use serde::Serialize;
use sqlx::AssertSqlSafe;

use crate::{Result, database::Connection};

/// What becomes of a row whose key is taken.
pub enum OnConflict {
    Fail,
    Ignore,
    /// These are the key's columns. All the others are replaced.
    Replace(&'static [&'static str]),
}

/// A row's fields are named as the table's columns.
pub async fn insert(
    connection: &mut Connection,
    table: &'static str,
    rows: &[impl Serialize],
    on_conflict: OnConflict,
) -> Result<()> {
    let Some(serde_json::Value::Object(first)) = rows.first().map(serde_json::to_value).transpose()? else {
        return Ok(());
    };
    let list = |each: &dyn Fn(&String) -> Option<String>| {
        first.keys().filter_map(each).collect::<Vec<_>>().join(", ")
    };
    let columns = list(&|name| Some(name.clone()));
    let source = if connection.backend_name() == "SQLite" {
        format!("{} FROM json_each($1)", list(&|name| Some(format!("value ->> '{name}'"))))
    } else {
        format!("{columns} FROM json_populate_recordset(CAST(NULL AS {table}), CAST($1 AS JSON))")
    };
    let on_conflict = match on_conflict {
        OnConflict::Fail => String::new(),
        OnConflict::Ignore => "ON CONFLICT DO NOTHING".to_owned(),
        OnConflict::Replace(key) => {
            let replaced =
                list(&|name| (!key.contains(&name.as_str())).then(|| format!("{name} = excluded.{name}")));
            format!("ON CONFLICT ({}) DO UPDATE SET {replaced}", key.join(", "))
        }
    };
    // Without a `WHERE`, SQLite would read an `ON CONFLICT` as part of a join.
    let statement = format!("INSERT INTO {table} ({columns}) SELECT {source} WHERE TRUE {on_conflict}");
    sqlx::query(AssertSqlSafe(statement)).bind(serde_json::to_string(rows)?).execute(connection).await?;
    Ok(())
}
