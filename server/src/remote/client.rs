use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use http::Method;
use isr::cause_chain;
use model::{Code, CommandKind, Listing, MAX_LIMIT, Problem, SiteName};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use super::files;
use crate::config::WebUrl;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A command is sent this often with one key, until its outcome is known.
const TRIES: u32 = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// The console's address
    #[arg(
        long,
        global = true,
        env = "PURGEBOARD_URL",
        value_name = "URL",
        default_value = "http://127.0.0.1:8081"
    )]
    server: WebUrl,
    /// A file that holds the token [default: $PURGEBOARD_TOKEN, or $PURGEBOARD_ADMIN_TOKEN]
    #[arg(long, global = true, env = "PURGEBOARD_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Needed where the token reaches more than one
    #[arg(long, global = true, env = "PURGEBOARD_SITE")]
    site: Option<SiteName>,
    /// Print the API's JSON, one object on each line
    #[arg(long, global = true)]
    json: bool,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
    pub site: Option<SiteName>,
    pub json: bool,
}

impl Server {
    pub fn connect(self) -> Result<Client> {
        let from_env = ["PURGEBOARD_TOKEN", "PURGEBOARD_ADMIN_TOKEN"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok());
        let token = self
            .token_file
            .as_deref()
            .map(files::text)
            .transpose()?
            .or(from_env.into_iter().find(|token| !token.is_empty()));
        let token = token
            .context("there is no token\nSet PURGEBOARD_TOKEN to one from the console's Access page.")?;
        let mut http =
            reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        if self.server.0.scheme() == "http" {
            // A proxy would see the token, and loading the system's certificates takes longer than the call.
            http = http.no_proxy().tls_certs_only([]);
        }
        Ok(Client {
            http: http.build()?,
            base: self.server.0,
            token: token.trim().to_owned(),
            site: self.site,
            json: self.json,
        })
    }
}

impl Client {
    fn url(&self, path: &[&str], query: &impl Serialize) -> Result<Url> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .iter_mut()
            .for_each(|segments| _ = segments.pop_if_empty().extend(["api", "v1"]).extend(path));
        url.set_query(Some(serde_html_form::to_string(query)?).filter(|query| !query.is_empty()).as_deref());
        Ok(url)
    }

    fn command_url(&self, kind: CommandKind, subject: Option<&str>) -> Result<Url> {
        let segments = kind.declaration().path.split('/').skip(1);
        let path: Vec<_> =
            segments.map(|segment| subject.filter(|_| segment.starts_with('{')).unwrap_or(segment)).collect();
        // A restore takes its site from the withdrawal, and refuses one in its query.
        let site = self.site.iter().filter(|_| kind != CommandKind::Restore);
        self.url(&path, &Vec::from_iter(site.map(|site| ("site", site.as_str()))))
    }

    /// The inner error is the server's own refusal.
    async fn send<T: DeserializeOwned>(
        &self,
        request: reqwest::RequestBuilder,
    ) -> Result<Result<T, Problem>> {
        let answer = request.bearer_auth(&self.token).send().await?;
        let (status, body) = (answer.status(), answer.bytes().await?);
        let body = if body.is_empty() { &b"null"[..] } else { &body };
        let read = if status.is_success() {
            serde_json::from_slice(body).map(Ok)
        } else {
            serde_json::from_slice(body).map(Err)
        };
        read.map_err(|_| anyhow!("its answer ({status}) is not one of Purgeboard's API"))
    }

    fn unreachable(&self, cause: &anyhow::Error) -> anyhow::Error {
        let server = self.base.origin().ascii_serialization();
        anyhow!(
            "cannot use {server}: {}\nGive --server the console's address, not the gateway's.",
            cause_chain(cause.as_ref())
        )
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &impl Serialize) -> Result<T> {
        let answer = self.send(self.http.get(self.url(path, query)?)).await;
        Ok(answer.map_err(|cause| self.unreachable(&cause))??)
    }

    /// Up to `limit` items. `query` makes a window's query from its cursor and its limit.
    pub async fn list<T: DeserializeOwned, Q: Serialize>(
        &self,
        path: &str,
        limit: usize,
        query: impl Fn(Option<String>, Option<usize>) -> Q,
    ) -> Result<Vec<T>> {
        #[derive(serde::Deserialize)]
        struct Window<T> {
            #[serde(flatten)]
            listing: Listing<T>,
            #[serde(default)]
            unanswered: Vec<String>,
        }
        let (mut items, mut cursor) = (Vec::new(), None);
        while items.len() < limit {
            let Window { listing, unanswered } =
                self.get(&[path], &query(cursor, Some((limit - items.len()).min(MAX_LIMIT)))).await?;
            super::print::unanswered(&unanswered);
            items.extend(listing.items);
            let Some(next) = listing.next else { return Ok(items) };
            cursor = Some(next);
        }
        eprintln!("There are more than these {limit}: raise --limit.");
        Ok(items)
    }

    /// `subject` fills the parameter in the command's declared path.
    pub async fn command<T: DeserializeOwned>(
        &self,
        kind: CommandKind,
        subject: Option<&str>,
        body: &impl Serialize,
    ) -> Result<T> {
        let (method, url) = (kind.declaration().method.parse::<Method>()?, self.command_url(kind, subject)?);
        let (key, mut doubt) = (ledger::secret::random_text(), None);
        for attempt in 0..TRIES {
            tokio::time::sleep(Duration::from_millis(500) * attempt).await;
            let request = self.http.request(method.clone(), url.clone());
            match self.send(request.header("idempotency-key", &key).json(body)).await {
                Ok(Ok(outcome)) => return Ok(outcome),
                Ok(Err(problem)) if problem.code == Code::OutcomeUnknown => doubt = Some(problem.detail),
                Ok(Err(problem)) if doubt.is_none() => return Err(problem.into()),
                Err(cause)
                    if doubt.is_none() && cause.downcast_ref().is_some_and(reqwest::Error::is_connect) =>
                {
                    return Err(self.unreachable(&cause));
                }
                Ok(Err(_)) => {}
                Err(cause) => doubt = Some(cause_chain(cause.as_ref())),
            }
        }
        bail!(
            "the outcome is unknown: {}\nIt may have been recorded: see `purgeboard busts`.",
            doubt.unwrap_or_default()
        )
    }
}
