use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::{
    config::{Config, Options},
    demo, import, serve, tools,
};

/// Take a page down everywhere, and prove it.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a small blog behind the gateway, with visitors and a switch that breaks its origin
    Demo(demo::Options),
    /// Run the gateway and the console
    Serve(Options),
    /// Check the config, and change nothing
    Check {
        /// Also try the bus and each target, with a call that purges nothing
        #[arg(long)]
        probe: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Print an Ultimate app's ISR routes as [[site.route]] tables
    Import {
        /// The app's x.manifest.json
        manifest: PathBuf,
        /// The ttl of each route, since the manifest has none
        #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = isr::parse_duration)]
        ttl: std::time::Duration,
    },
    /// Print the routes in effect as JSON
    #[command(args_conflicts_with_subcommands = true)]
    Manifest {
        #[command(subcommand)]
        command: Option<ManifestCommand>,
        #[command(flatten)]
        options: Options,
    },
    /// Check the ledger
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Print a one-time sign-in link, for whoever is locked out
    SignInLink {
        /// The operator to sign in as, whose password is cleared [default: the first admin]
        operator: Option<String>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(Subcommand)]
enum AuditCommand {
    /// Recompute the chain of hashes; exits with 1 and names the first edited or missing event
    Verify {
        /// A head that an earlier run printed, and that was kept elsewhere
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(Subcommand)]
enum ManifestCommand {
    /// Compare two manifests or config files; exits with 1 if a change needs review
    Diff { old: PathBuf, new: PathBuf },
}

pub async fn run() -> Result<ExitCode> {
    let cli = Cli::parse();
    // These libraries would log every failure of an outage, which is logged as one fact instead.
    let level = std::env::var("PURGEBOARD_LOG").unwrap_or_else(|_| "info".to_owned());
    let filter = EnvFilter::new(format!("async_nats=off,sqlx=off,{level}"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    log.with_ansi(std::io::stderr().is_terminal()).with_writer(std::io::stderr).init();

    match cli.command {
        Command::Demo(options) => demo::run(options).await?,
        Command::Serve(options) => serve::run(options).await?,
        Command::Check { probe, options } => return Ok(tools::check(&Config::load(&options)?, probe).await),
        Command::Import { manifest, ttl } => print!("{}", import::routes(&manifest, ttl)?),
        Command::Manifest { command: None, options } => tools::print_manifest(&Config::load(&options)?)?,
        Command::Manifest { command: Some(ManifestCommand::Diff { old, new }), .. } => {
            return tools::diff(&old, &new);
        }
        Command::Audit(AuditCommand::Verify { head, options }) => return tools::audit(options, head).await,
        Command::SignInLink { operator, options } => tools::sign_in_link(options, operator).await?,
    }
    Ok(ExitCode::SUCCESS)
}
