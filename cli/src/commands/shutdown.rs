//! Stops a long-running command: gracefully on the first signal, and at once on a further Ctrl-C.

use std::io;

/// The exit code that shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Catches SIGTERM and Ctrl-C from now on, and returns a future that resolves on the first of them.
pub fn signal() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    let first_signal = mcpcast::shutdown_signal()?;
    Ok(async move {
        first_signal.await;
        // `ctrl_c` listens only once it has been polled, which must be before the user is told.
        let mut forced_exit = Box::pin(exit_on_ctrl_c());
        if futures_util::poll!(&mut forced_exit).is_pending() {
            tokio::spawn(forced_exit);
        }
        tracing::info!("stopping; Ctrl-C cuts that short");
    })
}

async fn exit_on_ctrl_c() {
    if tokio::signal::ctrl_c().await.is_ok() {
        std::process::exit(INTERRUPTED);
    }
}
