use std::io::IsTerminal;

use serde::Deserialize;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, Default, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

pub fn start(format: LogFormat) {
    let level = std::env::var("PURGEBOARD_LOG").unwrap_or_else(|_| "info".to_owned());
    // These libraries would log every failure of an outage, which is logged as one fact instead.
    let filter = EnvFilter::new(format!("async_nats=off,sqlx=off,{level}"));
    // A log that cannot be written, as on a full disk, must not stop the task that wrote to it.
    let log = tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}
