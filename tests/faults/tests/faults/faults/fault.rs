use crate::checker::Tolerance;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Nothing,
    KillNode,
    RollingRestart,
    /// Every node is stopped, and files are edited before the first is back.
    StopAllNodes,
    /// The same, with `SIGKILL`.
    KillAllNodes,
    /// `mv site old && mv next site`, where `site` is the served folder's parent.
    SwapDirectory,
    /// The served folder is a link, and is pointed elsewhere.
    SwapLink,
    /// A rolling restart that changes one resource of the configuration and adds another.
    Deploy,
    ClientsLeave,
    ClientsStall,
    CutLink,
    DelayLink,
    StallLink,
    SilentLink,
    RestartRedis,
    RestartRedisEmpty,
    FlushAll,
    OutOfMemory,
    /// Redis is killed, and starts from a dump that is older than some subscriptions.
    RollBack,
    /// The name in a `redis://` URL moves to a promoted replica, and the old primary runs on.
    MoveName,
    /// The same, but the old primary is killed once the name has moved for every node.
    MoveNameAndKillPrimary,
    /// The old primary keeps running, and the writes that it acknowledges are lost.
    Failover,
    KillPrimary,
    MoveSlot,
    /// A greedy tenant begins thousands of sessions.
    FloodSessions,
    /// It subscribes to thousands of long URIs.
    FloodSubscriptions,
    /// It asks for hundreds of files over HTTP+SSE, and reads none of the replies.
    StallSseClients,
    /// It begins many reads of a large file, and finishes none.
    StallReads,
}

pub const GREED: [Fault; 4] =
    [Fault::FloodSessions, Fault::FloodSubscriptions, Fault::StallSseClients, Fault::StallReads];

impl Fault {
    pub(super) fn tolerance(self) -> Tolerance {
        match self {
            Self::RestartRedisEmpty | Self::FlushAll | Self::RollBack => Tolerance::LoseSessions,
            Self::Failover | Self::KillPrimary | Self::MoveName | Self::MoveNameAndKillPrimary => {
                Tolerance::StaleReads
            }
            Self::SwapDirectory | Self::Deploy => Tolerance::MissingResources,
            _ if GREED.contains(&self) => Tolerance::None,
            _ => Tolerance::FailedRequests,
        }
    }

    /// Returns the faults that a long run may inject at the same time.
    pub fn companions(self) -> &'static [Self] {
        match self {
            // These act on the nodes or the clients themselves.
            Self::KillNode
            | Self::RollingRestart
            | Self::StopAllNodes
            | Self::KillAllNodes
            | Self::Deploy
            | Self::ClientsLeave
            | Self::ClientsStall => &[],
            // A node refuses to start while its folder is missing.
            Self::SwapDirectory => &[],
            // Only a running node that saw a lost subscription can know of the loss.
            Self::RollBack => &[],
            _ if GREED.contains(&self) => &GREED,
            _ => &[Self::Nothing, Self::Nothing, Self::KillNode, Self::ClientsLeave],
        }
    }
}
