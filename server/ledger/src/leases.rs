//! Lets one replica at a time do a piece of work.
//!
//! A lease that ran out still belongs to its holder until another takes it. So a holder checks it in the
//! transaction that records the work, and no clock decides whether that counts.

use std::time::Duration;

use crate::{Result, Tx, database::millis, secret::random_id};

/// One claim to a name. Two claims differ even on one replica.
#[derive(Clone)]
pub struct Lease {
    name: String,
    replica: String,
    token: String,
    span: Duration,
}

impl Lease {
    /// It is not taken yet. Each taking or renewal lasts for `span`.
    pub fn new(name: String, replica: &str, span: Duration) -> Self {
        Self { name, replica: replica.to_owned(), token: random_id(), span }
    }

    /// False if another holds it.
    pub async fn take(&self, tx: &mut Tx) -> Result<bool> {
        let take = sqlx::query(
            "INSERT INTO leases (name, replica, token, held_until) VALUES ($1, $2, $3, $4)
             ON CONFLICT (name) DO UPDATE SET replica = $2, token = $3, held_until = $4
             WHERE leases.token = $3 OR leases.held_until <= $5",
        );
        let take = take.bind(&self.name).bind(&self.replica).bind(&self.token);
        Ok(take.bind(millis(tx.now + self.span)).bind(tx.millis()).execute(tx.sql()).await?.rows_affected()
            == 1)
    }

    /// False if it was revoked or taken over.
    pub async fn renew(&self, tx: &mut Tx) -> Result<bool> {
        let renew = sqlx::query("UPDATE leases SET held_until = $1 WHERE name = $2 AND token = $3");
        let renew = renew.bind(millis(tx.now + self.span)).bind(&self.name).bind(&self.token);
        Ok(renew.execute(tx.sql()).await?.rows_affected() == 1)
    }

    /// Nobody can take it for `pause`, even if this replica restarts. False if it was not held.
    pub async fn release(&self, tx: &mut Tx, pause: Duration) -> Result<bool> {
        let release = if pause.is_zero() {
            sqlx::query("DELETE FROM leases WHERE name = $1 AND token = $2")
        } else {
            sqlx::query(
                "UPDATE leases SET replica = '', token = '', held_until = $1 WHERE name = $2 AND token = $3",
            )
            .bind(millis(tx.now + pause))
        };
        let release = release.bind(&self.name).bind(&self.token);
        Ok(release.execute(tx.sql()).await?.rows_affected() == 1)
    }
}

pub(crate) async fn revoke(tx: &mut Tx, name: &str) -> Result<()> {
    Ok(sqlx::query("DELETE FROM leases WHERE name = $1").bind(name).execute(tx.sql()).await.map(drop)?)
}

/// For a replica that has stopped.
pub async fn revoke_all(tx: &mut Tx, replica: &str) -> Result<()> {
    Ok(sqlx::query("DELETE FROM leases WHERE replica = $1")
        .bind(replica)
        .execute(tx.sql())
        .await
        .map(drop)?)
}
