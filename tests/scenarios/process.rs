//! Runs the binary, and talks to it.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

pub const ADMIN_TOKEN: &str = "a-token-for-the-scenarios";

/// A folder that the binary runs in.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path().join(name), text).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_purgeboard"));
        command.current_dir(self.path()).args(arguments).env("PURGEBOARD_ADMIN_TOKEN", ADMIN_TOKEN);
        command.env("PURGEBOARD_LISTEN", "127.0.0.1:0").env("PURGEBOARD_CONSOLE", "127.0.0.1:0");
        command
    }

    /// Runs a command that ends by itself. Returns its exit code, and all that it printed.
    pub fn run(&self, arguments: &[&str]) -> (i32, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
    }

    pub fn serve(&self, arguments: &[&str]) -> Process {
        self.start(self.command(&[&["serve"], arguments].concat()))
    }

    pub fn start(&self, command: Command) -> Process {
        self.try_start(command).unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// An error is the log.
    pub fn try_start(&self, mut command: Command) -> Result<Process, String> {
        let (log, log_path) = tempfile::NamedTempFile::new_in(self.path()).unwrap().keep().unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let client = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(kit::DEADLINE)
            .build()
            .unwrap();
        let mut process =
            Process { child, client, log: log_path, site: String::new(), console: String::new(), link: None };
        for line in lines.map(Result::unwrap) {
            let (name, rest) = line.split_once(':').unwrap();
            let address = rest.split_whitespace().next().unwrap().to_owned();
            match name {
                "Site" => process.site = address,
                "Sign in" => process.link = Some(address),
                "Console" => {
                    process.console = address;
                    return Ok(process);
                }
                _ => {}
            }
        }
        Err(process.log())
    }
}

pub struct Process {
    child: Child,
    log: PathBuf,
    pub client: Client,
    pub site: String,
    pub console: String,
    pub link: Option<String>,
}

impl Process {
    /// A request to the console's port, with no credential.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.console))
    }

    pub async fn try_api(
        &self,
        token: &str,
        method: &str,
        path: &str,
        body: Value,
    ) -> reqwest::Result<(u16, Value)> {
        let request = self.request(method, &format!("/api/v1{path}")).bearer_auth(token);
        let answer = if body.is_null() { request } else { request.json(&body) }.send().await?;
        Ok((answer.status().as_u16(), serde_json::from_slice(&answer.bytes().await?).unwrap_or_default()))
    }

    pub async fn api_as(&self, token: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.try_api(token, method, path, body).await.unwrap()
    }

    /// The body of a call that must succeed.
    pub async fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, body) = self.api_as(ADMIN_TOKEN, method, path, body).await;
        assert!(status < 300, "{method} {path}: {body}");
        body
    }

    /// A console page, an export or the metrics.
    pub async fn console_text(&self, path: &str) -> String {
        let answer = self.request("GET", path).bearer_auth(ADMIN_TOKEN).send().await.unwrap();
        answer.error_for_status().unwrap().text().await.unwrap()
    }

    /// Every item of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let query = serde_html_form::to_string([("cursor", &cursor)]).unwrap();
            let separator = if path.contains('?') { '&' } else { '?' };
            let window = self.api("GET", &format!("{path}{separator}{query}"), Value::Null).await;
            items.extend(window["items"].as_array().unwrap().iter().cloned());
            match window["next"].as_str() {
                Some(next) => cursor = next.to_owned(),
                None => return items,
            }
        }
    }

    pub async fn receipt(&self, receipt: &Value) -> Value {
        self.api("GET", &format!("/busts/{}", receipt["id"].as_str().unwrap()), Value::Null).await
    }

    pub async fn confirmed(&self, receipt: &Value) -> Value {
        kit::eventually!(Some(self.receipt(receipt).await).filter(|now| !now["confirmed_at"].is_null()))
    }

    /// Sends a command, and waits until it is confirmed.
    pub async fn bust(&self, path: &str, body: Value) -> Value {
        self.confirmed(&self.api("POST", path, body).await).await
    }

    /// A visit to the site: the body of a 200, or else the status.
    pub fn get(&self, path: &str) -> impl Future<Output = String> + use<> {
        visit(self.client.get(format!("{}{path}", self.site)))
    }

    /// The receipt, once it is in this state.
    pub async fn reaches(&self, receipt: &Value, state: &str) -> Value {
        let deadline = std::time::Instant::now() + kit::DEADLINE;
        loop {
            let now = self.receipt(receipt).await;
            if now["state"] == state {
                return now;
            }
            assert!(std::time::Instant::now() < deadline, "it is not {state}: {now}");
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }

    pub async fn outages(&self, dependency: &str) -> Vec<Value> {
        self.list("/outages").await.into_iter().filter(|outage| outage["dependency"] == dependency).collect()
    }

    /// The status and body of `/readyz`.
    pub async fn readiness(&self) -> (u16, Value) {
        let answer = self.request("GET", "/readyz").send().await.unwrap();
        (answer.status().as_u16(), answer.json().await.unwrap())
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// Asks it to shut down, and waits until it has.
    pub async fn stop(mut self) {
        self.signal(Signal::SIGTERM);
        assert!(kit::eventually!(self.child.try_wait().unwrap()).success());
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

/// The body of a 200, or else the status.
pub async fn visit(request: RequestBuilder) -> String {
    let answer = request.header("host", "site.test").send().await.unwrap();
    if answer.status() == 200 { answer.text().await.unwrap() } else { answer.status().as_str().to_owned() }
}

pub fn delivery<'a>(receipt: &'a Value, target: &str) -> &'a Value {
    let mut deliveries = receipt["deliveries"].as_array().unwrap().iter();
    deliveries
        .find(|delivery| delivery["target"] == target)
        .unwrap_or_else(|| panic!("no delivery to {target}: {receipt}"))
}

/// Dropping a process is a SIGKILL.
impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

/// Writes `cert.pem` and `key.pem` for this machine's own names, and returns their paths.
pub fn certify(folder: &Path) -> [String; 2] {
    let script = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem \
                  -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
                  && chmod a+r *.pem";
    assert!(Command::new("sh").args(["-c", script]).current_dir(folder).output().unwrap().status.success());
    ["cert.pem", "key.pem"].map(|name| folder.join(name).display().to_string())
}

async fn connect(database: &str) -> sqlx::AnyConnection {
    sqlx::any::install_default_drivers();
    <sqlx::AnyConnection as sqlx::Connection>::connect(database).await.unwrap()
}

/// Runs statements as an outsider would. The connection keeps any lock that they took.
pub async fn sql(database: &str, statements: &str) -> sqlx::AnyConnection {
    let mut connection = connect(database).await;
    sqlx::raw_sql(sqlx::AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
    connection
}

pub async fn count(database: &str, rows: &str) -> i64 {
    let query = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
    query.fetch_one(&mut connect(database).await).await.unwrap()
}
