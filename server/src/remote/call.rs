//! Sends any declared command, so that none needs a subcommand of its own to be reached from a terminal.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use model::CommandKind;
use serde_json::{Map, Value};

use super::{client::Server, files, print};

#[derive(clap::Args)]
pub struct Call {
    #[arg(value_parser = kinds())]
    command: CommandKind,
    /// The id or name in the command's path, if it has one
    subject: Option<String>,
    /// A file that holds the JSON body, or - for standard input
    // Never the JSON itself, which may hold a password that other users could see.
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    #[command(flatten)]
    server: Server,
}

fn kinds() -> impl TypedValueParser<Value = CommandKind> {
    let described = |kind: &CommandKind| {
        let declared = kind.declaration();
        let help = format!("{} ({} {})", declared.summary, declared.method, declared.path);
        PossibleValue::new(kind.as_str()).help(help)
    };
    PossibleValuesParser::new(CommandKind::ALL.iter().map(described))
        .try_map(|name| name.parse::<CommandKind>())
}

impl Call {
    pub async fn run(self) -> Result<()> {
        let Self { command, subject, body, server } = self;
        let path = command.declaration().path;
        match (&subject, path.contains('{')) {
            (None, true) => bail!("{command} needs the id or name in {path}\nGive it after the command."),
            (Some(_), false) => bail!("{command} takes no id or name\nGive its fields in --body."),
            _ => {}
        }
        let body: Map<String, Value> = match body {
            Some(file) => serde_json::from_str(&files::text(&file)?)
                .with_context(|| format!("{} is not a JSON object", file.display()))?,
            None => Map::new(),
        };
        let answer: Option<Value> = server.connect()?.command(command, subject.as_deref(), &body).await?;
        Ok(answer.iter().try_for_each(print::json)?)
    }
}
