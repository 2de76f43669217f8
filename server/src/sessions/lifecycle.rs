//! The beginning and the end of a session.

use std::sync::Arc;

use mcpcast_session::{Session, SessionId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::Sessions;
use super::events::SessionEvent;
use crate::auth::Caller;
use crate::background::spawn_from_drop;
use crate::catalog::Peer;
use crate::protocol::{Failure, FailureKind, LogLevel, Revision};

/// The most JSON that a session keeps of the extensions that its client declares.
const MOST_EXTENSION_BYTES: usize = 8 * 1024;

impl Sessions {
    /// Serves `initialize`, and gives the id of the session if it began one.
    pub(crate) async fn initialize(
        &self,
        peer: &Peer,
        revision: Revision,
        declared_capabilities: &str,
    ) -> Result<Option<SessionId>, Failure> {
        let capabilities = capabilities_to_keep(declared_capabilities)?;
        match peer.session {
            None => Ok(Some(self.begin(&peer.caller, revision, capabilities, peer.duplex).await?)),
            // On HTTP+SSE the session begins with its stream, before the client says anything.
            Some(id) if peer.duplex => {
                self.store.set_protocol(id, revision.as_str(), &capabilities).await?;
                Ok(None)
            }
            Some(_) => {
                Err(FailureKind::InvalidRequest.because("initialize cannot be part of a batch"))
            }
        }
    }

    /// Begins the session of an HTTP+SSE stream, which ends when the guard is dropped.
    pub(crate) async fn begin_with_stream(
        self: &Arc<Self>,
        owner: &Caller,
    ) -> Result<SessionGuard, Failure> {
        let id = self.begin(owner, Revision::V2024_11_05, "{}".to_owned(), true).await?;
        Ok(SessionGuard::new(self.clone(), id, owner.clone()))
    }

    async fn begin(
        &self,
        owner: &Caller,
        revision: Revision,
        capabilities: String,
        duplex: bool,
    ) -> Result<SessionId, Failure> {
        let session = Session {
            since: self.subscriptions.catch_up().await?.to_string(),
            revision: revision.to_string(),
            subject: owner.subject().map(str::to_owned),
            tenant: owner.tenant().map(str::to_owned),
            log_level: None,
            capabilities,
            duplex,
        };
        let id = SessionId::random();
        self.admission.quotas().add_session(owner.principal(), id)?;
        if let Err(error) = self.store.create(id, &session, self.limits.session_idle).await {
            self.admission.quotas().remove_session(owner.principal(), id);
            return Err(error.into());
        }
        Ok(id)
    }

    pub(crate) async fn set_log_level(
        &self,
        id: SessionId,
        level: LogLevel,
    ) -> Result<(), Failure> {
        let name = json!(level);
        Ok(self.store.set_log_level(id, name.as_str().unwrap_or_default()).await?)
    }

    /// Deletes a session, and ends its stream on whichever node has it.
    pub(crate) async fn end(
        self: &Arc<Self>,
        id: SessionId,
        owner: &Caller,
    ) -> Result<(), Failure> {
        self.store.delete(id).await?;
        self.admission.quotas().remove_session(owner.principal(), id);
        let ended = SessionEvent::Ended {
            subject: owner.subject().map(str::to_owned),
            tenant: owner.tenant().map(str::to_owned),
        };
        if self.publish_event(id, ended.clone()).await.is_err() {
            // If the client repeated its request it would find the session gone, and would never
            // get this far. So the node has to do the repeating.
            let sessions = self.clone();
            tokio::spawn(async move {
                sessions.retry_while_unavailable(|| sessions.publish_event(id, ended.clone())).await
            });
        }
        Ok(())
    }
}

/// Ends a session when it is dropped.
pub(crate) struct SessionGuard {
    sessions: Arc<Sessions>,
    id: SessionId,
    owner: Caller,
}

impl SessionGuard {
    pub(crate) fn new(sessions: Arc<Sessions>, id: SessionId, owner: Caller) -> Self {
        Self { sessions, id, owner }
    }

    pub(crate) fn id(&self) -> SessionId {
        self.id
    }
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        let sessions = self.sessions.clone();
        let id = self.id;
        let owner = self.owner.clone();
        // If this fails, the session expires instead.
        spawn_from_drop(async move { sessions.end(id, &owner).await });
    }
}

/// The capabilities that the server uses. The rest, which may be large, is never parsed.
#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Declared<'a> {
    elicitation: Option<&'a RawValue>,
    sampling: Option<&'a RawValue>,
    roots: Option<&'a RawValue>,
    extensions: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Modes {
    form: Option<IgnoredAny>,
    url: Option<IgnoredAny>,
}

/// The part of a client's capabilities that the server uses. A session is loaded for each of its
/// requests, so it must stay small whatever the client sent.
fn capabilities_to_keep(declared: &str) -> Result<String, Failure> {
    let is_object = |raw: &&RawValue| raw.get().starts_with('{');
    let declared: Declared = serde_json::from_str(declared).unwrap_or_default();
    let mut kept = json!({});
    let used = [
        ("elicitation", declared.elicitation),
        ("sampling", declared.sampling),
        ("roots", declared.roots),
    ];
    for (name, raw) in used {
        if let Some(raw) = raw.filter(is_object) {
            let Modes { form, url } = serde_json::from_str(raw.get()).unwrap_or_default();
            let modes = [form.map(|_| "form"), url.map(|_| "url")];
            kept[name] = modes.into_iter().flatten().map(|mode| (mode, json!({}))).collect();
        }
    }
    if let Some(extensions) = declared.extensions.filter(is_object) {
        if extensions.get().len() > MOST_EXTENSION_BYTES {
            return Err(FailureKind::InvalidParams.because(format!(
                "`capabilities.extensions` may be {MOST_EXTENSION_BYTES} bytes at most"
            )));
        }
        kept["extensions"] = serde_json::from_str(extensions.get()).unwrap_or_default();
    }
    Ok(kept.to_string())
}
