//! Takes up the ledger at its head: at boot, and whenever a replica can no longer go on from its cursor.

use std::{collections::HashSet, sync::Arc};

use control::{deliveries::known, left_work, refolding, roster, withdrawals};
use isr::Block;
use ledger::{
    Bust, Cursor, Error, Result, Standing, StartError, Tx, read_strictly,
    secret::{digest, random_id},
};
use model::{BustKind, Code, Seq};
use names::Selection;

use crate::member::Member;

const ON_ROSTER: &str = "on-roster.json";

/// The mark names the database, so that it says nothing about another.
fn roster_mark(member: &Member) -> String {
    digest(&[&member.ledger.database().url().to_string()])
}

pub(crate) async fn mark_on_roster(member: &Member, is_on: bool) -> Result<()> {
    member.folder.files().write(ON_ROSTER, &is_on.then(|| roster_mark(member))).await.map_err(Error::Disk)
}

/// If so, no withdrawal since its copy was written can have been confirmed.
pub(crate) fn never_left_roster(member: &Member) -> Result<bool, StartError> {
    Ok(member.folder.files().read::<Option<String>>(ON_ROSTER)?.flatten() == Some(roster_mark(member)))
}

pub(crate) struct Joined {
    pub ledger_id: String,
    pub boot: Seq,
    pub head: Cursor,
    pub blocks: Vec<Block>,
}

/// `last` is where the replica stood before, and `was_serving` whether it has served pages since it started.
pub(crate) async fn join(member: &Arc<Member>, last: Option<Cursor>, was_serving: bool) -> Result<Joined> {
    let owner = member.clone();
    let must_refold = refolding::is_needed(member.ledger.database()).await?;
    let job = member.ledger.write(move |tx| {
        Box::pin(async move {
            let standing = match &last {
                Some(cursor) => tx.standing(cursor).await?,
                None => Standing::Holds,
            };
            require_withdrawals_understood(tx).await?;
            let boot = roster::enter(tx, &owner.folder.replica_id, &owner.name, owner.role).await?;
            if must_refold {
                refolding::refold(tx).await?;
            }
            left_work::adopt(tx).await?;
            known::declare(tx, &owner.folder.replica_id, &owner.sites).await?;
            owner.recorder.know_targets(known::read(tx.sql()).await?);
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

pub(crate) async fn leave(member: &Member) -> Result<()> {
    // First, since a replica that has left must never start from its own copy.
    mark_on_roster(member, false).await?;
    let (id, boot) = (member.folder.replica_id.clone(), member.following.boot());
    let left = member
        .ledger
        .write(move |tx| Box::pin(async move { roster::leave_cleanly(tx, &id, boot).await }))
        .await;
    if matches!(&left, Err(Error::Refused(problem)) if problem.code == Code::Unavailable) {
        mark_on_roster(member, true).await?;
    }
    left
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

/// The ledger has lost its latest events. Their purges are made good by a flush, and their
/// withdrawals are recorded anew, so that they hold everywhere until an operator restores them.
async fn recover_from_restore(tx: &mut Tx, member: &Member) -> Result<()> {
    let recorded = withdrawals::all_tombstones(tx.sql()).await?;
    let recorded: HashSet<_> = recorded
        .iter()
        .flat_map(|block| block.urls.iter().chain(&block.copies).map(|url| (&block.site, url.as_str())))
        .collect();
    for Block { site, status, mut urls, tags, copies, .. } in member.gateway.tombstones() {
        urls.extend(copies);
        urls.retain(|url| !recorded.contains(&(&site, url.as_str())));
        if !urls.is_empty() {
            let reason = "A replica held this withdrawal, and the restored ledger did not. Restore it if it is not wanted.";
            let purge =
                Bust::purge(&site, Selection { urls, tags, ..Selection::default() }, reason.to_owned());
            member
                .recorder
                .record(
                    tx,
                    &actor(member),
                    Bust { kind: BustKind::Withdrawal, status: Some(status), ..purge },
                )
                .await?;
        }
    }
    flush_sites(
        tx,
        member,
        false,
        "The ledger no longer holds the last event that this replica applied, as after a restored backup.",
    )
    .await
}

async fn flush_sites(tx: &mut Tx, member: &Member, only_itself: bool, reason: &str) -> Result<()> {
    tracing::warn!("{reason}");
    for site in member.gateway.sites() {
        let flush = Bust::purge(&site.name, Selection::whole_site(), reason.to_owned());
        let own_flush = only_itself.then(|| member.folder.replica_id.clone());
        member.recorder.record(tx, &actor(member), Bust { own_flush, ..flush }).await?;
    }
    Ok(())
}

fn actor(member: &Member) -> String {
    format!("replica:{}", member.name)
}
