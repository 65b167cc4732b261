//! The one way in for changes: authorize, deduplicate, and commit the change with its event.

pub mod pooling;
pub mod repeats;

use std::sync::Arc;

use ledger::{Error, Ledger, Result, Tx};
use model::{Caller, Code, Command, Post, Preview, Problem, Receipt};

use self::{
    pooling::{Order, Pool},
    repeats::{Applied, Repeat},
};
use crate::{
    access::{self, Guard, operators, tokens},
    busts::Recorder,
    deliveries,
    following::Following,
    post_changes,
    previews::Previewer,
    receipts::{progress::LATE_AFTER, waiting::Waiting},
    roster,
    sitemaps::{self, reads::SitemapReader},
    sites::Sites,
    snapshots::{self, Publishers},
    trace,
};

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

pub struct Commands {
    pub ledger: Ledger,
    pub sites: Sites,
    pub following: Arc<Following>,
    pub guard: Arc<Guard>,
    pub recorder: Recorder,
    pub previewer: Previewer,
    pub pool: Pool,
    pub waiting: Arc<Waiting>,
    pub publishers: Publishers,
    pub sitemaps: SitemapReader,
}

impl Commands {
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
            return Ok(Outcome::Preview(Box::new(self.previewer.preview(caller, &command).await?)));
        }
        let waits_for_walk = matches!(&command, Command::Walk(walk) if walk.background == Some(false));
        // These have no receipt of their own that would wait for this replica.
        let must_apply = matches!(command, Command::RevokeToken { .. } | Command::BlockUrls { .. });
        let repeat = key.map(|key| Repeat::new(caller, key, &command)).transpose()?;
        let applied = match (self.commit(caller, command, repeat.clone()).await, repeat) {
            // No limit may hide an outcome that is already stored.
            (Err(Error::Refused(problem)), Some(repeat)) if problem.code == Code::Throttled => {
                let first = async {
                    repeats::first_outcome(&mut *self.ledger.database().snapshot().await?, Some(&repeat))
                        .await
                };
                self.ledger.database().watched(first).await?.ok_or(problem)?
            }
            (applied, _) => applied?,
        };
        if must_apply {
            let _ =
                tokio::time::timeout(LATE_AFTER, self.following.applied(self.ledger.last_written())).await;
        }
        Ok(match applied {
            Applied::Bust(seq) => Outcome::Receipt(Box::new(read_back(
                self.waiting.receipt_when_confirmed(seq).await,
                "receipt",
            )?)),
            Applied::Post(post) => Outcome::Post(post),
            Applied::Walk(seq) => {
                let id = seq.to_string();
                let walk = if waits_for_walk {
                    self.sitemaps.walk_when_ended(caller, &id).await
                } else {
                    self.sitemaps.walk(caller, &id).await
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
            let linking = self.previewer.linking_upstream(caller, &command).await?;
            return self.pool.record(Order { caller: caller.clone(), command, repeat, linking }).await;
        }
        // Hashing takes tens of milliseconds, which no other command should wait for.
        let password_hash = self.guard.hash_new_password(caller, &command).await?;
        let (commands, actor) = (self.clone(), caller.clone());
        let applied = self.ledger.write(move |tx| {
            Box::pin(async move {
                if let Some(first) = repeats::first_outcome(tx.sql(), repeat.as_ref()).await? {
                    return Ok(first);
                }
                let applied = commands.apply(tx, &actor, command, password_hash).await?;
                repeats::keep(tx, repeat, applied).await
            })
        });
        applied.await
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
                let plan = self.recorder.plan(tx.sql(), caller, &command).await?;
                return Ok(Applied::Bust(self.recorder.record(tx, actor, plan.bust).await?));
            }
            Command::RetryDeliveries { bust } => {
                return Ok(Applied::Bust(deliveries::retry(tx, caller, &bust).await?));
            }
            Command::WaiveDelivery { bust, target } => {
                return Ok(Applied::Bust(deliveries::give_up(tx, caller, &bust, &target).await?));
            }
            Command::BlockUrls { withdrawal, urls } => {
                return Ok(Applied::Bust(
                    trace::commands::block(&self.sites, tx, caller, &withdrawal, &urls).await?,
                ));
            }
            Command::AcceptMentions { withdrawal, urls, reason } => {
                return Ok(Applied::Bust(
                    trace::commands::accept(&self.sites, tx, caller, &withdrawal, &urls, &reason).await?,
                ));
            }
            Command::CheckAgain { withdrawal } => {
                return Ok(Applied::Bust(
                    trace::commands::check_again(&self.sites, tx, caller, &withdrawal).await?,
                ));
            }
            Command::SavePost { id, post } => {
                let site = self.sites.choose(caller, post.site.as_ref())?;
                return Ok(Applied::Post(
                    post_changes::save(&self.recorder, tx, caller, site, &id, post).await?,
                ));
            }
            Command::CreateToken(token) => {
                token.site.as_ref().map(|site| self.sites.choose(caller, Some(site))).transpose()?;
                return Ok(Applied::Token(Some(tokens::create(tx, actor, token).await?)));
            }
            Command::DeletePost { id, site } => {
                post_changes::delete(tx, actor, &self.sites.choose(caller, site.as_ref())?.name, &id).await?;
            }
            Command::RebuildSnapshot { site, name } => {
                let site = self.sites.choose(caller, site.as_ref())?.name.clone();
                snapshots::history::ask_rebuild(&self.publishers, tx, caller, site, name).await?
            }
            Command::Walk(walk) => {
                let site = self.sites.choose(caller, walk.site.as_ref())?;
                return Ok(Applied::Walk(sitemaps::start_walk(site, tx, caller, walk).await?));
            }
            Command::CancelWalk { walk } => {
                return Ok(Applied::Walk(sitemaps::cancel(tx, caller, &walk).await?));
            }
            Command::WalkAll { site } => {
                sitemaps::start_all(tx, caller, &self.sites.choose(caller, site.as_ref())?.name).await?
            }
            Command::ApproveRemovals { sitemap } => {
                sitemaps::approve_removals(&self.recorder, tx, caller, sitemap).await?
            }
            Command::DeleteSitemap { sitemap } => sitemaps::delete(tx, caller, sitemap).await?,
            Command::AddNote { incident, text } => {
                crate::outages::add_note(tx, caller, incident, &text).await?
            }
            Command::AttestStopped { replica } => roster::attest_stopped(tx, caller, &replica).await?,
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
