//! Charges a caller for what a source reads, before the node holds it.

use std::io::Read;

use futures_util::FutureExt;
use mcpcast::{Contents, Context, Error, Window};

use super::disk::ReadError;

/// The room that one buffer has in its caller's quota. It is kept until the request is answered.
pub struct Reservation {
    cx: Context,
    reserved: usize,
    max_bytes: usize,
}

/// Why a buffer cannot grow.
#[derive(Debug)]
pub enum NoRoom {
    /// It would be larger than its limit, which is this many bytes.
    PastLimit(usize),
    /// The caller or the node has no room, or the read failed. This is the answer for the client.
    Failed(Error),
}

/// What came of a read on a blocking thread.
pub enum Attempt<T> {
    Done(T),
    /// There are at least this many bytes, and no room for them at the moment.
    TooLarge(usize),
}

impl Reservation {
    /// Returns an empty reservation, for a buffer of at most `max_bytes`.
    pub fn new(cx: &Context, max_bytes: usize) -> Self {
        Self { cx: cx.clone(), reserved: 0, max_bytes }
    }

    /// Makes room for `len` bytes in all, and waits briefly if the caller has none.
    pub async fn grow_to(&mut self, len: usize) -> Result<(), NoRoom> {
        if len > self.max_bytes {
            return Err(NoRoom::PastLimit(self.max_bytes));
        }
        if len > self.room() {
            // The library does not count small amounts, so growing by each chunk would cost
            // nothing.
            let target = len.max(self.reserved.saturating_mul(2)).min(self.max_bytes);
            self.cx.reserve_bytes(target - self.reserved).await.map_err(NoRoom::Failed)?;
            self.reserved = target;
        }
        Ok(())
    }

    /// Calls `read` on a blocking thread. If it runs out of room, waits for more without holding
    /// that thread, and then calls it again.
    pub async fn run_blocking<T: Send + 'static>(
        mut self,
        mut read: impl FnMut(&mut Self) -> Attempt<T> + Send + 'static,
    ) -> Result<T, NoRoom> {
        loop {
            // The thread runs on if the client leaves, so it takes the reservation along.
            let task = tokio::task::spawn_blocking(move || (read(&mut self), read, self));
            let attempt;
            (attempt, read, self) = task.await.map_err(|error| NoRoom::Failed(error.into()))?;
            match attempt {
                Attempt::Done(output) => return Ok(output),
                Attempt::TooLarge(size) => self.grow_to(size).await?,
            }
        }
    }

    /// Reads all of `reader`, which should have `expected` bytes. It fails with
    /// [`ReadError::TooLarge`] rather than wait for room.
    pub fn read(&mut self, mut reader: impl Read, expected: usize) -> Result<Vec<u8>, ReadError> {
        self.grow_without_waiting(expected)?;
        let mut bytes = Vec::with_capacity(expected);
        loop {
            let free = (self.room() - bytes.len()) as u64;
            // One byte more shows whether the end has been reached.
            let mut limited = reader.by_ref().take(free.saturating_add(1));
            limited.read_to_end(&mut bytes).map_err(ReadError::Io)?;
            if bytes.len() <= self.room() {
                return Ok(bytes);
            }
            self.grow_without_waiting(bytes.len())?;
        }
    }

    /// The part of a text that the request asks for, if it is only a part.
    pub fn window(&self) -> Option<Window> {
        self.cx.window()
    }

    /// The most that this can grow to.
    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Like [`Self::grow_to`], but it fails with [`ReadError::TooLarge`] rather than wait.
    pub fn grow_without_waiting(&mut self, size: usize) -> Result<(), ReadError> {
        match self.grow_to(size).now_or_never() {
            Some(Ok(())) => Ok(()),
            _ => Err(ReadError::TooLarge { size, limit: self.room() }),
        }
    }

    /// The margin lets a file grow a little while it is read, without doubling its charge.
    fn room(&self) -> usize {
        self.reserved.saturating_add(self.reserved / 8).min(self.max_bytes)
    }
}

/// Answers the read of a file of at most `max_bytes`, as [`Reservation::run_blocking`] calls
/// `read`.
pub async fn read_file(
    cx: Context,
    max_bytes: usize,
    read: impl FnMut(&mut Reservation) -> Attempt<mcpcast::Result<Contents>> + Send + 'static,
) -> mcpcast::Result<Contents> {
    match Reservation::new(&cx, max_bytes).run_blocking(read).await {
        Ok(answer) => answer,
        Err(NoRoom::Failed(error)) => Err(error),
        Err(NoRoom::PastLimit(limit)) => Err(Error::message(format!(
            "The file is larger than the limit (contents_bytes) of {limit}"
        ))),
    }
}
