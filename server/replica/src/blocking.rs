//! Reads of the store that may wait for a sweep, and so run off the async threads.

use std::sync::Arc;

use isr::Gateway;

pub(crate) async fn in_gateway<T: Send + 'static>(
    gateway: &Arc<Gateway>,
    read: impl FnOnce(&Gateway) -> T + Send + 'static,
) -> T {
    let gateway = gateway.clone();
    match tokio::task::spawn_blocking(move || read(&gateway)).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// For work that may go on for seconds, and must leave hits most of their rate. It gets a thread of its own,
/// since a thread cannot take its priority back.
pub(crate) async fn beside_gateway<T: Send + 'static>(
    gateway: &Arc<Gateway>,
    work: impl FnOnce(&Gateway) -> T + Send + 'static,
) -> T {
    in_gateway(gateway, |gateway| {
        let yielding = || {
            isr::step_back(8);
            work(gateway)
        };
        std::thread::scope(|scope| scope.spawn(yielding).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
    .await
}
