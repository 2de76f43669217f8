//! Reading through the [`ReadCache`], so that readers who arrive together share one run of the
//! handler, and none of them gets stale contents.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::cache::{Fill, Lookup, ReadCache, Variant};
use crate::admission::{Admission, Limits, WAIT_FOR_ROOM};
use crate::catalog::{Context, Resource};
use crate::protocol::{Failure, Writer, write_contents};
use crate::subscriptions::{Changed, Subscriptions};
use crate::telemetry::{self, Telemetry};

pub(crate) struct CachedReads {
    cache: Mutex<ReadCache>,
    is_enabled: bool,
    subscriptions: Arc<Subscriptions>,
    admission: Arc<Admission>,
    telemetry: Arc<Telemetry>,
}

impl CachedReads {
    pub(crate) fn new(
        limits: &Limits,
        subscriptions: Arc<Subscriptions>,
        admission: Arc<Admission>,
        telemetry: Arc<Telemetry>,
    ) -> Self {
        let cache = Mutex::new(ReadCache::new(limits.cache_bytes));
        Self { cache, is_enabled: limits.cache_bytes > 0, subscriptions, admission, telemetry }
    }

    /// How many bytes the cache holds.
    pub(crate) fn size(&self) -> usize {
        self.cache.lock().size()
    }

    pub(super) fn invalidate(&self, changed: &Changed) {
        match changed {
            Changed::Resource { normalized: uri, .. } => {
                let mut cache = self.cache.lock();
                cache.invalidate(uri);
                if !cache.is_empty()
                    && let Some(with_any_query) = changed.with_any_query()
                {
                    cache.invalidate_prefix(&with_any_query);
                }
            }
            Changed::Prefix(prefix) => self.cache.lock().invalidate_prefix(prefix),
            Changed::List(_) => {}
        }
    }

    pub(super) fn clear(&self) {
        self.cache.lock().clear();
    }

    /// The encoded contents, or `None` if this read must run the handler by itself.
    pub(super) async fn get(
        self: &Arc<Self>,
        resource: &Arc<Resource>,
        cx: &Context,
        ttl: Duration,
    ) -> Result<Option<Bytes>, Failure> {
        // The client may have been told of a change by another node, before this one has heard of
        // it. Past the barrier, every change that was published before this read has been applied.
        if !self.is_enabled || self.subscriptions.pass_barrier().await.is_err() {
            self.telemetry.cache_read("bypass");
            return Ok(None);
        }
        let principal = cx.request.peer.caller.principal();
        let started = Instant::now();
        loop {
            let Some(json) = self.look_up(resource, cx, ttl).await? else { return Ok(None) };
            let refusal = match self.admission.charge_shared(principal, &json) {
                Ok(charged) => return Ok(Some(charged)),
                Err(refusal) => refusal,
            };
            // A reader whose own handler has just loaded the contents may have paid already.
            let reserved = std::mem::take(&mut *cx.request.reserved.lock());
            if reserved.len() >= json.len() {
                return Ok(Some(reserved.attach_to(json)));
            }
            if started.elapsed() >= WAIT_FOR_ROOM {
                return Err(refusal);
            }
            // Nobody pays for this copy, so the reader waits without it and then asks again.
            let len = json.len();
            drop((json, reserved));
            self.admission.wait_for_bytes(principal, len).await?;
        }
    }

    async fn look_up(
        self: &Arc<Self>,
        resource: &Arc<Resource>,
        cx: &Context,
        ttl: Duration,
    ) -> Result<Option<Bytes>, Failure> {
        let request = &cx.request;
        let variant = Variant {
            uri: cx.uri(),
            with_meta: request.peer.revision.has_meta(),
            resources_version: request.catalog.resources_version,
        };
        let lookup = self.cache.lock().lookup(&request.catalog.normalize(cx.uri()), variant, ttl);
        match lookup {
            Lookup::Hit(json) => {
                self.telemetry.cache_read("hit");
                Ok(Some(json))
            }
            Lookup::Join(mut fill) => {
                self.telemetry.cache_read("joined");
                match fill.wait_for(Option::is_some).await {
                    Ok(filled) => filled.clone().transpose(),
                    Err(_abandoned) => Ok(None),
                }
            }
            Lookup::Fill(fill) => {
                self.telemetry.cache_read("miss");
                self.spawn_fill(resource.clone(), cx.clone(), fill).await
            }
        }
    }

    /// Runs the handler in a task of its own, so that those who join do not depend on this reader
    /// staying.
    async fn spawn_fill(
        self: &Arc<Self>,
        resource: Arc<Resource>,
        cx: Context,
        fill: Fill,
    ) -> Result<Option<Bytes>, Failure> {
        // The task may outlive this request, so it needs a permit of its own.
        let Ok(permit) = self.admission.admit_request(cx.request.peer.caller.principal()) else {
            self.cache.lock().finish(&fill, None);
            return Ok(None);
        };
        let this = self.clone();
        let task = tokio::spawn(telemetry::in_current_span(async move {
            let _permit = permit;
            this.fill(&resource, &cx, fill).await
        }));
        task.await.map_err(|_| Failure::internal())?.map(Some)
    }

    async fn fill(&self, resource: &Resource, cx: &Context, fill: Fill) -> Result<Bytes, Failure> {
        let mut work = pin!(async {
            let contents = resource.contents(cx).await?;
            let mut json = Writer::default();
            write_contents(
                &mut json,
                &contents,
                cx.uri(),
                &resource.info,
                cx.request.peer.revision,
            );
            Ok(Bytes::from(json.into_vec().into_boxed_slice()))
        });
        let mut fill = Some(fill);
        let result = poll_fn(|task| {
            let polled = work.as_mut().poll(task);
            // Once the result depends on this caller, it is of no use to those who joined. They are
            // released at once, since the handler may now wait a long time for one person's answer.
            if cx.request.is_personal()
                && let Some(fill) = fill.take()
            {
                self.cache.lock().finish(&fill, None);
            }
            polled
        })
        .await;
        if let Some(fill) = fill {
            self.cache.lock().finish(&fill, result.as_ref().ok().cloned());
            fill.share(result.clone());
        }
        result
    }
}
