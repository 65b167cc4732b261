use serde::{Deserialize, Serialize};

use crate::{BustKind, Receipt, Seq, SiteName, Time, words::words};

words! {
    pub enum Dependency {
        Origin = "origin",
        Database = "database",
        Bus = "bus",
        Target = "target",
        Replica = "replica",
        /// Of an Ultimate app's busts on the bus.
        Listener = "listener",
    }
}

/// One span in which one replica could not use one dependency.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Outage {
    pub id: String,
    pub dependency: Dependency,
    pub site: Option<SiteName>,
    /// Which one, where a site has several of this dependency.
    pub target: Option<String>,
    pub replica: String,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// The replica stopped during the outage, so `ended_at` is only when it was last heard from.
    pub end_unknown: bool,
    pub cause: String,
    pub failures: i64,
    /// The busts that were accepted during it, and had to wait for it or go around it.
    pub delayed_busts: i64,
    /// Outages that overlap share one.
    pub incident: Seq,
}

impl Outage {
    pub fn subject(&self) -> String {
        subject(self.dependency, self.site.as_ref(), self.target.as_deref())
    }
}

/// A dependency as people read it: `database`, `origin of blog`.
pub fn subject(dependency: Dependency, site: Option<&SiteName>, target: Option<&str>) -> String {
    let name = target.unwrap_or(dependency.as_str());
    site.map_or_else(|| name.to_owned(), |site| format!("{name} of {site}"))
}

words! {
    #[derive(Default)]
    pub enum Range {
        #[default]
        QuarterHour = "15m",
        Hour = "1h",
        SixHours = "6h",
        Day = "24h",
        Week = "7d",
        Month = "30d",
        Quarter = "90d",
    }
}

impl Range {
    pub const fn length(self) -> chrono::TimeDelta {
        chrono::TimeDelta::minutes(match self {
            Self::QuarterHour => 15,
            Self::Hour => 60,
            Self::SixHours => 6 * 60,
            Self::Day => 24 * 60,
            Self::Week => 7 * 24 * 60,
            Self::Month => 30 * 24 * 60,
            Self::Quarter => 90 * 24 * 60,
        })
    }
}

/// Outages on a shared axis, with one band for each subject that was watched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub from: Time,
    pub to: Time,
    pub bands: Vec<Band>,
    /// Where busts are too dense to tell apart, one stands for its neighbours.
    pub marks: Vec<Mark>,
    /// The range holds more outages than are drawn; the latest are.
    pub cut_short: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Band {
    pub subject: String,
    pub replica: String,
    /// The spans in which the replica ran. Outside them nothing is known.
    pub watched: Vec<(Time, Time)>,
    pub outages: Vec<Outage>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub at: Time,
    pub what: Happening,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Happening {
    Bust { kind: BustKind, id: String },
    Start { replica: String },
    Config { site: SiteName, changes: Vec<String> },
}

/// Outages that overlap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Incident {
    pub id: Seq,
    pub started_at: Time,
    /// Absent while one of its outages is open.
    pub ended_at: Option<Time>,
    pub outages: Vec<Outage>,
    /// The latest busts that were accepted during it.
    pub busts: crate::Listing<Receipt>,
    /// How many of all those still wait to be confirmed.
    pub unconfirmed: i64,
    /// When the last of them was confirmed.
    pub caught_up_at: Option<Time>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Note {
    pub at: Time,
    pub actor: String,
    pub text: String,
}
