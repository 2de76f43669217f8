//! What every [`Hub`] must do, as tests that any backend can run.
//!
//! ```
//! # #[tokio::main] async fn main() {
//! use mcpcast_hub::{MemoryHub, contract};
//!
//! let hub = MemoryHub::new();
//! contract::check(&hub, &hub.clone()).await;
//! # }
//! ```

use std::{collections::HashSet, pin::pin, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, future::join_all};
use tokio::time::timeout;

use crate::{Error, Event, Hub, Limits, Message, Position, Start, Subscription, Topic};

/// Runs every check, and panics at the first that fails.
///
/// The two hubs stand for two processes on one backend, and have the default [`Limits`].
pub async fn check(publisher: &impl Hub, subscriber: &impl Hub) {
    let hubs = Hubs { publisher, subscriber };
    let checks = async {
        hubs.every_subscriber_gets_each_message_in_order().await;
        hubs.concurrent_publishes_each_get_their_own_position().await;
        hubs.topics_are_separate_whatever_their_names().await;
        hubs.payloads_arrive_byte_for_byte().await;
        hubs.a_message_past_the_limit_is_refused().await;
        hubs.the_log_is_replayed_from_where_it_is_asked().await;
        hubs.a_position_that_cannot_be_resumed_is_a_gap().await;
        hubs.the_barrier_waits_until_earlier_messages_are_applied().await;
        hubs.the_barrier_fails_once_the_subscription_is_dropped().await;
        #[cfg(feature = "telemetry")]
        hubs.the_trace_context_is_delivered_with_its_message().await;
    };
    timeout(Duration::from_secs(120), checks).await.expect("the hub to deliver");
}

struct Hubs<'a, P, S> {
    publisher: &'a P,
    subscriber: &'a S,
}

impl<P: Hub, S: Hub> Hubs<'_, P, S> {
    async fn every_subscriber_gets_each_message_in_order(&self) {
        let topic = unique_topic();
        let before = self.publish(&topic, "unheard").await;
        let first = self.subscribe(&topic, Start::Now).await;
        let second = self.subscribe(&topic, Start::Now).await;
        let positions = [self.publish(&topic, "a").await, self.publish(&topic, "b").await];
        assert_eq!(positions, [before.plus(1), before.plus(2)]);
        for mut subscription in [first, second] {
            assert_eq!(subscription.position(), before);
            for (payload, position) in ["\"a\"", "\"b\""].into_iter().zip(positions) {
                let message = next_message(&mut subscription).await;
                assert_eq!((message.payload, message.position), (payload.into(), Some(position)));
                assert!(message.published_at.is_some());
            }
        }
    }

    async fn concurrent_publishes_each_get_their_own_position(&self) {
        let topic = unique_topic();
        let mut subscription = self.subscribe(&topic, Start::Now).await;
        let positions = join_all((0..500).map(|number| self.publish(&topic, number))).await;
        assert_eq!(positions.iter().collect::<HashSet<_>>().len(), 500);
        for _ in 0..500 {
            let expected = subscription.position().plus(1);
            let message = next_message(&mut subscription).await;
            let number: usize = serde_json::from_slice(&message.payload).expect("a number");
            assert_eq!((message.position, positions[number]), (Some(expected), expected));
        }
    }

    async fn topics_are_separate_whatever_their_names(&self) {
        let names = ["", "%", "%25", "a", "a}", "{a}", "a}:log", "a b\r\n", "*", "café"];
        let mut subscriptions = Vec::new();
        for name in names {
            subscriptions.push(self.subscribe(&Topic::new(name), Start::Now).await);
        }
        join_all(names.map(async |name| self.publish(&Topic::new(name), name).await)).await;
        for (name, mut subscription) in names.into_iter().zip(subscriptions) {
            let heard = next_message(&mut subscription).await.payload;
            assert_eq!(serde_json::from_slice::<String>(&heard).expect("a string"), name);
            assert_eq!(catch_up(&mut subscription).await, []);
        }
    }

    async fn payloads_arrive_byte_for_byte(&self) {
        let topic = unique_topic();
        let mut live = self.subscribe(&topic, Start::Now).await;
        let payloads = ["{\n\t\"a\": 1\r\n}\n", "\"é\u{2028}\\u0000\"", "1"].map(Bytes::from);
        for payload in &payloads {
            self.publisher.send(topic.clone(), payload.clone()).await.expect("a publish");
        }
        let mut replayed = self.subscribe(&topic, Start::Oldest).await;
        for payload in payloads {
            assert_eq!(next_message(&mut live).await.payload, payload);
            assert_eq!(next_message(&mut replayed).await.payload, payload);
        }
    }

    async fn a_message_past_the_limit_is_refused(&self) {
        let topic = unique_topic();
        let limit = Limits::default().message_bytes;
        let first = self.publish(&topic, "x".repeat(limit - 2)).await;
        let refused = self.publisher.publish(topic.clone(), "x".repeat(limit - 1)).await;
        assert!(matches!(refused, Err(Error::TooLarge { size, .. }) if size == limit + 1));
        assert_eq!(self.publish(&topic, 0).await, first.plus(1));
    }

    async fn the_log_is_replayed_from_where_it_is_asked(&self) {
        let topic = unique_topic();
        let mut sent = join_all((0..5).map(|number| self.publish(&topic, number))).await;
        sent.sort_by_key(|position| position.sequence);
        for number in 5..250 {
            sent.push(self.publish(&topic, number).await);
        }
        let starts = [2, 120, 249].map(|index| (Start::After(sent[index]), index + 1));
        for (start, skipped) in starts.into_iter().chain([(Start::Oldest, 0)]) {
            let mut subscription = self.subscribe(&topic, start).await;
            assert_eq!(subscription.position(), sent[0].previous().plus(skipped as u64));
            for position in &sent[skipped..] {
                assert_eq!(next_message(&mut subscription).await.position, Some(*position));
            }
            assert_eq!(catch_up(&mut subscription).await, []);
        }
    }

    async fn a_position_that_cannot_be_resumed_is_a_gap(&self) {
        let topic = unique_topic();
        let head = self.publish(&topic, 0).await;
        for start in [Position { epoch: !head.epoch, sequence: 0 }, head.plus(u64::MAX)] {
            let mut subscription = self.subscribe(&topic, Start::After(start)).await;
            assert_eq!(catch_up(&mut subscription).await, [Event::Gap(head)]);
        }
    }

    async fn the_barrier_waits_until_earlier_messages_are_applied(&self) {
        let topic = unique_topic();
        let mut subscription = self.subscribe(&topic, Start::Now).await;
        let barrier = subscription.barrier();
        barrier.wait().await.expect("an idle barrier to pass");

        self.publish(&topic, 0).await;
        next_message(&mut subscription).await;
        let mut waits = pin!(join_all([barrier.wait(), barrier.wait()]));
        let early = timeout(Duration::from_millis(50), &mut waits).await;
        assert!(early.is_err(), "the barrier passed while the message was being applied");
        assert_eq!(subscription.next().now_or_never(), None);
        assert!(waits.await.iter().all(Result::is_ok));

        for number in 0..50 {
            self.publish(&topic, number).await;
            assert_eq!(catch_up(&mut subscription).await.len(), 1);
        }
    }

    async fn the_barrier_fails_once_the_subscription_is_dropped(&self) {
        let barrier = self.subscribe(&unique_topic(), Start::Now).await.barrier();
        assert!(barrier.wait().await.is_err_and(|error| error.is_unavailable()));
    }

    #[cfg(feature = "telemetry")]
    async fn the_trace_context_is_delivered_with_its_message(&self) {
        use opentelemetry::{
            Context,
            context::FutureExt as _,
            trace::{SpanContext, TraceContextExt, TraceFlags},
        };

        let topic = unique_topic();
        let mut subscription = self.subscribe(&topic, Start::Now).await;
        let state = "vendor=value".parse().expect("a trace state");
        let span = SpanContext::new(7.into(), 9.into(), TraceFlags::SAMPLED, true, state);
        let context = Context::new().with_remote_span_context(span);
        self.publish(&topic, 0).with_context(context).await;
        self.publish(&topic, 1).await;
        let trace = next_message(&mut subscription).await.trace.expect("a trace context");
        assert_eq!(trace.traceparent(), "00-00000000000000000000000000000007-0000000000000009-01");
        assert_eq!(trace.tracestate(), "vendor=value");
        assert_eq!(next_message(&mut subscription).await.trace, None);
    }

    async fn publish(&self, topic: &Topic, message: impl serde::Serialize) -> Position {
        self.publisher.publish(topic.clone(), message).await.expect("a publish")
    }

    async fn subscribe(&self, topic: &Topic, start: Start) -> Subscription {
        self.subscriber.subscribe(topic.clone(), start).await.expect("a subscription")
    }
}

/// Takes events until the barrier passes, and returns them.
pub async fn catch_up(subscription: &mut Subscription) -> Vec<Event> {
    let barrier = subscription.barrier();
    let mut passed = pin!(barrier.wait());
    let mut events = Vec::new();
    loop {
        tokio::select! {
            biased;
            result = &mut passed => return result.map(|()| events).expect("the barrier to pass"),
            event = subscription.next() => events.push(event.expect("the subscription to last")),
        }
    }
}

async fn next_message(subscription: &mut Subscription) -> Message {
    match subscription.next().await {
        Some(Event::Message(message)) => message,
        other => panic!("expected a message, got {other:?}"),
    }
}

fn unique_topic() -> Topic {
    Topic::new(format!("contract-{:x}", fastrand::u128(..)))
}
