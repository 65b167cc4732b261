//! What the console reads: each view is a query, with the data that answers it.

use serde::{Deserialize, Serialize};

use crate::*;

pub trait View: Into<Query> + Clone + PartialEq + Send + Sync + 'static {
    type Data: Send;

    fn of(query: Query) -> Option<Self>;
    fn data(answer: Answer) -> Option<Self::Data>;
}

macro_rules! views {
    ($($name:ident($query:ty) -> $data:ty,)+) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub enum Query {
            $($name($query),)+
        }

        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub enum Answer {
            $($name(Box<$data>),)+
        }

        $(
            impl From<$query> for Query {
                fn from(query: $query) -> Self {
                    Self::$name(query)
                }
            }

            impl From<$data> for Answer {
                fn from(data: $data) -> Self {
                    Self::$name(Box::new(data))
                }
            }

            impl View for $query {
                type Data = $data;

                fn of(query: Query) -> Option<Self> {
                    match query {
                        Query::$name(query) => Some(query),
                        _ => None,
                    }
                }

                fn data(answer: Answer) -> Option<$data> {
                    match answer {
                        Answer::$name(data) => Some(*data),
                        _ => None,
                    }
                }
            }
        )+
    };
}

views! {
    Overview(OverviewQuery) -> DrawnOverview,
    Busts(BustsWindow) -> Busts,
    Receipt(ReceiptQuery) -> Receipt,
    Compose(Draft) -> Composed,
    Store(StoreQuery) -> StoreContents,
    Inspect(InspectQuery) -> Option<Inspection>,
    Search(SearchQuery) -> Option<SearchResults>,
    Incident(IncidentQuery) -> Incident,
    Routes(RoutesQuery) -> Routes,
    Posts(PostsQuery) -> Posts,
    Outages(TimelineQuery) -> DrawnTimeline,
    Snapshots(SnapshotsQuery) -> Vec<Snapshot>,
    Sitemaps(SitemapsQuery) -> Vec<Sitemap>,
    Replicas(ReplicasQuery) -> Vec<Replica>,
    Access(AccessQuery) -> Access,
    Account(AccountQuery) -> Account,
}

impl Query {
    /// The changes after which it is read again.
    pub fn topics(&self) -> &'static [Topic] {
        use Topic::*;
        match self {
            Self::Overview(_) | Self::Incident(_) => &[Bust, Delivery, Outage, Replica],
            Self::Busts(_) | Self::Receipt(_) => &[Bust, Delivery, Ledger],
            Self::Store(_) | Self::Inspect(_) => &[Bust, Replica],
            Self::Routes(_) => &[Config],
            Self::Posts(_) => &[Post, Bust, Delivery],
            Self::Outages(_) => &[Outage, Replica, Config],
            Self::Snapshots(_) => &[Snapshot, Post],
            Self::Sitemaps(_) => &[Sitemap],
            Self::Replicas(_) => &[Replica],
            Self::Access(_) => &[Access],
            // A preview or a search must not change under the hand that acts on it.
            Self::Compose(_) | Self::Search(_) | Self::Account(_) => &[],
        }
    }
}

impl Answer {
    /// Whether it can change with no event, and so is read again every few seconds.
    pub fn moves_with_time(&self) -> bool {
        let is_open = |receipt: &Receipt| !receipt.state.is_settled() || receipt.pages.is_none();
        match self {
            Self::Busts(busts) => busts.newer > 0 || busts.receipts.items.iter().any(is_open),
            Self::Receipt(receipt) => {
                is_open(receipt) || receipt.verification.as_ref().is_some_and(|found| !found.is_final)
            }
            Self::Incident(incident) => incident.ended_at.is_none(),
            Self::Compose(_) | Self::Search(_) | Self::Posts(_) | Self::Access(_) | Self::Account(_) => false,
            _ => true,
        }
    }
}

/// A view's data, with what every page needs around it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub frame: Frame,
    /// What was asked. The address may have moved on by the time that the answer is shown.
    pub query: Query,
    pub answer: Answer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The server's clock. Relative times come from it, so both halves render the same text.
    pub now: Time,
    /// The data reflects every event up to here.
    pub cursor: Seq,
    pub caller: Caller,
    pub sites: Vec<SiteName>,
    /// Makes a form that is sent twice act once.
    pub form_key: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OverviewQuery {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub open_outages: Vec<Outage>,
    pub silent_replicas: Vec<Replica>,
    /// Why this replica has stopped following the ledger, if it has.
    pub halted: Option<String>,
    /// On this replica.
    pub failing_tasks: Vec<FailingTask>,
    pub unsettled: Listing<Receipt>,
    /// Of the last day, and not since restored.
    pub still_served: Vec<Receipt>,
    pub incomplete: Vec<Receipt>,
    pub recent: Vec<Receipt>,
    pub sites: Vec<SiteUsage>,
    /// From acceptance to confirmation, for the latest busts, oldest first.
    pub latencies_ms: Vec<i64>,
    /// The tags that the latest busts named most often.
    pub busiest_tags: Vec<(SiteName, String, i64)>,
}

/// Background work that failed or panicked, and has not run well since.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailingTask {
    pub name: String,
    /// Of the latest failure.
    pub cause: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DrawnOverview {
    pub overview: Overview,
    /// Hit ratio and origin load, for each site.
    pub traffic: Vec<[Chart; 2]>,
    pub latency: Chart,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BustsWindow {
    pub filter: BustsQuery,
    /// Holds the window still while it is being read: later busts are only counted.
    pub top: Option<Seq>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Busts {
    pub receipts: Listing<Receipt>,
    /// Above the window's top, counted up to 100.
    pub newer: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct InspectQuery {
    pub site: Option<SiteName>,
    pub url: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IncidentQuery {
    pub id: Seq,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct BustsQuery {
    pub site: Option<SiteName>,
    pub tag: Option<String>,
    /// A URL that the bust named, in any spelling.
    pub url: Option<String>,
    pub actor: Option<String>,
    pub kind: Option<BustKind>,
    pub state: Option<ReceiptState>,
    /// RFC 3339; or a date, or a date and a time, in UTC.
    #[serde(deserialize_with = "moment")]
    pub since: Option<Time>,
    #[serde(deserialize_with = "moment")]
    pub until: Option<Time>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

fn moment<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    let completed =
        ["", "Z", ":00Z", "T00:00:00Z"].iter().find_map(|rest| format!("{}{rest}", text.trim()).parse().ok());
    completed.map(Some).ok_or_else(|| serde::de::Error::custom("a time looks like 2027-01-04T09:30:00Z"))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReceiptQuery {
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Composed {
    pub site: SiteName,
    /// Absent while the draft is blank.
    pub preview: Option<Result<Preview, Problem>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TagsQuery {
    pub site: Option<SiteName>,
    pub sort: Option<TagOrder>,
    pub tag: Option<String>,
    pub prefix: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PagesQuery {
    pub site: Option<SiteName>,
    /// Only pages whose last refresh failed.
    pub stuck: bool,
    pub tag: Option<String>,
    pub prefix: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

crate::words::words! {
    pub enum StoreTab {
        Tags = "tags",
        Pages = "pages",
        Stuck = "stuck",
    }
}

crate::words::words! {
    #[derive(Default)]
    pub enum TagOrder {
        #[default]
        Name = "name",
        /// The most pages first. It has one window.
        Pages = "pages",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreQuery {
    pub site: Option<SiteName>,
    pub show: Option<StoreTab>,
    pub sort: Option<TagOrder>,
    pub limit: Option<usize>,
    pub tag: Option<String>,
    pub prefix: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoreContents {
    pub usage: SiteUsage,
    pub rows: StoreRows,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum StoreRows {
    Tags(Merged<TagRow>),
    Pages(Merged<PageRow>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoutesQuery {
    pub site: Option<SiteName>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Routes {
    pub usage: SiteUsage,
    pub routes: Vec<RouteUsage>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PostsQuery {
    pub site: Option<SiteName>,
    /// Text that the title or id contains, in any case.
    pub search: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Posts {
    pub site: SiteName,
    pub posts: Listing<Post>,
    /// The latest withdrawals in force, those of plain URLs included.
    pub withdrawals: Listing<Receipt>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ListQuery {
    pub site: Option<SiteName>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimelineQuery {
    pub range: Range,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DrawnTimeline {
    pub wide: Chart,
    pub narrow: Chart,
    pub timeline: Timeline,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotsQuery {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SitemapsQuery {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplicasQuery {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AccessQuery {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountQuery {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub has_password: bool,
}
