//! What a session holds.

/// What every request of a session needs to know.
#[derive(Clone, Debug, PartialEq, Eq, Default)]
pub struct Session {
    /// The negotiated protocol revision.
    pub revision: String,
    /// The subject that owns the session.
    pub subject: Option<String>,
    /// The owner's tenant.
    pub tenant: Option<String>,
    /// The client's capabilities, as JSON text.
    pub capabilities: String,
    /// The hub's position when the session began. The store does not interpret it.
    pub since: String,
    /// The least severe log level that the client wants.
    pub log_level: Option<String>,
    /// Whether the session is bound to one connection: stdio or HTTP+SSE.
    pub duplex: bool,
}

/// A session's interest in one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    /// The canonical URI.
    pub key: String,
    /// The URI as the subscriber spelled it.
    pub uri: String,
    /// The hub's position when it subscribed.
    pub since: String,
}

/// What a session's stream needs to know, as of one instant. The lists have no order.
#[derive(Clone, Debug, PartialEq, Eq, Default)]
pub struct Snapshot {
    /// The number of the newest stream, or 0 before the first.
    pub stream: u64,
    /// The subscriptions.
    pub subscriptions: Vec<Subscription>,
    /// The names of the values.
    pub value_keys: Vec<String>,
}
