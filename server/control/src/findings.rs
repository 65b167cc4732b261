//! What a withdrawal's trace knows, and the URLs that it came upon. Only this module writes their tables.

mod lead;
pub(crate) mod trails;

use std::sync::Arc;

use ledger::{
    Bust, Event, Result, SYSTEM, Tx,
    database::Connection,
    jobs::{Kind, When},
};
use model::{BustKind, Seq, SiteName, Time, Trace, TraceStage, Trail, TrailState};
use names::{Prefix, Selection, Subject, Tag, UrlRule};
use serde::{Deserialize, Serialize};

pub(crate) use self::lead::{Lead, Observation};

/// Reads a withdrawal's pages, and finds their copies and mentions.
pub(crate) const LEARNING: Kind = Kind { name: "trace", at_once: 4 };
/// Looks whether the mentions that are left have gone.
pub(crate) const WATCH: Kind = Kind { name: "mention watch", at_once: 2 };

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Knowledge {
    pub(crate) stage: TraceStage,
    /// One for each named URL, even if no more is known of it than that.
    pub(crate) subjects: Vec<Arc<Subject>>,
    /// Those that the pages have, and few others.
    pub(crate) tags: Vec<Tag>,
    pub(crate) unknown: Vec<String>,
    /// The named URLs that could not be read. They are tried again.
    pub(crate) unlearned: Vec<Trail>,
    /// A limit was reached, so not everything was looked at.
    pub(crate) is_partial: bool,
    pub(crate) notes: Vec<String>,
    /// Since it last came to a verdict.
    pub(crate) purges: u32,
    pub(crate) judged_at: Option<Time>,
}

impl Knowledge {
    pub(crate) fn note(&mut self, note: &str) {
        if !self.notes.iter().any(|own| own == note) {
            self.notes.push(note.to_owned());
        }
    }

    /// The pages that may show the withdrawn ones.
    pub(crate) fn selection(&self) -> Selection {
        Selection { tags: self.tags.clone(), showing: self.subjects.clone(), ..Selection::default() }
    }

    /// With none of its URLs yet, but those that could not be learned.
    pub(crate) fn report(&self) -> Trace {
        let (unknown_urls, notes) = (self.unknown.clone(), self.notes.clone());
        let mut trace = Trace { stage: self.stage, unknown_urls, notes, ..Trace::default() };
        trace.count(TrailState::Unread, self.unlearned.len() as u64);
        self.unlearned.iter().for_each(|trail| trace.list(trail.clone()));
        trace
    }
}

/// For a new withdrawal, or one that has new URLs.
pub(crate) async fn begin(tx: &mut Tx, withdrawal: Seq, site: &SiteName) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO traces (withdrawal, report, knowledge) VALUES ($1, $2, '{}') ON CONFLICT DO NOTHING",
    );
    insert.bind(withdrawal.0).bind(serde_json::to_string(&Trace::default())?).execute(tx.sql()).await?;
    LEARNING.schedule(tx, withdrawal, Some(site), When::Now).await
}

pub(crate) async fn end(tx: &mut Tx, withdrawal: Seq) -> Result<()> {
    LEARNING.cancel(tx, withdrawal).await?;
    WATCH.cancel(tx, withdrawal).await
}

const IN_FORCE: &str = "SELECT t.withdrawal, t.knowledge FROM withdrawals w JOIN traces t ON t.withdrawal = w.bust WHERE w.restored_by IS NULL";

/// `None` if it was never traced, or has been restored.
pub(crate) async fn in_force(connection: &mut Connection, withdrawal: Seq) -> Result<Option<Knowledge>> {
    let mut one = ledger::database::Sql::new(IN_FORCE);
    one.push(" AND w.bust = ").bind(withdrawal.0);
    let row = one.rows::<(i64, String)>(connection).await?.pop();
    Ok(row.map(|(_, knowledge)| serde_json::from_str(&knowledge)).transpose()?)
}

pub(crate) async fn all_in_force(connection: &mut Connection) -> Result<Vec<(Seq, Knowledge)>> {
    let rows: Vec<(i64, String)> = sqlx::query_as(IN_FORCE).fetch_all(connection).await?;
    rows.into_iter()
        .map(|(withdrawal, knowledge)| Ok((Seq(withdrawal), serde_json::from_str(&knowledge)?)))
        .collect()
}

/// Also brings the receipt up to date with the trails, and returns what it shows.
pub(crate) async fn save(tx: &mut Tx, withdrawal: Seq, knowledge: &Knowledge) -> Result<Trace> {
    let mut trace = knowledge.report();
    trails::summarize(tx.sql(), withdrawal, &mut trace).await?;
    let report = serde_json::to_string(&trace)?;
    let before = sqlx::query_scalar::<_, String>("SELECT report FROM traces WHERE withdrawal = $1");
    if before.bind(withdrawal.0).fetch_one(tx.sql()).await? != report {
        tx.append(SYSTEM, &Event::TraceMoved { withdrawal, counts: trace.counts }).await?;
    }
    let update = sqlx::query("UPDATE traces SET report = $1, knowledge = $2 WHERE withdrawal = $3");
    update.bind(report).bind(serde_json::to_string(knowledge)?).bind(withdrawal.0).execute(tx.sql()).await?;
    Ok(trace)
}

/// All the pages that the bust at `seq` voids, with what its trace has added.
pub(crate) async fn reach(connection: &mut Connection, seq: Seq, bust: &Bust) -> Result<Arc<Selection>> {
    let knowledge = if bust.kind == BustKind::Withdrawal { in_force(connection, seq).await? } else { None };
    Ok(match knowledge {
        Some(knowledge) => Arc::new(Selection::clone(&bust.selection).and(knowledge.selection())),
        None => bust.reach(),
    })
}

/// What a restore has to purge, so that lists and feeds show the page again.
pub(crate) async fn touched(connection: &mut Connection, withdrawal: Seq) -> Result<Selection> {
    let filtered_feeds =
        Selection { tags: Tag::OF_FILTERED_FEEDS.parse().into_iter().collect(), ..Selection::default() };
    let Some(knowledge) = in_force(connection, withdrawal).await? else { return Ok(filtered_feeds) };
    // The origin's 404s for its further pages may be stored.
    let pages = knowledge
        .subjects
        .iter()
        .filter(|subject| !subject.is_list)
        .filter_map(|subject| subject.urls.first());
    let beneath = pages.filter(|url: &&UrlRule| url.page().as_str() != "/" && url.parameters().is_empty());
    let prefixes =
        beneath.map(|url| Prefix::from(format!("{}/", url.as_str().trim_end_matches('/')))).collect();
    let urls = trails::urls(connection, withdrawal, trails::Which::LookedAt).await?;
    Ok(Selection { urls, prefixes, ..knowledge.selection() }.and(filtered_feeds))
}
