use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A place in a topic, written as the epoch in hex, a dash and the sequence number.
///
/// ```
/// # use mcpcast_hub::Position;
/// let position: Position = "00000000000000ff-7".parse().unwrap();
/// assert_eq!(position, Position { epoch: 255, sequence: 7 });
/// assert_eq!(position.to_string(), "00000000000000ff-7");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// A random number that changes whenever writes may have been lost, but not on a mere
    /// reconnect. Positions of different epochs have no order.
    pub epoch: u64,
    /// The number of messages in this epoch so far.
    pub sequence: u64,
}

impl Position {
    /// Returns whether this is later than `other` in the same epoch.
    pub fn follows(self, other: Self) -> bool {
        self.epoch == other.epoch && self.sequence > other.sequence
    }

    /// Returns the position before this one. The start of an epoch has none, and stays as it is.
    #[must_use]
    pub fn previous(self) -> Self {
        Self { sequence: self.sequence.saturating_sub(1), ..self }
    }

    /// Returns the position `count` messages later in the same epoch.
    #[must_use]
    pub fn plus(self, count: u64) -> Self {
        Self { sequence: self.sequence.saturating_add(count), ..self }
    }
}

/// The text is not a [`Position`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a position is a hex epoch, a dash and a sequence number")]
pub struct InvalidPosition;

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.epoch, self.sequence)
    }
}

impl FromStr for Position {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        let (epoch, sequence) = text.split_once('-').ok_or(InvalidPosition)?;
        match (u64::from_str_radix(epoch, 16), sequence.parse()) {
            (Ok(epoch), Ok(sequence)) => Ok(Self { epoch, sequence }),
            _ => Err(InvalidPosition),
        }
    }
}

impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
