type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a hub could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The message is larger than [`Limits::message_bytes`](crate::Limits::message_bytes).
    #[error("the message is {size} bytes, but the hub's limit (message_bytes) is {limit}")]
    TooLarge {
        /// The size of the message as JSON.
        size: usize,
        /// The limit in force.
        limit: usize,
    },
    /// The message has no JSON form.
    #[error("the message cannot be written as JSON: {0}")]
    Encode(#[from] serde_json::Error),
    /// A barrier could not prove that its subscription is up to date.
    #[error("the subscription is out of touch with the hub")]
    OutOfTouch,
    /// The backend is down, slow or full. A publish may or may not have happened: repeat it.
    #[error("{0}")]
    Unavailable(#[source] Cause),
    /// The backend refused the login, or a permission that the hub needs.
    #[error("{0}")]
    Denied(#[source] Cause),
    /// A setting of the backend, such as its URL, is wrong.
    #[error("{0}")]
    InvalidSetting(#[source] Cause),
}

impl Error {
    /// Returns whether the same call may succeed later, with no change to this program.
    ///
    /// That includes [`Denied`](Self::Denied), since the backend's operator can grant access.
    pub fn is_unavailable(&self) -> bool {
        match self {
            Self::TooLarge { .. } | Self::Encode(_) | Self::InvalidSetting(_) => false,
            Self::OutOfTouch | Self::Unavailable(_) | Self::Denied(_) => true,
        }
    }

    /// Returns the cause in words that any caller may be shown, such as "Redis is out of memory".
    ///
    /// Unlike `Display`, it never holds an address, a login or a key.
    pub fn public_reason(&self) -> &'static str {
        match self {
            Self::TooLarge { .. } => "the message is too large",
            Self::Encode(_) => "the message cannot be written as JSON",
            Self::OutOfTouch => "this node is out of touch with the hub",
            Self::Unavailable(cause) => backend_reason(cause).unwrap_or("the hub is unavailable"),
            Self::Denied(cause) => backend_reason(cause).unwrap_or("the hub refused access"),
            Self::InvalidSetting(cause) => {
                backend_reason(cause).unwrap_or("the hub is not set up correctly")
            }
        }
    }

    /// Returns whether the backend refused the login or a permission.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Denied(_))
    }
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
