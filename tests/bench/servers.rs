//! Starts Purgeboard and its peers, each on one core, and reads what they use.

use std::{
    fs,
    net::TcpStream,
    process::{Child, Command, Stdio},
    time::Duration,
};

use kit::{Daemon, Engine, Postgres, free_port, program};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;

pub const TOKEN: &str = "a-token-for-the-benchmark";

/// One for each thread, since a connection belongs to the runtime that made it.
pub fn client() -> reqwest::Client {
    thread_local!(static CLIENT: reqwest::Client = reqwest::Client::builder().no_proxy().build().unwrap());
    CLIENT.with(Clone::clone)
}

pub fn on_core(core: usize, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", &core.to_string()]).arg(program);
    command
}

pub fn from_dev(variable: &str) -> String {
    std::env::var(variable).expect("run it through `./dev bench`")
}

pub struct Running {
    pub name: &'static str,
    pub port: u16,
    child: Child,
    pub folder: TempDir,
}

impl Running {
    /// `command` gets a port and an empty folder.
    pub fn start(name: &'static str, command: impl FnOnce(u16, &str) -> Command) -> Self {
        let (port, folder) = (free_port(), Daemon::folder());
        let log = fs::File::create(folder.path().join("log")).unwrap();
        let mut child =
            command(port, folder.path().to_str().unwrap()).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(
                child.try_wait().unwrap().is_none(),
                "{name}: {}",
                fs::read_to_string(folder.path().join("log")).unwrap()
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        Self { name, port, child, folder }
    }

    pub fn own(role: &'static str, core: usize) -> Self {
        Self::start(role, |port, _| {
            let mut command = on_core(core, std::env::current_exe().unwrap());
            command.args([role, &port.to_string()]);
            command
        })
    }

    pub fn varnish(origin: &Self) -> Self {
        Self::start("Varnish", |port, folder| {
            let purge = "if (req.method == \"PURGE\") { return (synth(200, xkey.purge(req.http.xkey))); }";
            let vcl = format!(
                "vcl 4.1; import xkey; backend origin {{ .host = \"127.0.0.1\"; .port = \"{}\"; }}\n\
                 sub vcl_recv {{ {purge} }} sub vcl_deliver {{ unset resp.http.xkey; }}",
                origin.port
            );
            fs::write(format!("{folder}/site.vcl"), vcl).unwrap();
            let mut command = on_core(0, program("varnishd"));
            command.args([
                "-F",
                "-j",
                "none",
                "-T",
                "none",
                "-s",
                "malloc,4g",
                "-a",
                &format!("127.0.0.1:{port}"),
            ]);
            command.args(["-f", &format!("{folder}/site.vcl"), "-n", &format!("{folder}/work")]);
            command
        })
    }

    pub fn nginx(origin: &Self) -> Self {
        Self::start("nginx", |port, folder| {
            let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
                .map(|kind| format!("{kind}_temp_path {folder}/{kind};"))
                .concat();
            let config = format!(
                "daemon off; pid {folder}/pid; worker_rlimit_nofile 19000; events {{ worker_connections 4096; }}
                 http {{ {temporary} access_log off; sendfile on; tcp_nopush on; keepalive_requests 100000000; open_file_cache max=15000;
                   proxy_cache_path {folder}/cache levels=1:2 keys_zone=pages:128m;
                   upstream origin {{ server 127.0.0.1:{}; keepalive 128; keepalive_requests 100000000; }}
                   server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://origin; proxy_http_version 1.1;
                     proxy_set_header Connection ''; proxy_cache pages; proxy_hide_header xkey; }} }} }}",
                origin.port
            );
            fs::write(format!("{folder}/nginx.conf"), config).unwrap();
            let mut command = on_core(0, program("nginx"));
            command.args(["-e", "stderr", "-c", &format!("{folder}/nginx.conf")]);
            command
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// The fields of `/proc/PID/stat` after the name, for it and its children.
    fn processes(&self) -> impl Iterator<Item = (String, Vec<String>)> {
        let own = self.child.id().to_string();
        fs::read_dir("/proc").unwrap().filter_map(move |entry| {
            let id = entry.ok()?.file_name().into_string().ok()?;
            let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').map(String::from).collect();
            (id == own || fields[1] == own).then_some((id, fields))
        })
    }

    /// In user and kernel mode together.
    pub fn cpu_seconds(&self) -> f64 {
        self.processes()
            .flat_map(|(_, fields)| [11, 12].map(|field| fields[field].parse::<f64>().unwrap()))
            .sum::<f64>()
            / 100.0
    }

    /// A line of `/proc/PID/status`: `VmRSS` is what it holds now, and `VmHWM` the most so far.
    pub fn megabytes(&self, line: &str) -> f64 {
        let read = |id| {
            fs::read_to_string(format!("/proc/{id}/status"))
                .ok()?
                .split(line)
                .nth(1)?
                .split_whitespace()
                .nth(1)?
                .parse::<f64>()
                .ok()
        };
        self.processes().filter_map(|(id, _)| read(id)).sum::<f64>() * 1_024.0 / 1e6
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
        let _ = self.child.wait();
    }
}

/// A new, durable database.
pub struct Database {
    pub url: String,
    _server: Option<Postgres>,
    _folder: TempDir,
}

impl Database {
    pub fn new(engine: Engine) -> Self {
        let (folder, server) =
            (Daemon::folder(), (engine == Engine::Postgres).then(|| Postgres::start("max_wal_size=4GB")));
        let url = server
            .as_ref()
            .map_or_else(|| engine.new_database(folder.path()), |server| server.url("postgres", None));
        Self { url, _server: server, _folder: folder }
    }

    pub async fn connect(&self) -> sqlx::AnyConnection {
        <sqlx::AnyConnection as sqlx::Connection>::connect(&self.url).await.unwrap()
    }
}

pub struct Purgeboard {
    pub gateway: Running,
    pub console: String,
}

impl Purgeboard {
    /// `site` goes on with the site's table. All else is as by default, but for `flags` and a store that is large enough.
    pub async fn start(origin: &Running, site: &str, flags: &[&str]) -> Self {
        let console = format!("127.0.0.1:{}", free_port());
        let gateway = Running::start("Purgeboard", |port, folder| {
            fs::write(
                format!("{folder}/site.toml"),
                format!(
                    "store_size = '8GiB'\ndata = 'data'\n[[site]]\nname = 'blog'\norigin = '{}'\n{site}",
                    origin.url()
                ),
            )
            .unwrap();
            let mut command = on_core(0, from_dev("PURGEBOARD"));
            command.args([
                "serve",
                "--config",
                &format!("{folder}/site.toml"),
                "--listen",
                &format!("127.0.0.1:{port}"),
                "--console",
                &console,
            ]);
            command.args(flags).env("PURGEBOARD_ADMIN_TOKEN", TOKEN);
            command
        });
        let server = Self { gateway, console: format!("http://{console}") };
        while client().get(format!("{}/readyz", server.console)).send().await.is_err() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        server
    }

    pub async fn read(&self, path: &str) -> bytes::Bytes {
        let answer = client().get(format!("{}{path}", self.console)).bearer_auth(TOKEN).send().await.unwrap();
        answer.error_for_status().unwrap().bytes().await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Value {
        serde_json::from_slice(&self.read(&format!("/api/v1{path}")).await).unwrap()
    }

    pub async fn send(&self, method: http::Method, path: &str, body: Value) -> Value {
        let answer = client()
            .request(method, format!("{}/api/v1{path}", self.console))
            .bearer_auth(TOKEN)
            .json(&body)
            .send()
            .await
            .unwrap();
        let (status, body) = (answer.status(), answer.json::<Value>().await.unwrap_or_default());
        assert!(status.is_success(), "{path}: {body}");
        body
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send(http::Method::POST, path, body).await
    }

    /// It must be confirmed by the time that it is answered.
    pub async fn purge(&self, tag: &str) -> Value {
        let receipt = self.post("/busts", serde_json::json!({ "tags": [tag] })).await;
        assert_eq!(receipt["state"], "confirmed");
        receipt
    }

    /// Runs the command line to its end.
    pub fn run(&self, arguments: &[&str]) {
        let mut command = Command::new(from_dev("PURGEBOARD"));
        command.args(arguments).env("PURGEBOARD_URL", &self.console).env("PURGEBOARD_TOKEN", TOKEN);
        let output = command.current_dir(self.gateway.folder.path()).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
