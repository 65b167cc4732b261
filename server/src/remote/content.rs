//! Searches of the stores, and what a withdrawal's trace came upon.

use anyhow::Result;
use model::{
    CommandKind, Listing, MAX_LIMIT, SearchHit, SearchQuery, SearchResults, Shown, Trail, TrailsQuery,
};
use serde_json::json;

use super::{client::Server, print};

#[derive(clap::Args)]
pub struct Search {
    /// Whole words in a row
    #[arg(required_unless_present = "links_to")]
    text: Vec<String>,
    /// Only pages that link to this URL
    #[arg(long, value_name = "URL")]
    links_to: Option<String>,
    /// Print only the URLs, for `purge --urls-from -`
    #[arg(long)]
    urls: bool,
    /// Stop after so many pages [default: all]
    #[arg(long)]
    limit: Option<usize>,
    #[command(flatten)]
    server: Server,
}

impl Search {
    pub async fn run(self) -> Result<()> {
        let (client, most) = (self.server.connect()?, self.limit.unwrap_or(usize::MAX));
        let text = Some(self.text.join(" ")).filter(|text| !text.is_empty());
        let mut query = SearchQuery {
            site: client.site.clone(),
            text,
            links_to: self.links_to,
            ..SearchQuery::default()
        };
        let (mut hits, mut unanswered) = (Vec::<SearchHit>::new(), Vec::new());
        // It draws only on a terminal.
        let progress = indicatif::ProgressBar::no_length();
        loop {
            query.limit = Some((most - hits.len()).clamp(1, MAX_LIMIT));
            let SearchResults { items, next, searched, stored, coverage } =
                client.get(&["search"], &query).await?;
            hits.extend(items);
            unanswered.extend(
                coverage.unanswered.into_iter().filter(|name| !unanswered.contains(name)).collect::<Vec<_>>(),
            );
            progress.set_length(stored);
            progress.set_position(searched);
            query.cursor = next;
            if query.cursor.is_none() || hits.len() >= most {
                break;
            }
        }
        progress.finish_and_clear();
        print::unanswered(&unanswered);
        if self.urls {
            return Ok(print::rows(hits.iter().map(|hit| [&hit.url]))?);
        }
        let row = |hit: &SearchHit| {
            [hit.url.clone(), format!("{:.60}", hit.title), hit.excerpt.clone().unwrap_or_default()]
        };
        Ok(print::list(client.json, &hits, ["url", "title", "excerpt"], row)?)
    }
}

#[derive(clap::Args)]
pub struct Mentions {
    /// The id of the withdrawal's receipt
    withdrawal: String,
    /// Block this URL too; may be repeated
    #[arg(long, value_name = "URL", group = "action")]
    block: Vec<String>,
    /// Let this mention stand, for the --reason given; may be repeated
    #[arg(long, value_name = "URL", group = "action", requires = "reason")]
    accept: Vec<String>,
    /// Why it may stand, for the receipt
    #[arg(long, short, requires = "accept")]
    reason: Option<String>,
    /// Purge the mentions, and look at them again
    #[arg(long, group = "action")]
    check: bool,
    #[command(flatten)]
    server: Server,
}

impl Mentions {
    /// Lists all that the trace came upon, unless it is asked to act.
    pub async fn run(self) -> Result<()> {
        let (client, id) = (self.server.connect()?, self.withdrawal.trim());
        let (kind, body) = match (&self.block[..], &self.accept[..]) {
            _ if self.check => (CommandKind::CheckAgain, json!({})),
            (urls @ [_, ..], _) => (CommandKind::BlockUrls, json!({ "urls": urls })),
            (_, urls @ [_, ..]) => {
                (CommandKind::AcceptMentions, json!({ "urls": urls, "reason": self.reason }))
            }
            _ => {
                let mut query = TrailsQuery { limit: Some(MAX_LIMIT), ..TrailsQuery::default() };
                let mut trails = Vec::new();
                loop {
                    let Listing::<Trail> { items, next } =
                        client.get(&["busts", id, "trace"], &query).await?;
                    trails.extend(items);
                    query.cursor = next;
                    if query.cursor.is_none() {
                        let row = |trail: &Trail| {
                            [
                                trail.url.clone(),
                                trail.state.to_string(),
                                Shown::list(&trail.shows),
                                trail.note.clone().unwrap_or_default(),
                            ]
                        };
                        return Ok(print::list(
                            client.json,
                            &trails,
                            ["url", "state", "shows", "note"],
                            row,
                        )?);
                    }
                }
            }
        };
        Ok(print::receipt(client.json, &client.command(kind, Some(id), &body).await?)?)
    }
}
