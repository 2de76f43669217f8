//! What the server says of itself, and the beginning and end of a session.

use std::sync::Arc;

use mcpcast_session::{Session, SessionId};
use serde_json::{Value, json};

use crate::fanout::{SessionEvent, persist};
use crate::handler::Scope;
use crate::protocol::{CacheHint, Encoder, Failure, Fault, Framing, Reply};
use crate::server::Node;
use crate::{Caller, LogLevel, Revision};

/// The capabilities that the server uses. The rest are not stored: a session is loaded often.
const CLIENT_CAPABILITIES: [&str; 3] = ["elicitation", "sampling", "roots"];

pub(super) fn discover(node: &Node, encoder: Encoder) -> Reply {
    let mut result = introduction(node, encoder.revision);
    result["supportedVersions"] = json!(Revision::ALL);
    encoder.cacheable(CacheHint::default(), |json| _ = json.fields(&result))
}

pub(super) async fn initialize(
    scope: &Scope,
    offer: &str,
    capabilities: String,
    encoder: Encoder<'_>,
) -> Result<Reply, Failure> {
    let (node, peer, revision) = (&scope.node, &scope.peer, Revision::negotiate(offer));
    let capabilities = essentials(&capabilities);
    let begun = match peer.session {
        None => {
            let duplex = peer.framing == Some(Framing::Lines);
            Some(begin(node, &peer.caller, revision, capabilities, duplex).await?)
        }
        Some(session) if peer.duplex => {
            let revision = revision.to_string();
            node.sessions.set_protocol(session, &revision, &capabilities).await?;
            None
        }
        Some(_) => {
            return Err(Fault::InvalidRequest.because("initialize cannot be part of a batch"));
        }
    };
    let mut result = introduction(node, revision);
    result["protocolVersion"] = json!(revision);
    result["serverInfo"] = serde_json::from_str(&node.server_info).unwrap_or_default();
    Ok(Reply { session: begun, ..encoder.object(&result) })
}

pub(crate) async fn begin(
    node: &Node,
    caller: &Caller,
    revision: Revision,
    capabilities: String,
    duplex: bool,
) -> Result<SessionId, Failure> {
    let session = Session {
        since: node.fanout.catch_up().await?.to_string(),
        revision: revision.to_string(),
        subject: caller.subject().map(str::to_owned),
        tenant: caller.tenant().map(str::to_owned),
        log_level: None,
        capabilities,
        duplex,
    };
    let (id, quotas) = (SessionId::random(), &node.load.quotas);
    quotas.begin_session(caller, id)?;
    let created = node.sessions.create(id, &session, node.limits.session_idle).await;
    created.inspect_err(|_| quotas.end_session(caller, id))?;
    Ok(id)
}

/// Deletes a session and ends its stream, wherever that is.
pub(crate) async fn end(
    node: &Arc<Node>,
    session: SessionId,
    owner: &Caller,
) -> Result<(), Failure> {
    node.sessions.delete(session).await?;
    node.load.quotas.end_session(owner, session);
    let (subject, tenant) = (owner.subject().map(str::to_owned), owner.tenant().map(str::to_owned));
    let ended = SessionEvent::Ended { subject, tenant };
    if ended.clone().announce(node, session).await.is_err() {
        // The session is gone, so no retry by the client would come this far again.
        let node = node.clone();
        tokio::spawn(
            async move { persist(&node, || ended.clone().announce(&node, session)).await },
        );
    }
    Ok(())
}

/// Ends a session when the connection that it belongs to goes.
pub(crate) struct Connection {
    node: Arc<Node>,
    pub(crate) session: SessionId,
    owner: Caller,
}

impl Connection {
    pub(crate) fn new(node: Arc<Node>, session: SessionId, owner: Caller) -> Self {
        Self { node, session, owner }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let (node, session, owner) = (self.node.clone(), self.session, self.owner.clone());
        // If this fails, the session expires.
        crate::in_background(async move { end(&node, session, &owner).await });
    }
}

pub(super) async fn set_level(scope: &Scope, level: LogLevel) -> Result<(), Failure> {
    let level = json!(level).as_str().unwrap_or_default().to_owned();
    Ok(scope.node.sessions.set_log_level(scope.peer.require_session()?, &level).await?)
}

fn introduction(node: &Node, revision: Revision) -> Value {
    let registry = &node.registry;
    let mut capabilities = json!({ "logging": {} });
    let offered = [
        ("resources", registry.has_resources(), json!({ "subscribe": true, "listChanged": true })),
        ("tools", !registry.tools.is_empty(), json!({ "listChanged": true })),
        ("prompts", !registry.prompts.is_empty(), json!({ "listChanged": true })),
        ("completions", revision.has_completions_capability(), json!({})),
    ];
    for (name, _, details) in offered.into_iter().filter(|(_, offered, _)| *offered) {
        capabilities[name] = details;
    }
    let mut result = json!({ "capabilities": capabilities });
    if let Some(instructions) = &node.instructions {
        result["instructions"] = json!(instructions);
    }
    result
}

/// The part of a client's capabilities that the server reads, which is small whatever was sent.
fn essentials(capabilities: &str) -> String {
    let declared: Value = serde_json::from_str(capabilities).unwrap_or_default();
    let mut kept = json!({});
    for name in CLIENT_CAPABILITIES.into_iter().filter(|name| declared[name].is_object()) {
        let modes = ["form", "url"].into_iter().filter(|mode| declared[name].get(mode).is_some());
        kept[name] = modes.map(|mode| (mode, json!({}))).collect();
    }
    kept.to_string()
}
