use ledger::{
    Event, Result, Tx,
    database::{Connection, parsed, time},
};
use model::{Code, Operator, Role};

use super::account_name;

const AN_OPERATOR: &str = "an operator";

pub(crate) async fn add(
    tx: &mut Tx,
    actor: &str,
    name: &str,
    role: Role,
    password_hash: Option<String>,
) -> Result<()> {
    let name = account_name(AN_OPERATOR, name)?;
    let added = sqlx::query(
        "INSERT INTO operators (name, role, password_hash, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
    )
    .bind(&name)
    .bind(role.as_str())
    .bind(password_hash)
    .bind(tx.millis())
    .execute(tx.sql())
    .await?;
    if added.rows_affected() == 0 {
        return Err(Code::Conflict
            .because(format!("There is already an operator {name}."), "Pick another name.")
            .into());
    }
    tx.append(actor, &Event::OperatorAdded { name, role }).await.map(drop)
}

pub(crate) async fn set_role(tx: &mut Tx, actor: &str, name: &str, role: Role) -> Result<()> {
    let name = existing(tx.sql(), name).await?;
    if role != Role::Admin {
        keep_an_admin(tx.sql(), &name).await?;
    }
    sqlx::query("UPDATE operators SET role = $1 WHERE name = $2")
        .bind(role.as_str())
        .bind(&name)
        .execute(tx.sql())
        .await?;
    tx.append(actor, &Event::RoleSet { name, role }).await.map(drop)
}

/// Also ends the operator's sessions: whoever knew the old password may hold one.
pub(crate) async fn set_password(
    tx: &mut Tx,
    actor: &str,
    name: &str,
    password_hash: Option<String>,
) -> Result<()> {
    let name = existing(tx.sql(), name).await?;
    sqlx::query("UPDATE operators SET password_hash = $1 WHERE name = $2")
        .bind(password_hash)
        .bind(&name)
        .execute(tx.sql())
        .await?;
    sqlx::query("DELETE FROM passes WHERE operator = $1").bind(&name).execute(tx.sql()).await?;
    tx.append(actor, &Event::PasswordSet { name }).await.map(drop)
}

pub(crate) async fn remove(tx: &mut Tx, actor: &str, name: &str) -> Result<()> {
    let name = existing(tx.sql(), name).await?;
    keep_an_admin(tx.sql(), &name).await?;
    sqlx::query("DELETE FROM operators WHERE name = $1").bind(&name).execute(tx.sql()).await?;
    tx.append(actor, &Event::OperatorRemoved { name }).await.map(drop)
}

/// The operator's name as it is stored.
pub(super) async fn existing(connection: &mut Connection, name: &str) -> Result<String> {
    let name = account_name(AN_OPERATOR, name)?;
    let found = sqlx::query_scalar("SELECT name FROM operators WHERE name = $1")
        .bind(&name)
        .fetch_optional(connection)
        .await?;
    Ok(found
        .ok_or_else(|| Code::NotFound.because(format!("There is no operator {name}."), "Check the name."))?)
}

async fn keep_an_admin(connection: &mut Connection, losing: &str) -> Result<()> {
    let admins: Vec<String> =
        sqlx::query_scalar("SELECT name FROM operators WHERE role = 'admin'").fetch_all(connection).await?;
    if admins == [losing] {
        return Err(Code::Conflict
            .because(format!("{losing} is the only admin."), "Make another admin first.")
            .into());
    }
    Ok(())
}

#[derive(sqlx::FromRow)]
struct OperatorRow {
    name: String,
    role: String,
    password_hash: Option<String>,
    created_at: i64,
}

pub(super) async fn list(connection: &mut Connection) -> Result<Vec<Operator>> {
    let rows: Vec<OperatorRow> = sqlx::query_as(
        "SELECT name, role, password_hash, created_at FROM operators ORDER BY created_at, name",
    )
    .fetch_all(connection)
    .await?;
    let operator = |OperatorRow { name, role, password_hash, created_at }| {
        Ok(Operator {
            name,
            role: parsed(&role)?,
            has_password: password_hash.is_some(),
            created_at: time(created_at),
        })
    };
    rows.into_iter().map(operator).collect()
}
