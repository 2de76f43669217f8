type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a store could not answer. An error never means that a session or a key is gone.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The session store holds as many live sessions as it may.
    #[error("the store is at its limit of {capacity} sessions: raise it, or use Redis")]
    Full {
        /// The limit in force.
        capacity: usize,
    },
    /// The sessions of this subject or tenant hold their whole share of the store.
    #[error("the caller's sessions hold their whole share of the store")]
    OverShare,
    /// What was to be stored is more than the whole share of this subject or tenant.
    #[error("a caller's sessions may hold no more than {most} bytes of the store")]
    TooLarge {
        /// The largest share that the caller can have.
        most: usize,
    },
    /// The key-value store has no room for the value.
    #[error("the key-value store is at its limit of {max_bytes} bytes: raise it, or use Redis")]
    OutOfSpace {
        /// The limit in force.
        max_bytes: usize,
    },
    /// The session or value was stored in a format that this release does not know.
    #[error("the data is stored in format {0}, which this node cannot read: upgrade it")]
    Version(u64),
    /// What is stored is not a session.
    #[error("the stored session is damaged")]
    Damaged(#[from] serde_json::Error),
    /// The backend is down, slow or full. An update may or may not have happened.
    #[error("{0}")]
    Unavailable(#[source] Cause),
    /// The backend refused the login, or a permission that the store needs.
    #[error("{0}")]
    Denied(#[source] Cause),
    /// A setting of the backend, such as its URL, is wrong.
    #[error("{0}")]
    InvalidSetting(#[source] Cause),
}

impl Error {
    /// Returns whether the same call may succeed later, or on another node.
    ///
    /// That includes [`Denied`](Self::Denied), since the backend's operator can grant access.
    pub fn is_unavailable(&self) -> bool {
        match self {
            Self::Damaged(_) | Self::InvalidSetting(_) | Self::TooLarge { .. } => false,
            Self::Full { .. }
            | Self::OverShare
            | Self::OutOfSpace { .. }
            | Self::Version(_)
            | Self::Unavailable(_)
            | Self::Denied(_) => true,
        }
    }

    /// Returns the cause in words that any caller may be shown, such as "Redis is out of memory".
    ///
    /// Unlike `Display`, it never holds an address, a login or a key.
    pub fn public_reason(&self) -> &'static str {
        match self {
            Self::Full { .. } => "the session store is full",
            Self::OverShare => "the caller's share of the session store is full",
            Self::TooLarge { .. } => "it is larger than the caller's share of the session store",
            Self::OutOfSpace { .. } => "the key-value store is full",
            Self::Version(_) => "the data is stored in a format that this node cannot read",
            Self::Damaged(_) => "the stored session is damaged",
            Self::Unavailable(cause) => backend_reason(cause).unwrap_or("the store is unavailable"),
            Self::Denied(cause) => backend_reason(cause).unwrap_or("the store refused access"),
            Self::InvalidSetting(cause) => {
                backend_reason(cause).unwrap_or("the store is not set up correctly")
            }
        }
    }

    /// Returns whether the backend refused the login or a permission.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Denied(_))
    }
}

/// Why a session was not updated.
///
/// These three cases are complete: a new kind of failure becomes a variant of [`Error`].
#[derive(Debug, thiserror::Error)]
pub enum UpdateError {
    /// There is no such session. An update never revives one.
    #[error("the session does not exist")]
    SessionGone,
    /// The update would exceed the limit that was passed with it, and was not made.
    #[error("the session is at its limit")]
    LimitReached,
    /// The store failed. The update may or may not have happened.
    #[error(transparent)]
    Store(#[from] Error),
}

/// Returns the public reason of a backend that has one. Any other cause may hold a secret.
#[cfg_attr(not(feature = "redis"), expect(unused_variables))]
fn backend_reason(cause: &Cause) -> Option<&'static str> {
    #[cfg(feature = "redis")]
    if let Some(error) = cause.downcast_ref::<mcpcast_redis::Error>() {
        return Some(error.public_reason());
    }
    None
}
