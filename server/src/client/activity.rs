//! What the bytes of a response have shown so far, whether or not they made a message.

use tokio::time::Instant;

pub(super) struct BodyActivity {
    /// When the current silence began.
    pub quiet_since: Instant,
    /// The bytes that have come since the last whole message.
    pub message_bytes: usize,
    /// Whether a comment has come after the first chunk. A comment in the first proves nothing,
    /// since some servers send one only to flush their headers.
    pub has_keep_alives: bool,
    last_byte: Option<u8>,
}

impl BodyActivity {
    pub fn new() -> Self {
        Self {
            quiet_since: Instant::now(),
            message_bytes: 0,
            has_keep_alives: false,
            last_byte: None,
        }
    }

    pub fn record(&mut self, chunk: &[u8]) {
        self.quiet_since = Instant::now();
        self.message_bytes += chunk.len();
        if matches!(self.last_byte, Some(b'\n' | b'\r')) && chunk.starts_with(b":") {
            self.has_keep_alives = true;
        }
        self.last_byte = chunk.last().copied().or(self.last_byte);
    }
}
