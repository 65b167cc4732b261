//! Messages to the alert webhook, in the form that Slack takes. Each is a row until it is sent.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use drivers::Answer;
use ledger::{Ledger, Result, Tx, database::millis};
use serde_json::json;
use url::Url;

const POLL: Duration = Duration::from_millis(500);
/// Longer than a call, so it serves as the lease too.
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
    Ok(())
}

pub async fn send_all((ledger, client, url): (Ledger, reqwest::Client, Url)) -> Result<()> {
    loop {
        if !send_oldest(&ledger, &client, &url).await? {
            tokio::time::sleep(POLL).await;
        }
    }
}

/// In order, so that an incident never ends before it opens.
async fn send_oldest(ledger: &Ledger, client: &reqwest::Client, url: &Url) -> Result<bool> {
    let now = Utc::now();
    let oldest =
        sqlx::query_as("SELECT id, text, next_try_at FROM alerts WHERE raised_at >= $1 ORDER BY id LIMIT 1")
            .bind(millis(now - GIVE_UP_AFTER));
    let oldest: Option<(i64, String, i64)> = ledger
        .database()
        .watched(async { Ok(oldest.fetch_optional(&ledger.database().pool()).await?) })
        .await?;
    let Some((id, text, due_at)) = oldest.filter(|(.., due_at)| *due_at <= millis(now)) else {
        return Ok(false);
    };
    let claim = ledger.write(move |tx| {
        Box::pin(async move {
            let claim = sqlx::query("UPDATE alerts SET next_try_at = $1 WHERE id = $2 AND next_try_at = $3");
            Ok(claim
                .bind(millis(tx.now + RETRY_AFTER))
                .bind(id)
                .bind(due_at)
                .execute(tx.sql())
                .await?
                .rows_affected()
                == 1)
        })
    });
    if !claim.await? {
        return Ok(false);
    }
    // Slack reads these three as markup, with which a URL or an error could ping a whole channel.
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let answer = Answer::to(client.post(url.clone()).json(&json!({ "text": text })), 0).await;
    if let Err(failure) = answer.and_then(Answer::success) {
        tracing::warn!(cause = failure.cause, "the alert webhook failed");
        return Ok(false);
    }
    let sent = ledger.write(move |tx| {
        Box::pin(async move {
            Ok(sqlx::query("DELETE FROM alerts WHERE id = $1").bind(id).execute(tx.sql()).await?)
        })
    });
    sent.await.map(|_| true)
}
