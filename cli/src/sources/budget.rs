//! Reads a file only once its caller has been charged for its size.

use mcpcast::{Contents, Context};

/// A file up to this size is read at once. The limit on requests bounds those well enough.
const SMALL_FILE: usize = 128 * 1024;

/// What came of reading a file up to some limit.
pub enum Attempt {
    /// The answer for the client.
    Done(mcpcast::Result<Contents>),
    /// The file has at least this many bytes, which is past the limit.
    TooLarge(usize),
}

/// Calls `read` on a blocking thread with a limit in bytes, and raises the limit as far as the
/// file needs, the caller has room, and `max_bytes` allows.
pub async fn read_file(
    cx: Context,
    max_bytes: usize,
    read: impl Fn(usize) -> Attempt + Clone + Send + 'static,
) -> mcpcast::Result<Contents> {
    let mut limit = SMALL_FILE.min(max_bytes);
    let mut reserved = 0;
    loop {
        let (read, request) = (read.clone(), cx.clone());
        let attempt = tokio::task::spawn_blocking(move || {
            // The thread runs on if the client leaves, so it keeps the reservation alive.
            let _request = request;
            read(limit)
        });
        match attempt.await? {
            Attempt::Done(answer) => return answer,
            Attempt::TooLarge(size) if size > max_bytes => {
                let message =
                    format!("The file is larger than the limit (contents_bytes) of {max_bytes}");
                return Err(mcpcast::Error::message(message));
            }
            Attempt::TooLarge(size) => {
                // The margin lets a file grow a little without being read once more.
                limit = size.saturating_add(size / 8).min(max_bytes);
                cx.reserve_bytes(size - reserved).await?;
                reserved = size;
            }
        }
    }
}
