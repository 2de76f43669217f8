//! The operating system's requests to stop: SIGTERM and Ctrl-C.

use std::io;

/// Returns a future that resolves when the process is asked to stop.
///
/// That is SIGTERM or Ctrl-C on Unix, and Ctrl-C or the closing of the console on Windows.
/// [`Server::serve`](crate::Server::serve) waits for the same signals by default. With
/// `axum::serve`, wait for them and then [drain](crate::Server::drain) the server:
///
/// ```no_run
/// # async fn run(server: mcpcast::Server) -> std::io::Result<()> {
/// let signal = mcpcast::shutdown_signal()?;
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
/// axum::serve(listener, server.router())
///     .with_graceful_shutdown(async move {
///         signal.await;
///         server.drain().await;
///     })
///     .await
/// # }
/// ```
///
/// The handlers are installed by this call, so a signal that arrives before the future is first
/// polled is not lost. From then on these signals no longer end the process by themselves, even
/// after the future is dropped.
///
/// # Errors
///
/// Fails if the operating system refuses to install a handler.
///
/// # Panics
///
/// Panics outside a Tokio runtime that has I/O enabled.
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    #[cfg(unix)]
    use tokio::signal::unix::{SignalKind, signal};

    #[cfg(unix)]
    let mut interrupt = signal(SignalKind::interrupt())?;
    #[cfg(unix)]
    let mut terminate = signal(SignalKind::terminate())?;
    #[cfg(windows)]
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;

    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Waits for [`shutdown_signal`]. If its handlers cannot be installed, logs that and never returns.
pub(crate) async fn wait_for_shutdown_signal() {
    match shutdown_signal() {
        Ok(signal) => signal.await,
        Err(error) => {
            tracing::warn!(%error, "cannot catch SIGTERM and Ctrl-C, so they will not drain the node");
            std::future::pending::<()>().await;
        }
    }
}
