//! URLs as people write them. The hub's and the session store's tests cover real servers.

use mcpcast_redis::Redis;

#[test]
fn each_form_is_understood_and_shown_without_its_login() {
    for (url, shown) in [
        ("redis://localhost", "redis://localhost:6379"),
        (" REDIS://my_redis:7000/\n", "redis://my_redis:7000"),
        ("valkey://[::1]/4", "redis://[::1]:6379/4"),
        #[cfg(feature = "tls")]
        ("rediss://app:hunter2@[::1]:6380", "rediss://[::1]:6380"),
        ("redis://:hunter2/a?b=c#d@e@cache?prefix=a", "redis://cache:6379"),
        ("redis://app:@cache", "redis://cache:6379"),
        ("redis+cluster://:hunter2@a, b:7001", "redis+cluster://a:6379,b:7001"),
        (
            "redis+sentinel://a,b:1/main/2?sentinel_password=hunter2@x",
            "redis+sentinel://a:26379,b:1/main/2",
        ),
    ] {
        let redis = Redis::new(url).unwrap();
        assert_eq!(redis.to_string(), shown);
        assert!(!format!("{redis:?}").contains("hunter2"));
    }
}

#[test]
fn a_mistake_is_named_without_quoting_the_url() {
    for (url, cause) in [
        ("hunter2@localhost:6379", "must start with redis://"),
        ("http://:hunter2@localhost", "must start with redis://"),
        ("redis://", "each host"),
        ("redis://app:hunter2", "each host"),
        ("redis://hunter2@localhost", ":PASSWORD@"),
        ("redis://a,b", "several hosts"),
        ("redis://a/hunter2", "database must be a number"),
        ("redis+cluster://a/1", "only database 0"),
        ("redis+sentinel://a", "name the primary"),
        ("redis://a?password=hunter2", "options are prefix"),
        ("redis://a?prefix=", "the prefix must"),
        ("redis://a?prefix={a}", "the prefix must"),
        ("rediss://a?ca=hunter2", "cannot read the `ca` file"),
        ("redis://a?ca=Cargo.toml", "need a rediss://"),
        #[cfg(feature = "tls")]
        ("rediss://a?ca=Cargo.toml", "no PEM certificate"),
        ("rediss://a?cert=Cargo.toml", "go together"),
        #[cfg(not(feature = "tls"))]
        ("rediss://:hunter2@a", "needs the `tls` Cargo feature"),
        #[cfg(feature = "tls")]
        ("rediss://a?cert=Cargo.toml&key=Cargo.toml", "client certificate file holds no PEM"),
    ] {
        let error = Redis::new(url).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(shown.contains(cause) && !shown.contains("hunter2"), "{url}: {shown}");
        assert!(!error.is_unavailable());
    }
}

#[test]
fn the_prefix_has_a_default_and_can_be_replaced() {
    let redis = Redis::new("redis://localhost").unwrap();
    assert_eq!(redis.prefix(), "mcpcast");
    assert_eq!(redis.clone().with_prefix("shop:eu").unwrap().prefix(), "shop:eu");
    assert!(redis.with_prefix("a b").is_err());
}
