//! Who may subscribe to an upstream, and how callers share it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, Redirect};
use axum::routing::get;
use futures_util::future::join_all;
use mcpcast::client::{Change, ClientError, Event, Interest};
use mcpcast::{Client, Revision};
use mcpcast_testkit::{eventually, free_port, within};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::harness::{Node, Workdir, mock};

const TOKENS: &str = "publish_token = 'p'
    token = [
        { secret = 'a', subject = 'ada', tenant = 'acme' },
        { secret = 'b', subject = 'bob', tenant = 'other' },
    ]";

fn client(node: &Node, token: &str) -> Client {
    Client::new(&node.url).unwrap().with_token(token).unwrap()
}

/// An API that counts its requests. It answers the tenant `acme` with 200, and any other with the
/// status in the path. `/302` leads everyone to a login page.
async fn api_of_acme() -> (String, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let answer = async move |Path(status): Path<u16>, headers: HeaderMap| {
        counter.fetch_add(1, SeqCst);
        let is_acme = headers.get("x-tenant").is_some_and(|tenant| tenant == "acme");
        StatusCode::from_u16(if is_acme { 200 } else { status }).unwrap()
    };
    let app = Router::new()
        .route("/{status}", get(answer))
        .route("/302", get(Redirect::to("/login")))
        .route("/login", get(Html("Please log in")));
    (mock(app).await, requests)
}

fn upstreams(api: &str) -> String {
    let closed = free_port();
    format!(
        "{TOKENS}
        upstream = [
            {{ uri = 'own://{{status}}', url = '{api}/{{status}}', tenant_header = 'X-Tenant' }},
            {{ uri = 'shared://{{status}}', url = '{api}/{{status}}' }},
            {{ uri = 'down://x', url = 'http://127.0.0.1:{closed}', tenant_header = 'X-Tenant' }},
        ]"
    )
}

#[tokio::test]
async fn a_caller_whom_the_upstream_refuses_hears_nothing() {
    let workdir = Workdir::new();
    let (api, _) = api_of_acme().await;
    let node = workdir.serve_config(&upstreams(&api)).await;
    let uris = ["own://302", "own://401", "own://403", "own://404", "own://200"];
    for revision in ["2026-07-28", "2025-11-25"] {
        let revision: Revision = revision.parse().unwrap();
        let listen = async |token, uris: &[&str]| {
            let client = client(&node, token).with_revision(revision);
            client.listen(Interest::resources(uris.iter().copied())).await.unwrap()
        };
        let mut ada = listen("a", &["own://403"]).await;
        let mut bob = listen("b", &uris).await;
        for uri in uris {
            let publish = ["publish", uri, "--url", &node.url, "--token", "p"];
            assert_eq!(workdir.run(&publish).await.code, 0);
        }
        for (listener, expected) in [(&mut ada, "own://403"), (&mut bob, "own://200")] {
            let event = within("a notification", listener.next()).await.unwrap();
            assert!(
                matches!(&event, Event::Changed(Change::Resource(uri)) if uri == expected),
                "{event:?}"
            );
        }
    }
}

#[tokio::test]
async fn subscribing_during_an_outage_is_an_error_that_can_be_retried() {
    let workdir = Workdir::new();
    let (api, _) = api_of_acme().await;
    let node = workdir.serve_config(&upstreams(&api)).await;
    for uri in ["own://500", "own://429", "down://x"] {
        let error = client(&node, "b").listen(Interest::resources([uri])).await.err();
        assert!(
            matches!(error, Some(ClientError::Unavailable { retry_after: Some(_), .. })),
            "{uri}: {error:?}"
        );
    }
}

#[tokio::test]
async fn a_read_costs_one_request_and_only_an_upstream_that_knows_the_caller_is_asked() {
    let workdir = Workdir::new();
    let (api, requests) = api_of_acme().await;
    let node = workdir.serve_config(&upstreams(&api)).await;
    let ada = client(&node, "a");
    ada.read("own://200").await.unwrap();
    assert_eq!(requests.load(SeqCst), 1);
    ada.listen(Interest::resources(["shared://404"])).await.unwrap();
    assert_eq!(requests.load(SeqCst), 1);
    ada.listen(Interest::resources(["own://200"])).await.unwrap();
    assert_eq!(requests.load(SeqCst), 2);
}

/// An API that answers `/quick` at once, and holds any other request until it is released.
struct SlowApi {
    url: String,
    arrived: Arc<AtomicUsize>,
    release: Arc<Semaphore>,
}

impl SlowApi {
    async fn start() -> Self {
        let arrived = Arc::new(AtomicUsize::new(0));
        let release = Arc::new(Semaphore::new(0));
        let (counter, gate) = (arrived.clone(), release.clone());
        let slow = async move || {
            counter.fetch_add(1, SeqCst);
            gate.acquire().await.unwrap().forget();
        };
        let url = mock(Router::new().route("/quick", get("quick")).fallback(slow)).await;
        Self { url, arrived, release }
    }

    async fn wait_for_arrivals(&self, count: usize) {
        eventually("requests arrive", || async { self.arrived.load(SeqCst) >= count }).await;
    }
}

#[tokio::test]
async fn a_crowd_of_readers_is_served_within_the_default_cap() {
    let workdir = Workdir::new();
    let api = SlowApi::start().await;
    let config = format!(
        "upstream = [{{ uri = 'a://{{id}}', url = '{}/{{id}}', timeout_ms = 60000 }}]",
        api.url
    );
    let node = workdir.serve_config(&config).await;
    let reads = join_all((0..200).map(|_| node.client.read("a://slow")));
    let release_one_by_one = async {
        for released in 0..200 {
            api.wait_for_arrivals((released + 64).min(200)).await;
            assert!(api.arrived.load(SeqCst) <= released + 64);
            api.release.add_permits(1);
        }
    };
    let (results, ()) = tokio::join!(reads, release_one_by_one);
    assert!(results.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_greedy_caller_fills_only_its_own_share() {
    for options in ["tenant_header = 'X-Tenant'", "cache_scope = 'public'\ncache_ttl_ms = 60000"] {
        let workdir = Workdir::new();
        let api = SlowApi::start().await;
        let config = format!(
            "{TOKENS}
            [[upstream]]
            uri = 'a://{{id}}'
            url = '{}/{{id}}'
            timeout_ms = 60000
            max_requests = 4
            max_queued = 12
            {options}",
            api.url
        );
        let node = workdir.serve_config(&config).await;
        let mut reads = JoinSet::new();
        for id in 0..30 {
            let ada = client(&node, "a");
            reads.spawn(async move { ada.read(&format!("a://{id}")).await });
        }
        // Her tenant has 3 of the 4 turns and 12 of the 16 places, and she has 2 and 9 of those.
        for _ in 9..30 {
            let result = within("a refusal", reads.join_next()).await.unwrap().unwrap();
            assert!(
                matches!(&result, Err(ClientError::Unavailable { message, .. }) if message.contains("max_queued")),
                "{result:?}"
            );
        }
        api.wait_for_arrivals(2).await;
        client(&node, "b").read("a://quick").await.unwrap();
        assert_eq!(api.arrived.load(SeqCst), 2);

        api.release.add_permits(9);
        assert!(within("her reads", reads.join_all()).await.iter().all(Result::is_ok));
    }
}
