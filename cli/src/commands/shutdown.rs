//! Stops a long-running command: gracefully on the first signal, and at once on a further Ctrl-C.

use std::io;

/// The exit code that shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Catches SIGTERM and Ctrl-C from now on, and returns a future that resolves on the first of them.
pub fn signal() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    let first_signal = mcpcast::shutdown_signal()?;
    Ok(async move {
        first_signal.await;
        tokio::spawn(exit_on_ctrl_c());
        tracing::info!("stopping; Ctrl-C cuts that short");
    })
}

async fn exit_on_ctrl_c() {
    if tokio::signal::ctrl_c().await.is_ok() {
        std::process::exit(INTERRUPTED);
    }
}
