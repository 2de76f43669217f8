use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

use super::{AWKWARD, HOUR, TIME_LIMIT};
use crate::{Error, KeyValueStore};

/// Runs every check of a [`KeyValueStore`], and panics at the first that fails.
///
/// The two stores stand for two nodes on one backend, which must start empty.
pub async fn check_key_value(a: &dyn KeyValueStore, b: &dyn KeyValueStore) {
    let stores = Stores { a, b };
    let checks = async {
        stores.a_value_changes_only_if_it_is_as_expected().await?;
        stores.concurrent_swaps_lose_no_update().await?;
        stores.any_text_is_a_name_of_its_own().await?;
        stores.keys_are_listed_in_order_and_in_pages().await?;
        stores.a_value_expires_unless_it_is_swapped().await?;
        stores.expired_keys_do_not_shorten_a_page().await
    };
    let result = timeout(TIME_LIMIT, checks).await;
    result.expect("the checks to end").expect("the store to answer");
}

struct Stores<'a> {
    a: &'a dyn KeyValueStore,
    b: &'a dyn KeyValueStore,
}

impl Stores<'_> {
    async fn a_value_changes_only_if_it_is_as_expected(&self) -> Result<(), Error> {
        let empty = Some(Bytes::new());
        let binary = Some(Bytes::from_static(b"2 \xff\0\n"));
        let swap = |expected: &Option<Bytes>, value: &Option<Bytes>| {
            self.a.compare_and_swap("swap", "k", expected.clone(), value.clone(), HOUR)
        };
        assert!(!swap(&empty, &binary).await?);
        assert!(swap(&None, &None).await?);
        assert_eq!(self.b.get("swap", "k").await?, None);

        assert!(swap(&None, &empty).await?);
        assert!(!swap(&None, &binary).await?);
        assert!(!swap(&binary, &None).await?);
        assert_eq!(self.b.get("swap", "k").await?, empty);

        assert!(swap(&empty, &binary).await?);
        assert_eq!(self.b.get("swap", "k").await?, binary);
        assert!(swap(&binary, &None).await?);
        assert_eq!(self.b.get("swap", "k").await?, None);
        assert!(self.b.keys("swap", None, 10).await?.is_empty());
        Ok(())
    }

    async fn concurrent_swaps_lose_no_update(&self) -> Result<(), Error> {
        let append = async |store: &dyn KeyValueStore| loop {
            let old = store.get("race", "k").await?;
            let new = [old.as_deref().unwrap_or_default(), b"x"].concat();
            if store.compare_and_swap("race", "k", old, Some(new.into()), HOUR).await? {
                return Ok::<_, Error>(());
            }
        };
        try_join_all([self.a, self.b].repeat(10).into_iter().map(append)).await?;
        assert_eq!(self.a.get("race", "k").await?, Some("x".repeat(20).into()));
        Ok(())
    }

    async fn any_text_is_a_name_of_its_own(&self) -> Result<(), Error> {
        let mut names = ["", "%", "%25", "-", "+", "(a", "[a", "*", "a", "a}:keys", "{a}", AWKWARD];
        names.sort_unstable();
        let value = |namespace, key| Some(Bytes::from(format!("{namespace:?} {key:?}")));
        for namespace in names {
            for key in names {
                let value = value(namespace, key);
                assert!(self.a.compare_and_swap(namespace, key, None, value, HOUR).await?);
            }
        }
        for namespace in names {
            assert_eq!(self.b.keys(namespace, None, usize::MAX).await?, names);
            for (index, key) in names.into_iter().enumerate() {
                assert_eq!(self.b.get(namespace, key).await?, value(namespace, key));
                assert_eq!(self.b.keys(namespace, Some(key), 100).await?, names[index + 1..]);
            }
        }
        Ok(())
    }

    async fn keys_are_listed_in_order_and_in_pages(&self) -> Result<(), Error> {
        let mut keys: Vec<_> = (0..600).map(|number| number.to_string()).collect();
        for key in &keys {
            self.create("pages", key, HOUR).await?;
        }
        keys.sort();
        for limit in [7, 256, 300, 1000] {
            let mut after = None;
            for page in keys.chunks(limit) {
                assert_eq!(self.b.keys("pages", after, limit).await?, page);
                after = page.last().map(String::as_str);
            }
            assert!(self.b.keys("pages", after, limit).await?.is_empty());
        }
        assert_eq!(self.b.keys("pages", Some("98 is not a key"), 7).await?, ["99"]);
        assert!(self.b.keys("pages", None, 0).await?.is_empty());
        Ok(())
    }

    async fn a_value_expires_unless_it_is_swapped(&self) -> Result<(), Error> {
        let short = Duration::from_secs(2);
        let swap = |key, expected: &'static str, ttl| {
            self.b.compare_and_swap("expiry", key, Some(expected.into()), Some("v".into()), ttl)
        };
        self.create("expiry", "renewed", short).await?;
        assert!(swap("renewed", "v", Duration::MAX).await?);
        self.create("expiry", "shortened", HOUR).await?;
        assert!(swap("shortened", "v", Duration::ZERO).await?);
        self.create("expiry", "idle", short).await?;
        // Neither a read nor a failed swap may keep the value alive.
        while self.b.get("expiry", "idle").await?.is_some() {
            assert!(!swap("idle", "other", HOUR).await?);
            sleep(Duration::from_millis(20)).await;
        }
        assert_eq!(self.a.keys("expiry", None, 10).await?, ["renewed"]);
        assert_eq!(self.a.get("expiry", "renewed").await?, Some("v".into()));
        assert_eq!(self.a.get("expiry", "shortened").await?, None);
        assert!(!swap("idle", "v", HOUR).await?);
        self.create("expiry", "idle", HOUR).await
    }

    async fn expired_keys_do_not_shorten_a_page(&self) -> Result<(), Error> {
        for key in ["a", "y", "z"] {
            self.create("sparse", key, HOUR).await?;
        }
        for number in 1..=600 {
            self.create("sparse", &format!("m{number}"), Duration::from_secs(2)).await?;
        }
        while self.b.get("sparse", "m600").await?.is_some() {
            sleep(Duration::from_millis(20)).await;
        }
        assert_eq!(self.b.keys("sparse", None, 2).await?, ["a", "y"]);
        Ok(())
    }

    async fn create(&self, namespace: &str, key: &str, ttl: Duration) -> Result<(), Error> {
        assert!(self.a.compare_and_swap(namespace, key, None, Some("v".into()), ttl).await?);
        Ok(())
    }
}
