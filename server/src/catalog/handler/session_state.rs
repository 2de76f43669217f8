//! Values that handlers keep for the life of a session.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use backon::BackoffBuilder;
use bytes::Bytes;
use mcpcast_session::SessionId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Services;
use crate::background::backoff;
use crate::catalog::Result;
use crate::protocol::Failure;

/// The longest pause before an update that lost a race tries again.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Named JSON values that belong to one session, whichever node serves it.
///
/// ```
/// use mcpcast::{Context, Error, Result, tool};
///
/// /// Counts the calls in this session.
/// #[tool]
/// async fn count(cx: Context) -> Result<String> {
///     let session = cx.session().ok_or_else(|| Error::message("this needs a session"))?;
///     let calls = session.update("calls", |calls: Option<u64>| calls.unwrap_or(0) + 1).await?;
///     Ok(calls.to_string())
/// }
/// ```
#[derive(Clone)]
pub struct SessionState {
    services: Arc<dyn Services>,
    id: SessionId,
}

impl SessionState {
    pub(super) fn new(services: Arc<dyn Services>, id: SessionId) -> Self {
        Self { services, id }
    }

    /// The value named `name`.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        parse(&self.stored(name).await?)
    }

    /// Replaces the value with what `change` makes of it, and returns the new one.
    ///
    /// No update is lost: if another request got there first, `change` runs again on its value.
    pub async fn update<T>(&self, name: &str, mut change: impl FnMut(Option<T>) -> T) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        self.replace(name, |old| {
            let new = change(parse(old)?);
            Ok((Some(serde_json::to_vec(&new)?.into()), new))
        })
        .await
    }

    /// Removes the value named `name`.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.replace(name, |_| Ok((None, ()))).await
    }

    async fn replace<T>(
        &self,
        name: &str,
        mut change: impl FnMut(&Option<Bytes>) -> Result<(Option<Bytes>, T)>,
    ) -> Result<T> {
        let mut pauses = backoff(LONGEST_PAUSE).build();
        loop {
            let old = self.stored(name).await?;
            let (new, result) = change(&old)?;
            if self.services.swap_session_value(self.id, &key(name), old, new).await? {
                return Ok(result);
            }
            tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        }
    }

    async fn stored(&self, name: &str) -> Result<Option<Bytes>, Failure> {
        self.services.session_value(self.id, &key(name)).await
    }
}

/// The prefix keeps the application's names apart from those of relayed messages.
fn key(name: &str) -> String {
    format!("app:{name}")
}

fn parse<T: DeserializeOwned>(stored: &Option<Bytes>) -> Result<Option<T>> {
    Ok(stored.as_deref().map(serde_json::from_slice).transpose()?)
}

impl fmt::Debug for SessionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionState").finish_non_exhaustive()
    }
}
