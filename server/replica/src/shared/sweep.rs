//! Applies busts to the shared store, in order. A stale bust deletes too: memory has the stale copy.

use control::{
    index_names::{path_name, tag_name},
    receipts::removals::{self, SHARED_STORE},
};
use isr::Effect;
use ledger::{
    Recorded, Result, Tx,
    database::{Connection, Sql},
    events_from,
};
use model::{Pages, Seq, SiteName};
use names::Selection;

use super::{
    Shared, sketches,
    write::{delete, deletion},
};

/// Commands wait for the same writer, so a large bust is swept in turns.
pub(super) const PAGES_PER_TURN: u64 = 200;
const EVENTS_PER_TURN: usize = 100;

pub(super) async fn follow(shared: Shared) -> Result<()> {
    let mut applied = shared.following.watch_applied();
    // A run that failed has left work. Before the first join there is no ledger to follow.
    if shared.following.has_joined() {
        applied.mark_changed();
    }
    while applied.changed().await.is_ok() {
        catch_up(&shared).await?;
    }
    Ok(())
}

pub(super) async fn catch_up(shared: &Shared) -> Result<()> {
    // Not beyond this replica's own cursor, or its writes would be refused.
    let until = shared.gateway.cursor();
    while !shared.ledger.write(move |tx| Box::pin(take_turn(tx, until))).await? {}
    Ok(())
}

#[derive(sqlx::FromRow)]
struct StateRow {
    swept: i64,
    bytes: i64,
    sifted: i64,
}

/// Returns whether nothing more can be swept now.
async fn take_turn(tx: &mut Tx, until: Seq) -> Result<bool> {
    // A replica that has yet to notice a restored backup may be ahead of the ledger.
    let until = until.min(tx.head.seq);
    let StateRow { swept, bytes, mut sifted } =
        sqlx::query_as("SELECT swept, bytes, sifted FROM shared_state").fetch_one(tx.sql()).await?;
    let mut swept = if bytes == 0 { until.max(Seq(swept)) } else { Seq(swept) };
    sifted = if bytes == 0 { 0 } else { sifted };
    let mut is_stuck = false;
    let events = events_from(tx.sql(), swept.next(), EVENTS_PER_TURN).await?;
    if swept < tx.head.seq && events.first().is_none_or(|first| first.cursor.seq != swept.next()) {
        // The busts in between are no longer in the ledger, so any page may be void.
        let mut some = deletion();
        some.push("id IN (SELECT id FROM shared_pages LIMIT ").bind(PAGES_PER_TURN.cast_signed()).push(")");
        return delete(tx.sql(), some).await.map(|_| false);
    }
    let is_at_end = events.is_empty();
    for Recorded { cursor, reading } in events.into_iter().take_while(|event| event.cursor.seq <= until) {
        // A replica that understands the event will sweep it.
        let Ok(reading) = reading else {
            is_stuck = true;
            break;
        };
        let Some(event) = reading.event() else {
            swept = cursor.seq;
            continue;
        };
        let (mut removed, mut is_sifting) = (Pages::default(), false);
        for effect in event.effects(cursor.seq) {
            if let Effect::Bust { site, selection, .. } = effect {
                removed = remove(tx.sql(), &site, &selection, cursor.seq).await?;
                if removed.count == 0 && !selection.showing.is_empty() {
                    let (doomed, last) =
                        sketches::sift(tx.sql(), (&site, &selection), cursor.seq, sifted).await?;
                    let mut showing = deletion();
                    showing.push("id").is_among(&doomed);
                    removed = delete(tx.sql(), showing).await?;
                    (is_sifting, sifted) = (last.is_some(), last.unwrap_or(0));
                }
            }
        }
        // An event is done once a turn finds nothing more to delete for it.
        if let Some((bust, _)) = event.receipt(cursor.seq).filter(|_| removed.count > 0) {
            count(tx.sql(), bust, cursor.seq, removed).await?;
            break;
        } else if is_sifting {
            break;
        }
        swept = cursor.seq;
    }
    sqlx::query("UPDATE shared_state SET swept = $1, sifted = $2 WHERE swept <> $1 OR sifted <> $2")
        .bind(swept.0)
        .bind(sifted)
        .execute(tx.sql())
        .await?;
    Ok(is_stuck || is_at_end || swept >= until)
}

/// Deletes pages from before `seq` that a selection names, stopping once a turn's worth is gone.
async fn remove(
    connection: &mut Connection,
    site: &SiteName,
    selection: &Selection,
    seq: Seq,
) -> Result<Pages> {
    let named = |condition: &dyn Fn(&mut Sql)| {
        let mut sql = deletion();
        sql.push(
            "id IN (SELECT p.id FROM shared_names n JOIN shared_pages p ON p.id = n.page WHERE n.site = ",
        );
        condition(sql.bind(site.as_str()).push(" AND p.checked < ").bind(seq.0));
        sql.push(" LIMIT ").bind(PAGES_PER_TURN.cast_signed()).push(")");
        sql
    };
    let exact: Vec<String> = (selection.tags_reached().map(|tag| tag_name(tag.as_str())))
        .chain(selection.urls.iter().map(|url| path_name(url.page().as_str())))
        .collect();
    let by_name =
        || named(&|sql| _ = sql.push(" AND n.name").is_among_texts(exact.iter().map(String::as_str)));
    let mut statements = Vec::from_iter((!exact.is_empty()).then(by_name));
    for prefix in selection.folded_prefixes() {
        let first = path_name(prefix);
        statements.push(named(&|sql| {
            sql.push(" AND n.name >= ")
                .bind(first.as_str())
                .push(" AND n.name < ")
                .bind(format!("{first}{}", char::MAX));
        }));
    }

    let mut removed = Pages::default();
    for statement in statements {
        removed = removed.merge(delete(connection, statement).await?);
        if removed.count >= PAGES_PER_TURN {
            break;
        }
    }
    Ok(removed)
}

async fn count(connection: &mut Connection, bust: Seq, event: Seq, removed: Pages) -> Result<()> {
    let earlier: Option<String> =
        sqlx::query_scalar("SELECT pages FROM removals WHERE bust = $1 AND holder = $2 AND event = $3")
            .bind(bust.0)
            .bind(SHARED_STORE)
            .bind(event.0)
            .fetch_optional(&mut *connection)
            .await?;
    let earlier: Pages = earlier.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
    removals::count(connection, SHARED_STORE, &[(bust, event, earlier.merge(removed))]).await
}
