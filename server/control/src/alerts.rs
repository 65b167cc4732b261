//! Messages to the alert webhook, in the form that Slack takes. Each is a row until it is sent.

use chrono::{TimeDelta, Utc};
use drivers::Answer;
use ledger::{
    Ledger, Result, Tx,
    database::millis,
    jobs::{Job, Kind, When},
};
use model::Seq;
use serde_json::json;
use url::Url;

/// One job sends them all in order, so that an incident never ends before it opens.
pub const SENDING: Kind = Kind { name: "alerts", at_once: 1 };
const RETRY_AFTER: TimeDelta = TimeDelta::seconds(15);
const GIVE_UP_AFTER: TimeDelta = TimeDelta::hours(1);

pub(crate) async fn raise(tx: &mut Tx, text: &str) -> Result<()> {
    sqlx::query("DELETE FROM alerts WHERE raised_at < $1")
        .bind(millis(tx.now - GIVE_UP_AFTER))
        .execute(tx.sql())
        .await?;
    sqlx::query("INSERT INTO alerts (text, raised_at, next_try_at) VALUES ($1, $2, $2)")
        .bind(text)
        .bind(tx.millis())
        .execute(tx.sql())
        .await?;
    SENDING.schedule(tx, Seq(0), None, When::Now).await
}

pub async fn send_oldest((ledger, client, url): (Ledger, reqwest::Client, Url), job: Job) -> Result<()> {
    let given_up_before = millis(Utc::now() - GIVE_UP_AFTER);
    let oldest = move || {
        sqlx::query_as::<_, (i64, String)>(
            "SELECT id, text FROM alerts WHERE raised_at >= $1 ORDER BY id LIMIT 1",
        )
        .bind(given_up_before)
    };
    let database = ledger.database();
    let (mut sent, mut next) = (None, When::Now);
    if let Some((id, text)) =
        database.watched(async { Ok(oldest().fetch_optional(&database.pool()).await?) }).await?
    {
        // Slack reads these three as markup, with which a URL or an error could ping a whole channel.
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        match Answer::to(client.post(url).json(&json!({ "text": text })), 0).await.and_then(Answer::success) {
            Ok(()) => sent = Some(id),
            Err(failure) => {
                tracing::warn!(cause = failure.cause, "the alert webhook failed");
                next = When::At(Utc::now() + RETRY_AFTER);
            }
        }
    }
    let end = ledger.write(move |tx| {
        Box::pin(async move {
            sqlx::query("DELETE FROM alerts WHERE id = $1").bind(sent).execute(tx.sql()).await?;
            let is_any_left = oldest().fetch_optional(tx.sql()).await?.is_some();
            job.end(tx, is_any_left.then_some(next)).await
        })
    });
    end.await.map(drop)
}
