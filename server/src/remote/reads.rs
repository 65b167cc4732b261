use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use bytesize::ByteSize;
use model::*;

use super::{
    client::{Client, Server},
    print,
};

const TAIL_POLL: Duration = Duration::from_millis(500);
/// A receipt is followed for so many polls after its last change, which outlasts its probes.
const QUIET_POLLS: u32 = 120;

#[derive(clap::Args)]
struct Filter {
    /// Only those that name this tag
    #[arg(long, short)]
    tag: Option<String>,
    /// Only those that name this URL
    #[arg(long)]
    url: Option<String>,
    /// As on receipts: an operator's name, or token:NAME
    #[arg(long)]
    actor: Option<String>,
    /// bust, flush, withdrawal or restore
    #[arg(long)]
    kind: Option<BustKind>,
}

impl Filter {
    fn query(self, client: &Client) -> BustsQuery {
        let Self { tag, url, actor, kind } = self;
        BustsQuery { site: client.site.clone(), tag, url, actor, kind, ..BustsQuery::default() }
    }
}

#[derive(clap::Args)]
pub struct Busts {
    /// A receipt to show in full
    id: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// pending, partial, confirmed, incomplete, verified or still_served
    #[arg(long)]
    state: Option<ReceiptState>,
    /// Only those of the last so long, as in 2h
    #[arg(long, value_name = "DURATION", value_parser = isr::parse_duration)]
    since: Option<Duration>,
    #[arg(long, default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    server: Server,
}

impl Busts {
    pub async fn run(self) -> Result<()> {
        let client = self.server.connect()?;
        if let Some(id) = self.id {
            return Ok(print::receipt(client.json, &client.get(&["busts", id.trim()], &()).await?)?);
        }
        let query = BustsQuery {
            state: self.state,
            since: self.since.map(|span| chrono::Utc::now() - span),
            ..self.filter.query(&client)
        };
        let receipts = client
            .list("busts", self.limit, |cursor, limit| BustsQuery { cursor, limit, ..query.clone() })
            .await?;
        Ok(print::list(client.json, &receipts, print::RECEIPT_COLUMNS, print::receipt_row)?)
    }
}

#[derive(clap::Args)]
pub struct Tail {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    server: Server,
}

impl Tail {
    pub async fn run(self) -> Result<()> {
        let client = self.server.connect()?;
        let query = self.filter.query(&client);
        let mut latest = client
            .get::<Listing<Receipt>>(&["busts"], &BustsQuery { limit: Some(10), ..query.clone() })
            .await?
            .items;
        // The receipts whose state may still change, each with that state and the polls since it did.
        let (mut followed, mut last, mut is_away) =
            (BTreeMap::<Seq, (ReceiptState, u32)>::new(), Seq(0), false);
        loop {
            for receipt in latest.iter().rev() {
                let known = followed.get(&receipt.seq).map(|(state, _)| *state);
                if receipt.seq > last || known.is_some_and(|state| state != receipt.state) {
                    if client.json {
                        print::json(receipt)?
                    } else {
                        print::rows([print::receipt_row(receipt)])?
                    }
                    followed.insert(receipt.seq, (receipt.state, 0));
                }
                last = last.max(receipt.seq);
            }
            followed.retain(|_, (state, polls)| {
                *polls += 1;
                !state.is_settled() || *polls < QUIET_POLLS
            });
            while followed.len() > MAX_LIMIT {
                followed.pop_first();
            }
            tokio::time::sleep(TAIL_POLL).await;
            let read = back_to(&client, &query, followed.keys().next().copied().unwrap_or(last)).await;
            if let Some(error) = read.as_ref().err().filter(|_| !is_away) {
                eprintln!("warning: {error} Trying again.");
            }
            is_away = read.is_err();
            latest = match read {
                Err(error)
                    if error
                        .downcast_ref()
                        .is_some_and(|problem: &Problem| problem.code == Code::Unauthenticated) =>
                {
                    return Err(error);
                }
                read => read.unwrap_or_default(),
            };
        }
    }
}

/// Newest first, at least as far as `oldest`.
async fn back_to(client: &Client, query: &BustsQuery, oldest: Seq) -> Result<Vec<Receipt>> {
    let (mut receipts, mut cursor) = (Vec::<Receipt>::new(), None);
    loop {
        let limit = Some((4 * receipts.len()).clamp(20, MAX_LIMIT));
        let Listing { items, next } =
            client.get(&["busts"], &BustsQuery { cursor, limit, ..query.clone() }).await?;
        receipts.extend(items);
        cursor = next.filter(|_| receipts.last().is_some_and(|receipt| receipt.seq > oldest));
        if cursor.is_none() {
            return Ok(receipts);
        }
    }
}

#[derive(clap::Args)]
pub struct Tags {
    /// A tag whose pages to list
    tag: Option<String>,
    /// Only tags, or paths, that start so
    #[arg(long)]
    prefix: Option<String>,
    /// name, or pages for the largest first
    #[arg(long, conflicts_with = "tag")]
    sort: Option<TagOrder>,
    #[arg(long, default_value_t = DEFAULT_LIMIT)]
    limit: usize,
    #[command(flatten)]
    server: Server,
}

impl Tags {
    pub async fn run(self) -> Result<()> {
        let Self { tag, prefix, sort, limit, server } = self;
        let client = server.connect()?;
        let (site, size) = (&client.site, |bytes| ByteSize(bytes).to_string());
        if tag.is_some() {
            let query = |cursor, limit| PagesQuery {
                site: site.clone(),
                stuck: false,
                tag: tag.clone(),
                prefix: prefix.clone(),
                cursor,
                limit,
            };
            let row = |page: &PageRow| {
                [
                    page.url.clone(),
                    page.host.clone(),
                    page.state.to_string(),
                    format!("{}s", page.age_seconds),
                    size(page.bytes),
                    page.hits.to_string(),
                ]
            };
            return Ok(print::list(
                client.json,
                &client.list("pages", limit, query).await?,
                ["url", "host", "state", "age", "size", "hits"],
                row,
            )?);
        }
        let query = |cursor, limit| TagsQuery {
            site: site.clone(),
            sort,
            tag: None,
            prefix: prefix.clone(),
            cursor,
            limit,
        };
        let row = |tag: &TagRow| [tag.tag.clone(), tag.pages.to_string(), size(tag.bytes)];
        Ok(print::list(
            client.json,
            &client.list("tags", limit, query).await?,
            ["tag", "pages", "size"],
            row,
        )?)
    }
}

#[derive(clap::Args)]
pub struct Inspect {
    url: String,
    #[command(flatten)]
    server: Server,
}

impl Inspect {
    pub async fn run(self) -> Result<()> {
        let client = self.server.connect()?;
        let found: Inspection =
            client.get(&["inspection"], &InspectQuery { site: client.site.clone(), url: self.url }).await?;
        print::unanswered(&found.coverage.unanswered);
        if client.json {
            return Ok(print::json(&found)?);
        }
        let last_bust = found
            .last_bust
            .map(|last| format!("{} ({}, {})", last.id, last.kind, print::time(last.accepted_at)));
        let head = [
            ("URL", found.url),
            ("Route", found.route.path),
            ("Tags", print::some(&found.tags, 20)),
            ("Withdrawn by", found.withdrawal.unwrap_or_default()),
            ("Linked from", print::some(found.linked_from.iter().map(|page| &page.url), 20)),
            ("Last bust", last_bust.unwrap_or_default()),
        ];
        let replicas = found
            .replicas
            .iter()
            .map(|each| (each.replica.as_str(), format!("{}: {}", each.served, each.why)));
        Ok(print::facts(head.into_iter().chain(replicas))?)
    }
}

#[derive(clap::Args)]
pub struct Outages {
    #[arg(long, default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    server: Server,
}

impl Outages {
    pub async fn run(self) -> Result<()> {
        let client = self.server.connect()?;
        let outages = client
            .list("outages", self.limit, |cursor, limit| ListQuery {
                site: client.site.clone(),
                cursor,
                limit,
            })
            .await?;
        let row = |outage: &Outage| {
            let ended = outage.ended_at.map_or("open".to_owned(), |at| {
                if outage.end_unknown { "unknown".to_owned() } else { print::time(at) }
            });
            [
                outage.subject(),
                outage.replica.clone(),
                print::time(outage.started_at),
                ended,
                outage.failures.to_string(),
                outage.cause.clone(),
            ]
        };
        Ok(print::list(
            client.json,
            &outages,
            ["dependency", "replica", "began", "ended", "failures", "cause"],
            row,
        )?)
    }
}
