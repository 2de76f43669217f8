//! What a handler's [`Context`](super::Context) needs from the layers that come after the catalog.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use mcpcast_session::SessionId;
use serde_json::Value;

use super::RequestState;
use crate::admission::{Admission, Limits};
use crate::catalog::CompiledCatalog;
use crate::protocol::{Contents, Failure, ListPage, ResourceInfo, TemplateInfo};

/// The dispatcher implements this, so that the catalog need not know of sessions or dispatch.
#[async_trait]
pub(crate) trait Services: Any + Send + Sync {
    fn limits(&self) -> &Limits;

    fn admission(&self) -> &Admission;

    fn current_catalog(&self) -> Arc<CompiledCatalog>;

    async fn session_value(&self, session: SessionId, key: &str) -> Result<Option<Bytes>, Failure>;

    /// Replaces a session's value if it still is `expected`, and says whether it was.
    async fn swap_session_value(
        &self,
        session: SessionId,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
    ) -> Result<bool, Failure>;

    /// Sends a JSON-RPC request to the client of `request`'s session, and gives its whole response.
    async fn ask_in_session(
        &self,
        request: &RequestState,
        method: &str,
        params: Value,
    ) -> Result<Value, Failure>;

    /// Serves `resources/read` for a handler, as it would for the client of `request`.
    async fn read_resource(
        self: Arc<Self>,
        request: Arc<RequestState>,
        uri: String,
    ) -> Result<Vec<Contents>, Failure>;

    /// Serves `resources/list` in the same way.
    async fn list_resources(
        self: Arc<Self>,
        request: Arc<RequestState>,
        cursor: Option<String>,
    ) -> Result<ListPage<ResourceInfo>, Failure>;

    /// Serves `resources/templates/list` in the same way.
    async fn list_templates(
        self: Arc<Self>,
        request: Arc<RequestState>,
        cursor: Option<String>,
    ) -> Result<ListPage<TemplateInfo>, Failure>;
}
