use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use ledger::{
    Event, Reading, Result,
    database::{Connection, Sql, millis, parsed, time},
};
use model::{Band, Caller, Dependency, Happening, Mark, Range, SiteName, Time, Timeline, subject};

use super::{OutageReader, latest, select};

/// More than a chart has room for.
const MOST_OUTAGES: usize = 500;
/// Of each kind. Plain busts are sampled: one for each of this many slots of the range.
const MOST_MARKS: i64 = 150;

impl OutageReader {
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
        // A bound on the start, so that the walk along its index ends there.
        sql.push(" AND o.started_at >= (SELECT MIN(at) FROM (SELECT started_at + 0 AS at FROM outages WHERE ended_at IS NULL");
        sql.push(" UNION ALL SELECT started_at + 0 FROM outages WHERE ended_at >= ")
            .bind(millis(from))
            .push(") starts)");
        let outages = latest(connection, sql, MOST_OUTAGES).await?;
        let watched = running_spans(connection, from, to).await?;

        // Origins, the database and the bus get a band even with no outage; a target only with one.
        let always = (self
            .sites
            .seen_by(caller)
            .map(|site| (Dependency::Origin, subject(Dependency::Origin, Some(&site.name), None))))
        .chain(
            [Dependency::Database]
                .into_iter()
                .chain(self.has_bus.then_some(Dependency::Bus))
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

        Ok(Timeline {
            from,
            to,
            bands: subjects.into_iter().map(band).collect(),
            marks: marks(connection, caller.site.as_ref(), from, to).await?,
            cut_short: outages.next.is_some(),
        })
    }
}

#[derive(sqlx::FromRow)]
struct BootRow {
    name: String,
    started_at: i64,
    ended_at: i64,
}

/// By replica's name, when it is known to have run.
async fn running_spans(
    connection: &mut Connection,
    from: Time,
    to: Time,
) -> Result<BTreeMap<String, Vec<(Time, Time)>>> {
    let boots: Vec<BootRow> = sqlx::query_as(
        "SELECT r.name, b.started_at, COALESCE(b.ended_at, r.heard_at) AS ended_at
         FROM boots b JOIN replicas r ON r.id = b.replica
         WHERE COALESCE(b.ended_at, r.heard_at) >= $1 ORDER BY b.seq DESC LIMIT 2000",
    )
    .bind(millis(from))
    .fetch_all(connection)
    .await?;
    let mut spans = BTreeMap::<String, Vec<_>>::new();
    for BootRow { name, started_at, ended_at } in boots {
        spans.entry(name).or_default().push((time(started_at).max(from), time(ended_at).min(to)));
    }
    Ok(spans)
}

async fn marks(
    connection: &mut Connection,
    site: Option<&SiteName>,
    from: Time,
    to: Time,
) -> Result<Vec<Mark>> {
    let (from, slot) = (millis(from), (millis(to) - millis(from)) / MOST_MARKS + 1);
    let mut sampled = Sql::new("WITH slots (start) AS (VALUES ");
    sampled.each(0..=MOST_MARKS, |row, index| {
        row.push("(").bind((from / slot + index) * slot).push(")");
    });
    sampled.push(") SELECT at, kind, id FROM busts WHERE seq IN (SELECT (SELECT seq FROM busts WHERE at >= start AND at < start + ").bind(slot);
    sampled
        .filter(" AND site || '' = ", site.map(SiteName::as_str))
        .push(" ORDER BY at LIMIT 1) FROM slots)");
    let mut busts: BTreeSet<(i64, String, String)> = sampled.rows(connection).await?.into_iter().collect();
    for kind in ["flush", "withdrawal"] {
        let mut latest = Sql::new("SELECT at, kind, id FROM busts WHERE kind = ");
        latest
            .bind(kind)
            .filter(" AND site || '' = ", site.map(SiteName::as_str))
            .push(" ORDER BY seq DESC LIMIT ")
            .bind(MOST_MARKS);
        busts.extend(latest.rows(connection).await?);
    }
    let mut marks = Vec::new();
    for (at, kind, id) in busts.into_iter().filter(|(at, ..)| *at >= from) {
        marks.push(Mark { at: time(at), what: Happening::Bust { kind: parsed(&kind)?, id } });
    }

    let mut latest = async |query: &'static str| {
        sqlx::query_as::<_, (i64, String)>(query)
            .bind(from)
            .bind(MOST_MARKS)
            .fetch_all(&mut *connection)
            .await
    };
    let starts = latest("SELECT b.started_at, r.name FROM boots b JOIN replicas r ON r.id = b.replica WHERE b.started_at >= $1 ORDER BY b.seq DESC LIMIT $2").await?;
    marks.extend(
        starts.into_iter().map(|(at, replica)| Mark { at: time(at), what: Happening::Start { replica } }),
    );
    for (at, body) in
        latest("SELECT at, body FROM events WHERE topic = 'config' AND at >= $1 ORDER BY at DESC LIMIT $2")
            .await?
    {
        if let Ok(Reading::Understood(Event::RulesChanged { site: changed, changes })) =
            Reading::of(model::Topic::Config.as_str(), &body)
            && site.is_none_or(|site| *site == changed)
        {
            marks.push(Mark { at: time(at), what: Happening::Config { site: changed, changes } });
        }
    }
    Ok(marks)
}
