use std::sync::Arc;

use control::{bus::Nats, commands::Outcome, settings::SiteSettings};
use http::Request;
use http_body_util::BodyExt;
use isr::{Gateway, GatewayOptions, HttpOrigin, Routes, Rules, full};
use kit::{Engine, Server};
use ledger::StartError;
use model::*;
use purgeboard_replica::{Replica, Settings};
use sha2::{Digest, Sha256};
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Transaction};
use tempfile::TempDir;

/// A database, an origin, and the settings that replicas start with.
pub struct World {
    pub origin: Server,
    pub site: SiteSettings,
    pub database: String,
    pub shared_store_size: u64,
    pub nats: Option<Nats>,
    pub alert_webhook: Option<url::Url>,
    pub folder: TempDir,
}

impl World {
    pub async fn new(engine: Engine) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = engine.new_database(folder.path());
        Self {
            origin: Server::origin().await,
            site: SiteSettings { trace: true, ..SiteSettings::default() },
            database,
            shared_store_size: 1 << 30,
            nats: None,
            alert_webhook: None,
            folder,
        }
    }

    pub fn rules(&self, ttl: Option<std::time::Duration>) -> Rules {
        let edges = self.site.targets.iter().filter_map(|target| target.key_header()).collect();
        Rules {
            edges,
            ..Rules::new(self.origin.url().parse().unwrap(), Routes::new(Vec::new(), ttl).unwrap())
        }
    }

    /// Starts the replica with this name, in its own folder.
    pub async fn start(&self, name: &str) -> Node {
        self.try_start(name).await.unwrap()
    }

    pub async fn try_start(&self, name: &str) -> Result<Node, StartError> {
        let sites = vec![(self.site.name.clone(), self.rules(None))];
        let gateway = Gateway::new(sites, HttpOrigin::new().unwrap(), GatewayOptions::default());
        let settings = Settings {
            data: self.folder.path().join(name),
            database: Some(self.database.parse().unwrap()),
            replica: name.to_owned(),
            nats: self.nats.clone(),
            alert_webhook: self.alert_webhook.clone(),
            shared_store_size: self.shared_store_size,
            sites: vec![self.site.clone()],
            ..Settings::default()
        };
        Replica::start(settings, gateway).await.map(Node)
    }

    /// The database as an outsider sees it.
    pub async fn sql(&self) -> AnyPool {
        sqlx::any::install_default_drivers();
        AnyPool::connect(&self.database).await.unwrap()
    }

    pub async fn run(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&self.sql().await).await.unwrap();
    }

    pub async fn lock_ledger(&self) -> Transaction<'static, Any> {
        let mut tx = self.sql().await.begin().await.unwrap();
        sqlx::query("UPDATE ledger_head SET seq = seq").execute(&mut *tx).await.unwrap();
        tx
    }

    pub async fn count(&self, rows: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")))
            .fetch_one(&self.sql().await)
            .await
            .unwrap()
    }
}

/// Appends an event as another version would, and returns its `seq`.
pub async fn append_event(locked: &mut AnyConnection, topic: &str, body: &str) -> i64 {
    let head = sqlx::query_as("UPDATE ledger_head SET seq = seq + 1 RETURNING seq, hash");
    let (seq, previous): (i64, String) = head.fetch_one(&mut *locked).await.unwrap();
    let hash = hex::encode(Sha256::digest(format!("{previous}\n{seq}\n0\nother\n{body}\n")));
    let insert = sqlx::query("INSERT INTO events VALUES ($1, 0, 'other', $2, $3, $4)");
    insert.bind(seq).bind(topic).bind(body).bind(&hash).execute(&mut *locked).await.unwrap();
    sqlx::query("UPDATE ledger_head SET hash = $1").bind(&hash).execute(locked).await.unwrap();
    seq
}

pub fn caller(actor: &str, role: Role) -> Caller {
    Caller { actor: actor.to_owned(), role, site: None }
}

pub fn admin() -> Caller {
    caller("on-call", Role::Admin)
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

pub fn purge(tag: &str) -> Command {
    Command::Bust(NewBust { tags: strings(&[tag]), ..NewBust::default() })
}

pub fn withdraw_url(url: &str) -> Command {
    Command::Withdraw(NewWithdrawal { urls: strings(&[url]), ..NewWithdrawal::default() })
}

pub fn restore(withdrawal: &Receipt) -> Command {
    Command::Restore { withdrawal: withdrawal.id.clone(), reason: String::new() }
}

#[derive(Clone)]
pub struct Node(pub Arc<Replica>);

impl Node {
    pub async fn execute_as(
        &self,
        caller: &Caller,
        command: Command,
        key: Option<&str>,
    ) -> Result<Outcome, Problem> {
        Ok(self.0.commands.execute(caller, command, key).await?)
    }

    pub async fn execute(&self, command: Command) -> Outcome {
        self.execute_as(&admin(), command, None).await.unwrap()
    }

    pub async fn refusal(&self, command: Command) -> Code {
        self.execute_as(&admin(), command, None).await.unwrap_err().code
    }

    /// The receipt as the command returns it.
    pub async fn accept(&self, command: Command) -> Receipt {
        receipt_of(self.execute(command).await)
    }

    /// The receipt once it is confirmed and counted.
    pub async fn bust(&self, command: Command) -> Receipt {
        self.settled(&self.accept(command).await).await
    }

    pub async fn settled(&self, receipt: &Receipt) -> Receipt {
        kit::eventually!(
            Some(self.receipt(receipt).await).filter(|now| now.state.is_confirmed() && now.pages.is_some())
        )
    }

    pub async fn receipt(&self, receipt: &Receipt) -> Receipt {
        self.0.receipts.find(&admin(), &receipt.id).await.unwrap()
    }

    pub async fn answer(&self, request: http::request::Builder) -> http::Response<String> {
        let request = request.header("host", "site.test").body(full("")).unwrap();
        let (head, body) = self.0.gateway().handle(request, [127, 0, 0, 1].into()).await.into_parts();
        let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        http::Response::from_parts(head, text)
    }

    /// The body of a 200, or else the status.
    pub async fn get(&self, url: &str) -> String {
        let answer = self.answer(Request::get(url)).await;
        if answer.status() == 200 { answer.into_body() } else { answer.status().as_str().to_owned() }
    }

    pub async fn stop(self) {
        self.0.shut_down().await;
    }
}

pub fn receipt_of(outcome: Outcome) -> Receipt {
    match outcome {
        Outcome::Receipt(receipt) => *receipt,
        other => panic!("expected a receipt, got {other:?}"),
    }
}
