use std::{path::PathBuf, str::FromStr, time::Duration};

use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use isr::cause_chain;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_millis(2_500);

#[derive(Clone, PartialEq)]
pub struct Nats {
    pub servers: NatsServers,
    /// A `.creds` file.
    pub credentials: Option<PathBuf>,
    /// Certificates to trust instead of the system's.
    pub ca: Option<PathBuf>,
}

/// `nats://` or `tls://` URLs with commas between. The first may hold `USER:PASSWORD@` or `TOKEN@`.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct NatsServers(Vec<Url>);

impl FromStr for NatsServers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let server = |text: &str| {
            Url::parse(text.trim())
                .ok()
                .filter(|url| matches!(url.scheme(), "nats" | "tls") && url.has_host())
        };
        let servers = text.split(',').map(server).collect::<Option<_>>();
        servers
            .map(Self)
            .ok_or_else(|| "a NATS server is nats://HOST:PORT or tls://USER:PASSWORD@HOST:PORT".to_owned())
    }
}

impl TryFrom<String> for NatsServers {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Nats {
    /// The client, and a future that says why it can no longer be trusted to have heard everything.
    pub(super) async fn connect(
        &self,
        name: &str,
    ) -> Result<(Client, impl Future<Output = String> + use<>), String> {
        let (tell, mut told) = tokio::sync::mpsc::channel(1);
        let mut options = ConnectOptions::new()
            .name(format!("purgeboard {name}"))
            .connection_timeout(CONNECT_TIMEOUT)
            .request_timeout(None)
            .no_echo()
            // So that a client which is dropped gives up. Zero would mean "for ever".
            .max_reconnects(1)
            .event_callback(move |event| {
                if matches!(
                    event,
                    Event::Disconnected | Event::Closed | Event::SlowConsumer(_) | Event::ServerError(_)
                ) {
                    let _ = tell.try_send(event.to_string());
                }
                async {}
            });
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match self.servers.0.first().map(|url| (url.username(), url.password())) {
            Some((user, Some(password))) => options.user_and_password(decoded(user), decoded(password)),
            Some((token, None)) if !token.is_empty() => options.token(decoded(token)),
            _ => options,
        };
        if let Some(file) = &self.credentials {
            options = options
                .credentials_file(file)
                .await
                .map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
        }
        if let Some(file) = &self.ca {
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        let address = |url: &Url| {
            let mut url = url.clone();
            let _ = (url.set_username(""), url.set_password(None));
            ServerAddr::from_url(url).map_err(|error| error.to_string())
        };
        let servers: Vec<_> = self.servers.0.iter().map(address).collect::<Result<_, _>>()?;
        // Just before the library would give up on the last server, whose words for that say less.
        let deadline = CONNECT_TIMEOUT * servers.len() as u32 - CONNECT_TIMEOUT / 10;
        let client = tokio::time::timeout(deadline, options.connect(servers)).await;
        let client =
            client.map_err(|_| "it does not answer".to_owned())?.map_err(|error| cause_chain(&error))?;
        Ok((client, async move { told.recv().await.unwrap_or_else(|| "closed".to_owned()) }))
    }

    pub async fn try_out(&self) -> Result<(), String> {
        self.connect("check").await.map(drop)
    }
}
