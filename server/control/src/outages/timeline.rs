use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use model::{Band, Caller, Dependency, Range, SiteName, Time, Timeline, subject};

use super::{latest, select};
use crate::{
    Control, Result,
    database::{Connection, Sql, millis, parsed, time},
};

/// More than a chart has room for.
const MOST_OUTAGES: usize = 500;
const MOST_MARKS: i64 = 300;

impl Control {
    pub async fn timeline(&self, caller: &Caller, range: Range) -> Result<Timeline> {
        self.database
            .watched(async { self.read_timeline(&mut *self.database.snapshot().await?, caller, range).await })
            .await
    }

    async fn read_timeline(
        &self,
        connection: &mut Connection,
        caller: &Caller,
        range: Range,
    ) -> Result<Timeline> {
        let to = Utc::now();
        let from = to - range.length();
        let mut sql = select(caller.site.as_ref());
        sql.push(" AND (o.ended_at IS NULL OR o.ended_at >= ").bind(millis(from)).push(")");
        let outages = latest(connection, sql, MOST_OUTAGES).await?;
        let watched = running_spans(connection, from, to).await?;

        // Origins, the database and the bus get a band even with no outage; a target only with one.
        let always = (self
            .sites(caller)
            .map(|site| (Dependency::Origin, subject(Dependency::Origin, Some(&site.name), None))))
        .chain(
            [Dependency::Database]
                .into_iter()
                .chain(self.bus.as_ref().map(|_| Dependency::Bus))
                .map(|each| (each, subject(each, None, None))),
        );
        let mut subjects: BTreeSet<_> = always
            .flat_map(|(dependency, subject)| {
                watched.keys().map(move |replica| (dependency, subject.clone(), replica.clone()))
            })
            .collect();
        subjects.extend(
            outages.items.iter().map(|outage| (outage.dependency, outage.subject(), outage.replica.clone())),
        );
        let band = |(_, subject, replica): (Dependency, String, String)| Band {
            watched: watched.get(&replica).cloned().unwrap_or_default(),
            outages: outages
                .items
                .iter()
                .filter(|each| each.replica == replica && each.subject() == subject)
                .cloned()
                .collect(),
            subject,
            replica,
        };

        let mut sql = Sql::new("SELECT at, kind FROM busts");
        sql.filter(" WHERE site = ", caller.site.as_ref().map(SiteName::as_str));
        sql.push(" ORDER BY seq DESC LIMIT ").bind(MOST_MARKS);
        let busts: Vec<(i64, String)> = sql.rows(connection).await?;
        let marks =
            busts.iter().filter(|(at, _)| time(*at) >= from).map(|(at, kind)| Ok((time(*at), parsed(kind)?)));
        Ok(Timeline {
            from,
            to,
            bands: subjects.into_iter().map(band).collect(),
            marks: marks.collect::<Result<_>>()?,
            cut_short: outages.next.is_some(),
        })
    }
}

/// By replica's name, when it is known to have run.
async fn running_spans(
    connection: &mut Connection,
    from: Time,
    to: Time,
) -> Result<BTreeMap<String, Vec<(Time, Time)>>> {
    let boots: Vec<(String, i64, i64)> = sqlx::query_as(
        "SELECT r.name, b.started_at, COALESCE(b.ended_at, r.heard_at)
         FROM boots b JOIN replicas r ON r.id = b.replica
         WHERE COALESCE(b.ended_at, r.heard_at) >= $1 ORDER BY b.seq DESC LIMIT 2000",
    )
    .bind(millis(from))
    .fetch_all(connection)
    .await?;
    let mut spans = BTreeMap::<String, Vec<_>>::new();
    for (name, started_at, ended_at) in boots {
        spans.entry(name).or_default().push((time(started_at).max(from), time(ended_at).min(to)));
    }
    Ok(spans)
}
