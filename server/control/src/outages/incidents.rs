use ledger::{
    Event, Result, Tx,
    database::{Connection, Sql, millis, time},
};
use model::{BustsQuery, Caller, Code, Incident, Note, Problem, Seq, SiteName};

use super::{OutageReader, latest, select};
use crate::{
    input,
    receipts::lists::{self, Scope},
};

const MOST_OUTAGES: usize = 500;
const BUSTS_SHOWN: usize = 20;

fn missing(id: Seq) -> Problem {
    Code::NotFound.because(format!("There is no incident {id}."), "Find it on the Outages page.")
}

pub(crate) async fn add_note(tx: &mut Tx, caller: &Caller, incident: Seq, text: &str) -> Result<()> {
    let text = input::reason(&text.replace('\0', ""))?;
    if text.is_empty() {
        return Err(Code::InvalidRequest.because("The note is empty.", "Write what happened.").into());
    }
    outages_of(tx.sql(), caller.site.as_ref(), incident).await?;
    let seq = tx.append(&caller.actor, &Event::NoteAdded { incident, text: text.clone() }).await?;
    let insert =
        sqlx::query("INSERT INTO notes (seq, incident, at, actor, text) VALUES ($1, $2, $3, $4, $5)");
    insert
        .bind(seq.0)
        .bind(incident.0)
        .bind(tx.millis())
        .bind(&caller.actor)
        .bind(text)
        .execute(tx.sql())
        .await?;
    Ok(())
}

/// At least one.
async fn outages_of(
    connection: &mut Connection,
    site: Option<&SiteName>,
    id: Seq,
) -> Result<Vec<model::Outage>> {
    let mut sql = select(site);
    sql.push(" AND o.incident = ").bind(id.0);
    Ok(Some(latest(connection, sql, MOST_OUTAGES).await?.items)
        .filter(|outages| !outages.is_empty())
        .ok_or_else(|| missing(id))?)
}

impl OutageReader {
    pub async fn incident(&self, caller: &Caller, id: Seq) -> Result<Incident> {
        self.database
            .watched(async { read(&mut *self.database.snapshot().await?, caller.site.as_ref(), id).await })
            .await
    }
}

#[derive(sqlx::FromRow)]
struct NoteRow {
    at: i64,
    actor: String,
    text: String,
}

async fn read(connection: &mut Connection, site: Option<&SiteName>, id: Seq) -> Result<Incident> {
    let outages = outages_of(connection, site, id).await?;
    let started_at = outages.iter().map(|outage| outage.started_at).min().unwrap_or_default();
    let ended_at =
        outages.iter().try_fold(started_at, |last, outage| outage.ended_at.map(|end| end.max(last)));

    let during = BustsQuery {
        since: Some(started_at),
        until: ended_at,
        limit: Some(BUSTS_SHOWN),
        ..BustsQuery::default()
    };
    let mut totals = Sql::new(
        "SELECT COUNT(*) - COUNT(CASE WHEN COALESCE(verdict, '') <> 'incomplete' THEN confirmed_at END),
             MAX(confirmed_at) FROM busts WHERE at >= ",
    );
    totals
        .bind(millis(started_at))
        .filter(" AND at <= ", ended_at.map(millis))
        .filter(" AND site || '' = ", site.map(SiteName::as_str));
    let (unconfirmed, last_confirmed): (i64, Option<i64>) =
        totals.rows(connection).await?.pop().unwrap_or_default();

    // Notes may speak of any site.
    let notes: Vec<NoteRow> = match site {
        Some(_) => Vec::new(),
        None => {
            sqlx::query_as("SELECT at, actor, text FROM notes WHERE incident = $1 ORDER BY seq")
                .bind(id.0)
                .fetch_all(&mut *connection)
                .await?
        }
    };
    Ok(Incident {
        id,
        started_at,
        ended_at,
        outages,
        busts: lists::list(connection, site, &during, Scope::All).await?,
        unconfirmed,
        caught_up_at: last_confirmed.filter(|_| unconfirmed == 0).map(time),
        notes: notes
            .into_iter()
            .map(|NoteRow { at, actor, text }| Note { at: time(at), actor, text })
            .collect(),
    })
}
