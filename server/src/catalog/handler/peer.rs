//! What is known of the client behind a message, from the message itself or from its session.

use std::any::Any;
use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use http::Extensions;
use mcpcast_hub::Position;
use mcpcast_session::SessionId;

use crate::auth::Caller;
use crate::protocol::{Failure, LogLevel, Revision};

#[derive(Clone, Debug)]
pub(crate) struct Peer {
    pub(crate) revision: Revision,
    pub(crate) caller: Caller,
    pub(crate) session: Option<SessionId>,
    /// Whether a session of this client begins and ends with one connection, which carries all that
    /// the server sends. That is so on stdio and HTTP+SSE.
    pub(crate) duplex: bool,
    /// The hub's position when the session began.
    pub(crate) session_began_at: Option<Position>,
    /// The capabilities that the session's client declared, as JSON text. A client with no session
    /// declares them in each request.
    pub(crate) session_capabilities: Option<String>,
    /// The least severe log message that the client wants.
    pub(crate) log_level: Option<LogLevel>,
    /// Whether the client can receive more than one message in answer to a request.
    pub(crate) accepts_streams: bool,
    /// What the application's HTTP layers have attached to the request.
    pub(crate) http_extensions: Extensions,
    /// The client's address, for a request that has passed through no layers. Putting it in
    /// `http_extensions` would cost every such request three allocations.
    pub(crate) address: Option<ConnectInfo<SocketAddr>>,
}

impl Peer {
    /// A client with no session.
    pub(crate) fn new(revision: Revision, caller: Caller) -> Self {
        Self {
            revision,
            caller,
            session: None,
            duplex: false,
            session_began_at: None,
            session_capabilities: None,
            log_level: None,
            accepts_streams: false,
            http_extensions: Extensions::new(),
            address: None,
        }
    }

    /// The value of type `T` that came with the HTTP request.
    pub(crate) fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.http_extensions.get().or_else(|| (self.address.as_ref()? as &dyn Any).downcast_ref())
    }

    pub(crate) fn require_session(&self) -> Result<SessionId, Failure> {
        self.session.ok_or_else(Failure::no_session)
    }
}
