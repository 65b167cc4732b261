//! What a target is told, and the items that it makes of that.

use std::sync::Arc;

use model::{BustKind, Mode, SiteName};
use names::{Selection, Tag, purge_keys};
use serde::{Deserialize, Serialize};

/// A bust, as a target may hear of it.
#[derive(Debug, Clone)]
pub struct Notice {
    pub site: SiteName,
    pub kind: BustKind,
    pub mode: Mode,
    pub selection: Arc<Selection>,
    pub post: Option<String>,
    pub reason: String,
    pub actor: String,
    pub receipt: String,
    /// The tags as they were asked for, if the site's Ultimate app is to be told.
    pub ultimate_tags: Option<Vec<Tag>>,
}

impl Notice {
    /// A purge that nobody in particular asked for.
    pub fn purge(site: &SiteName, selection: Selection, receipt: &str) -> Self {
        Self {
            site: site.clone(),
            kind: if selection.whole_site { BustKind::Flush } else { BustKind::Bust },
            mode: Mode::Purge,
            selection: Arc::new(selection),
            post: None,
            reason: String::new(),
            actor: String::new(),
            receipt: receipt.to_owned(),
            ultimate_tags: None,
        }
    }

    /// The plan of an edge that stores the keys which our answers carry.
    pub(crate) fn edge_keys(&self) -> Vec<Item> {
        purge_keys(&self.site, &self.selection).into_iter().map(Item::Key).collect()
    }
}

/// One thing to purge. Plans are stored, so a variant keeps its name and fields once released.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Key(String),
    /// The host is absent if the cache may know the page under any.
    Url {
        host: Option<String>,
        path: String,
    },
    Prefix {
        host: Option<String>,
        path: String,
    },
    Everything,
    /// Sent alone, as it is.
    Message {
        id: String,
        body: String,
    },
}

impl Item {
    pub(crate) fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

pub(crate) fn texts(names: &[impl ToString]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}
