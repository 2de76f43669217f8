//! The server as part of an application's axum router.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::middleware::map_request;
use axum::routing::get;
use mcpcast::{Builder, Caller, Context, Resource};

use crate::support::*;

async fn mounted(builder: Builder, app: impl FnOnce(Router) -> Router) -> Node {
    let server = builder.build().await.unwrap();
    let app = app(server.router());
    Node::serve(server, Some(app)).await
}

#[tokio::test]
async fn it_shares_an_app_that_has_its_own_state_and_plain_axum_serve() {
    let server = docs().build().await.unwrap();
    let own = get(|axum::extract::State(n): axum::extract::State<u8>| async move { n.to_string() });
    let app = Router::new().route("/healthz", own).merge(server.router()).with_state(7);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());

    assert_eq!(Reply::to(http().get(format!("{url}/healthz"))).await.message().await, 7);
    for era in ERAS {
        assert_eq!(
            Peer::new(format!("{url}/mcp"), era).begin().await.text("doc://a").await,
            "doc://a"
        );
    }
}

#[tokio::test]
async fn nested_under_a_path_every_transport_works() {
    let node = mounted(docs(), |mcp| Router::new().nest("/api/v1", mcp)).await;
    for era in ERAS {
        let mut watch =
            node.peer(era).at(node.url("/api/v1/mcp")).begin().await.watch(&["doc://a"]).await;
        node.publish("doc://a").await;
        assert_eq!(watch.heard(&node).await, ["doc://a"]);
    }
    let mut sse = Duplex::sse(node.peer("2024-11-05").at(node.url("/api/v1/sse")), &node).await;
    assert_eq!(sse.call("ping", json!({})).await["result"], json!({}));
    assert_eq!(node.modern().read("doc://a").await.status, 404);
}

#[tokio::test]
async fn nested_under_a_path_a_challenge_leads_to_metadata_about_that_endpoint() {
    for public in [None, Some("http://localhost/api/mcp")] {
        let builder = public
            .into_iter()
            .fold(docs().authenticator(crate::tokens::Issuer), Builder::public_url);
        let node = mounted(builder, |mcp| Router::new().nest("/api", mcp)).await;
        let peer = node.modern().at(node.url("/api/mcp")).header("host", "localhost");
        let refused = peer.read("doc://a").await;
        let url = refused.header("www-authenticate").split('"').nth(1).unwrap();
        let mut metadata =
            peer.at(node.url(url.strip_prefix("http://localhost").unwrap())).get().await;
        assert_eq!(metadata.status, 200, "{url}");
        assert_eq!(metadata.message().await["resource"], "http://localhost/api/mcp");
    }
}

#[derive(Clone)]
struct Region(&'static str);

async fn identify(mut request: Request) -> Request {
    let user = request.headers().get("x-user").map(|user| Caller::new(user.to_str().unwrap()));
    request.extensions_mut().insert(user.unwrap_or_default());
    request.extensions_mut().insert(Region("eu"));
    request
}

#[tokio::test]
async fn middleware_supplies_the_caller_and_values_of_its_own() {
    let me = Resource::new("me://it", |cx: Context| async move {
        format!("{:?} in {}", cx.caller().subject(), cx.extension::<Region>().unwrap().0)
    });
    let node = mounted(bare().resource(me), |mcp| mcp.layer(map_request(identify))).await;
    for era in ERAS {
        let ada = node.peer(era).header("x-user", "ada").begin().await;
        assert_eq!(ada.text("me://it").await, r#"Some("ada") in eu"#);
        assert_eq!(node.connect(era).await.text("me://it").await, "None in eu");
    }
    let ada = node.peer(LEGACY).header("x-user", "ada").begin().await;
    assert_eq!(ada.header("x-user", "bob").read("me://it").await.status, 404);
}

#[tokio::test]
async fn a_guard_that_needs_the_middlewares_values_loses_no_subscription_to_a_gap() {
    let redis = Redis::start().await;
    let regional = Resource::new("eu://it", || async { "" })
        .guard(|cx: Context| async move { cx.extension::<Region>().is_some() });
    let builder = docs().resource(regional).redis(redis.url());
    let node = mounted(builder, |mcp| mcp.layer(map_request(identify))).await;
    eventually("the node is ready", || async { node.is_ready() }).await;
    let Watch { stream, peer } = node.connect(LEGACY).await.watch(&["eu://it"]).await;

    redis.command(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
    stream.rest().await;
    node.publish("eu://it").await;
    assert!(peer.watch(&[]).await.heard(&node).await.contains(&"eu://it".to_owned()));
}

#[tokio::test]
async fn the_apps_routes_and_the_handlers_know_the_clients_address() {
    let builder = || {
        bare().resource(Resource::new("address://it", |cx: Context| async move {
            cx.extension::<ConnectInfo<SocketAddr>>().map(|info| info.ip().to_string())
        }))
    };
    assert_eq!(Node::start(builder()).await.modern().text("address://it").await, "127.0.0.1");
    let route = get(async |ConnectInfo(address): ConnectInfo<SocketAddr>| axum::Json(address.ip()));
    let node = mounted(builder(), |mcp| mcp.route("/address", route)).await;
    assert_eq!(Reply::to(http().get(node.url("/address"))).await.message().await, "127.0.0.1");
    assert_eq!(node.modern().text("address://it").await, "127.0.0.1");
}
