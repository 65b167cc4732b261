//! Finds receipts.

use std::time::Duration;

use chrono::Utc;
use model::{BustsQuery, Caller, Code, Listing, Receipt, ReceiptState, Seq, SiteName, bad_cursor, page_size};

use super::{PATIENCE, report, seq_of};
use crate::{
    Control, Result,
    database::{Connection, Sql, millis},
    input,
};

/// How often a waiting command looks for acknowledgements from other processes.
const POLL: Duration = Duration::from_millis(50);

/// Which receipts a list holds, beyond what its query says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    All,
    Unsettled,
    WithdrawalsInForce,
}

impl Control {
    pub async fn receipt(&self, caller: &Caller, id: &str) -> Result<Receipt> {
        let found = match seq_of(id) {
            Some(seq) => self.read_receipt(seq).await?,
            None => None,
        };
        found
            .filter(|receipt| receipt.id == id && caller.reaches(&receipt.site))
            .ok_or_else(|| super::no_receipt(id).into())
    }

    /// Newest first.
    pub async fn receipts(&self, caller: &Caller, query: &BustsQuery) -> Result<Listing<Receipt>> {
        let site = self.site_filter(caller, query.site.as_ref())?;
        let read =
            async { list(&mut *self.database.snapshot().await?, site.as_ref(), query, Scope::All).await };
        self.database.watched(read).await
    }

    pub(crate) async fn read_receipt(&self, seq: Seq) -> Result<Option<Receipt>> {
        let read = async { report::receipts(&mut *self.database.snapshot().await?, &[seq]).await };
        Ok(self.database.watched(read).await?.pop())
    }

    pub(crate) async fn receipt_when_confirmed(&self, seq: Seq) -> Result<Receipt> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        self.courier.nudge();
        let (mut progress, mut own) = (self.progress.subscribe(), self.following.acknowledged.subscribe());
        // Nothing is confirmed before this replica acknowledges, and that is known without a query.
        let _ = tokio::time::timeout_at(deadline, own.wait_for(|acknowledged| *acknowledged >= seq)).await;
        loop {
            progress.mark_unchanged();
            let receipt = self.read_receipt(seq).await.ok().flatten().ok_or_else(|| {
                Code::OutcomeUnknown.because(
                    format!("The command was recorded as event {seq}, but its receipt cannot be read now."),
                    "Repeat it with the same Idempotency-Key to get the receipt.",
                )
            })?;
            if receipt.confirmed_at.is_some() || tokio::time::Instant::now() >= deadline {
                return Ok(receipt);
            }
            let _ = tokio::time::timeout(POLL, progress.changed()).await;
        }
    }
}

pub(crate) async fn list(
    connection: &mut Connection,
    site: Option<&SiteName>,
    query: &BustsQuery,
    scope: Scope,
) -> Result<Listing<Receipt>> {
    let limit = page_size(query.limit)?;
    let before = query.cursor.as_deref().map(|cursor| cursor.parse::<i64>().map_err(|_| bad_cursor(cursor)));
    let tag = query.tag.as_deref().map(input::tag).transpose()?;
    let actor = query.actor.as_deref().map(|actor| input::line("actor", actor, 255)).transpose()?;

    // Each list walks the narrowest index that it has, already in order.
    let mut sql = Sql::new("SELECT b.seq FROM ");
    let order = match (&tag, scope) {
        (Some(tag), _) => {
            sql.push("bust_tags t JOIN busts b ON b.seq = t.bust WHERE t.tag = ").bind(tag.as_str());
            "t.bust"
        }
        (None, Scope::WithdrawalsInForce) => {
            sql.push("withdrawals w JOIN busts b ON b.seq = w.bust WHERE w.restored_by IS NULL");
            "w.bust"
        }
        (None, _) => {
            sql.push("busts b WHERE 1 = 1");
            "b.seq"
        }
    };
    let now = millis(Utc::now());
    match query.state {
        Some(ReceiptState::Confirmed) => sql.push(" AND b.confirmed_at IS NOT NULL AND b.verdict IS NULL"),
        Some(verdict @ (ReceiptState::Verified | ReceiptState::StillServed)) => {
            sql.push(" AND b.verdict = ").bind(verdict.as_str())
        }
        Some(ReceiptState::Pending) => sql.push(" AND b.confirmed_at IS NULL AND b.late_at > ").bind(now),
        Some(ReceiptState::Partial) => sql.push(" AND b.confirmed_at IS NULL AND b.late_at <= ").bind(now),
        None if scope == Scope::Unsettled => sql.push(" AND b.confirmed_at IS NULL"),
        None => &mut sql,
    };
    sql.filter(" AND b.site = ", site.map(SiteName::as_str))
        .filter(" AND b.actor = ", actor)
        .filter(" AND b.at >= ", query.since.map(millis))
        .filter(" AND b.at <= ", query.until.map(millis))
        .filter(" AND b.kind = ", query.kind.map(|kind| kind.as_str()));
    sql.push(" AND ").push(order).push(" < ").bind(before.transpose()?.unwrap_or(i64::MAX));
    sql.push(" ORDER BY ").push(order).push(" DESC LIMIT ").bind(limit as i64 + 1);

    let seqs = sql.rows::<(i64,)>(connection).await?.into_iter().map(|(seq,)| Seq(seq));
    let Listing { items, next } = Listing::window(seqs, limit, Seq::to_string);
    Ok(Listing { items: report::receipts(connection, &items).await?, next })
}
