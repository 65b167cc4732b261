use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier, password_hash::SaltString};
use ledger::{Error, Result};
use model::{Account, Caller, Code, Command, Password};

use super::{Guard, account_name};

const SHORTEST: usize = 12;
const LONGEST: usize = 1_024;

fn hash(password: &Password) -> Result<String, argon2::password_hash::Error> {
    let salt = SaltString::encode_b64(&rand::random::<[u8; 16]>())?;
    Ok(Argon2::default().hash_password(password.0.as_bytes(), &salt)?.to_string())
}

impl Guard {
    /// Checks and hashes the password that a command sets, if it sets one.
    pub(crate) async fn hash_new_password(
        &self,
        caller: &Caller,
        command: &Command,
    ) -> Result<Option<String>> {
        let password = match command {
            Command::AddOperator(new) => new.password.clone(),
            Command::SetPassword(new) => new.password.clone(),
            _ => return Ok(None),
        };
        if !(SHORTEST..=LONGEST).contains(&password.0.chars().count()) {
            let fix = format!("Use {SHORTEST} to {LONGEST} characters.");
            return Err(Code::InvalidRequest.because("The password is too short or too long.", fix).into());
        }
        // An unattended console must not be enough to take an account over.
        if let Command::SetPassword(new) = command
            && account_name("an operator", &new.name)? == caller.actor
            && let Some(stored) = self.password_hash(&caller.actor).await?
        {
            self.admit_try(&caller.actor, None)?;
            if !self.verify(new.current.clone().unwrap_or(Password(String::new())), Some(stored)).await? {
                let refusal = Code::Forbidden.because("The current password is wrong.", "Type it again.");
                return Err(self.count_failure(refusal).into());
            }
        }
        let hashed = self.hashing(move || hash(&password)).await?;
        hashed.map(Some).map_err(|error| Error::Unreadable(error.to_string()))
    }

    pub(super) async fn password_hash(&self, name: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT password_hash FROM operators WHERE name = $1").bind(name);
        self.ledger
            .database()
            .watched(async { Ok(query.fetch_optional(&self.ledger.database().pool()).await?.flatten()) })
            .await
    }

    /// With no stored hash it takes as long, so the time does not tell which names exist.
    pub(super) async fn verify(&self, password: Password, stored: Option<String>) -> Result<bool> {
        self.hashing(move || match stored.as_deref().map(PasswordHash::new) {
            Some(Ok(stored)) => Argon2::default().verify_password(password.0.as_bytes(), &stored).is_ok(),
            _ => {
                drop(std::hint::black_box(hash(&password)));
                false
            }
        })
        .await
    }

    async fn hashing<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let _turn = self.hashing.acquire().await;
        tokio::task::spawn_blocking(work).await.map_err(Error::from)
    }

    pub async fn account(&self, caller: &Caller) -> Result<Account> {
        Ok(Account { has_password: self.password_hash(&caller.actor).await?.is_some() })
    }
}
