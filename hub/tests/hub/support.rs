use mcpcast_hub::{Event, Hub, Message, Position, RedisHub, Start, Subscription, Topic};
use mcpcast_testkit::{eventually, within};

pub const MANUAL: &str = include_str!("../../../docs/redis.md");

pub const STATE_KEY: &str = "mcpcast:{notifications}:state";
pub const LOG_KEY: &str = "mcpcast:{notifications}:log";
pub const ENVELOPE_CHANNEL: &str = "mcpcast:{notifications}:feed";
pub const PLAIN_CHANNEL: &str = "mcpcast:{notifications}";

pub fn hub(url: &str) -> RedisHub {
    RedisHub::new(url.parse().unwrap())
}

pub async fn subscribe(hub: &impl Hub, start: Start) -> Subscription {
    hub.subscribe(Topic::notifications(), start).await.unwrap()
}

/// Publishes, and repeats the call after an error as a real caller should.
pub async fn publish(hub: &impl Hub, text: &str) -> Position {
    eventually("a publish succeeds", || hub.publish(Topic::notifications(), text)).await
}

pub async fn next_event(subscription: &mut Subscription) -> Event {
    within("an event", subscription.next()).await.unwrap()
}

pub async fn next_message(subscription: &mut Subscription) -> Message {
    match next_event(subscription).await {
        Event::Message(message) => message,
        other => panic!("expected a message, got {other:?}"),
    }
}

/// Skips events until there is a gap into an epoch other than that of `old`.
pub async fn wait_for_new_epoch(subscription: &mut Subscription, old: Position) -> Position {
    loop {
        if let Event::Gap(position) = next_event(subscription).await
            && position.epoch != old.epoch
        {
            return position;
        }
    }
}

/// Publishes until a message gets through, as opposed to being covered by a gap.
pub async fn assert_delivers(hub: &impl Hub, subscription: &mut Subscription) {
    loop {
        let sent = publish(hub, "delivered").await;
        loop {
            match next_event(subscription).await {
                Event::Message(message) if message.position == Some(sent) => return,
                Event::Gap(_) => break,
                _ => {}
            }
        }
    }
}
