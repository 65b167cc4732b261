//! Keeps each [`Lead`] as a row of `trails`.

use std::collections::BTreeMap;

use ledger::{
    Error, Result,
    database::{Connection, Sql, millis, parsed, time},
    rows::{OnConflict, insert},
};
use model::{Listing, Seq, Trace, Trail, TrailState, TrailsQuery, page_size};
use names::UrlRule;
use serde::Serialize;
use sqlx::FromRow;

use super::lead::Lead;

/// For one withdrawal. Further mentions are purged, but not fetched anew.
pub(crate) const MOST: usize = 20_000;

pub(crate) type Leads = BTreeMap<String, Lead>;

#[derive(FromRow, Serialize)]
struct TrailRow {
    withdrawal: i64,
    url: String,
    state: Option<String>,
    is_guess: i64,
    shows: String,
    note: Option<String>,
    address: String,
    checked_at: Option<i64>,
}

impl TryFrom<TrailRow> for Lead {
    type Error = Error;

    fn try_from(row: TrailRow) -> Result<Self> {
        Ok(Self {
            address: serde_json::from_str(&row.address)?,
            state: row.state.as_deref().map(parsed).transpose()?,
            is_guess: row.is_guess == 1,
            shows: serde_json::from_str(&row.shows)?,
            note: row.note,
            checked_at: row.checked_at.map(time),
        })
    }
}

fn of(withdrawal: Seq) -> Sql {
    let mut sql = Sql::new(
        "SELECT withdrawal, url, state, is_guess, shows, note, address, checked_at FROM trails WHERE withdrawal = ",
    );
    sql.bind(withdrawal.0);
    sql
}

async fn read(connection: &mut Connection, query: Sql) -> Result<Leads> {
    let rows: Vec<TrailRow> = query.rows(connection).await?;
    rows.into_iter().map(|row| Ok((row.url.clone(), row.try_into()?))).collect()
}

pub(crate) async fn all(connection: &mut Connection, withdrawal: Seq) -> Result<Leads> {
    read(connection, of(withdrawal)).await
}

pub(crate) async fn at<'a>(
    connection: &mut Connection,
    withdrawal: Seq,
    urls: impl Iterator<Item = &'a String>,
) -> Result<Leads> {
    let mut query = of(withdrawal);
    query.push(" AND url").is_among_texts(urls.map(String::as_str));
    read(connection, query).await
}

/// The open ones that have waited longest for a look.
pub(crate) async fn longest_unchecked(
    connection: &mut Connection,
    withdrawal: Seq,
    most: i64,
) -> Result<Leads> {
    let mut query = of(withdrawal);
    query.push(" AND state IN ('mention', 'unread') ORDER BY COALESCE(checked_at, 0) LIMIT ").bind(most);
    read(connection, query).await
}

pub(crate) async fn count(connection: &mut Connection, withdrawal: Seq) -> Result<usize> {
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM trails WHERE withdrawal = $1");
    Ok(count.bind(withdrawal.0).fetch_one(connection).await? as usize)
}

pub(crate) async fn is_any_due(connection: &mut Connection, withdrawal: Seq) -> Result<bool> {
    let mut query = of(withdrawal);
    query.push(
        " AND checked_at IS NULL AND COALESCE(state, '') NOT IN ('copy', 'blocked', 'accepted') LIMIT 1",
    );
    Ok(!read(connection, query).await?.is_empty())
}

pub(crate) async fn make_all_due(connection: &mut Connection, withdrawal: Seq) -> Result<()> {
    let update = sqlx::query("UPDATE trails SET checked_at = NULL WHERE withdrawal = $1");
    Ok(update.bind(withdrawal.0).execute(connection).await.map(drop)?)
}

pub(crate) async fn save<'a>(
    connection: &mut Connection,
    withdrawal: Seq,
    leads: impl IntoIterator<Item = &'a Lead>,
) -> Result<()> {
    let row = |lead: &Lead| {
        Ok(TrailRow {
            withdrawal: withdrawal.0,
            url: lead.address.url.clone(),
            state: lead.state.map(|state| state.to_string()),
            is_guess: lead.is_guess.into(),
            shows: serde_json::to_string(&lead.shows)?,
            note: lead.note.clone(),
            address: serde_json::to_string(&lead.address)?,
            checked_at: lead.checked_at.map(millis),
        })
    };
    let rows = leads.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    insert(connection, "trails", &rows, OnConflict::Replace(&["withdrawal", "url"])).await
}

pub(crate) enum Which {
    Copies,
    /// All but guesses that showed nothing, and what stays reachable.
    Touched,
    /// With those guesses. A list that was first looked at after the hook has lost the page too.
    LookedAt,
}

pub(crate) async fn urls(connection: &mut Connection, withdrawal: Seq, which: Which) -> Result<Vec<UrlRule>> {
    let urls = sqlx::query_scalar::<_, String>(match which {
        Which::Copies => "SELECT url FROM trails WHERE withdrawal = $1 AND state IN ('copy', 'blocked') ORDER BY url",
Which::LookedAt => "SELECT url FROM trails WHERE withdrawal = $1 AND COALESCE(state, '') NOT IN ('translation', 'media') ORDER BY url",
        Which::Touched => {
            "SELECT url FROM trails WHERE withdrawal = $1 AND is_guess = 0 AND COALESCE(state, '') NOT IN ('translation', 'media')
             ORDER BY url"
        }
    });
    Ok(urls.bind(withdrawal.0).fetch_all(connection).await?.into_iter().map(UrlRule::from).collect())
}

pub(super) async fn summarize(connection: &mut Connection, withdrawal: Seq, trace: &mut Trace) -> Result<()> {
    let counts = sqlx::query_as(
        "SELECT state, COUNT(*) FROM trails WHERE withdrawal = $1 AND state IS NOT NULL GROUP BY state ORDER BY state",
    );
    let counts: Vec<(String, i64)> = counts.bind(withdrawal.0).fetch_all(&mut *connection).await?;
    for (state, count) in counts {
        let state = parsed(&state)?;
        trace.count(state, count.cast_unsigned());
        if state != TrailState::Cleared {
            let first = TrailsQuery { state: Some(state), cursor: None, limit: Some(Trace::LISTED) };
            page(connection, withdrawal, &first).await?.items.into_iter().for_each(|trail| trace.list(trail));
        }
    }
    Ok(())
}

pub(crate) async fn page(
    connection: &mut Connection,
    withdrawal: Seq,
    query: &TrailsQuery,
) -> Result<Listing<Trail>> {
    let (mut sql, limit) = (of(withdrawal), page_size(query.limit)?);
    let cursor = query.cursor.as_ref().map(|cursor| cursor.replace('\0', ""));
    sql.filter(" AND state = ", query.state.map(TrailState::as_str)).filter(" AND url > ", cursor);
    sql.push(" AND state IS NOT NULL ORDER BY url LIMIT ").bind(limit as i64 + 1);
    let leads = read(connection, sql).await?;
    Ok(Listing::window(leads.values().filter_map(Lead::trail), limit, |trail| trail.url.clone()))
}
