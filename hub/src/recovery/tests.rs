//! A model of a topic and a faulty connection. Whatever happens in it, the subscriber must never
//! be silently behind.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::Recovery;
use crate::{Event, Message, Position, Start};

#[derive(Clone, Debug)]
enum Step {
    Publish,
    /// A publish whose message never arrives.
    Lose,
    /// A publish whose message arrives in an unknown format.
    Corrupt,
    NewEpoch,
    /// The counter goes back, within its epoch.
    Rewind(u64),
    /// The connection is replaced while this many messages are published.
    Reconnect(u8),
    /// A barrier. The steps `before` come between the probe and the reading of the head, and those
    /// `after` come before the reply is handled.
    Barrier {
        before: Vec<Step>,
        after: Vec<Step>,
    },
}

struct Model {
    head: Position,
    recovery: Recovery,
    /// Where the events so far have left the consumer.
    consumer: Position,
    published: usize,
    /// The publishes that the consumer has neither received nor had a later gap for.
    undelivered: Vec<usize>,
    gaps: usize,
}

fn message(position: Position, id: usize) -> Message {
    Message { position: Some(position), ..Message::outgoing(id.to_string().into()) }
}

impl Model {
    fn run(steps: &[Step]) -> Self {
        let head = Position { epoch: 0, sequence: 0 };
        let recovery = Recovery::new(Start::Now, head, Vec::new());
        let consumer = recovery.origin();
        let mut model =
            Self { head, recovery, consumer, published: 0, undelivered: Vec::new(), gaps: 0 };
        model.steps(steps);
        model
    }

    fn publish(&mut self) -> Message {
        self.head = self.head.plus(1);
        self.published += 1;
        self.undelivered.push(self.published);
        message(self.head, self.published)
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            self.step(step);
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Publish => {
                let message = self.publish();
                self.recovery.receive(message);
            }
            Step::Lose => {
                self.publish();
            }
            Step::Corrupt => {
                self.publish();
                self.recovery.receive_unreadable();
            }
            Step::NewEpoch => self.head = Position { epoch: self.head.epoch + 1, sequence: 0 },
            Step::Rewind(by) => self.head.sequence = self.head.sequence.saturating_sub(*by),
            Step::Reconnect(missed) => {
                for _ in 0..*missed {
                    self.publish();
                }
                self.recovery.reconnected(self.head);
            }
            Step::Barrier { before, after } => {
                let probe = self.recovery.probe();
                let published_before = self.published;
                self.steps(before);
                let head = self.head;
                self.steps(after);
                self.recovery.check_head(probe, head);
                self.consume();
                assert!(
                    self.undelivered.iter().all(|id| *id > published_before),
                    "stale after a barrier"
                );
            }
        }
        self.consume();
    }

    fn consume(&mut self) {
        for event in self.recovery.take_events() {
            match &event {
                Event::Message(message) => {
                    assert_eq!(message.position, Some(self.consumer.plus(1)), "a silent hole");
                    self.undelivered.retain(|id| id.to_string() != message.payload);
                }
                _ => {
                    self.gaps += 1;
                    self.undelivered.clear();
                }
            }
            self.consumer = event.position().expect("no event here lacks a position");
        }
    }
}

fn schedule(step: impl Strategy<Value = Step> + Clone) -> impl Strategy<Value = Vec<Step>> {
    let few = prop::collection::vec(step.clone(), 0..3);
    let barrier = (few.clone(), few).prop_map(|(before, after)| Step::Barrier { before, after });
    prop::collection::vec(prop_oneof![3 => step, 1 => barrier], 0..40)
}

fn any_step() -> impl Strategy<Value = Step> + Clone {
    prop_oneof![
        4 => Just(Step::Publish),
        1 => Just(Step::Lose),
        1 => Just(Step::Corrupt),
        1 => Just(Step::NewEpoch),
        1 => (0..3_u8).prop_map(Step::Reconnect),
    ]
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(7),
        cases: 1000,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_publish_is_delivered_or_followed_by_a_gap(mut steps in schedule(any_step())) {
        steps.push(Step::Barrier { before: Vec::new(), after: Vec::new() });
        let model = Model::run(&steps);
        prop_assert_eq!((model.consumer, model.undelivered), (model.head, Vec::new()));
        prop_assert_eq!(model.recovery.regressed_epoch(), None);
    }

    #[test]
    fn there_is_no_gap_without_a_fault(steps in schedule(Just(Step::Publish))) {
        prop_assert_eq!(Model::run(&steps).gaps, 0);
    }

    #[test]
    fn a_counter_that_goes_back_is_detected(by in 1..5_u64, noticed_by in prop_oneof![
        Just(Step::Publish),
        Just(Step::Reconnect(0)),
        Just(Step::Barrier { before: Vec::new(), after: Vec::new() }),
    ]) {
        let steps = [vec![Step::Publish; 5], vec![Step::Rewind(by), noticed_by]].concat();
        let model = Model::run(&steps);
        prop_assert_eq!((model.gaps, model.recovery.regressed_epoch()), (1, Some(0)));
    }

    #[test]
    fn a_replay_has_a_gap_exactly_when_the_log_falls_short(
        kept in prop::collection::vec(prop::bool::weighted(0.9), 0..12),
        after in 0..14_u64,
    ) {
        let at = |sequence| Position { epoch: 1, sequence };
        let head = at(kept.len() as u64);
        let log = (1..=head.sequence)
            .filter(|sequence| kept[*sequence as usize - 1])
            .map(|sequence| message(at(sequence), 0));
        let mut recovery = Recovery::new(Start::After(at(after)), head, log.collect());
        let mut consumer = recovery.origin();
        let mut gaps = 0;
        for event in recovery.take_events() {
            match &event {
                Event::Message(message) => {
                    prop_assert_eq!(message.position, Some(consumer.plus(1)));
                }
                _ => gaps += 1,
            }
            consumer = event.position().unwrap_or(consumer);
        }
        let complete = kept.get(after as usize..).is_some_and(|rest| !rest.contains(&false));
        prop_assert_eq!((consumer, gaps == 0), (head, complete));
    }
}
