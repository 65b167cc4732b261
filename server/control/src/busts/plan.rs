//! Turns a caller's request into the bust that it stands for, or refuses it.

use std::sync::Arc;

use ledger::{Bust, Result, database::Connection};
use model::{BustKind, Caller, Code, Command, NewBust, NewWithdrawal, Problem};
use names::Selection;

use super::Recorder;
use crate::{findings, input, posts, withdrawals};

pub(crate) struct Plan {
    pub bust: Bust,
    /// The title of the post, if it is about one.
    pub title: Option<String>,
}

impl Recorder {
    pub(crate) async fn plan(
        &self,
        connection: &mut Connection,
        caller: &Caller,
        command: &Command,
    ) -> Result<Plan> {
        let mut bust = match command {
            Command::Bust(request) => self.plan_bust(caller, request)?,
            Command::Flush(request) => {
                let site = self.sites.choose(caller, request.site.as_ref())?;
                Bust::purge(&site.name, Selection::whole_site(), input::reason(&request.reason)?)
            }
            Command::Withdraw(request) => self.plan_withdrawal(connection, caller, request).await?,
            Command::Restore { withdrawal, reason } => {
                let (seq, mut bust) = withdrawals::in_force(connection, caller, withdrawal).await?;
                Arc::make_mut(&mut bust.selection).urls = withdrawals::blocked_urls(connection, seq).await?;
                Bust {
                    kind: BustKind::Restore,
                    reason: input::reason(reason)?,
                    withdrawal: Some(seq),
                    status: None,
                    also: Some(Arc::new(findings::touched(connection, seq).await?)),
                    ..bust
                }
            }
            _ => {
                return Err(Code::InvalidRequest
                    .because("Only a bust has a preview.", "Leave out dry_run.")
                    .into());
            }
        };
        self.address_framework(&caller.actor, &mut bust);
        self.cover_blind_spots(&mut bust);
        let title = match &bust.post {
            Some(id) => posts::find(connection, &bust.site, id).await?.map(|post| post.title),
            None => None,
        };
        Ok(Plan { bust, title })
    }

    pub(crate) fn plan_bust(&self, caller: &Caller, request: &NewBust) -> Result<Bust, Problem> {
        let site = self.sites.choose(caller, request.site.as_ref())?;
        let selection = input::selection(site, &request.tags, &request.urls, &request.prefixes)?;
        if selection.is_empty() {
            return Err(Code::EmptySelection.because(
                "The bust names no tag, URL or prefix.",
                "Name at least one. To purge the whole site, flush it.",
            ));
        }
        let selection = selection.with_implied_paths();
        if request.mentions && selection.urls.is_empty() && !selection.whole_site {
            return Err(Code::InvalidRequest.because(
                "`mentions` takes the pages that link to the bust's URLs, and it names none.",
                "Name a URL, or leave it out.",
            ));
        }
        let selection = if request.mentions { selection.with_mentions() } else { selection };
        Ok(Bust { mode: request.mode, ..Bust::purge(&site.name, selection, input::reason(&request.reason)?) })
    }

    async fn plan_withdrawal(
        &self,
        connection: &mut Connection,
        caller: &Caller,
        request: &NewWithdrawal,
    ) -> Result<Bust> {
        let site = self.sites.choose(caller, request.site.as_ref())?;
        let (mut tags, mut urls) = (Vec::new(), Vec::new());
        let mut post = None;
        if let Some(id) = &request.post {
            let found = posts::get(connection, &site.name, id).await?;
            (tags, urls, post) = (found.tags, found.urls, Some(found.id));
        }
        tags.extend_from_slice(&request.tags);
        urls.extend_from_slice(&request.urls);
        let selection = input::selection(site, &tags, &urls, &[])?;
        if selection.urls.is_empty() {
            return Err(Code::EmptySelection
                .because(
                    "The withdrawal names no post and no URL. Tags cannot be blocked, since indexes carry them too.",
                    "Name a post, or the URLs to block.",
                )
                .into());
        }
        let purge = Bust::purge(&site.name, selection, input::reason(&request.reason)?);
        Ok(Bust { kind: BustKind::Withdrawal, post, status: Some(request.status), ..purge })
    }
}
