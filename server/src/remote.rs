//! The commands that work through a running server's API.

mod access;
mod busts;
mod call;
mod client;
mod content;
mod files;
mod print;
mod reads;
mod walk;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Purge pages by URL, tag or prefix
    Purge(busts::Purge),
    /// Purge a whole site
    Flush(busts::Flush),
    /// Block a post or URLs until they are restored, and purge them
    Withdraw(busts::Withdraw),
    /// End a withdrawal
    Restore(busts::Restore),
    /// List the copies and mentions of a withdrawn page, or act on them
    Mentions(content::Mentions),
    /// Find the stored pages that have some words, or that link to a URL
    Search(content::Search),
    /// List receipts, newest first, or show one
    Busts(reads::Busts),
    /// Print receipts as they come, and again when their state changes
    Tail(reads::Tail),
    /// List the stored tags, or the pages of one
    Tags(reads::Tags),
    /// Say what each replica would do with a URL, and why
    Inspect(reads::Inspect),
    /// List outages, newest first
    Outages(reads::Outages),
    /// Walk a sitemap; exits with 1 if the walk or one of its files fails
    Walk(walk::Walk),
    /// List and manage operators
    Operators(access::Operators),
    /// List and manage API tokens
    Tokens(access::Tokens),
    /// Send any of the API's commands, and print its JSON answer
    Call(call::Call),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    let succeeded = match command {
        Command::Purge(purge) => purge.run().await?,
        Command::Flush(flush) => flush.run().await?,
        Command::Withdraw(withdraw) => withdraw.run().await?,
        Command::Restore(restore) => restore.run().await?,
        Command::Walk(walk) => walk.run().await?,
        Command::Mentions(mentions) => mentions.run().await.map(|()| true)?,
        Command::Search(search) => search.run().await.map(|()| true)?,
        Command::Busts(busts) => busts.run().await.map(|()| true)?,
        Command::Tail(tail) => tail.run().await.map(|()| true)?,
        Command::Tags(tags) => tags.run().await.map(|()| true)?,
        Command::Inspect(inspect) => inspect.run().await.map(|()| true)?,
        Command::Outages(outages) => outages.run().await.map(|()| true)?,
        Command::Operators(operators) => operators.run().await.map(|()| true)?,
        Command::Tokens(tokens) => tokens.run().await.map(|()| true)?,
        Command::Call(call) => call.run().await.map(|()| true)?,
    };
    Ok(ExitCode::from(u8::from(!succeeded)))
}
