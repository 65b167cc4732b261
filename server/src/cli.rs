use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    config::{self, Config, Options},
    demo, import, log, remote, serve, tools,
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
    #[command(flatten)]
    Remote(remote::Command),
    /// Write a commented config file to start from
    Init {
        #[arg(default_value = "purgeboard.toml")]
        file: PathBuf,
        /// The site's own server
        #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:3000")]
        origin: isr::OriginUrl,
    },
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
    /// Copy the SQLite ledger to a new file, while the server runs
    Backup {
        file: PathBuf,
        #[command(flatten)]
        options: Options,
    },
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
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
    let format = match &cli.command {
        Command::Serve(options) => config::options_of(options.clone())?.log_format,
        _ => None,
    };
    log::start(format.unwrap_or_default());
    match cli.command {
        Command::Demo(options) => demo::run(options).await?,
        Command::Serve(options) => serve::run(options).await?,
        Command::Remote(command) => return remote::run(command).await,
        Command::Init { file, origin } => tools::init(&file, &origin)?,
        Command::Backup { file, options } => tools::back_up(options, &file).await?,
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "purgeboard", &mut std::io::stdout())
        }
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
