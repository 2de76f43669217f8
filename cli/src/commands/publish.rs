//! `mcpcast publish`.

use std::collections::HashMap;

use anyhow::Result;
use futures_util::future::try_join_all;
use mcpcast::hub::{Audience, Hub, Notification, Redis, RedisHub, Topic};
use mcpcast::uri::has_scheme;
use opentelemetry::trace::{FutureExt, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, global};
use reqwest::header::HeaderMap;
use reqwest::{Method, Url};
use serde_json::json;

use super::node;
use crate::args::{Publish, from_env};
use crate::config::{RedisPrefix, Secret, Setting};
use crate::exit::Code;
use crate::output;
use crate::telemetry::{self, Telemetry};

/// Publishes within a span of its own. Success means that the hub has accepted every change.
pub async fn run(mut args: Publish, json: bool) -> Result<()> {
    accept_prefix_as_redis_prefix(&mut args)?;
    // A file path given by mistake would be published without error, and reach nobody.
    if let Some(uri) = args.uris.iter().chain(&args.prefixes).find(|uri| !has_scheme(uri)) {
        return Err(Code::Usage.because(format!("`{uri}` is not a URI, such as file:///a.md")));
    }
    let telemetry = Telemetry::traces_only().map_err(|error| Code::Usage.caused_by(error))?;
    let tracer = global::tracer("mcpcast");
    let span = tracer.span_builder("mcpcast publish").with_kind(SpanKind::Producer);
    let context = Context::current_with_span(span.start_with_context(&tracer, &inherited_trace()));

    let result = send(&args).with_context(context.clone()).await;
    if result.is_err() {
        context.span().set_status(Status::error("the publish failed"));
    }
    context.span().end();
    telemetry.finish().await;
    result?;
    let mut summary = json!({ "published": args.uris, "listChanged": args.list_changed });
    if !args.prefixes.is_empty() {
        summary["prefixes"] = json!(args.prefixes);
    }
    if json {
        output::lines([summary])?;
    }
    Ok(())
}

/// Keeps scripts working that name the nodes' prefix in Redis with `--prefix`, as 0.1 had them do.
///
/// A value that could be either is refused, since a wrong guess would succeed and reach nobody.
fn accept_prefix_as_redis_prefix(args: &mut Publish) -> Result<()> {
    let [value] = &args.prefixes[..] else { return Ok(()) };
    let has_other_changes = !args.uris.is_empty() || args.list_changed;
    let lacks_redis_prefix = args.url.is_none() && args.redis_prefix.is_none();
    if !has_other_changes || !lacks_redis_prefix || RedisPrefix::parse(value).is_err() {
        return Ok(());
    }
    if has_scheme(value) {
        return Err(Code::Usage.because(format!(
            "`{value}` could start URIs or keys in Redis: name the nodes' prefix in Redis with \
             --redis-prefix, which is `mcpcast` unless they set another"
        )));
    }
    args.redis_prefix = args.prefixes.pop();
    Ok(())
}

async fn send(args: &Publish) -> Result<()> {
    match (&args.url, args.redis.clone().or_else(|| from_env("MCPCAST_REDIS"))) {
        (Some(url), _) => publish_through_node(args, url).await,
        (None, Some(Secret(url))) => publish_to_redis(args, &url).await.map_err(|error| {
            let code = match &error {
                error if error.is_denied() => Code::Denied,
                error if error.is_unavailable() => Code::Unavailable,
                _ => Code::Usage,
            };
            code.caused_by(error)
        }),
        (None, None) => {
            Err(Code::Usage.because("give --redis URL, or --url URL with --token TOKEN"))
        }
    }
}

async fn publish_through_node(args: &Publish, url: &Url) -> Result<()> {
    let from_env = || ["MCPCAST_PUBLISH_TOKEN", "MCPCAST_TOKEN"].into_iter().find_map(from_env);
    let Some(Secret(token)) = args.token.clone().or_else(from_env) else {
        return Err(Code::Usage.because("--url needs --token, or MCPCAST_PUBLISH_TOKEN"));
    };
    let mut body = json!({ "uris": args.uris, "list_changed": args.list_changed });
    // A node of 0.1 refuses a key that it does not know, even with an empty list.
    if !args.prefixes.is_empty() {
        body["prefixes"] = json!(args.prefixes);
    }
    for (key, value) in [("tenant", &args.tenant), ("subject", &args.subject)] {
        if let Some(value) = value {
            body[key] = value.as_str().into();
        }
    }
    let mut headers = HeaderMap::new();
    telemetry::propagate(&mut headers);
    let request = node::request(Method::POST, url, "/publish")?.headers(headers).bearer_auth(token);
    node::send(request.json(&body)).await.map(drop)
}

async fn publish_to_redis(args: &Publish, url: &str) -> Result<(), mcpcast::hub::Error> {
    let mut redis = Redis::new(url)?;
    if let Some(prefix) = args.redis_prefix.clone().or_else(|| from_env("MCPCAST_PREFIX")) {
        redis = redis.with_prefix(&prefix)?;
    }
    let hub = RedisHub::new(redis);
    let audience = Audience::new(args.tenant.clone(), args.subject.clone());
    let list = args.list_changed.then(Notification::resource_list_changed);
    let prefixes = args.prefixes.iter().map(Notification::resources_under);
    let changes = args.uris.iter().map(Notification::resource_updated).chain(prefixes).chain(list);
    let publish =
        |change: Notification| hub.publish(Topic::notifications(), change.to(audience.clone()));
    try_join_all(changes.map(publish)).await.map(drop)
}

/// Returns the trace that the calling script passed in `TRACEPARENT` and `TRACESTATE`, if any.
fn inherited_trace() -> Context {
    let mut fields = HashMap::new();
    for field in ["traceparent", "tracestate"] {
        if let Some(value) = from_env::<String>(&field.to_ascii_uppercase()) {
            fields.insert(field.to_owned(), value);
        }
    }
    global::get_text_map_propagator(|propagator| propagator.extract(&fields))
}
