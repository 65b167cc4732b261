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
