//! What the console reads: each view is a query, with the data that answers it.

use serde::{Deserialize, Serialize};

use crate::{
    Access, BustKind, Caller, Draft, Listing, Merged, Outage, PageRow, Post, Preview, Problem, Range,
    Receipt, ReceiptState, Replica, RouteUsage, SiteName, SiteUsage, Snapshot, TagRow, Time, Timeline,
};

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
    Overview(OverviewQuery) -> Overview,
    Busts(BustsQuery) -> Listing<Receipt>,
    Receipt(ReceiptQuery) -> Receipt,
    Compose(Draft) -> Composed,
    Store(StoreQuery) -> StoreContents,
    Routes(RoutesQuery) -> Routes,
    Posts(PostsQuery) -> Posts,
    Outages(TimelineQuery) -> DrawnTimeline,
    Snapshots(SnapshotsQuery) -> Vec<Snapshot>,
    Replicas(ReplicasQuery) -> Vec<Replica>,
    Access(AccessQuery) -> Access,
    Account(AccountQuery) -> Account,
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
    pub unsettled: Listing<Receipt>,
    /// Of the last day, and not since restored.
    pub still_served: Vec<Receipt>,
    pub recent: Vec<Receipt>,
    pub sites: Vec<SiteUsage>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BustsQuery {
    pub site: Option<SiteName>,
    pub tag: Option<String>,
    pub actor: Option<String>,
    pub kind: Option<BustKind>,
    pub state: Option<ReceiptState>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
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
#[serde(default, deny_unknown_fields)]
pub struct TagsQuery {
    pub site: Option<SiteName>,
    pub tag: Option<String>,
    pub prefix: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PagesQuery {
    pub site: Option<SiteName>,
    pub tag: Option<String>,
    pub prefix: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

crate::words::words! {
    pub enum StoreTab {
        Tags = "tags",
        Pages = "pages",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreQuery {
    pub site: Option<SiteName>,
    pub show: Option<StoreTab>,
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
    /// The chart as SVG, for wide and for narrow screens.
    pub wide: String,
    pub narrow: String,
    pub timeline: Timeline,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotsQuery {}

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
