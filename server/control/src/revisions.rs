//! The revisions of the built-in snapshots. Each moves in the transaction that changes what it shows.

use chrono::{NaiveDate, TimeDelta};
use ledger::{Result, Tx, database::Connection};
use model::{SiteName, Time};

pub(crate) const STATUS: &str = "status";
/// How far back the status reaches.
pub(crate) const DAYS: i32 = 90;
pub(crate) const DAY: TimeDelta = TimeDelta::days(1);

pub(crate) fn of_day(day: NaiveDate) -> String {
    format!("{STATUS}:{day}")
}

pub(crate) fn of_posts(site: &SiteName) -> String {
    format!("posts:{site}")
}

/// Call it in the transaction that changes which posts a site has published, after its event.
pub(crate) async fn posts_changed(tx: &mut Tx, site: &SiteName) -> Result<()> {
    move_revision(tx, &of_posts(site)).await
}

/// From today back to the day of `since`, as far as the snapshot reaches.
pub(crate) fn days_since(since: Time, now: Time) -> impl Iterator<Item = NaiveDate> {
    (0..DAYS)
        .map(move |back| (now - DAY * back).date_naive())
        .take_while(move |day| *day >= since.min(now).date_naive())
}

/// Call it in the transaction that changes an outage, after its event.
pub(crate) async fn outages_changed(tx: &mut Tx, started_at: Time) -> Result<()> {
    for day in days_since(started_at, tx.now) {
        move_revision(tx, &of_day(day)).await?;
    }
    move_revision(tx, STATUS).await
}

/// Call it after the event of the change.
async fn move_revision(tx: &mut Tx, subject: &str) -> Result<()> {
    sqlx::query("INSERT INTO revisions (subject, revision) VALUES ($1, $2) ON CONFLICT (subject) DO UPDATE SET revision = excluded.revision")
        .bind(subject)
        .bind(tx.head.id())
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn read(connection: &mut Connection, subject: &str) -> Result<String> {
    let query = sqlx::query_scalar("SELECT revision FROM revisions WHERE subject = $1").bind(subject);
    Ok(query.fetch_optional(connection).await?.unwrap_or_else(|| "0".to_owned()))
}
