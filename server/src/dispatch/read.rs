//! `resources/read`: find the resource, check the caller, and then ask the cache or the handler.

use std::sync::Arc;

use bytes::Bytes;

use super::rounds::Round;
use super::{Dispatcher, ReadResult, Reply};
use crate::catalog::{Located, RequestState, Resource};
use crate::protocol::{CacheHint, Contents, Failure, Retry};

impl Dispatcher {
    pub(super) async fn read(
        &self,
        request: &Arc<RequestState>,
        uri: String,
        retry: Option<Box<Retry>>,
    ) -> Result<Reply, Failure> {
        let located = request.locate(uri)?;
        let Located { resource, cx } = &located;
        let round = Round { cx, sealer: &self.parts.sealer, name: cx.uri() };
        round.begin(retry).await?;
        let result = match self.authorize_and_fetch(&located).await {
            Ok(Fetched::Cached(json)) => {
                ReadResult::from_cache(json, cache_hint(resource, request))
            }
            Ok(Fetched::Fresh(contents)) => {
                let hint = cache_hint(resource, request);
                ReadResult::from_handler(contents, Arc::clone(resource), located.cx, hint)
            }
            Err(failure) => return round.on_failure(failure).await,
        };
        Ok(Reply::Read(result))
    }

    async fn authorize_and_fetch(&self, located: &Located<'_>) -> Result<Fetched, Failure> {
        located.authorize().await?;
        let Located { resource, cx } = located;
        if let Some(ttl) = resource.server_cache_ttl()
            && let Some(json) = Box::pin(self.parts.cached_reads.get(resource, cx, ttl)).await?
        {
            return Ok(Fetched::Cached(json));
        }
        resource.contents(cx).await.map(Fetched::Fresh)
    }
}

enum Fetched {
    /// The contents as the cache has them encoded.
    Cached(Bytes),
    Fresh(Vec<Contents>),
}

/// What the resource declares, unless this result may depend on the caller.
fn cache_hint(resource: &Resource, request: &RequestState) -> CacheHint {
    if !request.is_personal() && !request.is_private() {
        resource.hint
    } else if request.has_asked() {
        CacheHint::default()
    } else {
        CacheHint { public: false, ..resource.hint }
    }
}
