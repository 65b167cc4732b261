//! What a replica's store can be asked, and what it answers.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use isr::{Address, PageFilter, Scan, Scanned, StoredText};
use ledger::Result;
use model::*;
use names::{Selection, Subject, UrlRule};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Routes,
    Tags {
        prefix: String,
        order: TagOrder,
        cursor: Option<String>,
        limit: usize,
    },
    Explain {
        host: Option<String>,
        url: String,
    },
    Pages {
        filter: PageFilter,
        cursor: Option<String>,
        limit: usize,
    },
    Reach(Arc<Selection>),
    Probe(Vec<Check>),
    Snapshots,
    Coverage,
    Scan(Scan),
    /// Any one replica answers for the shared store.
    ScanShared(Scan),
    /// With `withdrawal`, also as it was when that purged it.
    Text {
        url: UrlRule,
        withdrawal: Option<Seq>,
    },
    PurgedBy(Seq),
}

#[derive(Serialize, Deserialize)]
pub enum StoreAnswer {
    Routes(Box<Routes>),
    Tags(Listing<TagRow>),
    Pages(Listing<PageRow>),
    Reach { pages: Pages, stored: u64 },
    Probes { probes: Vec<Probe>, visited_host: Option<String> },
    Outlook(Box<Outlook>),
    Snapshots(Vec<Seen>),
    Coverage(Vec<(Seq, Held)>),
    Scanned(Scanned),
    Text(Option<Box<StoredText>>),
    Addresses(Vec<Address>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub url: String,
    pub expect: Expect,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Expect {
    Blocked,
    /// It shows none of them.
    Clean(Vec<Arc<Subject>>),
    /// A body that has not changed is no fault, so only its stamp is read.
    FetchedAfter(Seq),
}

/// One snapshot on one replica.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    pub(crate) name: String,
    pub(crate) source_revision: Option<(Time, String)>,
    pub(crate) served: ServedSnapshot,
}

/// The pages that this process holds.
#[async_trait]
pub trait OwnStore: Send + Sync {
    async fn answer(&self, site: &SiteName, question: Question) -> Result<StoreAnswer, Problem>;
}

/// Answers a question from the bus, with fewer rows if all would not fit into a message.
pub(crate) async fn answer(store: &dyn OwnStore, question: &[u8], most_bytes: usize) -> Option<Bytes> {
    let (site, mut question): (SiteName, Question) = serde_json::from_slice(question).ok()?;
    loop {
        let answer = store.answer(&site, question.clone()).await.ok()?;
        let bytes = serde_json::to_vec(&answer).ok()?;
        match &mut question {
            _ if bytes.len() < most_bytes => return Some(bytes.into()),
            Question::Tags { limit, .. }
            | Question::Pages { limit, .. }
            | Question::Scan(Scan { limit, .. })
                if *limit > 1 =>
            {
                *limit /= 2
            }
            _ => return None,
        }
    }
}
