//! The targets that any running replica has. During a deploy the configs differ, and a bust must
//! reach a target whichever replica accepts it.

use std::collections::HashMap;

use ledger::{
    Result, Tx,
    database::{Connection, parsed},
};
use model::{Layer, Seq, SiteName};

use crate::{
    receipts::store::{self, Tracked},
    sites::Sites,
};

#[derive(Clone)]
pub struct Known {
    pub site: SiteName,
    pub name: String,
    pub layer: Layer,
}

pub async fn declare(tx: &mut Tx, id: &str, sites: &Sites) -> Result<()> {
    sqlx::query("DELETE FROM replica_targets WHERE replica = $1").bind(id).execute(tx.sql()).await?;
    for (site, target) in sites.targets() {
        let insert =
            sqlx::query("INSERT INTO replica_targets (replica, site, target, layer) VALUES ($1, $2, $3, $4)");
        insert
            .bind(id)
            .bind(site.as_str())
            .bind(&target.name)
            .bind(target.layer.as_str())
            .execute(tx.sql())
            .await?;
    }
    fail_stranded(tx).await
}

#[derive(sqlx::FromRow)]
struct TargetRow {
    site: String,
    target: String,
    layer: String,
}

pub async fn read(connection: &mut Connection) -> Result<Vec<Known>> {
    let rows: Vec<TargetRow> = sqlx::query_as(
        "SELECT t.site, t.target, MIN(t.layer) AS layer FROM replica_targets t JOIN replicas r ON r.id = t.replica
         WHERE r.left_at IS NULL GROUP BY t.site, t.target",
    )
    .fetch_all(connection)
    .await?;
    rows.into_iter()
        .map(|TargetRow { site, target: name, layer }| {
            Ok(Known { site: parsed(&site)?, name, layer: parsed(&layer)? })
        })
        .collect()
}

/// For a replica that has yet to declare its own.
pub(crate) async fn with_own(connection: &mut Connection, sites: &Sites) -> Result<Vec<Known>> {
    let mut known = read(connection).await?;
    for (site, target) in sites.targets() {
        if !known.iter().any(|known| known.site == *site && known.name == target.name) {
            known.push(Known { site: site.clone(), name: target.name.clone(), layer: target.layer });
        }
    }
    Ok(known)
}

/// Nobody can send to a target that was renamed or removed, so an operator must decide.
pub async fn fail_stranded(tx: &mut Tx) -> Result<()> {
    let stranded: Vec<(i64, String)> = sqlx::query_as(
        "SELECT bust, target FROM deliveries d WHERE next_try_at IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM replica_targets t JOIN replicas r ON r.id = t.replica
               WHERE r.left_at IS NULL AND t.site = d.site AND t.target = d.target)",
    )
    .fetch_all(tx.sql())
    .await?;
    let mut targets = HashMap::<Seq, Vec<String>>::new();
    stranded.into_iter().for_each(|(bust, target)| targets.entry(Seq(bust)).or_default().push(target));
    let busts = store::load_each(tx.sql(), &Vec::from_iter(targets.keys().copied())).await?;
    let fail = |bust: &Tracked| {
        let deliveries = targets[&bust.seq].iter().filter_map(|target| bust.delivery(target));
        Vec::from_iter(
            deliveries.map(|delivery| delivery.refused("no running replica has this target in its config")),
        )
    };
    store::advance(tx, busts, fail).await.map(drop)
}
