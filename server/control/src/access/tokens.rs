use ledger::{
    Event, Result, Tx,
    database::{Connection, parsed, time},
    secret::{digest, random_text},
};
use model::{Caller, Code, NewToken, Role, SiteName, Token, Topic};

use super::{Guard, account_name};

/// The holder of `PURGEBOARD_ADMIN_TOKEN`.
const ADMIN_TOKEN_ACTOR: &str = "env:admin-token";

/// Returns the token's secret, of which only a digest is kept.
pub(crate) async fn create(tx: &mut Tx, actor: &str, new: NewToken) -> Result<String> {
    let NewToken { name, role, site } = new;
    let name = account_name("a token", &name)?;
    if role == Role::Admin && site.is_some() {
        let cause = "An admin token could create a token for any site, so it cannot be limited to one.";
        return Err(Code::InvalidRequest
            .because(cause, "Use the operator role, or leave the site out.")
            .into());
    }
    let secret = format!("pb_{}", random_text());
    let created = sqlx::query(
        "INSERT INTO tokens (name, digest, role, site, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
    )
    .bind(&name)
    .bind(digest(&[&secret]))
    .bind(role.as_str())
    .bind(site.as_ref().map(SiteName::as_str))
    .bind(tx.millis())
    .execute(tx.sql())
    .await?;
    if created.rows_affected() == 0 {
        let fix = "Pick another: a name is never used twice, so that the ledger's actors stay apart.";
        return Err(Code::Conflict.because(format!("There is or was a token {name}."), fix).into());
    }
    tx.append(actor, &Event::TokenCreated { name, role, site }).await?;
    Ok(secret)
}

pub(crate) async fn revoke(tx: &mut Tx, actor: &str, name: &str) -> Result<()> {
    let name = account_name("a token", name)?;
    let revoked = sqlx::query("UPDATE tokens SET revoked_at = $1 WHERE name = $2 AND revoked_at IS NULL")
        .bind(tx.millis())
        .bind(&name)
        .execute(tx.sql())
        .await?;
    if revoked.rows_affected() == 0 {
        return Err(Code::NotFound.because(format!("No token {name} is in use."), "Check the name.").into());
    }
    tx.append(actor, &Event::TokenRevoked { name }).await.map(drop)
}

#[derive(sqlx::FromRow)]
struct TokenRow {
    name: String,
    role: String,
    site: Option<String>,
    created_at: i64,
    revoked_at: Option<i64>,
}

impl TokenRow {
    fn into_token(self) -> Result<Token> {
        Ok(Token {
            name: self.name,
            role: parsed(&self.role)?,
            site: self.site.as_deref().map(parsed).transpose()?,
            created_at: time(self.created_at),
            revoked_at: self.revoked_at.map(time),
        })
    }
}

pub(super) async fn list(connection: &mut Connection) -> Result<Vec<Token>> {
    let rows: Vec<TokenRow> =
        sqlx::query_as("SELECT * FROM tokens ORDER BY created_at DESC").fetch_all(connection).await?;
    rows.into_iter().map(TokenRow::into_token).collect()
}

impl Guard {
    pub async fn caller_of_token(&self, secret: &str) -> Result<Option<Caller>> {
        // Digests are compared, so the time taken tells nothing about a secret.
        let digest = digest(&[secret]);
        if self.admin_token_digest.as_ref() == Some(&digest) {
            return Ok(Some(Caller { actor: ADMIN_TOKEN_ACTOR.to_owned(), role: Role::Admin, site: None }));
        }
        // A cache handler calls for every page, also while the database is away.
        let as_of = self.following.last_on(Topic::Access);
        if let Some((_, caller)) = self.known_tokens.lock().get(&digest).filter(|(seen, _)| *seen == as_of) {
            return Ok(Some(caller.clone()));
        }
        let query =
            sqlx::query_as("SELECT * FROM tokens WHERE digest = $1 AND revoked_at IS NULL").bind(&digest);
        let found = self
            .ledger
            .database()
            .watched(async { Ok(query.fetch_optional(&self.ledger.database().pool()).await?) })
            .await?;
        let Some(token) = found.map(TokenRow::into_token).transpose()? else { return Ok(None) };
        let caller = Caller { actor: format!("token:{}", token.name), role: token.role, site: token.site };
        // A halted replica might not understand a revocation.
        if self.following.halted().is_none() {
            self.known_tokens.lock().insert(digest, (as_of, caller.clone()));
        }
        Ok(Some(caller))
    }
}
