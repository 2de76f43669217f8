//! Mistakes that stop a server from being built.

use std::time::Duration;

use mcpcast::{CacheScope, Catalog, Limits, Listing, Prompt, Resource, State, Tool};

use crate::support::*;

fn at(uri: &str) -> Resource {
    Resource::new(uri, || async { "" })
}

fn unmarked() {}

#[tokio::test]
async fn each_mistake_is_an_error_that_names_its_cause() {
    let public = || at("x://it").cache_scope(CacheScope::Public);
    let (tool, prompt) =
        (|| Tool::new("twin", || async {}), || Prompt::new("twin", || async { "" }));
    let rows = [
        (bare().resource(at("x://{a?}")), "x://{a?}"),
        (bare().resource(at("x://{a}/{a}")), "x://{a}/{a}"),
        (bare().resource(at("users/me")), "scheme"),
        (
            bare().resource(at("r://users/{id}")).resource(at("r://users/{name}")),
            "r://users/{name}",
        ),
        (bare().resource(at("x://é")).resource(at("x://%C3%A9")), "x://é"),
        (bare().resource(at("x://it").list(|| async { Listing::default() })), "template"),
        (bare().resource(public().scopes(["read"])), "public"),
        (bare().resource(public().tenants(["acme"])), "public"),
        (bare().resource(public().guard(|| async { true })), "public"),
        (bare().resource(at("x://it").scopes(["two words"])), "two words"),
        (
            bare().resource(at("x://it").guard(|State(flag): State<bool>| async move { flag })),
            "State<bool>",
        ),
        (bare().state(1_u8).state(2_u8), "u8 is given twice"),
        (bare().state(1_u8).merge(Catalog::new().state(2_u8)), "u8 is given twice"),
        (bare().tool(tool()).merge(Catalog::new().tool(tool())), "twice"),
        (bare().merge(Catalog::new().resource(at("users/me"))), "scheme"),
        (bare().resource(unmarked), "#[resource]"),
        (bare().tool(crate::resources::cover), "#[tool]"),
        (bare().tool(tool()).tool(tool()), "twice"),
        (bare().tool(tool().name("two words")), "letters"),
        (bare().tool(tool().name("")), "letters"),
        (bare().tool(tool().output_schema(json!({ "type": 7 }))), "output schema"),
        (bare().prompt(prompt()).prompt(prompt()), "twice"),
        (bare().tool(tool().input_schema(json!({ "type": "string" }))), "object"),
        (bare().tool(tool().input_schema(json!({ "type": "object", "required": 7 }))), "schema"),
        (bare().limits(Limits { page_size: 0, ..Limits::default() }), "page_size"),
        (bare().allowed_hosts(["https://example.com"]), "allowed_hosts"),
        (bare().allowed_origins(["example.com"]), "allowed_origins"),
        (bare().public_url("/mcp"), "public_url"),
        (bare().hub(mcpcast::hub::MemoryHub::new()), "session_store"),
        (bare().redis_prefix("shop"), "redis_prefix"),
        (bare().publish_token(""), "publish_token"),
        (bare().redis("http://:hunter2@127.0.0.1"), "redis"),
    ];
    for (builder, cause) in rows {
        let error = builder.build().await.expect_err(cause);
        assert_says(&error, cause);
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn the_longest_times_mean_no_limit() {
    let never = Duration::MAX;
    let limits = Limits {
        session_idle: never,
        request_timeout: never,
        idle_connection: never,
        resource_timeout: never,
        tool_timeout: never,
        cancel_grace: never,
        answer_timeout: never,
        keep_alive: never,
        stalled_peer: never,
        hub_outage: never,
        drain_delay: Duration::ZERO,
        drain: never,
        ..Limits::default()
    };
    let asking = || {
        Tool::new("ask", |cx: mcpcast::Context| async move { cx.roots("roots").await.map(drop) })
    };
    let (_redis, [node]) = cluster(|| docs().tool(asking()).limits(limits.clone())).await;
    for era in ERAS {
        let mut watch = node.peer(era).over_http2().begin().await.watch(&["doc://a"]).await;
        node.publish("doc://a").await;
        assert_eq!(watch.heard(&node).await, ["doc://a"]);
    }
    assert_eq!(
        node.modern().call("ask", json!({})).await.result().await["resultType"],
        "input_required"
    );
    node.stop();
    node.stopped().await;
}
