//! How handlers and the hub's follower, which cannot import the dispatcher, reach it.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use mcpcast_session::SessionId;
use serde_json::Value;

use super::{Dispatcher, Reply};
use crate::admission::{Admission, Limits};
use crate::catalog::{CompiledCatalog, RequestState, Services};
use crate::protocol::names::method;
use crate::protocol::{Call, Contents, Failure, List, ListPage, ResourceInfo, TemplateInfo};
use crate::subscriptions::{Changed, HubObserver, PendingLoad};

#[async_trait]
impl Services for Dispatcher {
    fn limits(&self) -> &Limits {
        &self.parts.limits
    }

    fn admission(&self) -> &Admission {
        &self.parts.admission
    }

    fn current_catalog(&self) -> Arc<CompiledCatalog> {
        self.parts.catalog.get()
    }

    async fn session_value(&self, session: SessionId, key: &str) -> Result<Option<Bytes>, Failure> {
        self.parts.sessions.value(session, key).await
    }

    async fn swap_session_value(
        &self,
        session: SessionId,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
    ) -> Result<bool, Failure> {
        self.parts.sessions.swap_value(session, key, expected, value).await
    }

    async fn ask_in_session(
        &self,
        request: &RequestState,
        method: &str,
        params: Value,
    ) -> Result<Value, Failure> {
        self.parts.sessions.ask(request, method, params, &self.parts.shutdown).await
    }

    async fn read_resource(
        self: Arc<Self>,
        request: Arc<RequestState>,
        uri: String,
    ) -> Result<Vec<Contents>, Failure> {
        let call = Call::Read { uri, retry: None };
        match self.run(&request, method::RESOURCES_READ.into(), Ok(call)).await? {
            Reply::Read(mut result) => Ok(std::mem::take(result.contents_mut())),
            other => Err(unusable(&other)),
        }
    }

    async fn list_resources(
        self: Arc<Self>,
        request: Arc<RequestState>,
        cursor: Option<String>,
    ) -> Result<ListPage<ResourceInfo>, Failure> {
        let call = Call::List { list: List::Resources, cursor };
        match self.run(&request, method::RESOURCES_LIST.into(), Ok(call)).await? {
            Reply::Resources(page) => Ok(page),
            other => Err(unusable(&other)),
        }
    }

    async fn list_templates(
        self: Arc<Self>,
        request: Arc<RequestState>,
        cursor: Option<String>,
    ) -> Result<ListPage<TemplateInfo>, Failure> {
        let call = Call::List { list: List::Templates, cursor };
        let method = method::RESOURCES_TEMPLATES_LIST.into();
        match self.run(&request, method, Ok(call)).await? {
            Reply::Templates(page) => Ok(page),
            other => Err(unusable(&other)),
        }
    }
}

pub(super) fn unusable(reply: &Reply) -> Failure {
    let reply = reply.variant_name();
    tracing::error!(reply, "middleware gave a reply that a handler's nested operation cannot use");
    Failure::internal()
}

#[async_trait]
impl HubObserver for Dispatcher {
    fn on_change(&self, changed: &Changed) {
        self.parts.cached_reads.invalidate(changed);
    }

    fn on_gap(&self) {
        self.parts.cached_reads.clear();
        self.parts.sessions.on_hub_gap();
    }

    fn on_other_message(&self, payload: &[u8]) -> bool {
        self.parts.sessions.on_hub_message(payload)
    }

    async fn reload_session(self: Arc<Self>, pending: &PendingLoad) -> Result<(), Failure> {
        let sessions = &self.parts.sessions;
        let reload = || async {
            let peer = sessions.peer(pending.session.id, pending.caller.clone()).await?;
            let request = self.request_state(peer);
            sessions.reload_stream(&request, pending).await?;
            self.recheck_if_catalog_changed(&request, pending.stream).await;
            Ok(())
        };
        sessions.retry_while_unavailable(reload).await
    }
}
