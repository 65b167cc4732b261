//! Keeps each command's outcome under its idempotency key.

use chrono::TimeDelta;
use ledger::{Ledger, Result, Tx, database::Connection, secret::digest};
use model::{Caller, Code, Command, Post, Problem, Seq};
use serde::{Deserialize, Serialize};

use crate::input;

const OUTCOME_LIFETIME: TimeDelta = TimeDelta::hours(24);

/// What a command did, as it is kept for a repeat.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Applied {
    Bust(Seq),
    Post(Post),
    Walk(Seq),
    Token(#[serde(skip)] Option<String>),
    Done,
}

/// An idempotency key, and the command that it came with.
#[derive(Clone)]
pub(crate) struct Repeat {
    pub actor: String,
    pub key: String,
    fingerprint: String,
}

impl Repeat {
    pub fn new(caller: &Caller, key: &str, command: &Command) -> Result<Self> {
        Ok(Self {
            actor: caller.actor.clone(),
            key: input::line("Idempotency-Key", key, 255)?.to_owned(),
            fingerprint: digest(&[&serde_json::to_string(command)?]),
        })
    }
}

/// `None` if the command came with no key, or with a new one.
pub(crate) async fn first_outcome(
    connection: &mut Connection,
    repeat: Option<&Repeat>,
) -> Result<Option<Applied>> {
    let Some(repeat) = repeat else { return Ok(None) };
    let first =
        sqlx::query_as("SELECT fingerprint, outcome FROM outcomes WHERE actor = $1 AND idempotency_key = $2");
    let first: Option<(String, String)> =
        first.bind(&repeat.actor).bind(&repeat.key).fetch_optional(connection).await?;
    match first {
        Some((fingerprint, _)) if fingerprint != repeat.fingerprint => Err(key_reused().into()),
        Some((_, outcome)) => Ok(Some(serde_json::from_str(&outcome)?)),
        None => Ok(None),
    }
}

pub(crate) async fn keep(tx: &mut Tx, repeat: Option<Repeat>, applied: Applied) -> Result<Applied> {
    let Some(Repeat { actor, key, fingerprint }) = repeat else { return Ok(applied) };
    let insert = sqlx::query(
        "INSERT INTO outcomes (actor, idempotency_key, fingerprint, outcome, at) VALUES ($1, $2, $3, $4, $5)",
    );
    let insert = insert.bind(actor).bind(key).bind(fingerprint).bind(serde_json::to_string(&applied)?);
    insert.bind(tx.millis()).execute(tx.sql()).await?;
    Ok(applied)
}

fn key_reused() -> Problem {
    Code::IdempotencyKeyReused.because(
        "This Idempotency-Key was used for another request in the last 24 hours.",
        "Send the first request unchanged to get its outcome, or use a new key.",
    )
}

pub async fn forget_old(ledger: &Ledger) -> Result<()> {
    let forget = |tx: &mut Tx| {
        sqlx::query("DELETE FROM outcomes WHERE at < $1")
            .bind(tx.millis() - OUTCOME_LIFETIME.num_milliseconds())
    };
    ledger.write(move |tx| Box::pin(async move { Ok(forget(tx).execute(tx.sql()).await.map(drop)?) })).await
}
