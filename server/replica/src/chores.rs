//! Small tasks that run by the clock.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use control::{access::Guard, commands::repeats, deliveries::known};
use isr::Gateway;
use ledger::{Ledger, Result, database::time, tasks::Tasks};
use model::Traffic;

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(60);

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
