//! Bearer tokens: challenges, metadata, expiry, and the sessions that they own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use mcpcast::auth::{AuthError, Authenticator};
use mcpcast::{Caller, Resource, State};

use crate::support::*;

const METADATA: &str = "/.well-known/oauth-protected-resource";

/// Takes a number as a token that is good for so many milliseconds from each use.
pub struct Issuer;

#[async_trait::async_trait]
impl Authenticator for Issuer {
    async fn authenticate(&self, token: &str) -> Result<Caller, AuthError> {
        let left = match token.parse() {
            Ok(milliseconds) => Duration::from_millis(milliseconds),
            Err(_) if token == "outage" => {
                return Err(AuthError::Unavailable("10.1.2.3 is down".into()));
            }
            Err(_) => return Err(AuthError::Invalid("it is no number".to_owned())),
        };
        Ok(Caller::new("eve").with_expiry(SystemTime::now() + left))
    }

    fn issuers(&self) -> Vec<String> {
        vec!["https://issuer.example.com".to_owned()]
    }
}

fn scoped() -> Resource {
    Resource::new("scoped://it", || async { "secret" }).scopes(["read"])
}

#[tokio::test]
async fn every_way_in_challenges_a_missing_or_bad_token() {
    let node = Node::start(with_tokens(docs()).authenticator(Issuer)).await;
    let session = node.login(LEGACY, "ada").await;
    let invalid = r#"error="invalid_token", "#;
    for (peer, error) in [
        (session.without("authorization"), ""),
        (session.header("authorization", "Basic ada"), ""),
        (session.token("hunter2"), invalid),
        (session.token("0"), invalid),
    ] {
        for (path, mut reply) in [
            ("/mcp", peer.initialize().await),
            ("/mcp", peer.read("doc://a").await),
            ("/mcp", peer.get().await),
            ("/mcp", peer.delete().await),
            ("/sse", peer.at(node.url("/sse")).get().await),
        ] {
            let challenge =
                format!(r#"Bearer {error}resource_metadata="{}{path}""#, node.url(METADATA));
            assert_eq!((reply.status, reply.header("www-authenticate")), (401, &*challenge));
            assert!(!reply.message().await.to_string().contains("hunter2"));
        }
    }
    assert_eq!(session.header("authorization", "bearer ada").text("doc://a").await, "doc://a");
    let mut unchecked = session.token("outage").read("doc://a").await;
    assert_eq!(unchecked.status, 503);
    assert!(!unchecked.message().await.to_string().contains("10.1.2.3"));
}

#[tokio::test]
async fn metadata_names_the_resource_its_issuers_and_its_scopes() {
    let builder =
        bare().resource(scoped()).authenticator(Issuer).public_url("https://mcp.example.com");
    let node = Node::start(builder).await;
    let expected = json!({
        "resource": "https://mcp.example.com/mcp", "bearer_methods_supported": ["header"],
        "authorization_servers": ["https://issuer.example.com"], "scopes_supported": ["read"],
    });
    for path in [METADATA, &format!("{METADATA}/mcp")] {
        let request = http().get(node.url(path)).header("host", "mcp.example.com");
        assert_eq!(Reply::to(request).await.message().await, expected);
    }
    assert_eq!(Reply::to(http().get(Node::start(docs()).await.url(METADATA))).await.status, 404);
}

#[tokio::test]
async fn anonymous_callers_may_be_let_in_but_a_bad_token_never_is() {
    let peer = Node::start(with_tokens(docs().resource(scoped())).allow_anonymous()).await.modern();
    assert_eq!(peer.text("doc://a").await, "doc://a");
    let refused = peer.read("scoped://it").await;
    assert_says(refused.header("www-authenticate"), r#"Bearer scope="read""#);
    assert_eq!(refused.status, 401);
    assert_eq!(peer.token("wrong").read("doc://a").await.status, 401);
}

#[tokio::test]
async fn a_missing_scope_is_403_for_a_read_and_left_out_of_a_listen() {
    let node = Node::start(with_tokens(docs().resource(scoped()))).await;
    let acknowledged = node
        .modern()
        .token("ada-unscoped")
        .listen(&["doc://a", "scoped://it"])
        .await
        .message()
        .await;
    assert_eq!(
        acknowledged["params"]["notifications"],
        json!({ "resourceSubscriptions": ["doc://a"] })
    );
    for era in ERAS {
        let reply = node.login(era, "ada-unscoped").await.read("scoped://it").await;
        assert_says(
            reply.header("www-authenticate"),
            r#"error="insufficient_scope", scope="read""#,
        );
        reply.assert_refused(403, "read").await;
    }
}

#[tokio::test]
async fn a_session_belongs_to_its_subject_and_tenant_whatever_the_token() {
    let (_redis, [a, b]) = cluster(|| with_tokens(docs())).await;
    let mut watch = a.login(LEGACY, "ada").await.watch(&["doc://a"]).await;
    let sse = Duplex::sse(a.peer(LEGACY).token("ada").at(a.url("/sse")), &b).await;
    for token in ["bob", "ada-elsewhere"] {
        let (peer, sse) = (watch.peer.on(&b).token(token), sse.peer.token(token));
        for reply in [
            peer.read("doc://a").await,
            peer.get().await,
            peer.delete().await,
            sse.read("doc://a").await,
        ] {
            reply.assert_refused(404, "Session not found").await;
        }
    }
    assert_eq!(watch.peer.on(&b).token("ada-refreshed").text("doc://a").await, "doc://a");
    b.publish("doc://a").await;
    assert_eq!(watch.heard(&b).await, ["doc://a"]);
}

#[tokio::test]
async fn streams_end_with_their_token_and_a_new_token_resumes() {
    let node = Node::start(docs().authenticator(Issuer)).await;
    let session = node.login(LEGACY, "600000").await;
    session.subscribe("doc://a").await;
    let (brief, modern) = (session.token("200"), node.modern().token("200"));
    let sse = brief.at(node.url("/sse"));
    let (get, listen, mut sse) = tokio::join!(brief.get(), modern.listen(&["doc://a"]), sse.get());
    assert_eq!([get.status, listen.status, sse.status], [200; 3]);
    sse.event().await;
    tokio::join!(get.rest(), listen.rest(), sse.rest());

    node.publish("doc://a").await;
    assert_eq!(session.watch(&[]).await.heard(&node).await, ["doc://a"]);
}

#[tokio::test]
async fn a_resumed_stream_hears_only_what_is_still_permitted() {
    let allowed = Arc::new(AtomicBool::new(true));
    let guard = |State(allowed): State<Arc<AtomicBool>>| async move { allowed.load(SeqCst) };
    let guarded = || Resource::new("guarded://it", || async { "" }).guard(guard);
    let builder =
        || with_tokens(docs().resource(scoped()).resource(guarded()).state(allowed.clone()));
    let (_redis, [a, b]) = cluster(builder).await;
    let all = ["doc://a", "guarded://it", "scoped://it"];
    let peer = a.login(LEGACY, "ada").await.watch(&all).await.peer.on(&b);
    let publish = async || futures_util::future::join_all(all.map(|uri| a.publish(uri))).await;

    publish().await;
    assert_eq!(peer.watch(&[]).await.heard(&a).await, all);
    allowed.store(false, SeqCst);
    let mut watch = peer.token("ada-unscoped").watch(&[]).await;
    assert_eq!(watch.heard(&a).await, ["doc://a"]);
    publish().await;
    assert_eq!(watch.heard(&a).await, ["doc://a"]);

    // An id from the narrower stream would claim that the client had heard of everything.
    assert_eq!(watch.stream.last_event_id, None);
    allowed.store(true, SeqCst);
    assert_eq!(peer.watch(&[]).await.heard(&a).await, all);
}

#[tokio::test]
async fn a_stream_whose_token_falls_short_of_a_new_subscription_ends_unheard() {
    let (_redis, [a, b]) = cluster(|| with_tokens(docs().resource(scoped()))).await;
    let Watch { stream, peer } = a.login(LEGACY, "ada-unscoped").await.watch(&[]).await;
    let stepped_up = peer.on(&b).token("ada");
    stepped_up.subscribe("scoped://it").await;
    b.publish("scoped://it").await;
    assert!(stream.rest().await.is_empty());
    assert_eq!(stepped_up.watch(&[]).await.heard(&b).await, ["scoped://it"]);
}
