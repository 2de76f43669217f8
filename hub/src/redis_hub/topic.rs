//! One topic's keys and channels, and the commands that act on them.

use bytes::Bytes;
use mcpcast_redis::{
    Error,
    backend::{Client, Connection, Script, escape},
};
use redis::ToRedisArgs;

use super::envelope::{self, Version};
use crate::{Limits, Message, Position, Start, Topic, hub::TOPIC_TTL};

static PUBLISH: Script =
    Script::new(concat!("#!lua\n", include_str!("lua/epoch.lua"), include_str!("lua/publish.lua")));

/// This may run while Redis is out of memory, since subscribers must keep their place then.
static RENEW: Script = Script::new(concat!(
    "#!lua flags=allow-oom\n",
    include_str!("lua/epoch.lua"),
    include_str!("lua/renew.lua")
));

/// How long a replaced primary may go on accepting writes. Sentinel takes about 11 s to demote it.
const DEMOTION_SECONDS: u32 = 15;

/// Whether a script must begin a new epoch, because its caller knows that writes were lost.
#[derive(Clone, Copy)]
pub(super) enum BumpEpoch {
    No,
    /// Only if the topic is still in this epoch.
    IfCurrent(u64),
    Always,
}

/// A topic's head, and as much of its log as was asked for.
pub(super) struct TopicState {
    pub head: Position,
    pub log: Vec<Message>,
}

pub(super) struct RedisTopic {
    pub client: Client,
    pub limits: Limits,
    /// The channel to which any program can `PUBLISH` plain JSON.
    pub plain_channel: String,
    /// The channel on which the publish script sends envelopes.
    pub envelope_channel: String,
    state_key: String,
    log_key: String,
}

impl RedisTopic {
    pub fn new(client: Client, topic: &Topic, limits: Limits) -> Self {
        let base = format!("{}:{{{}}}", client.prefix(), escape(topic.as_str()));
        // Pub/sub ignores the database number, so it goes in the channel's name.
        let database = match client.database() {
            0 => String::new(),
            number => format!("@{number}"),
        };
        Self {
            client,
            limits,
            plain_channel: format!("{base}{database}"),
            envelope_channel: format!("{base}:feed{database}"),
            state_key: format!("{base}:state"),
            log_key: format!("{base}:log"),
        }
    }

    /// Returns the key of the topic's state, by which its primary can be found.
    pub fn state_key(&self) -> &str {
        &self.state_key
    }

    /// Publishes an envelope of `count` encoded messages. Returns the position before the first.
    pub async fn publish(
        &self,
        connection: &mut Connection,
        version: Version,
        count: usize,
        body: &[u8],
    ) -> Result<Position, Error> {
        let command = if self.client.shards_channels() { "SPUBLISH" } else { "PUBLISH" };
        let arguments = (
            self.epoch_arguments(connection, BumpEpoch::No),
            command,
            &self.envelope_channel,
            count,
            body,
            self.limits.log_entries,
            self.limits.log_bytes,
            version as u8,
        );
        let (HexEpoch(epoch), sequence) =
            connection.eval(&PUBLISH, &self.keys(), arguments).await?;
        Ok(Position { epoch, sequence })
    }

    /// Creates the topic or extends its life. Returns its head, and its log from `start` on.
    pub async fn renew(
        &self,
        connection: &mut Connection,
        bump: BumpEpoch,
        start: Start,
    ) -> Result<TopicState, Error> {
        let after = match start {
            Start::Now => -1,
            Start::After(position) => position.sequence.into(),
            Start::Oldest => 0_i128,
        };
        let arguments = (self.epoch_arguments(connection, bump), after.to_string());
        let (HexEpoch(epoch), sequence, entries): (_, _, Vec<Bytes>) =
            connection.eval(&RENEW, &self.keys(), arguments).await?;
        // An unreadable entry leaves a hole in the sequence numbers, which becomes a gap.
        let log = entries.into_iter().rev().filter_map(envelope::decode).flatten().collect();
        Ok(TopicState { head: Position { epoch, sequence }, log })
    }

    /// Reads the head without the cost of a script. Returns `None` if the topic's state is lost.
    pub async fn read_head(&self, connection: &mut Connection) -> Result<Option<Position>, Error> {
        let mut command = redis::cmd("HMGET");
        command.arg(&self.state_key).arg("epoch").arg("sequence");
        match connection.query(&command).await? {
            (Some(HexEpoch(epoch)), Some(sequence)) => Ok(Some(Position { epoch, sequence })),
            _ => Ok(None),
        }
    }

    fn keys(&self) -> [&str; 2] {
        [&self.state_key, &self.log_key]
    }

    /// Returns the arguments of `epoch.lua`, with which each script starts.
    fn epoch_arguments(
        &self,
        connection: &Connection,
        bump: BumpEpoch,
    ) -> impl ToRedisArgs + use<> {
        let epoch_to_replace = match bump {
            BumpEpoch::No => String::new(),
            BumpEpoch::IfCurrent(epoch) => format!("{epoch:016x}"),
            BumpEpoch::Always => "*".into(),
        };
        let (_, random) = uuid::Uuid::new_v4().as_u64_pair();
        let new_epoch = format!("{random:016x}");
        let demotion_seconds = if self.client.has_replicas() { DEMOTION_SECONDS } else { 0 };
        let run_id = connection.run_id().to_string();
        (run_id, new_epoch, epoch_to_replace, TOPIC_TTL.as_secs(), demotion_seconds)
    }
}

/// An epoch, which Redis stores as hex digits.
struct HexEpoch(u64);

impl redis::FromRedisValue for HexEpoch {
    fn from_redis_value(value: redis::Value) -> Result<Self, redis::ParsingError> {
        let epoch = u64::from_str_radix(&String::from_redis_value(value)?, 16);
        epoch.map(Self).map_err(|_| "the topic's stored epoch is not a hex number".into())
    }
}
