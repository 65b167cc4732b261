//! Who may do what: operators, their sessions, and API tokens.

mod history;
pub(crate) mod operators;
mod passwords;
mod sessions;
pub(crate) mod tokens;

use std::{
    collections::HashMap,
    net::IpAddr,
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use ledger::{Event, Ledger, Result, SYSTEM, secret::digest};
use model::{Access, Caller, Code, Problem, Role, Seq};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;

pub use sessions::issue_sign_in_link;

use crate::following::Following;

const TRIES_A_MINUTE_PER_NAME: NonZeroU32 = NonZeroU32::new(10).unwrap();
const TRIES_A_MINUTE_PER_ADDRESS: NonZeroU32 = NonZeroU32::new(60).unwrap();

pub struct Guard {
    ledger: Ledger,
    following: Arc<Following>,
    admin_token_digest: Option<String>,
    /// By digest, with the last event about access before each was read.
    known_tokens: Mutex<HashMap<String, (Seq, Caller)>>,
    tries_by_name: DefaultKeyedRateLimiter<String>,
    tries_by_address: DefaultKeyedRateLimiter<IpAddr>,
    failed_sign_ins: AtomicU64,
    /// One hash at a time, so that guessing passwords cannot take the gateway's cores.
    hashing: Semaphore,
}

impl Guard {
    pub fn new(ledger: Ledger, following: Arc<Following>, admin_token: Option<&SecretString>) -> Self {
        Self {
            ledger,
            following,
            admin_token_digest: admin_token.map(|token| digest(&[token.expose_secret()])),
            known_tokens: Mutex::default(),
            tries_by_name: RateLimiter::keyed(Quota::per_minute(TRIES_A_MINUTE_PER_NAME)),
            tries_by_address: RateLimiter::keyed(Quota::per_minute(TRIES_A_MINUTE_PER_ADDRESS)),
            failed_sign_ins: AtomicU64::new(0),
            hashing: Semaphore::new(1),
        }
    }

    /// Counts one guess at a name's password.
    fn admit_try(&self, name: &str, address: Option<IpAddr>) -> Result<(), Problem> {
        let address_may = address.is_none_or(|address| self.tries_by_address.check_key(&address).is_ok());
        if address_may && self.tries_by_name.check_key(&digest(&[name])).is_ok() {
            return Ok(());
        }
        Err(self.count_failure(
            Code::Throttled.because("There have been too many attempts.", "Wait a minute, then try again."),
        ))
    }

    fn count_failure(&self, refusal: Problem) -> Problem {
        self.failed_sign_ins.fetch_add(1, Ordering::Relaxed);
        refusal
    }
}

pub fn require(caller: &Caller, role: Role) -> Result<(), Problem> {
    if caller.role >= role {
        return Ok(());
    }
    Err(Code::Forbidden.because(
        format!("This needs the {role} role, and {} has the {} role.", caller.actor, caller.role),
        "Ask an admin for it.",
    ))
}

/// The name of an operator or a token, in lower case. It has no colon, unlike the server's own actors.
fn account_name(what: &str, name: &str) -> Result<String, Problem> {
    let name = name.trim().to_lowercase();
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-' | '@' | '+');
    if name.len() <= 100 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(allowed)
    {
        return Ok(name);
    }
    Err(Code::InvalidRequest.because(
        format!("{name:?} cannot be the name of {what}."),
        "Use up to 100 letters, digits and . _ - @ +, starting with a letter or digit.",
    ))
}

impl Guard {
    pub async fn access(&self, caller: &Caller) -> Result<Access> {
        require(caller, Role::Admin)?;
        let read = async {
            let mut read = self.ledger.database().snapshot().await?;
            Ok(Access {
                operators: operators::list(&mut read).await?,
                tokens: tokens::list(&mut read).await?,
                history: history::latest(&mut read).await?,
            })
        };
        self.ledger.database().watched(read).await
    }

    pub async fn record_failed_sign_ins(&self) -> Result<()> {
        self.tries_by_name.retain_recent();
        self.tries_by_address.retain_recent();
        let count = self.failed_sign_ins.load(Ordering::Relaxed);
        if count > 0 {
            self.ledger
                .write(move |tx| {
                    Box::pin(async move { tx.append(SYSTEM, &Event::SignInsFailed { count }).await })
                })
                .await?;
            self.failed_sign_ins.fetch_sub(count, Ordering::Relaxed);
        }
        Ok(())
    }
}
