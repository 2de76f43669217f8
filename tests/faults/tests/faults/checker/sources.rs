use fastrand::Rng;

use crate::support::{LIST, TEXT};

const RESOURCES: usize = 200;
/// How many resources change often enough for publishes, cache fills and reads to race. Every
/// subscriber watches these.
const HOT: usize = 2;
/// How many of the other resources each subscriber watches.
const COLD_SUBSCRIPTIONS: usize = 10;
/// Enough changes at once that several subscribers are affected.
const BATCH: usize = 40;

/// Where the nodes get their resources from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sources {
    /// The library's handlers, in `fault-node`. Every other resource is cached, and each change is
    /// published.
    Handlers,
    /// A folder and a configuration that the binary serves. The nodes find each change themselves.
    Files,
}

impl Sources {
    /// Returns the resources that publishers change.
    pub fn uris(self) -> Vec<String> {
        (0..RESOURCES).map(|index| self.uri(index)).collect()
    }

    pub fn random_uri(self, rng: &mut Rng) -> String {
        if rng.u8(..4) == 0 { self.uri(rng.usize(..HOT)) } else { self.random_cold_uri(rng) }
    }

    /// Returns a resource that seldom changes.
    pub fn random_cold_uri(self, rng: &mut Rng) -> String {
        self.uri(rng.usize(HOT..RESOURCES))
    }

    /// Returns the resources that a fault changes all at once.
    pub fn random_batch(self, rng: &mut Rng) -> Vec<String> {
        (0..BATCH).map(|_| self.random_uri(rng)).collect()
    }

    /// Returns what one subscriber watches.
    pub(super) fn choose_subscriptions(self, rng: &mut Rng) -> Vec<String> {
        let cold = rng.choose_multiple(HOT..RESOURCES, COLD_SUBSCRIPTIONS);
        let mut uris: Vec<_> = (0..HOT).chain(cold).map(|index| self.uri(index)).collect();
        if self == Self::Files {
            uris.extend([TEXT.into(), LIST.into()]);
        }
        uris
    }

    fn uri(self, index: usize) -> String {
        let prefix = match self {
            Self::Handlers => ["cached://", "plain://"][index % 2],
            Self::Files => "file:///",
        };
        format!("{prefix}{}", index + 1)
    }
}
