use std::pin::Pin;

use leptos::{prelude::*, server_fn::codec::Json};
use model::{Code, Problem, Query, Reading};

/// All that the console asks of the server. The server puts one, bound to the caller, into context.
pub trait Port: Send + Sync {
    fn read(&self, query: Query) -> Pin<Box<dyn Future<Output = Result<Reading, Problem>> + Send + '_>>;
}

#[server(prefix = "/console", endpoint = "read", input = Json)]
async fn read_view(query: Query) -> Result<Result<Reading, Problem>, ServerFnError> {
    let port =
        use_context::<std::sync::Arc<dyn Port>>().ok_or_else(|| ServerFnError::new("no port in context"))?;
    Ok(port.read(query).await)
}

pub(crate) async fn read(query: Query) -> Result<Reading, Problem> {
    read_view(query).await.unwrap_or_else(|error| {
        Err(match error {
            ServerFnError::Request(_) => {
                Code::Unavailable.because("The server cannot be reached.", "This page keeps trying.")
            }
            // The gate answers before any server function does, in words of its own.
            other if other.to_string().contains(Code::Unauthenticated.as_str()) => {
                Code::Unauthenticated.because("Your session has ended.", "Sign in again.")
            }
            _ => Code::Unavailable.because("The server cannot answer now.", "This page keeps trying."),
        })
    })
}
