//! Takes up the ledger at its head: at boot, and whenever a replica can no longer go on from its cursor.

use std::{collections::HashSet, sync::Arc};

use isr::{Block, Selection};
use model::{BustKind, Seq};

use crate::{
    Control, Error, Result, StartError,
    busts::{self, withdrawals},
    deliveries::known,
    ledger::{Bust, Cursor, Event, SYSTEM, Standing, Tx, read_strictly},
    refolding,
    secret::{digest, random_id},
};

const ON_ROSTER: &str = "on-roster.json";

/// The mark names the database, so that it says nothing about another.
fn roster_mark(control: &Control) -> String {
    digest(&[&control.database.url().to_string()])
}

pub(super) async fn mark_on_roster(control: &Control, is_on: bool) -> Result<()> {
    control.folder.files().write(ON_ROSTER, &is_on.then(|| roster_mark(control))).await.map_err(Error::Disk)
}

/// If so, no withdrawal since its copy was written can have been confirmed.
pub(super) fn never_left_roster(control: &Control) -> Result<bool, StartError> {
    Ok(control.folder.files().read::<Option<String>>(ON_ROSTER)?.flatten() == Some(roster_mark(control)))
}

pub(super) struct Joined {
    pub ledger_id: String,
    pub boot: Seq,
    pub head: Cursor,
    pub blocks: Vec<Block>,
}

/// `last` is where the replica stood before, and `was_serving` whether it has served pages since it started.
pub(super) async fn join(control: &Arc<Control>, last: Option<Cursor>, was_serving: bool) -> Result<Joined> {
    let owner = control.clone();
    let must_refold = refolding::is_needed(&control.database).await?;
    let job = control.ledger.write(move |tx| {
        Box::pin(async move {
            let standing = match &last {
                Some(cursor) => tx.standing(cursor).await?,
                None => Standing::Holds,
            };
            require_withdrawals_understood(tx).await?;
            let boot = enter_roster(tx, &owner).await?;
            if must_refold {
                refolding::refold(tx).await?;
            }
            known::declare(tx, &owner).await?;
            let targets = known::read(tx.sql()).await?;
            *owner.courier.known.lock() = targets;
            match standing {
                Standing::Diverged => recover_from_restore(tx, &owner).await?,
                Standing::Pruned if was_serving => {
                    flush_sites(
                        tx,
                        &owner,
                        true,
                        "The replica fell behind the ledger's oldest event, and emptied itself.",
                    )
                    .await?;
                }
                Standing::Pruned | Standing::Holds => {}
            }
            let ledger_id = sqlx::query_scalar("UPDATE ledger_head SET id = COALESCE(id, $1) RETURNING id")
                .bind(random_id())
                .fetch_one(tx.sql())
                .await?;
            Ok(Joined {
                ledger_id,
                boot,
                head: tx.head.clone(),
                blocks: withdrawals::all_tombstones(tx.sql()).await?,
            })
        })
    });
    job.await
}

/// Joining passes over every earlier event. An empty store honours any purge, but not any withdrawal.
async fn require_withdrawals_understood(tx: &mut Tx) -> Result<()> {
    let in_force = sqlx::query_as(
        "SELECT e.seq, e.body FROM withdrawals w JOIN events e ON e.seq = w.bust WHERE w.restored_by IS NULL",
    );
    let in_force: Vec<(i64, String)> = in_force.fetch_all(tx.sql()).await?;
    in_force.iter().try_for_each(|(seq, body)| {
        read_strictly(body).map(drop).map_err(|cause| {
            Error::Unreadable(format!("the withdrawal in event {seq} needs a later version ({cause})"))
        })
    })
}

/// A replica that is still on the roster keeps its cursor: it acknowledges once it has emptied itself.
async fn enter_roster(tx: &mut Tx, control: &Control) -> Result<Seq> {
    let (id, name, version) =
        (&control.folder.replica_id, &control.settings.replica, env!("CARGO_PKG_VERSION"));
    super::end_boot(tx, id).await?;
    let joined =
        Event::ReplicaJoined { replica: id.clone(), name: name.clone(), version: version.to_owned() };
    let (boot, now) = (tx.append(SYSTEM, &joined).await?, tx.millis());
    sqlx::query(
        "INSERT INTO replicas (id, name, role, version, boot, applied, heard_at, config, pages, bytes)
         VALUES ($1, $2, $3, $4, $5, $5, $6, '', 0, 0)
         ON CONFLICT (id) DO UPDATE SET name = $2, role = $3, version = $4, boot = $5, heard_at = $6, left_at = NULL,
             applied = CASE WHEN replicas.left_at IS NULL THEN replicas.applied ELSE $5 END",
    )
    .bind(id)
    .bind(name)
    .bind(control.settings.role.as_str())
    .bind(version)
    .bind(boot.0)
    .bind(now)
    .execute(tx.sql())
    .await?;
    sqlx::query("INSERT INTO boots (seq, replica, started_at) VALUES ($1, $2, $3)")
        .bind(boot.0)
        .bind(id)
        .bind(now)
        .execute(tx.sql())
        .await?;
    Ok(boot)
}

/// The ledger has lost its latest events. Their purges are made good by a flush, and their
/// withdrawals are recorded anew, so that they hold everywhere until an operator restores them.
async fn recover_from_restore(tx: &mut Tx, control: &Control) -> Result<()> {
    let recorded = withdrawals::all_tombstones(tx.sql()).await?;
    let recorded: HashSet<_> =
        recorded.iter().flat_map(|block| block.urls.iter().map(|url| (&block.site, url.as_str()))).collect();
    for Block { site, status, mut urls, tags, .. } in control.gateway.tombstones() {
        urls.retain(|url| !recorded.contains(&(&site, url.as_str())));
        if !urls.is_empty() {
            let reason = "A replica held this withdrawal, and the restored ledger did not. Restore it if it is not wanted.";
            let purge =
                Bust::purge(&site, Selection { urls, tags, ..Selection::default() }, reason.to_owned());
            busts::record(
                control,
                tx,
                &actor(control),
                Bust { kind: BustKind::Withdrawal, status: Some(status), ..purge },
            )
            .await?;
        }
    }
    flush_sites(
        tx,
        control,
        false,
        "The ledger no longer holds the last event that this replica applied, as after a restored backup.",
    )
    .await
}

async fn flush_sites(tx: &mut Tx, control: &Control, only_itself: bool, reason: &str) -> Result<()> {
    tracing::warn!("{reason}");
    for site in control.gateway.sites() {
        let flush = Bust::purge(&site.name, Selection::whole_site(), reason.to_owned());
        let own_flush = only_itself.then(|| control.folder.replica_id.clone());
        busts::record(control, tx, &actor(control), Bust { own_flush, ..flush }).await?;
    }
    Ok(())
}

fn actor(control: &Control) -> String {
    format!("replica:{}", control.settings.replica)
}
