//! The targets that any running replica has. During a deploy the configs differ, and a bust must
//! reach a target whichever replica accepts it.

use model::{Layer, SiteName};

use crate::{
    Control, Result,
    database::{Connection, parsed},
    ledger::Tx,
};

#[derive(Clone)]
pub(crate) struct Known {
    pub site: SiteName,
    pub name: String,
    pub layer: Layer,
}

pub(crate) async fn declare(tx: &mut Tx, control: &Control) -> Result<()> {
    let id = &control.folder.replica_id;
    sqlx::query("DELETE FROM replica_targets WHERE replica = $1").bind(id).execute(tx.sql()).await?;
    for route in &control.courier.routes {
        let insert =
            sqlx::query("INSERT INTO replica_targets (replica, site, target, layer) VALUES ($1, $2, $3, $4)");
        insert
            .bind(id)
            .bind(route.site.as_str())
            .bind(&route.target.name)
            .bind(route.target.layer.as_str())
            .execute(tx.sql())
            .await?;
    }
    fail_stranded(tx).await
}

pub(crate) async fn read(connection: &mut Connection) -> Result<Vec<Known>> {
    let rows: Vec<(String, String, String)> = sqlx::query_as(
        "SELECT t.site, t.target, MIN(t.layer) FROM replica_targets t JOIN replicas r ON r.id = t.replica
         WHERE r.left_at IS NULL GROUP BY t.site, t.target",
    )
    .fetch_all(connection)
    .await?;
    rows.into_iter()
        .map(|(site, name, layer)| Ok(Known { site: parsed(&site)?, name, layer: parsed(&layer)? }))
        .collect()
}

/// Nobody can send to a target that was renamed or removed, so an operator must decide.
pub(crate) async fn fail_stranded(tx: &mut Tx) -> Result<()> {
    sqlx::query(
        "UPDATE deliveries SET refused = 1, next_try_at = NULL, last_error = 'no running replica has this target in its config'
         WHERE next_try_at IS NOT NULL AND NOT EXISTS (SELECT 1 FROM replica_targets t JOIN replicas r ON r.id = t.replica
             WHERE r.left_at IS NULL AND t.site = deliveries.site AND t.target = deliveries.target)",
    )
    .execute(tx.sql())
    .await?;
    Ok(())
}
