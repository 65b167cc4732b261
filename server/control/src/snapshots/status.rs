//! The `status` snapshot: outages and availability for each day, in UTC. It names nothing internal.

use std::collections::HashMap;

use chrono::{DurationRound, NaiveDate, NaiveTime, TimeDelta};
use ledger::{
    Result,
    database::{Connection, millis, time},
};
use model::{SiteName, Time};
use serde::Serialize;

use super::edition::Row;
use crate::revisions::{self, DAY, STATUS, days_since};

fn midnight(day: NaiveDate) -> Time {
    day.and_time(NaiveTime::MIN).and_utc()
}

/// The document also changes at midnight, and each minute while an outage is open.
pub(super) async fn revision(read: &mut Connection, now: Time) -> Result<String> {
    let is_open = sqlx::query("SELECT 1 FROM outages WHERE ended_at IS NULL LIMIT 1")
        .fetch_optional(&mut *read)
        .await?
        .is_some();
    Ok(format!(
        "{}-{}",
        revisions::read(read, STATUS).await?,
        now.format(if is_open { "%Y%m%d%H%M" } else { "%Y%m%d" })
    ))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Affects {
    /// The origin failed, so only stored pages could be served.
    Pages,
    /// Purges may have been late.
    Updates,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Span {
    affects: Affects,
    started_at: Time,
    ended_at: Option<Time>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Day {
    date: NaiveDate,
    /// The share of its 24 hours in which no outage affected pages, rounded down.
    availability: f64,
    outages: Vec<Span>,
}

/// Cuts outages at the day's ends, and joins those that overlap, as the replicas' own do.
fn summarize(date: NaiveDate, mut spans: Vec<Span>, now: Time) -> Day {
    let (from, to) = (midnight(date), midnight(date) + DAY);
    spans.sort();
    let mut outages: Vec<Span> = Vec::new();
    for span in
        spans.into_iter().filter(|span| span.started_at < to && span.ended_at.is_none_or(|end| end > from))
    {
        let ended_at = span.ended_at.or((now >= to).then_some(to)).map(|end| end.min(to));
        match outages.last_mut() {
            Some(last)
                if last.affects == span.affects && last.ended_at.is_none_or(|end| end >= span.started_at) =>
            {
                last.ended_at = last.ended_at.zip(ended_at).map(|(one, other)| one.max(other));
            }
            _ => outages.push(Span { started_at: span.started_at.max(from), ended_at, ..span }),
        }
    }
    let minute = now.duration_trunc(TimeDelta::minutes(1)).unwrap_or(now);
    let length = |span: &Span| (span.ended_at.unwrap_or(minute) - span.started_at).num_milliseconds().max(1);
    let down: i64 = outages.iter().filter(|span| span.affects == Affects::Pages).map(length).sum();
    let whole = DAY.num_milliseconds();
    Day { date, availability: ((whole - down) * 100_000 / whole) as f64 / 100_000.0, outages }
}

/// Closed days, each with its revision and when it was read.
#[derive(Default)]
pub(super) struct Days(HashMap<NaiveDate, (Option<String>, Time, Row)>);

impl Days {
    pub async fn build(
        &mut self,
        read: &mut Connection,
        site: &SiteName,
        now: Time,
    ) -> Result<(String, Vec<Row>)> {
        let revision = revision(read, now).await?;
        // Before its first boot nothing was watched, and no data must not look healthy.
        let first = "SELECT MIN(started_at) FROM (SELECT MIN(started_at) AS started_at FROM boots UNION ALL SELECT MIN(started_at) FROM outages) firsts";
        let first: Option<i64> = sqlx::query_scalar(first).fetch_one(&mut *read).await?;
        let revisions: Vec<(String, String)> =
            sqlx::query_as("SELECT subject, revision FROM revisions").fetch_all(&mut *read).await?;
        let mut revisions: HashMap<_, _> = revisions.into_iter().collect();

        self.0.retain(|_, (_, read_at, _)| now - *read_at < DAY);
        let mut rows = Vec::new();
        for date in days_since(first.map_or(now, time), now) {
            let current = revisions.remove(&revisions::of_day(date));
            if let Some((.., row)) = self.0.get(&date).filter(|(cached, ..)| *cached == current) {
                rows.push(row.clone());
                continue;
            }
            let row = serde_json::value::to_raw_value(&summarize(date, spans(read, site, date).await?, now))?;
            if date < now.date_naive() {
                self.0.insert(date, (current, now, row.clone()));
            }
            rows.push(row);
        }
        Ok((revision, rows))
    }
}

#[derive(sqlx::FromRow)]
struct OutageRow {
    dependency: String,
    started_at: i64,
    ended_at: Option<i64>,
}

async fn spans(read: &mut Connection, site: &SiteName, date: NaiveDate) -> Result<Vec<Span>> {
    let rows: Vec<OutageRow> = sqlx::query_as(
        "SELECT dependency, started_at, ended_at FROM outages
         WHERE (ended_at IS NULL OR ended_at > $1) AND started_at < $2 AND (site IS NULL OR site = $3)",
    )
    .bind(millis(midnight(date)))
    .bind(millis(midnight(date) + DAY))
    .bind(site.as_str())
    .fetch_all(read)
    .await?;
    let span = |OutageRow { dependency, started_at, ended_at }| Span {
        affects: if dependency == model::Dependency::Origin.as_str() {
            Affects::Pages
        } else {
            Affects::Updates
        },
        started_at: time(started_at),
        ended_at: ended_at.map(time),
    };
    Ok(rows.into_iter().map(span).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        format!("2027-01-{text}:00Z").parse().unwrap()
    }

    fn pages(started_at: &str, ended_at: Option<&str>) -> Span {
        Span { affects: Affects::Pages, started_at: at(started_at), ended_at: ended_at.map(at) }
    }

    #[test]
    fn an_open_outage_is_cut_at_midnight_and_stays_open_today() {
        let (spans, now) =
            (vec![pages("01T18:00", None), pages("01T12:00", Some("01T19:00"))], at("02T06:00"));
        let [yesterday, today] =
            ["01T00:00", "02T00:00"].map(|day| summarize(at(day).date_naive(), spans.clone(), now));
        assert_eq!(
            (yesterday.availability, yesterday.outages),
            (0.5, vec![pages("01T12:00", Some("02T00:00"))])
        );
        assert_eq!((today.availability, today.outages), (0.75, vec![pages("02T00:00", None)]));
    }

    #[test]
    fn an_outage_that_ends_at_midnight_leaves_the_next_day_whole() {
        let day =
            summarize(at("02T00:00").date_naive(), vec![pages("01T23:00", Some("02T00:00"))], at("02T00:00"));
        assert_eq!((day.availability, day.outages), (1.0, vec![]));
    }
}
