use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use tokio::time::{sleep, timeout};

use super::{AWKWARD, HOUR, TIME_LIMIT};
use crate::{Error, Session, SessionId, SessionStore, Snapshot, Subscription, UpdateError};

/// Runs every check of a [`SessionStore`], and panics at the first that fails.
///
/// The two stores stand for two nodes on one backend.
pub async fn check(a: &dyn SessionStore, b: &dyn SessionStore) {
    let stores = Stores { a, b };
    let checks = async {
        stores.concurrent_loads_each_get_their_own_session().await?;
        stores.a_deleted_session_is_gone_and_nothing_revives_it().await?;
        stores.a_session_ends_when_idle_unless_it_is_renewed().await?;
        stores.a_repeated_subscription_keeps_its_place().await?;
        stores.concurrent_changes_are_all_kept_within_the_limit().await?;
        stores.a_value_changes_only_if_it_is_as_expected().await?;
        stores.the_first_secret_wins().await
    };
    let result = timeout(TIME_LIMIT, checks).await;
    result.expect("the checks to end").expect("the store to answer");
}

struct Stores<'a> {
    a: &'a dyn SessionStore,
    b: &'a dyn SessionStore,
}

impl Stores<'_> {
    async fn concurrent_loads_each_get_their_own_session(&self) -> Result<(), UpdateError> {
        let mut expected = Vec::new();
        for number in 0..300 {
            let id = SessionId::random();
            let session = match number % 3 {
                0 => Some(Session { subject: Some(String::new()), ..Session::default() }),
                1 => Some(Session { since: number.to_string(), ..sample_session() }),
                _ => None,
            };
            if let Some(session) = &session {
                self.a.create(id, session, HOUR).await?;
            }
            expected.push((id, session));
        }
        let loaded = join_all(expected.iter().map(|(id, _)| self.b.load(*id, Some(HOUR)))).await;
        for (loaded, (_, session)) in loaded.into_iter().zip(expected) {
            assert_eq!(loaded?, session);
        }
        Ok(())
    }

    async fn a_deleted_session_is_gone_and_nothing_revives_it(&self) -> Result<(), UpdateError> {
        let id = self.create().await?;
        self.a.swap_value(id, "k", None, Some("v".into()), 1).await?;
        self.b.delete(id).await?;
        self.b.delete(id).await?;
        let errors = [
            self.a.subscribe(id, subscription("a", "a"), 1).await.err(),
            self.a.unsubscribe(id, "a").await.err(),
            self.a.set_protocol(id, "", "").await.err(),
            self.a.set_log_level(id, "info").await.err(),
            self.a.open_stream(id).await.err(),
            self.a.swap_value(id, "k", None, Some("v".into()), 1).await.err(),
        ];
        for error in errors {
            assert!(matches!(error, Some(UpdateError::SessionGone)), "{error:?}");
        }
        assert_eq!(self.a.load(id, Some(HOUR)).await?, None);
        assert_eq!(self.a.snapshot(id).await?, None);
        assert_eq!(self.a.value(id, "k").await?, None);
        Ok(())
    }

    async fn a_session_ends_when_idle_unless_it_is_renewed(&self) -> Result<(), UpdateError> {
        let renewed = SessionId::random();
        let idle = SessionId::random();
        self.a.create(renewed, &sample_session(), Duration::from_secs(2)).await?;
        assert!(self.b.load(renewed, Some(Duration::MAX)).await?.is_some());
        self.a.create(idle, &sample_session(), Duration::from_secs(2)).await?;
        let shortened = self.create().await?;
        self.b.load(shortened, Some(Duration::ZERO)).await?;
        // Neither an update nor a plain load may keep the session alive.
        while self.b.load(idle, None).await?.is_some() {
            match self.b.open_stream(idle).await {
                Ok(_) | Err(UpdateError::SessionGone) => {}
                Err(error) => return Err(error),
            }
            sleep(Duration::from_millis(20)).await;
        }
        assert!(self.a.load(renewed, None).await?.is_some());
        assert_eq!(self.a.load(shortened, None).await?, None);
        Ok(())
    }

    async fn a_repeated_subscription_keeps_its_place(&self) -> Result<(), UpdateError> {
        let id = self.create().await?;
        assert_eq!(self.b.snapshot(id).await?, Some(Snapshot::default()));
        self.a.subscribe(id, subscription(AWKWARD, "first"), 1).await?;
        self.b.subscribe(id, subscription(AWKWARD, "second"), 1).await?;
        self.b.unsubscribe(id, "other").await?;
        let refused = self.b.subscribe(id, subscription("other", ""), 1).await;
        assert!(matches!(refused, Err(UpdateError::LimitReached)), "{refused:?}");
        let kept =
            Subscription { key: AWKWARD.into(), uri: "second".into(), since: "first".into() };
        assert_eq!(self.snapshot(id).await?.subscriptions, [kept]);

        self.a.unsubscribe(id, AWKWARD).await?;
        self.b.subscribe(id, subscription("other", ""), 1).await?;
        assert_eq!(self.snapshot(id).await?.subscriptions.len(), 1);
        Ok(())
    }

    async fn concurrent_changes_are_all_kept_within_the_limit(&self) -> Result<(), UpdateError> {
        let id = self.create().await?;
        let subscribes = (0..30).map(|number| {
            let store = if number % 2 == 0 { self.a } else { self.b };
            store.subscribe(id, subscription(&number.to_string(), ""), 20)
        });
        let (subscribed, settings, streams) = tokio::join!(
            join_all(subscribes),
            try_join_all([self.a.set_log_level(id, "debug"), self.b.set_protocol(id, "new", "{}")]),
            try_join_all([self.a.open_stream(id), self.b.open_stream(id)]),
        );
        settings?;
        assert!(matches!(streams?[..], [1, 2] | [2, 1]));
        let refusals: Vec<_> = subscribed.into_iter().filter_map(Result::err).collect();
        assert_eq!(refusals.len(), 10);
        assert!(refusals.iter().all(|error| matches!(error, UpdateError::LimitReached)));

        let snapshot = self.snapshot(id).await?;
        assert_eq!((snapshot.stream, snapshot.subscriptions.len()), (2, 20));
        let changed = Session {
            revision: "new".into(),
            capabilities: "{}".into(),
            log_level: Some("debug".into()),
            ..sample_session()
        };
        assert_eq!(self.b.load(id, None).await?, Some(changed));
        Ok(())
    }

    async fn a_value_changes_only_if_it_is_as_expected(&self) -> Result<(), UpdateError> {
        let id = self.create().await?;
        let swap = |key, expected: Option<&'static str>, value: Option<&'static str>| {
            self.a.swap_value(id, key, expected.map(Bytes::from), value.map(Bytes::from), 1)
        };
        assert!(!swap("record", Some(""), Some("x")).await?);
        assert!(swap("record", None, None).await?);
        assert!(swap("record", None, Some("")).await?);
        assert!(!swap("record", None, Some("x")).await?);
        assert!(matches!(swap(AWKWARD, None, Some("x")).await, Err(UpdateError::LimitReached)));
        assert!(swap("record", Some(""), Some("x")).await?);
        assert!(swap("record", Some("x"), None).await?);
        assert!(swap(AWKWARD, None, Some(AWKWARD)).await?);
        assert_eq!(self.b.value(id, "record").await?, None);
        assert_eq!(self.b.value(id, AWKWARD).await?, Some(AWKWARD.into()));
        assert_eq!(self.snapshot(id).await?.value_keys, [AWKWARD]);
        Ok(())
    }

    async fn the_first_secret_wins(&self) -> Result<(), UpdateError> {
        let name = SessionId::random().to_string();
        let other = SessionId::random().to_string();
        assert_eq!(self.a.secret(&name, [0xff; 32], HOUR).await?, [0xff; 32]);
        assert_eq!(self.b.secret(&name, [2; 32], HOUR).await?, [0xff; 32]);
        assert_eq!(self.b.secret(&other, [3; 32], HOUR).await?, [3; 32]);
        Ok(())
    }

    async fn create(&self) -> Result<SessionId, Error> {
        let id = SessionId::random();
        self.a.create(id, &sample_session(), HOUR).await?;
        Ok(id)
    }

    async fn snapshot(&self, id: SessionId) -> Result<Snapshot, Error> {
        Ok(self.b.snapshot(id).await?.expect("the session to exist"))
    }
}

fn sample_session() -> Session {
    Session {
        revision: "2025-11-25".into(),
        subject: Some(AWKWARD.into()),
        tenant: Some("acme".into()),
        capabilities: r#"{"roots":{"list":[]},"n":12345678901234567890}"#.into(),
        since: "ff-1".into(),
        log_level: None,
        duplex: true,
    }
}

/// Returns a subscription with `label` as both its spelling and its position.
fn subscription(key: &str, label: &str) -> Subscription {
    Subscription { key: key.into(), uri: label.into(), since: label.into() }
}
