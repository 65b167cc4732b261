//! Sessions and one-time sign-in links. Only their digests are stored.

use std::net::IpAddr;

use chrono::{TimeDelta, Utc};
use ledger::{
    DatabaseUrl, Event, Ledger, Result, SYSTEM, StartError, Tx,
    database::{Database, millis, parsed},
    secret::{digest, random_text},
};
use model::{Caller, Code, Password, Role};

use super::{Guard, account_name, operators};

const SESSION_LIFETIME: TimeDelta = TimeDelta::hours(12);
const LINK_LIFETIME: TimeDelta = TimeDelta::hours(1);
const SESSION: &str = "session";
const LINK: &str = "link";

async fn issue(tx: &mut Tx, kind: &str, operator: &str, lifetime: TimeDelta) -> Result<String> {
    let secret = random_text();
    sqlx::query("INSERT INTO passes (digest, kind, operator, expires_at) VALUES ($1, $2, $3, $4)")
        .bind(digest(&[&secret]))
        .bind(kind)
        .bind(operator)
        .bind(millis(tx.now + lifetime))
        .execute(tx.sql())
        .await?;
    Ok(secret)
}

/// Deletes a pass that is still good, and returns its operator.
async fn spend(tx: &mut Tx, kind: &str, secret: &str) -> Result<Option<String>> {
    Ok(sqlx::query_scalar(
        "DELETE FROM passes WHERE digest = $1 AND kind = $2 AND expires_at > $3 RETURNING operator",
    )
    .bind(digest(&[secret]))
    .bind(kind)
    .bind(tx.millis())
    .fetch_optional(tx.sql())
    .await?)
}

async fn open_session(tx: &mut Tx, operator: &str, by_link: bool) -> Result<String> {
    tx.append(operator, &Event::SignedIn { by_link }).await?;
    issue(tx, SESSION, operator, SESSION_LIFETIME).await
}

/// A link for the named operator, or else for the first admin, who is created if there is none.
async fn link(tx: &mut Tx, name: Option<String>) -> Result<String> {
    let first_admin =
        operators::list(tx.sql()).await?.into_iter().find(|operator| operator.role == Role::Admin);
    let name = match name.or(first_admin.map(|admin| admin.name)) {
        Some(name) => operators::existing(tx.sql(), &name).await?,
        None => {
            operators::add(tx, SYSTEM, "admin", Role::Admin, None).await?;
            "admin".to_owned()
        }
    };
    tx.append(SYSTEM, &Event::SignInLinkIssued { name: name.clone() }).await?;
    issue(tx, LINK, &name, LINK_LIFETIME).await
}

/// The way back in for whoever can open the database. The operator's password is cleared, so that
/// they can set a new one without knowing it.
pub async fn issue_sign_in_link(database: &DatabaseUrl, name: Option<String>) -> Result<String, StartError> {
    let database = Database::new(database, isr::Impact::CannotWork)?;
    database.migrate().await?;
    let issued = Ledger::start(database.clone())
        .write(move |tx| {
            Box::pin(async move {
                if let Some(name) = &name {
                    operators::set_password(tx, SYSTEM, name, None).await?;
                }
                link(tx, name).await
            })
        })
        .await;
    database.close().await;
    Ok(issued?)
}

impl Guard {
    /// A one-time sign-in link's secret, unless an admin can already sign in with a password.
    pub async fn first_sign_in_link(&self) -> Result<Option<String>> {
        let job = self.ledger.write(|tx| {
            Box::pin(async move {
                let operators = operators::list(tx.sql()).await?;
                if operators.iter().any(|operator| operator.role == Role::Admin && operator.has_password) {
                    return Ok(None);
                }
                link(tx, None).await.map(Some)
            })
        });
        job.await
    }

    /// Returns the new session's secret.
    pub async fn sign_in(&self, name: &str, password: Password, address: IpAddr) -> Result<String> {
        let name = account_name("an operator", name).unwrap_or_default();
        self.admit_try(&name, Some(address))?;
        if !self.verify(password, self.password_hash(&name).await?).await? {
            let refusal =
                Code::Unauthenticated.because("The name or the password is wrong.", "Type them again.");
            return Err(self.count_failure(refusal).into());
        }
        self.ledger.write(move |tx| Box::pin(async move { open_session(tx, &name, false).await })).await
    }

    pub async fn sign_in_by_link(&self, secret: String, address: IpAddr) -> Result<String> {
        self.admit_try(&secret, Some(address))?;
        let job = self.ledger.write(move |tx| {
            Box::pin(async move {
                let Some(operator) = spend(tx, LINK, &secret).await? else { return Ok(None) };
                open_session(tx, &operator, true).await.map(Some)
            })
        });
        job.await?.ok_or_else(|| {
            let fix =
                "Sign in with a password, or run `purgeboard sign-in-link` on the server for a new link.";
            self.count_failure(Code::Unauthenticated.because("This link has been used or has expired.", fix))
                .into()
        })
    }

    pub async fn sign_out(&self, secret: String) -> Result<()> {
        let job = self.ledger.write(move |tx| {
            Box::pin(async move {
                if let Some(operator) = spend(tx, SESSION, &secret).await? {
                    tx.append(&operator, &Event::SignedOut).await?;
                }
                Ok(())
            })
        });
        job.await
    }

    pub async fn caller_of_session(&self, secret: &str) -> Result<Option<Caller>> {
        let query = sqlx::query_as(
            "SELECT o.name, o.role FROM passes p JOIN operators o ON o.name = p.operator
             WHERE p.digest = $1 AND p.kind = $2 AND p.expires_at > $3",
        )
        .bind(digest(&[secret]))
        .bind(SESSION)
        .bind(millis(Utc::now()));
        let found: Option<(String, String)> = self
            .ledger
            .database()
            .watched(async { Ok(query.fetch_optional(&self.ledger.database().pool()).await?) })
            .await?;
        found.map(|(actor, role)| Ok(Caller { actor, role: parsed(&role)?, site: None })).transpose()
    }

    pub async fn forget_expired_passes(&self) -> Result<()> {
        let job = self.ledger.write(|tx| {
            Box::pin(async move {
                sqlx::query("DELETE FROM passes WHERE expires_at < $1")
                    .bind(tx.millis())
                    .execute(tx.sql())
                    .await?;
                Ok(())
            })
        });
        job.await
    }
}
