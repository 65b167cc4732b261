//! Small tasks that run by the clock.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use control::{access::Guard, commands::repeats, deliveries::known, trace::Tracer};
use isr::Gateway;
use ledger::{Ledger, Result, database::time, tasks::Tasks};
use model::Traffic;

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(60);

const SIGHTINGS_POLL: Duration = Duration::from_millis(100);
/// Visitors cause these, and must not be able to flood the ledger.
const BETWEEN_REPORTS: Duration = Duration::from_millis(500);

/// On round times, so that the replicas' samples add up.
pub(crate) async fn sample_traffic(gateway: Arc<Gateway>) -> Result<()> {
    let span = Traffic::SECONDS * 1_000;
    loop {
        let now = Utc::now().timestamp_millis();
        let until = (now / span + 1) * span;
        tokio::time::sleep(Duration::from_millis((until - now + 1).cast_unsigned())).await;
        gateway.sites().iter().for_each(|site| site.sample_traffic(time(until)));
    }
}

pub(crate) fn keep_house(tasks: &Tasks, ledger: Ledger, guard: Arc<Guard>) {
    // Only its first run waits: a restart tries again at once.
    let mut first_wait = HOUSEKEEPING_INTERVAL;
    tasks.spawn("housekeeping", move || {
        let (ledger, guard, wait) = (ledger.clone(), guard.clone(), std::mem::take(&mut first_wait));
        async move {
            tokio::time::sleep(wait).await;
            loop {
                guard.record_failed_sign_ins().await?;
                guard.forget_expired_passes().await?;
                ledger.write(|tx| Box::pin(known::fail_stranded(tx))).await?;
                repeats::forget_old(&ledger).await?;
                tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
            }
        }
    });
}

/// Hands the copies and mentions that the gateway sees to the traces. What a failure leaves is kept for the next run.
pub(crate) fn report_sightings(tasks: &Tasks, gateway: Arc<Gateway>, tracer: Arc<Tracer>) {
    tasks.spawn_keeping("screening reports", (gateway, tracer, Vec::new()), |mut kept| async move {
        let (gateway, tracer, unreported) = &mut *kept;
        loop {
            if unreported.is_empty() {
                unreported.extend(gateway.sites().iter().flat_map(isr::Site::take_seen));
            }
            let was_news = tracer.note_seen(unreported).await?;
            unreported.clear();
            tokio::time::sleep(if was_news { BETWEEN_REPORTS } else { SIGHTINGS_POLL }).await;
        }
    });
}
