//! Wakes whoever waits for a receipt to move. Each of them also looks by itself, only later.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Signals {
    progress: watch::Sender<()>,
    own_progress: watch::Sender<()>,
    deliveries_due: watch::Sender<()>,
}

impl Signals {
    /// Some receipt may have come closer to being confirmed, through this replica.
    pub fn announce_progress(&self) {
        self.progress.send_replace(());
        self.own_progress.send_replace(());
        self.nudge_courier();
    }

    pub(crate) fn hear_of_progress(&self) {
        self.progress.send_replace(());
    }

    pub(crate) fn nudge_courier(&self) {
        self.deliveries_due.send_replace(());
    }

    /// On any replica.
    pub(crate) fn progress(&self) -> watch::Receiver<()> {
        self.progress.subscribe()
    }

    pub(crate) fn own_progress(&self) -> watch::Receiver<()> {
        self.own_progress.subscribe()
    }

    pub(crate) fn deliveries_due(&self) -> watch::Receiver<()> {
        self.deliveries_due.subscribe()
    }
}
