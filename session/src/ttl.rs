use std::time::Duration;

/// The longest that anything is stored. A longer time could overflow a clock.
pub(crate) const MAX_TTL: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
