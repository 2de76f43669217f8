//! What the server says of itself, in answer to `server/discover` and `initialize`.

use serde_json::{Value, json};

use super::{Instructions, Reply};
use crate::catalog::RequestState;
use crate::protocol::{Failure, Feature, Meta, Revision};
use crate::sessions::Sessions;

pub(crate) struct Introduction {
    /// The server's name and version. It is kept as JSON text, since most results repeat it.
    server_info: String,
    instructions: Option<Instructions>,
    /// The capabilities that extensions add.
    added_capabilities: Meta,
}

impl Introduction {
    pub(crate) fn new(
        name: &str,
        version: &str,
        instructions: Option<Instructions>,
        added_capabilities: Meta,
    ) -> Self {
        let server_info = json!({ "name": name, "version": version }).to_string();
        Self { server_info, instructions, added_capabilities }
    }

    pub(super) fn server_info(&self) -> &str {
        &self.server_info
    }

    pub(super) fn discover(&self, request: &RequestState) -> Reply {
        let mut result = self.shared_fields(request, request.peer.revision);
        result.insert("supportedVersions".into(), json!(Revision::ALL));
        result.insert("ttlMs".into(), 0.into());
        result.insert("cacheScope".into(), "private".into());
        Reply::Json(result)
    }

    pub(super) async fn initialize(
        &self,
        request: &RequestState,
        sessions: &Sessions,
        offer: &str,
        client_capabilities: &str,
    ) -> Result<Reply, Failure> {
        let revision = Revision::negotiate(offer);
        if let Some(id) = sessions.initialize(&request.peer, revision, client_capabilities).await? {
            request.new_session.get_or_init(|| id);
        }
        let mut result = self.shared_fields(request, revision);
        result.insert("protocolVersion".into(), json!(revision));
        result.insert(
            "serverInfo".into(),
            serde_json::from_str(&self.server_info).unwrap_or_default(),
        );
        Ok(Reply::Json(result))
    }

    fn shared_fields(&self, request: &RequestState, revision: Revision) -> Meta {
        let mut capabilities = Value::from(self.added_capabilities.clone());
        capabilities["logging"] = json!({});
        if revision.has_completions_capability() {
            capabilities["completions"] = json!({});
        }
        for feature in request.catalog.offered() {
            match feature {
                Feature::Resources => {
                    capabilities["resources"] = json!({ "subscribe": true, "listChanged": true });
                }
                Feature::Tools => capabilities["tools"] = json!({ "listChanged": true }),
                Feature::Prompts => capabilities["prompts"] = json!({ "listChanged": true }),
            }
        }
        let mut fields = Meta::from_iter([("capabilities".into(), capabilities)]);
        if let Some(instructions) = &self.instructions {
            fields.insert("instructions".into(), instructions.text_for(request).into());
        }
        fields
    }
}
