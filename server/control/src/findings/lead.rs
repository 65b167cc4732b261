//! One URL that a trace follows, and what a look at it changes.

use isr::Address;
use model::{Shown, Time, Trail, TrailState};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Lead {
    pub address: Address,
    /// `None` while it has shown nothing.
    pub state: Option<TrailState>,
    /// Nothing says that it exists, so a failure to read it does not count.
    pub is_guess: bool,
    pub shows: Vec<Shown>,
    pub note: Option<String>,
    /// `None` while it is due to be fetched anew.
    pub checked_at: Option<Time>,
}

/// What the origin answered, judged.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Observation {
    Shows {
        is_copy: bool,
        shows: Vec<Shown>,
    },
    Clean,
    /// It is not there, or redirects.
    Absent,
    /// It is not for strangers. A firewall may say so of this one request.
    Refused(String),
    Failed(String),
}

impl Lead {
    pub fn place(address: Address) -> Self {
        Self { address, state: None, is_guess: false, shows: Vec::new(), note: None, checked_at: None }
    }

    pub fn guess(address: Address) -> Self {
        Self { is_guess: true, ..Self::place(address) }
    }

    pub fn known(address: Address, state: TrailState, shows: Vec<Shown>) -> Self {
        Self { state: Some(state), shows, ..Self::place(address) }
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.state, Some(TrailState::Copy | TrailState::Blocked))
    }

    pub fn is_due(&self) -> bool {
        self.checked_at.is_none() && !self.is_blocked() && self.state != Some(TrailState::Accepted)
    }

    /// It stands between the withdrawal and `verified`.
    pub fn is_open(&self) -> bool {
        matches!(self.state, Some(TrailState::Mention | TrailState::Unread))
    }

    /// It was a mention when it was last fetched anew.
    pub fn is_proven_mention(&self) -> bool {
        self.state == Some(TrailState::Mention) && self.checked_at.is_some()
    }

    pub fn observe(&mut self, observation: Observation, now: Time) {
        use TrailState::*;
        (self.state, self.shows, self.note) = match (self.state, observation) {
            (Some(Copy | Blocked), _) => return,
            (Some(Translation | Media), Observation::Absent) => (None, Vec::new(), None),
            (Some(Media), _)
            | (Some(Translation), Observation::Clean | Observation::Refused(_) | Observation::Failed(_)) => {
                (self.state, Vec::new(), None)
            }
            (_, Observation::Shows { is_copy: true, shows }) => (Some(Copy), shows, None),
            (Some(Accepted), _) => return,
            (_, Observation::Shows { shows, .. }) => (Some(Mention), shows, None),
            (state, Observation::Clean | Observation::Absent) => {
                let was_mention = state == Some(Cleared) || !self.shows.is_empty();
                (was_mention.then_some(Cleared), Vec::new(), None)
            }
            // What was found stays found until it is seen gone.
            (_, Observation::Refused(cause) | Observation::Failed(cause)) if self.is_proven_mention() => {
                (Some(Mention), self.shows.clone(), Some(cause))
            }
            (None, _) if self.is_guess && self.shows.is_empty() => (None, Vec::new(), None),
            (_, Observation::Refused(cause) | Observation::Failed(cause)) => {
                (Some(Unread), self.shows.clone(), Some(cause))
            }
        };
        self.is_guess &= self.state.is_none();
        self.checked_at = Some(now);
    }

    pub fn trail(&self) -> Option<Trail> {
        Some(Trail {
            url: self.address.url.clone(),
            state: self.state?,
            shows: self.shows.clone(),
            note: self.note.clone(),
        })
    }
}
