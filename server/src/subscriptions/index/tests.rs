use std::borrow::Cow;
use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::catalog::Catalog;

fn at(sequence: u64) -> Position {
    Position { epoch: 1, sequence }
}

fn uri(number: u8) -> String {
    format!("x://{number}")
}

fn resource(number: u8) -> Target {
    Target::Resource(uri(number).into())
}

fn changed(number: u8) -> Changed<'static> {
    let published = uri(number).leak();
    Changed::Resource { normalized: Cow::Borrowed(published), published }
}

fn audience(number: u8) -> Audience {
    let tenant = format!("tenant{}", number % 2);
    match number {
        0 | 1 => Audience::Tenant(tenant),
        2..6 => {
            Audience::Subject { tenant: Some(tenant), subject: format!("subject{}", number / 4) }
        }
        _ => Audience::Everyone,
    }
}

fn started() -> Index {
    let mut index = Index::new(Arc::new(CompiledCatalog::new(Catalog::new(), []).unwrap()));
    index.reset_after_gap(at(0));
    index
}

/// The numbers of the resources that the stream is told of, and its state after that.
fn hear(index: &mut Index, id: StreamId) -> (Vec<u8>, Polled) {
    let mut targets = Vec::new();
    let polled = index.poll(id, Waker::noop(), &mut targets);
    let number = |target: &Target| target.uri().unwrap()["x://".len()..].parse().unwrap();
    let mut heard: Vec<u8> = targets.iter().map(number).collect();
    heard.sort_unstable();
    (heard, polled)
}

fn open_session(index: &mut Index) -> PendingLoad {
    let id = SessionId::random();
    let info = SessionInfo { id, stream_number: 1, began_at: None, carries_responses: false };
    index.open_session(Caller::anonymous(), info)
}

fn stored(numbers: &[u8]) -> Vec<StoredSubscription> {
    let subscription = |&number| StoredSubscription { uri: uri(number).into(), since: Some(at(0)) };
    numbers.iter().map(subscription).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_stream_hears_once_of_each_change_addressed_to_it_and_of_no_other(
        streams in prop::collection::vec((0..2_u8, 0..2_u8, prop::collection::btree_set(0..5_u8, 0..4)), 1..6),
        changes in prop::collection::vec((0..5_u8, 0..8_u8), 0..20),
    ) {
        let mut index = started();
        let streams: Vec<_> = streams.into_iter().map(|(tenant, subject, watched)| {
            let caller = Caller::new(format!("subject{subject}")).with_tenant(format!("tenant{tenant}"));
            let targets = watched.iter().copied().map(resource).collect();
            (index.open(caller.clone(), targets), caller, watched)
        }).collect();
        for &(number, to) in &changes {
            index.raise_for_change(&changed(number), &audience(to), None, None);
        }
        for (id, caller, watched) in streams {
            let includes = |to: u8| match audience(to) {
                Audience::Everyone => true,
                Audience::Tenant(tenant) => caller.tenant() == Some(&tenant),
                subject => Some(subject) == caller.audience(),
            };
            let owed: BTreeSet<_> = changes
                .iter()
                .filter(|(number, to)| watched.contains(number) && includes(*to))
                .map(|&(number, _)| number)
                .collect();
            prop_assert_eq!(hear(&mut index, id).0, Vec::from_iter(owed));
            prop_assert!(hear(&mut index, id).0.is_empty());
            index.remove(id);
        }
        let left = index.statistics();
        let weight = index.counts_with(&Caller::anonymous(), 0).node;
        prop_assert_eq!((left.streams, left.subscriptions, weight), (0, 0, 0));
        prop_assert_eq!(index.uris.iter().count(), 0);
    }

    #[test]
    fn a_resumed_session_hears_of_all_that_changed_after_its_event_id(
        changes in prop::collection::vec(0..12_u8, 0..30),
        heard_until in 0..30_usize,
    ) {
        let mut index = started();
        for (&number, sequence) in changes.iter().zip(1..) {
            index.raise_for_change(&changed(number), &Audience::Everyone, Some(at(sequence)), None);
        }
        let heard_until = heard_until.min(changes.len());
        let pending = open_session(&mut index);
        index.load(&pending, stored(&[0, 1, 2, 3]), Resume::After(at(heard_until as u64)));

        let (heard, polled) = hear(&mut index, pending.stream);
        let missed = &changes[heard_until..];
        let owed: BTreeSet<_> = missed.iter().copied().filter(|&number| number < 4).collect();
        prop_assert!(owed.iter().all(|number| heard.contains(number)));
        if missed.len() < 4 {
            prop_assert_eq!(heard, Vec::from_iter(owed), "within its memory the index is exact");
        }
        prop_assert_eq!(polled, Polled::Open(Some(at(changes.len() as u64))));
    }

    #[test]
    fn a_prefix_reaches_the_uris_that_start_with_it_whether_they_listen_or_resume(
        watched in prop::collection::btree_set(0..60_u8, 0..8),
        prefixes in prop::collection::vec(0..7_u8, 0..5),
    ) {
        let mut index = started();
        let listening = index.open(Caller::anonymous(), watched.iter().copied().map(resource).collect());
        for (&number, sequence) in prefixes.iter().zip(1..) {
            let prefix = Changed::Prefix(uri(number).into());
            index.raise_for_change(&prefix, &Audience::Everyone, Some(at(sequence)), None);
        }
        let is_owed = |number: &u8| prefixes.iter().any(|&prefix| uri(*number).starts_with(&uri(prefix)));
        let owed: Vec<_> = watched.iter().copied().filter(is_owed).collect();
        prop_assert_eq!(&hear(&mut index, listening).0, &owed);

        let resuming = open_session(&mut index);
        index.load(&resuming, stored(&Vec::from_iter(watched)), Resume::SinceSubscribed);
        let heard = hear(&mut index, resuming.stream).0;
        prop_assert!(owed.iter().all(|number| heard.contains(number)));
        if prefixes.len() <= 2 {
            prop_assert_eq!(heard, owed, "within its memory the index is exact");
        }
    }

    #[test]
    fn a_subscriber_of_a_prefix_hears_each_uri_beneath_it_or_else_the_prefix(
        changes in prop::collection::vec(("x://[ab]/?[ab]?", 0..8_u8), 0..12),
    ) {
        let mut index = started();
        let listening = index.open(Caller::anonymous(), vec![Target::Resource("x://a/".into())]);
        for ((uri, to), sequence) in changes.iter().zip(1..) {
            let changed = Changed::Resource { normalized: uri.into(), published: uri };
            index.raise_for_change(&changed, &audience(*to), Some(at(sequence)), None);
        }
        let resuming = open_session(&mut index);
        let prefix = StoredSubscription { uri: "x://a/".into(), since: Some(at(0)) };
        index.load(&resuming, vec![prefix], Resume::SinceSubscribed);

        let owed: BTreeSet<_> = changes
            .iter()
            .filter(|(uri, to)| uri.starts_with("x://a/") && audience(*to) == Audience::Everyone)
            .map(|(uri, _)| Arc::from(uri.as_str()))
            .collect();
        for (id, knows_all) in [(listening, true), (resuming.stream, changes.len() < 8)] {
            let mut told = Vec::new();
            index.poll(id, Waker::noop(), &mut told);
            let beneath: BTreeSet<_> = index.take_unchecked(id).into_iter().map(|change| change.uri).collect();
            prop_assert!(!knows_all || told.is_empty());
            prop_assert!(beneath == owed || told == [Target::Resource("x://a/".into())]);
        }
    }
}

#[test]
fn what_is_announced_during_a_load_wins_over_what_was_loaded() {
    let mut index = started();
    let pending = open_session(&mut index);
    index.unsubscribe(pending.stream, &uri(1));
    index.subscribe(pending.stream, &uri(3), false);
    index.load(&pending, stored(&[1, 2]), Resume::SinceSubscribed);

    index.raise_all(pending.stream);
    assert_eq!(hear(&mut index, pending.stream).0, [2, 3]);
}

#[test]
fn a_stream_has_no_event_id_between_a_gap_and_its_new_load() {
    let mut index = started();
    let overtaken = open_session(&mut index);
    index.reset_after_gap(at(9));
    index.load(&overtaken, stored(&[1]), Resume::SinceSubscribed);
    assert_eq!(hear(&mut index, overtaken.stream), (vec![], Polled::Open(None)));

    let pending = index.pending_load(overtaken.stream).unwrap();
    index.load(&pending, stored(&[1]), Resume::AfterGap);
    assert_eq!(hear(&mut index, pending.stream), (vec![1], Polled::Open(Some(at(9)))));
}

#[test]
fn a_subscription_that_the_store_lacks_is_dropped_unless_the_store_lost_writes() {
    for (epoch, kept) in [(1, vec![1]), (2, vec![1, 2])] {
        let mut index = started();
        let first = open_session(&mut index);
        index.load(&first, stored(&[1, 2]), Resume::SinceSubscribed);
        index.reset_after_gap(Position { epoch, sequence: 5 });
        let second = index.pending_load(first.stream).unwrap();
        index.load(&second, stored(&[1]), Resume::AfterGap);
        assert_eq!(hear(&mut index, first.stream).0, kept);
    }
}

#[test]
fn only_a_repeat_of_the_last_fingerprint_is_dropped() {
    let mut index = started();
    index.open(Caller::anonymous(), vec![resource(1)]);
    let fingerprints = [Some("7"), Some("7"), Some("8"), Some("7"), None, None, Some("7")];
    let reached = fingerprints.into_iter().zip(1..).map(|(fingerprint, sequence)| {
        index.raise_for_change(&changed(1), &Audience::Everyone, Some(at(sequence)), fingerprint)
    });
    assert_eq!(reached.collect::<Vec<_>>(), [1, 0, 1, 1, 1, 1, 1]);
}

#[test]
fn a_fingerprint_is_no_repeat_once_a_prefix_over_it_has_changed() {
    let mut index = started();
    index.open(Caller::anonymous(), vec![resource(1)]);
    index.raise_for_change(&changed(1), &Audience::Everyone, Some(at(1)), Some("7"));
    index.raise_for_change(&Changed::Prefix("x://".into()), &Audience::Everyone, Some(at(2)), None);
    assert_eq!(index.raise_for_change(&changed(1), &Audience::Everyone, Some(at(3)), Some("7")), 1);
}

#[test]
fn a_stream_that_is_no_longer_polled_is_removed() {
    let mut index = started();
    let [reading, stalled] = [(); 2].map(|()| index.open(Caller::anonymous(), vec![resource(1)]));
    index.remove_stalled();
    hear(&mut index, reading);
    index.remove_stalled();

    assert_eq!(hear(&mut index, stalled).1, Polled::Ended);
    assert_eq!(hear(&mut index, reading).1, Polled::Open(Some(at(0))));
    assert_eq!(index.statistics().subscriptions, 1);
}
