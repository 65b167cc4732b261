//! The one way in for changes: authorize, deduplicate, and commit the change with its event.

use std::{collections::HashSet, sync::Arc};

use chrono::TimeDelta;
use model::{Caller, Code, Command, Post, Preview, Problem, Receipt, Seq};
use serde::{Deserialize, Serialize};

use crate::{
    Control, Error, Result,
    access::{self, operators, tokens},
    busts,
    database::Connection,
    deliveries, input,
    ledger::Tx,
    posts,
    receipts::progress::LATE_AFTER,
    replicas,
    secret::digest,
    sitemaps, snapshots,
};

const OUTCOME_LIFETIME: TimeDelta = TimeDelta::hours(24);

#[derive(Debug)]
pub enum Outcome {
    Receipt(Box<Receipt>),
    /// A dry run.
    Preview(Box<Preview>),
    Post(Post),
    Walk(Box<model::Walk>),
    /// A new token's secret. It is shown this once.
    Token(String),
    Done,
}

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

/// A bust or flush that a caller has asked for.
#[derive(Clone)]
pub(crate) struct Order {
    caller: Caller,
    command: Command,
    repeat: Option<Repeat>,
}

impl Order {
    pub fn names(&self) -> usize {
        if let Command::Bust(bust) = &self.command {
            bust.tags.len() + bust.urls.len() + bust.prefixes.len()
        } else {
            0
        }
    }
}

impl Control {
    /// Carries out a command. A bust's receipt is returned once it is confirmed, or after 2 s.
    ///
    /// A repeat with the same `key` from the same actor returns the first outcome.
    pub async fn execute(
        self: &Arc<Self>,
        caller: &Caller,
        command: Command,
        key: Option<&str>,
    ) -> Result<Outcome> {
        access::require(caller, command.role_needed(caller))?;
        if is_dry_run(&command) {
            return Ok(Outcome::Preview(Box::new(self.preview(caller, &command).await?)));
        }
        let waits_for_walk = matches!(&command, Command::Walk(walk) if walk.background == Some(false));
        let revokes = matches!(command, Command::RevokeToken { .. });
        let repeat = key.map(|key| Repeat::new(caller, key, &command)).transpose()?;
        let applied = match (self.commit(caller, command, repeat.clone()).await, repeat) {
            // No limit may hide an outcome that is already stored.
            (Err(Error::Refused(problem)), Some(repeat)) if problem.code == Code::Throttled => {
                let first = async { repeat.first_outcome(&mut *self.database.snapshot().await?).await };
                self.database.watched(first).await?.ok_or(problem)?
            }
            (applied, _) => applied?,
        };
        if revokes {
            let _ = tokio::time::timeout(LATE_AFTER, self.following.applied(self.last_written())).await;
        }
        Ok(match applied {
            Applied::Bust(seq) => {
                Outcome::Receipt(Box::new(read_back(self.receipt_when_confirmed(seq).await, "receipt")?))
            }
            Applied::Post(post) => Outcome::Post(post),
            Applied::Walk(seq) => {
                let id = seq.to_string();
                let walk = if waits_for_walk {
                    self.walk_when_ended(caller, &id).await
                } else {
                    self.walk(caller, &id).await
                };
                Outcome::Walk(Box::new(read_back(walk, "walk")?))
            }
            Applied::Token(secret) => Outcome::Token(secret.ok_or_else(|| {
                Code::Conflict.because(
                    "This token was already created, and its secret is shown only once.",
                    "If the secret was lost, revoke the token and create another.",
                )
            })?),
            Applied::Done => Outcome::Done,
        })
    }

    async fn commit(
        self: &Arc<Self>,
        caller: &Caller,
        command: Command,
        repeat: Option<Repeat>,
    ) -> Result<Applied> {
        // A withdrawal depends on those before it, so it is not pooled.
        if matches!(command, Command::Bust(_) | Command::Flush(_)) {
            return self.pool.record(Order { caller: caller.clone(), command, repeat }).await;
        }
        // Hashing takes tens of milliseconds, which no other command should wait for.
        let password_hash = self.hash_new_password(caller, &command).await?;
        let (control, actor) = (self.clone(), caller.clone());
        let applied = self.ledger.write(move |tx| {
            Box::pin(async move {
                if let Some(repeat) = &repeat
                    && let Some(first) = repeat.first_outcome(tx.sql()).await?
                {
                    return Ok(first);
                }
                let applied = control.apply(tx, &actor, command, password_hash).await?;
                if let Some(repeat) = repeat {
                    repeat.keep(tx, &applied).await?;
                }
                Ok(applied)
            })
        });
        applied.await
    }

    /// Each order has its own outcome. `None` is for one that repeats the key of an earlier one.
    pub(crate) async fn apply_busts(
        &self,
        tx: &mut Tx,
        orders: Vec<Order>,
    ) -> Result<Vec<Result<Option<Applied>, Problem>>> {
        let (mut outcomes, mut busts, mut new, mut keys) =
            (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        for Order { caller, command, repeat } in orders {
            let planned = async {
                if let Some(repeat) = &repeat {
                    if !keys.insert((repeat.actor.clone(), repeat.key.clone())) {
                        return Ok(None);
                    }
                    if let Some(first) = repeat.first_outcome(tx.sql()).await? {
                        return Ok(Some(first));
                    }
                }
                busts.push((caller.actor.clone(), self.plan(tx.sql(), &caller, &command).await?.bust));
                new.push((outcomes.len(), repeat));
                Ok(None)
            };
            match planned.await {
                Ok(outcome) => outcomes.push(Ok(outcome)),
                Err(Error::Refused(problem)) => outcomes.push(Err(problem)),
                Err(error) => return Err(error),
            }
        }
        for (seq, (index, repeat)) in busts::record_all(self, tx, busts).await?.into_iter().zip(new) {
            if let Some(repeat) = repeat {
                repeat.keep(tx, &Applied::Bust(seq)).await?;
            }
            outcomes[index] = Ok(Some(Applied::Bust(seq)));
        }
        Ok(outcomes)
    }

    async fn apply(
        &self,
        tx: &mut Tx,
        caller: &Caller,
        command: Command,
        password_hash: Option<String>,
    ) -> Result<Applied> {
        let actor = caller.actor.as_str();
        match command {
            Command::Bust(_) | Command::Flush(_) | Command::Withdraw(_) | Command::Restore { .. } => {
                let plan = self.plan(tx.sql(), caller, &command).await?;
                return Ok(Applied::Bust(busts::record(self, tx, actor, plan.bust).await?));
            }
            Command::RetryDeliveries { bust } => {
                return Ok(Applied::Bust(deliveries::retry(tx, caller, &bust).await?));
            }
            Command::WaiveDelivery { bust, target } => {
                return Ok(Applied::Bust(deliveries::give_up(tx, caller, &bust, &target).await?));
            }
            Command::SavePost { id, post } => {
                return Ok(Applied::Post(posts::save(self, tx, caller, &id, post).await?));
            }
            Command::CreateToken(token) => {
                token.site.as_ref().map(|site| self.site(caller, Some(site))).transpose()?;
                return Ok(Applied::Token(Some(tokens::create(tx, actor, token).await?)));
            }
            Command::DeletePost { id, site } => {
                posts::delete(tx, actor, &self.site(caller, site.as_ref())?.name, &id).await?;
            }
            Command::RebuildSnapshot { site, name } => {
                snapshots::ask_rebuild(self, tx, caller, site.as_ref(), name).await?
            }
            Command::Walk(walk) => {
                return Ok(Applied::Walk(sitemaps::start_walk(self, tx, caller, walk).await?));
            }
            Command::CancelWalk { walk } => {
                return Ok(Applied::Walk(sitemaps::cancel(tx, caller, &walk).await?));
            }
            Command::WalkAll { site } => {
                sitemaps::start_all(tx, caller, &self.site(caller, site.as_ref())?.name).await?
            }
            Command::ApproveRemovals { sitemap } => {
                sitemaps::approve_removals(self, tx, caller, sitemap).await?
            }
            Command::DeleteSitemap { sitemap } => sitemaps::delete(tx, caller, sitemap).await?,
            Command::AddNote { incident, text } => {
                crate::outages::add_note(tx, caller, incident, &text).await?
            }
            Command::AttestStopped { replica } => replicas::attest_stopped(tx, caller, &replica).await?,
            Command::AddOperator(new) => {
                operators::add(tx, actor, &new.name, new.role, password_hash).await?
            }
            Command::SetRole { name, role } => operators::set_role(tx, actor, &name, role).await?,
            Command::SetPassword(new) => operators::set_password(tx, actor, &new.name, password_hash).await?,
            Command::RemoveOperator { name } => operators::remove(tx, actor, &name).await?,
            Command::RevokeToken { name } => tokens::revoke(tx, actor, &name).await?,
        }
        Ok(Applied::Done)
    }

    pub(crate) async fn forget_old_outcomes(&self) -> Result<()> {
        let forget = |tx: &mut Tx| {
            sqlx::query("DELETE FROM outcomes WHERE at < $1")
                .bind(tx.millis() - OUTCOME_LIFETIME.num_milliseconds())
        };
        self.ledger
            .write(move |tx| Box::pin(async move { Ok(forget(tx).execute(tx.sql()).await.map(drop)?) }))
            .await
    }
}

/// After the commit, no failure may say that nothing was changed.
fn read_back<T>(read: Result<T>, what: &str) -> Result<T, Problem> {
    read.map_err(|error| match error {
        // It was deleted since, or the reader has already said that the outcome is unknown.
        Error::Refused(problem) if matches!(problem.code, Code::NotFound | Code::OutcomeUnknown) => problem,
        error => {
            error.log_unless_outage("read back what a command did");
            Code::OutcomeUnknown.because(
                format!("The command was recorded, but its {what} cannot be read now."),
                format!("Repeat it with the same Idempotency-Key to get the {what}."),
            )
        }
    })
}

fn is_dry_run(command: &Command) -> bool {
    match command {
        Command::Bust(bust) => bust.dry_run,
        Command::Flush(flush) => flush.dry_run,
        Command::Withdraw(withdrawal) => withdrawal.dry_run,
        _ => false,
    }
}

/// An idempotency key, and the command that it came with.
#[derive(Clone)]
struct Repeat {
    actor: String,
    key: String,
    fingerprint: String,
}

impl Repeat {
    fn new(caller: &Caller, key: &str, command: &Command) -> Result<Self> {
        Ok(Self {
            actor: caller.actor.clone(),
            key: input::line("Idempotency-Key", key, 255)?.to_owned(),
            fingerprint: digest(&[&serde_json::to_string(command)?]),
        })
    }

    async fn first_outcome(&self, connection: &mut Connection) -> Result<Option<Applied>> {
        let first: Option<(String, String)> = sqlx::query_as(
            "SELECT fingerprint, outcome FROM outcomes WHERE actor = $1 AND idempotency_key = $2",
        )
        .bind(&self.actor)
        .bind(&self.key)
        .fetch_optional(connection)
        .await?;
        match first {
            Some((fingerprint, _)) if fingerprint != self.fingerprint => Err(key_reused().into()),
            Some((_, outcome)) => Ok(Some(serde_json::from_str(&outcome)?)),
            None => Ok(None),
        }
    }

    async fn keep(self, tx: &mut Tx, applied: &Applied) -> Result<()> {
        sqlx::query(
            "INSERT INTO outcomes (actor, idempotency_key, fingerprint, outcome, at) VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(self.actor)
        .bind(self.key)
        .bind(self.fingerprint)
        .bind(serde_json::to_string(applied)?)
        .bind(tx.millis())
        .execute(tx.sql())
        .await?;
        Ok(())
    }
}

fn key_reused() -> Problem {
    Code::IdempotencyKeyReused.because(
        "This Idempotency-Key was used for another request in the last 24 hours.",
        "Send the first request unchanged to get its outcome, or use a new key.",
    )
}
