use std::{
    collections::{HashMap, VecDeque},
    fmt,
    sync::Arc,
    time::Instant,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::{
    Error, Event, EventSender, Hub, Limits, Message, Position, Start, Subscription, Topic,
    hub::TOPIC_TTL, recovery::Recovery,
};

/// A hub within one process. Clones share their topics.
///
/// ```
/// use mcpcast_hub::{Event, Hub, MemoryHub, Start, Topic};
///
/// # #[tokio::main] async fn main() -> Result<(), mcpcast_hub::Error> {
/// let hub = MemoryHub::new();
/// let mut orders = hub.subscribe(Topic::new("orders"), Start::Now).await?;
/// hub.publish(Topic::new("orders"), 42).await?;
/// assert!(matches!(orders.next().await, Some(Event::Message(order)) if order.payload == "42"));
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct MemoryHub {
    topics: Arc<Mutex<HashMap<Topic, Log>>>,
    limits: Limits,
}

struct Log {
    head: Position,
    messages: VecDeque<Message>,
    bytes: usize,
    subscribers: Vec<EventSender>,
    last_used: Instant,
}

impl MemoryHub {
    /// Creates an empty hub with the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the limits.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Runs `action` on the log of `topic`, which is created if it is new.
    fn with_log<T>(&self, topic: Topic, action: impl FnOnce(&mut Log) -> T) -> T {
        let mut topics = self.topics.lock();
        // Abandoned topics are removed only when the map would otherwise grow, which keeps the
        // average cost of a new topic constant.
        if topics.len() == topics.capacity() && !topics.contains_key(&topic) {
            topics.retain(|_, log| !log.is_abandoned());
            let kept = topics.len();
            topics.reserve(kept);
        }
        let log = topics.entry(topic).or_insert_with(Log::new);
        log.subscribers.retain(|subscriber| !subscriber.is_closed());
        log.last_used = Instant::now();
        action(log)
    }
}

#[async_trait]
impl Hub for MemoryHub {
    async fn send(&self, topic: Topic, payload: Bytes) -> Result<Position, Error> {
        self.limits.check_size(&payload)?;
        let message = Message::outgoing(payload);
        Ok(self.with_log(topic, |log| log.append(message, &self.limits)))
    }

    async fn subscribe(&self, topic: Topic, start: Start) -> Result<Subscription, Error> {
        Ok(self.with_log(topic, |log| log.subscribe(start)))
    }
}

impl fmt::Debug for MemoryHub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryHub").field("limits", &self.limits).finish_non_exhaustive()
    }
}

impl Log {
    fn new() -> Self {
        Self {
            head: Position { epoch: fastrand::u64(..), sequence: 0 },
            messages: VecDeque::new(),
            bytes: 0,
            subscribers: Vec::new(),
            last_used: Instant::now(),
        }
    }

    fn is_abandoned(&self) -> bool {
        self.last_used.elapsed() > TOPIC_TTL && self.subscribers.iter().all(EventSender::is_closed)
    }

    fn append(&mut self, mut message: Message, limits: &Limits) -> Position {
        self.head = self.head.plus(1);
        message.position = Some(self.head);
        for subscriber in &self.subscribers {
            subscriber.send([Event::Message(message.clone())]);
        }
        self.bytes += message.payload.len();
        self.messages.push_back(message);
        while (self.messages.len() > limits.log_entries || self.bytes > limits.log_bytes)
            && let Some(oldest) = self.messages.pop_front()
        {
            self.bytes -= oldest.payload.len();
        }
        self.head
    }

    fn subscribe(&mut self, start: Start) -> Subscription {
        let log = match start {
            Start::Now => Vec::new(),
            Start::After(_) | Start::Oldest => self.messages.iter().cloned().collect(),
        };
        let mut recovery = Recovery::new(start, self.head, log);
        let (sender, subscription) = Subscription::local(recovery.origin());
        sender.send(recovery.take_events());
        self.subscribers.push(sender);
        subscription
    }
}
