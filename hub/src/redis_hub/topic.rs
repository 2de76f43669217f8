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

// Subscribers must keep their place while Redis is out of memory.
static HEAD: Script = Script::new(concat!(
    "#!lua flags=allow-oom\n",
    include_str!("lua/epoch.lua"),
    include_str!("lua/head.lua")
));

/// How long a replaced primary may go on accepting writes. Sentinel takes about 11 s to demote it.
const SETTLE_SECONDS: u32 = 15;

/// Which epoch a script is to replace, because it is known to have lost writes.
#[derive(Clone, Copy)]
pub(super) enum Replace {
    Nothing,
    Epoch(u64),
    Any,
}

pub(super) struct RedisTopic {
    pub client: Client,
    pub limits: Limits,
    /// Takes a plain `PUBLISH`.
    pub plain_channel: String,
    /// Carries envelopes.
    pub feed_channel: String,
    /// The state, and the log.
    keys: [String; 2],
}

impl RedisTopic {
    pub fn new(client: Client, topic: &Topic, limits: Limits) -> Self {
        let base = format!("{}:{{{}}}", client.prefix(), escape(topic.as_str()));
        // Pub/sub ignores the database number.
        let database = match client.database() {
            0 => String::new(),
            number => format!("@{number}"),
        };
        Self {
            client,
            limits,
            plain_channel: format!("{base}{database}"),
            feed_channel: format!("{base}:feed{database}"),
            keys: [format!("{base}:state"), format!("{base}:log")],
        }
    }

    /// A key by which to find the topic's primary.
    pub fn key(&self) -> &str {
        &self.keys[0]
    }

    /// Publishes `count` encoded messages. Returns the position before the first.
    pub async fn publish(
        &self,
        connection: &mut Connection,
        version: Version,
        count: usize,
        body: &[u8],
    ) -> Result<Position, Error> {
        let command = if self.client.is_cluster() { "SPUBLISH" } else { "PUBLISH" };
        let Limits { log_entries, log_bytes, .. } = self.limits;
        let own = (command, &self.feed_channel, count, body, log_entries, log_bytes, version as u8);
        let arguments = (self.preamble(connection, Replace::Nothing), own);
        let (Epoch(epoch), sequence) = connection.eval(&PUBLISH, &self.keys, arguments).await?;
        Ok(Position { epoch, sequence })
    }

    /// Keeps the topic alive. Returns its position, and what the log has from `start` on.
    pub async fn head(
        &self,
        connection: &mut Connection,
        replace: Replace,
        start: Start,
    ) -> Result<(Position, Vec<Message>), Error> {
        let after = match start {
            Start::Now => -1,
            Start::After(position) => position.sequence.into(),
            Start::Oldest => 0_i128,
        };
        let arguments = (self.preamble(connection, replace), after.to_string());
        let (Epoch(epoch), sequence, entries): (_, _, Vec<Bytes>) =
            connection.eval(&HEAD, &self.keys, arguments).await?;
        // An unreadable entry leaves a hole in the numbers, which becomes a gap.
        let log = entries.into_iter().rev().filter_map(envelope::decode).flatten();
        Ok((Position { epoch, sequence }, log.collect()))
    }

    /// The position alone, without a script. `None` if the topic's state is lost.
    pub async fn peek(&self, connection: &mut Connection) -> Result<Option<Position>, Error> {
        let mut command = redis::cmd("HMGET");
        command.arg(self.key()).arg("epoch").arg("sequence");
        let (epoch, sequence): (Option<_>, Option<_>) = connection.query(&command).await?;
        Ok(epoch.zip(sequence).map(|(Epoch(epoch), sequence)| Position { epoch, sequence }))
    }

    /// The arguments of `epoch.lua`.
    fn preamble(&self, connection: &Connection, replace: Replace) -> impl ToRedisArgs + use<> {
        let distrusted = match replace {
            Replace::Nothing => String::new(),
            Replace::Epoch(epoch) => format!("{epoch:016x}"),
            Replace::Any => "*".into(),
        };
        let fresh = format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1);
        let settle = if self.client.can_fail_over() { SETTLE_SECONDS } else { 0 };
        (connection.run_id().to_string(), fresh, distrusted, TOPIC_TTL.as_secs(), settle)
    }
}

/// An epoch as Redis stores it: in hex.
struct Epoch(u64);

impl redis::FromRedisValue for Epoch {
    fn from_redis_value(value: redis::Value) -> Result<Self, redis::ParsingError> {
        let epoch = u64::from_str_radix(&String::from_redis_value(value)?, 16);
        epoch.map(Self).map_err(|_| "the topic's stored epoch is not a hex number".into())
    }
}
