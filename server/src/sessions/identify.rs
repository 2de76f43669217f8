//! Whether a message belongs to a session, and what is known of its client either way.

use mcpcast_session::SessionId;

use super::Sessions;
use crate::auth::Caller;
use crate::catalog::Peer;
use crate::protocol::names::{meta_key, method};
use crate::protocol::{Failure, FailureKind, Incoming, LogLevel, Message, Revision};

/// How a message relates to sessions. Every transport decides that here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Belonging {
    /// It is of a revision that has no sessions, so a request describes its own client.
    Sessionless,
    /// It is an `initialize`.
    BeginsSession,
    /// It belongs to the session that the transport names.
    InSession,
}

impl Belonging {
    /// The message itself decides if it can. Otherwise it is up to `transport_revision`, which
    /// gives the revision that the transport says the message is of.
    pub(crate) fn of(
        incoming: &Incoming,
        transport_revision: impl FnOnce() -> Result<Option<Revision>, Failure>,
    ) -> Result<Self, Failure> {
        if let Some(request) = incoming.request() {
            match &request.meta.revision {
                Some(Ok(revision)) if !revision.has_sessions() => return Ok(Self::Sessionless),
                // Only sessionless clients name their revision in `_meta`, also one unknown here.
                Some(Err(_)) => return Ok(Self::Sessionless),
                _ if request.method == method::INITIALIZE => return Ok(Self::BeginsSession),
                _ => {}
            }
        }
        Ok(match transport_revision()? {
            Some(revision) if !revision.has_sessions() => Self::Sessionless,
            _ => Self::InSession,
        })
    }
}

/// The client of a sessionless message, as the `_meta` of its request describes it.
pub(crate) fn sessionless_peer(incoming: &Incoming, caller: Caller) -> Result<Peer, Failure> {
    let Incoming::One(Message::Request(request)) = incoming else {
        return Ok(Peer::new(Revision::LATEST, caller));
    };
    let lacks = |key| FailureKind::InvalidMeta.because(format!("`params._meta` lacks `{key}`"));
    let revision = match &request.meta.revision {
        Some(Ok(revision)) => *revision,
        Some(Err(unknown)) => return Err(Failure::unsupported_revision(unknown)),
        None => return Err(lacks(meta_key::PROTOCOL_VERSION)),
    };
    if !request.meta.has_capabilities {
        return Err(lacks(meta_key::CLIENT_CAPABILITIES));
    }
    Ok(Peer { log_level: request.meta.log_level, ..Peer::new(revision, caller) })
}

impl Sessions {
    /// The client of a session, whose idle time starts again. To any caller but its owner, a
    /// session does not exist.
    pub(crate) async fn peer(&self, id: SessionId, caller: Caller) -> Result<Peer, Failure> {
        let session = self.store.load(id, Some(self.limits.session_idle)).await?;
        let session = session.ok_or_else(Failure::unknown_session)?;
        let is_owner = session.subject.as_deref() == caller.subject()
            && session.tenant.as_deref() == caller.tenant();
        if !is_owner {
            return Err(Failure::unknown_session());
        }
        let log_level =
            session.log_level.and_then(|level| serde_json::from_value(level.into()).ok());
        Ok(Peer {
            session: Some(id),
            duplex: session.duplex,
            session_began_at: session.since.parse().ok(),
            session_capabilities: Some(session.capabilities),
            log_level: log_level.or(Some(LogLevel::Info)),
            ..Peer::new(Revision::negotiate(&session.revision), caller)
        })
    }
}
