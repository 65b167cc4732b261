//! The browser's side of being live: one socket for the tab, and the command that is on its way.

mod command;
mod socket;

use leptos::prelude::*;
use model::{Frame, Time, Topic};

pub use command::{Pending, Stage};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// Scripts have not started.
    None,
    Joining,
    Live,
    /// Access was denied. Only a new sign-in ends this.
    Failed,
}

/// What the server has just said.
#[derive(Clone, Default)]
pub struct News {
    pub changed: Vec<Topic>,
}

#[derive(Clone, Copy)]
pub struct Live {
    pub link: RwSignal<Link>,
    pub news: RwSignal<News>,
    /// The server's clock, once it has spoken.
    pub now: RwSignal<Option<Time>>,
    pub present: RwSignal<Vec<String>>,
    pub pending: RwSignal<Option<Pending>>,
    /// Of the latest reading.
    frame: StoredValue<Option<Frame>>,
}

impl Live {
    pub fn provide() -> Self {
        let live = Self {
            link: RwSignal::new(Link::None),
            news: RwSignal::default(),
            now: RwSignal::default(),
            present: RwSignal::default(),
            pending: RwSignal::default(),
            frame: StoredValue::default(),
        };
        provide_context(live);
        live
    }

    /// A view shows this reading, or has failed to. The first call opens the socket.
    pub fn shown(self, frame: Option<Frame>) {
        if let Some(frame) = frame {
            let has_arrived =
                |pending: &Pending| matches!(pending.stage, Stage::Accepted(seq) if seq <= frame.cursor);
            if self.pending.read_untracked().as_ref().is_some_and(has_arrived) {
                self.pending.set(None);
            }
            self.frame.set_value(Some(frame));
        }
        if self.link.get_untracked() == Link::None {
            self.link.set(Link::Joining);
            socket::keep_open(self);
        }
    }
}
