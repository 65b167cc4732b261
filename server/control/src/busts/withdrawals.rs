//! Withdrawals in force, and their tombstones.

use isr::{Effect, UrlRule};
use model::{BustKind, Caller, Code, Seq, SiteName};

use super::{from_body, seq_of};
use crate::{
    Result,
    database::{Connection, ROWS_PER_STATEMENT, Sql, parsed},
    ledger::{Bust, Tx},
    secret::digest,
    snapshots,
};

fn lane_of_post(id: &str) -> String {
    digest(&["post", id])
}

/// Names what was withdrawn, so that two withdrawals of the same thing can be told as such.
fn lane(bust: &Bust) -> String {
    if let Some(post) = &bust.post {
        return lane_of_post(post);
    }
    let mut urls: Vec<String> =
        bust.selection.urls.iter().map(|url| format!("{}?{}", url.page().as_str(), url.query())).collect();
    urls.sort();
    digest(&["urls", &urls.join("\n")])
}

/// Sets or lifts a bust's tombstones. Returns its lane, if the site's hook should hear of it.
pub(crate) async fn record(tx: &mut Tx, seq: Seq, bust: &Bust) -> Result<Option<String>> {
    let site = bust.site.as_str();
    if let Some(withdrawal) = bust.blocks_for(seq) {
        block(tx.sql(), withdrawal, site, &bust.selection.urls).await?;
    }
    let lane = match (bust.kind, bust.restores()) {
        (BustKind::Withdrawal, _) => {
            let lane = lane(bust);
            sqlx::query("INSERT INTO withdrawals (bust, site, lane) VALUES ($1, $2, $3)")
                .bind(seq.0)
                .bind(site)
                .bind(&lane)
                .execute(tx.sql())
                .await?;
            Some(lane)
        }
        (_, Some(withdrawal)) => {
            sqlx::query("DELETE FROM tombstones WHERE withdrawal = $1")
                .bind(withdrawal.0)
                .execute(tx.sql())
                .await?;
            let lane: String =
                sqlx::query_scalar("UPDATE withdrawals SET restored_by = $1 WHERE bust = $2 RETURNING lane")
                    .bind(seq.0)
                    .bind(withdrawal.0)
                    .fetch_one(tx.sql())
                    .await?;
            // While another withdrawal of the same post holds, the CMS must not republish it.
            in_lane(tx.sql(), &bust.site, &lane).await?.is_empty().then_some(lane)
        }
        _ => return Ok(None),
    };
    snapshots::move_revision(tx, &bust.site).await?;
    Ok(lane)
}

async fn block(connection: &mut Connection, withdrawal: Seq, site: &str, urls: &[UrlRule]) -> Result<()> {
    for urls in urls.chunks(ROWS_PER_STATEMENT) {
        let mut insert = Sql::new("INSERT INTO tombstones (withdrawal, site, url, page, query) VALUES ");
        insert.each(urls, |row, url| {
            row.push("(").bind(withdrawal.0).push(", ").bind(site).push(", ").bind(url.as_str());
            row.push(", ").bind(url.page().as_str()).push(", ").bind(url.query()).push(")");
        });
        insert.push(" ON CONFLICT DO NOTHING");
        insert.run(connection).await?;
    }
    Ok(())
}

async fn in_lane(connection: &mut Connection, site: &SiteName, lane: &str) -> Result<Vec<Seq>> {
    let busts = sqlx::query_scalar(
        "SELECT bust FROM withdrawals WHERE site = $1 AND lane = $2 AND restored_by IS NULL",
    )
    .bind(site.as_str())
    .bind(lane)
    .fetch_all(connection)
    .await?;
    Ok(busts.into_iter().map(Seq).collect())
}

/// The withdrawals in force that named this post.
pub(crate) async fn of_post(connection: &mut Connection, site: &SiteName, id: &str) -> Result<Vec<Seq>> {
    in_lane(connection, site, &lane_of_post(id)).await
}

/// The withdrawal with this receipt id, unless it has been restored.
pub(crate) async fn in_force(connection: &mut Connection, caller: &Caller, id: &str) -> Result<(Seq, Bust)> {
    let missing = || {
        Code::NotFound.because(
            format!("There is no withdrawal with the id {id:?}."),
            "Use the `id` of the withdrawal's receipt; GET /busts?kind=withdrawal lists them.",
        )
    };
    let seq = seq_of(id).ok_or_else(missing)?;
    let found: Option<(String, Option<String>)> = sqlx::query_as(
        "SELECT e.body, restore.id FROM withdrawals w
         JOIN busts b ON b.seq = w.bust JOIN events e ON e.seq = w.bust
         LEFT JOIN busts restore ON restore.seq = w.restored_by
         WHERE w.bust = $1 AND b.id = $2",
    )
    .bind(seq.0)
    .bind(id)
    .fetch_optional(connection)
    .await?;
    let (body, restore) = found.ok_or_else(missing)?;
    let bust = Some(from_body(&body)?).filter(|bust| caller.reaches(&bust.site)).ok_or_else(missing)?;
    match restore {
        None => Ok((seq, bust)),
        Some(restore) => Err(Code::Conflict
            .because(
                format!("The withdrawal {id} has already been restored."),
                format!("See the receipt {restore}."),
            )
            .into()),
    }
}

pub(crate) async fn blocked_urls(connection: &mut Connection, withdrawal: Seq) -> Result<Vec<UrlRule>> {
    let mut urls: Vec<String> = sqlx::query_scalar("SELECT url FROM tombstones WHERE withdrawal = $1")
        .bind(withdrawal.0)
        .fetch_all(connection)
        .await?;
    urls.sort();
    Ok(urls.into_iter().map(UrlRule::from).collect())
}

/// Every tombstone in force, for a replica that starts.
pub(crate) async fn all_tombstones(connection: &mut Connection) -> Result<Vec<Effect>> {
    let rows: Vec<(i64, String, String)> =
        sqlx::query_as("SELECT withdrawal, site, url FROM tombstones").fetch_all(connection).await?;
    let block = |(withdrawal, site, url): (i64, String, String)| {
        Ok(Effect::Block { site: parsed(&site)?, withdrawal: Seq(withdrawal), urls: vec![url.into()] })
    };
    rows.into_iter().map(block).collect()
}
