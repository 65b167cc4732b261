//! Finds receipts.

use chrono::{TimeDelta, Utc};
use ledger::{
    Result,
    database::{Connection, Database, Sql, millis},
};
use model::{
    BustKind, Busts, BustsQuery, BustsWindow, Caller, Listing, Receipt, ReceiptState, Seq, SiteName, Time,
    Trail, TrailsQuery, bad_cursor, page_size,
};

use super::{
    ids::{no_receipt, seq_of},
    report,
};
use crate::{
    findings::trails,
    index_names::{path_name, tag_name},
    input,
    sites::Sites,
};

/// How far the replicas' clocks may differ before a filter by time misses a bust.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(5);
const NEWER_COUNTED: usize = 100;
/// A tag or URL that more busts have named is too common to narrow a list.
const COMMON: i64 = 500;

/// Which receipts a list holds, beyond what its query says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    All,
    Unsettled,
    WithdrawalsInForce,
}

#[derive(Clone)]
pub struct ReceiptReader {
    pub database: Database,
    pub sites: Sites,
}

impl ReceiptReader {
    /// All the URLs that a withdrawal's trace came upon. Its receipt has the first of each kind.
    pub async fn trails(&self, caller: &Caller, id: &str, query: &TrailsQuery) -> Result<Listing<Trail>> {
        let read = async {
            let mut read = self.database.snapshot().await?;
            let (withdrawal, _) = super::ids::find(&mut read, caller, id).await?;
            trails::page(&mut read, withdrawal, query).await
        };
        self.database.watched(read).await
    }

    pub async fn find(&self, caller: &Caller, id: &str) -> Result<Receipt> {
        let found = match seq_of(id) {
            Some(seq) => self.read_receipt(seq).await?,
            None => None,
        };
        found
            .filter(|receipt| receipt.id == id && caller.reaches(&receipt.site))
            .ok_or_else(|| no_receipt(id).into())
    }

    /// Newest first.
    pub async fn list(&self, caller: &Caller, query: &BustsQuery) -> Result<Listing<Receipt>> {
        let site = self.sites.filter(caller, query.site.as_ref())?;
        let read = async {
            let mut read = self.database.snapshot().await?;
            let Listing { items, next } = find(&mut read, site.as_ref(), query, Scope::All, Seq(0)).await?;
            Ok(Listing { items: report::receipts(&mut read, &items).await?, next })
        };
        self.database.watched(read).await
    }

    pub async fn from_top(&self, caller: &Caller, window: BustsWindow) -> Result<Busts> {
        let BustsWindow { filter, top } = window;
        let site = self.sites.filter(caller, filter.site.as_ref())?;
        let read = async {
            let mut read = self.database.snapshot().await?;
            let Some(top) = top.filter(|_| filter.cursor.is_none()) else {
                return Ok(Busts {
                    receipts: list(&mut read, site.as_ref(), &filter, Scope::All).await?,
                    newer: 0,
                });
            };
            let above = BustsQuery { limit: Some(NEWER_COUNTED), ..filter.clone() };
            let newer = find(&mut read, site.as_ref(), &above, Scope::All, top).await?.items.len();
            let held = BustsQuery { cursor: Some(top.0.saturating_add(1).to_string()), ..filter };
            Ok(Busts { receipts: list(&mut read, site.as_ref(), &held, Scope::All).await?, newer })
        };
        self.database.watched(read).await
    }

    pub(crate) async fn read_receipt(&self, seq: Seq) -> Result<Option<Receipt>> {
        let read = async { report::receipts(&mut *self.database.snapshot().await?, &[seq]).await };
        Ok(self.database.watched(read).await?.pop())
    }
}

/// For a table in the console.
pub(crate) async fn list(
    connection: &mut Connection,
    site: Option<&SiteName>,
    query: &BustsQuery,
    scope: Scope,
) -> Result<Listing<Receipt>> {
    let Listing { items, next } = find(connection, site, query, scope, Seq(0)).await?;
    Ok(Listing { items: report::abridged(connection, &items).await?, next })
}

/// The first `seq` in the order that `rest` gives, among the busts whose time passes `comparison`.
async fn seq_by_time(
    connection: &mut Connection,
    comparison: &'static str,
    at: Time,
    rest: &'static str,
) -> Result<Option<i64>> {
    let mut sql = Sql::new("SELECT seq FROM busts WHERE at ");
    sql.push(comparison).bind(millis(at)).push(rest);
    Ok(sql.rows::<(i64,)>(connection).await?.pop().map(|(seq,)| seq))
}

/// Takes out the name whose index a list should walk, unless its other filters are likely narrower.
async fn leading_name(
    connection: &mut Connection,
    names: &mut Vec<String>,
    is_narrow_anyway: bool,
) -> Result<Option<String>> {
    if names.len() + usize::from(is_narrow_anyway) > 1 {
        for index in 0..names.len() {
            let more =
                sqlx::query("SELECT 1 FROM bust_names WHERE name = $1 ORDER BY bust LIMIT 1 OFFSET $2")
                    .bind(&names[index])
                    .bind(COMMON);
            if more.fetch_optional(&mut *connection).await?.is_none() {
                return Ok(Some(names.remove(index)));
            }
        }
    }
    Ok(names.pop_if(|_| !is_narrow_anyway))
}

async fn find(
    connection: &mut Connection,
    mut site: Option<&SiteName>,
    query: &BustsQuery,
    scope: Scope,
    after: Seq,
) -> Result<Listing<Seq>> {
    let limit = page_size(query.limit)?;
    let before = query.cursor.as_deref().map(|cursor| cursor.parse::<i64>().map_err(|_| bad_cursor(cursor)));
    let tag = query.tag.as_deref().map(input::tag).transpose()?.map(|tag| tag_name(tag.as_str()));
    let url = query.url.as_deref().map(input::any_url).transpose()?.map(|url| path_name(url.page().as_str()));
    let mut names: Vec<_> = url.into_iter().chain(tag).collect();
    if !names.is_empty() && query.kind == Some(BustKind::Flush) {
        return Ok(Listing { items: Vec::new(), next: None });
    }
    let is_narrow_anyway = query.kind.is_some_and(|kind| kind != BustKind::Bust)
        || query.actor.is_some()
        || query.state.is_some_and(|state| state != ReceiptState::Confirmed);
    let leading = leading_name(connection, &mut names, is_narrow_anyway).await?;
    // Times become bounds on `seq`, which every index is ordered by.
    let (mut after, mut before) = (after.0, before.transpose()?.unwrap_or(i64::MAX));
    if let Some(since) = query.since.and_then(|since| since.checked_sub_signed(CLOCK_SKEW)) {
        after =
            after.max(seq_by_time(connection, "< ", since, " ORDER BY at DESC LIMIT 1").await?.unwrap_or(0));
    }
    if let Some(until) = query.until.and_then(|until| until.checked_add_signed(CLOCK_SKEW)) {
        before = before
            .min(seq_by_time(connection, "> ", until, " ORDER BY at LIMIT 1").await?.unwrap_or(i64::MAX));
    }
    let actor = query.actor.as_deref().map(|actor| input::line("actor", actor, 255)).transpose()?;

    // Each list walks the narrowest index that it has, already in order.
    let mut sql = Sql::new("SELECT b.seq FROM ");
    let order = match (leading, scope) {
        (Some(name), _) => {
            sql.push("bust_names t CROSS JOIN busts b WHERE b.seq = t.bust AND t.name = ").bind(name);
            "t.bust"
        }
        (None, Scope::WithdrawalsInForce) => {
            sql.push("withdrawals w CROSS JOIN busts b WHERE b.seq = w.bust AND w.restored_by IS NULL");
            sql.filter(" AND w.site = ", site.take().map(SiteName::as_str));
            "w.bust"
        }
        (None, _) => {
            sql.push("busts b WHERE 1 = 1");
            "b.seq"
        }
    };
    for name in names {
        sql.push(" AND EXISTS (SELECT 1 FROM bust_names WHERE bust = b.seq AND name = ").bind(name).push(")");
    }
    let now = millis(Utc::now());
    match query.state {
        Some(ReceiptState::Confirmed) => sql.push(" AND b.confirmed_at IS NOT NULL AND b.verdict IS NULL"),
        Some(verdict @ (ReceiptState::Incomplete | ReceiptState::Verified | ReceiptState::StillServed)) => {
            sql.push(" AND b.confirmed_at + 0 IS NOT NULL AND b.verdict = ").bind(verdict.as_str())
        }
        Some(ReceiptState::Pending) => sql.push(" AND b.confirmed_at IS NULL AND b.late_at > ").bind(now),
        Some(ReceiptState::Partial) => sql.push(" AND b.confirmed_at IS NULL AND b.late_at <= ").bind(now),
        None if scope == Scope::Unsettled => sql.push(" AND b.confirmed_at IS NULL"),
        None => &mut sql,
    };
    // A site is the widest of the filters, so its index is kept out of the way of the others.
    let is_alone = order == "b.seq" && !is_narrow_anyway && scope == Scope::All;
    sql.filter(if is_alone { " AND b.site = " } else { " AND b.site || '' = " }, site.map(SiteName::as_str))
        .filter(" AND b.actor = ", actor)
        .filter(" AND b.at >= ", query.since.map(millis))
        .filter(" AND b.at <= ", query.until.map(millis))
        .filter(" AND b.kind = ", query.kind.map(|kind| kind.as_str()));
    sql.push(" AND ").push(order).push(" < ").bind(before).push(" AND ").push(order).push(" > ").bind(after);
    sql.push(" ORDER BY ").push(order).push(" DESC LIMIT ").bind(limit as i64 + 1);

    let seqs = sql.rows::<(i64,)>(connection).await?.into_iter().map(|(seq,)| Seq(seq));
    Ok(Listing::window(seqs, limit, Seq::to_string))
}
