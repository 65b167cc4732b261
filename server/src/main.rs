use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    purgeboard::run().await.unwrap_or_else(|error| {
        // A reader such as `head` has seen all that it wants.
        if error
            .downcast_ref()
            .is_none_or(|error: &std::io::Error| error.kind() != std::io::ErrorKind::BrokenPipe)
        {
            eprintln!("error: {error}");
        }
        ExitCode::from(2)
    })
}
