use std::sync::Arc;

use isr::{Block, Effect};
use model::{BustKind, Dependency, Gone, Layer, Mode, ReceiptState, Role, Seq, SiteName, Time, Topic};
use names::{Selection, Tag, UrlRule};
use serde::{Deserialize, Serialize};

/// What the ledger records. This JSON is stored and hashed, so a variant never changes its meaning.
/// One with [effects](Self::effects) must have the topic `bust`, or earlier versions would skip it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Bust(Bust),
    /// One that names pages by what they say. The first release would pass over those fields in a `bust`.
    ContentBust(Bust),
    /// A withdrawal's trace blocks more URLs, screens for the subjects in `selection`, and voids what that names.
    Traced {
        withdrawal: Seq,
        site: SiteName,
        status: Gone,
        urls: Vec<UrlRule>,
        copies: Vec<UrlRule>,
        selection: Arc<Selection>,
    },
    /// What a withdrawal's trace lists has changed.
    TraceMoved {
        withdrawal: Seq,
        counts: model::TraceCounts,
    },
    UrlsBlocked {
        withdrawal: Seq,
        urls: Vec<String>,
    },
    MentionsAccepted {
        withdrawal: Seq,
        urls: Vec<String>,
        reason: String,
    },
    CheckAsked {
        withdrawal: Seq,
    },
    /// An upstream target acknowledged a bust. Pages fetched since the bust may have come from its
    /// old copies, so they are voided again.
    UpstreamCleared {
        bust: Seq,
        target: String,
        site: SiteName,
        selection: Arc<Selection>,
        mode: Mode,
    },
    UpstreamSkipped {
        bust: Seq,
        target: String,
    },
    DeliveriesRetried {
        bust: Seq,
    },
    DeliveryWaived {
        bust: Seq,
        target: String,
    },
    Probed {
        bust: Seq,
        verdict: ReceiptState,
        layer: Option<Layer>,
    },
    /// Every target has acknowledged these busts.
    Confirmed {
        busts: Vec<Seq>,
    },
    /// These busts wait for nothing any more, and a target of each was given up.
    LeftIncomplete {
        busts: Vec<Seq>,
    },
    NoteAdded {
        incident: Seq,
        text: String,
    },
    /// Retention removed the events up to this one.
    Pruned {
        through: Seq,
        hash: String,
    },
    PostSaved {
        site: SiteName,
        id: String,
        title: String,
        urls: Vec<String>,
        tags: Vec<String>,
    },
    PostDeleted {
        site: SiteName,
        id: String,
    },
    RulesChanged {
        site: SiteName,
        changes: Vec<String>,
    },
    ReplicaJoined {
        replica: String,
        name: String,
        version: String,
    },
    ReplicaLeft {
        replica: String,
        attested: bool,
    },
    OutageBegan {
        outage: String,
        dependency: Dependency,
        replica: String,
        at: Time,
        cause: String,
    },
    OutageEnded {
        outage: String,
        at: Time,
        failures: i64,
        end_unknown: bool,
    },
    /// It had been closed as unknown, and its replica still sees it.
    OutageResumed {
        outage: String,
    },
    RebuildAsked {
        site: SiteName,
        snapshot: String,
    },
    WalkStarted {
        site: SiteName,
        url: String,
    },
    WalkEnded {
        site: SiteName,
        walk: Seq,
        state: model::WalkState,
    },
    RemovalsApproved {
        site: SiteName,
        url: String,
    },
    SitemapDeleted {
        site: SiteName,
        url: String,
    },
    SignedIn {
        by_link: bool,
    },
    SignedOut,
    /// Summed over one minute, so that nobody can grow the ledger by failing to sign in.
    SignInsFailed {
        count: u64,
    },
    SignInLinkIssued {
        name: String,
    },
    OperatorAdded {
        name: String,
        role: Role,
    },
    RoleSet {
        name: String,
        role: Role,
    },
    PasswordSet {
        name: String,
    },
    OperatorRemoved {
        name: String,
    },
    TokenCreated {
        name: String,
        role: Role,
        site: Option<SiteName>,
    },
    TokenRevoked {
        name: String,
    },
}

/// A bust, flush, withdrawal or restore.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bust<Names = Arc<Selection>> {
    pub site: SiteName,
    pub kind: BustKind,
    pub mode: Mode,
    pub selection: Names,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub post: Option<String>,
    /// The earlier withdrawal that a restore ends, or that a bust adds its URLs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawal: Option<Seq>,
    /// What the URLs answer with, if it blocks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Gone>,
    /// The replica that has emptied itself. The others keep their pages, and only edges are purged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_flush: Option<String>,
    /// The tags as they were asked for, if the site's Ultimate app is to be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_framework: Option<Vec<Tag>>,
    /// What it purges beyond what was asked for: on a restore, all that the withdrawal's trace had touched.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub also: Option<Names>,
}

impl Bust {
    pub fn purge(site: &SiteName, selection: Selection, reason: String) -> Self {
        Self {
            site: site.clone(),
            kind: if selection.whole_site { BustKind::Flush } else { BustKind::Bust },
            mode: Mode::Purge,
            selection: Arc::new(selection),
            reason,
            post: None,
            withdrawal: None,
            status: None,
            own_flush: None,
            for_framework: None,
            also: None,
        }
    }

    /// All the pages that it voids.
    pub fn reach(&self) -> Arc<Selection> {
        let both =
            |also: &Arc<Selection>| Arc::new(Selection::clone(&self.selection).and(Selection::clone(also)));
        self.also.as_ref().map_or_else(|| self.selection.clone(), both)
    }

    /// The withdrawal under which this bust, at `seq`, blocks its URLs.
    pub fn blocks_for(&self, seq: Seq) -> Option<Seq> {
        match self.kind {
            BustKind::Withdrawal => Some(seq),
            BustKind::Bust => self.withdrawal,
            BustKind::Flush | BustKind::Restore => None,
        }
    }
}

impl<Names> Bust<Names> {
    pub fn restores(&self) -> Option<Seq> {
        self.withdrawal.filter(|_| self.kind == BustKind::Restore)
    }
}

impl From<Bust> for Event {
    fn from(bust: Bust) -> Self {
        if bust.also.is_some() || !bust.selection.showing.is_empty() {
            Self::ContentBust(bust)
        } else {
            Self::Bust(bust)
        }
    }
}

impl Event {
    pub fn topic(&self) -> Topic {
        match self {
            Self::Bust(_) | Self::ContentBust(_) | Self::Traced { .. } | Self::UpstreamCleared { .. } => {
                Topic::Bust
            }
            Self::TraceMoved { .. }
            | Self::UrlsBlocked { .. }
            | Self::MentionsAccepted { .. }
            | Self::CheckAsked { .. }
            | Self::UpstreamSkipped { .. }
            | Self::DeliveriesRetried { .. }
            | Self::DeliveryWaived { .. }
            | Self::Confirmed { .. }
            | Self::LeftIncomplete { .. }
            | Self::Probed { .. } => Topic::Delivery,
            Self::PostSaved { .. } | Self::PostDeleted { .. } => Topic::Post,
            Self::RulesChanged { .. } => Topic::Config,
            Self::ReplicaJoined { .. } | Self::ReplicaLeft { .. } => Topic::Replica,
            Self::Pruned { .. } => Topic::Ledger,
            Self::RebuildAsked { .. } => Topic::Snapshot,
            Self::WalkStarted { .. }
            | Self::WalkEnded { .. }
            | Self::RemovalsApproved { .. }
            | Self::SitemapDeleted { .. } => Topic::Sitemap,
            Self::OutageResumed { .. }
            | Self::NoteAdded { .. }
            | Self::OutageBegan { .. }
            | Self::OutageEnded { .. } => Topic::Outage,
            Self::SignedIn { .. }
            | Self::SignedOut
            | Self::SignInsFailed { .. }
            | Self::SignInLinkIssued { .. }
            | Self::OperatorAdded { .. }
            | Self::RoleSet { .. }
            | Self::PasswordSet { .. }
            | Self::OperatorRemoved { .. }
            | Self::TokenCreated { .. }
            | Self::TokenRevoked { .. } => Topic::Access,
        }
    }

    /// Whether a receipt waits for the replicas to reach it.
    pub fn is_awaited(&self) -> bool {
        self.topic() == Topic::Bust || matches!(self, Self::UpstreamSkipped { .. })
    }

    /// The bust on whose receipt the pages that this event voids are counted.
    pub fn receipt(&self, seq: Seq) -> Option<(Seq, &SiteName)> {
        match self {
            Self::Bust(bust) | Self::ContentBust(bust) if bust.own_flush.is_none() => Some((seq, &bust.site)),
            Self::UpstreamCleared { bust, site, .. } | Self::Traced { withdrawal: bust, site, .. } => {
                Some((*bust, site))
            }
            _ => None,
        }
    }

    pub fn effects(&self, seq: Seq) -> Vec<Effect> {
        let void = |site: &SiteName, selection: &Arc<Selection>, mode: Mode| Effect::Bust {
            site: site.clone(),
            selection: selection.clone(),
            mode,
        };
        match self {
            Self::Bust(bust) | Self::ContentBust(bust) if bust.own_flush.is_none() => {
                let site = || bust.site.clone();
                let urls = || bust.selection.urls.clone();
                let block = bust.blocks_for(seq).map(|withdrawal| {
                    Effect::Block(Block {
                        site: site(),
                        withdrawal,
                        status: bust.status.unwrap_or_default(),
                        urls: urls(),
                        tags: bust.selection.tags.clone(),
                        ..Block::default()
                    })
                });
                let lift = bust.restores().map(|withdrawal| Effect::Lift { site: site(), withdrawal });
                block.into_iter().chain([void(&bust.site, &bust.reach(), bust.mode)]).chain(lift).collect()
            }
            Self::Traced { withdrawal, site, status, urls, copies, selection } => {
                let block = Block {
                    site: site.clone(),
                    withdrawal: *withdrawal,
                    status: *status,
                    urls: urls.clone(),
                    tags: Vec::new(),
                    copies: copies.clone(),
                    subjects: selection.showing.clone(),
                };
                vec![Effect::Block(block), void(site, selection, Mode::Purge)]
            }
            Self::UpstreamCleared { site, selection, mode, .. } => vec![void(site, selection, *mode)],
            _ => Vec::new(),
        }
    }
}
