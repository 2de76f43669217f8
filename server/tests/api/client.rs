//! The client, against a real server. The submodules also use mock servers.

mod extensions;
mod failures;
mod mock;
mod other_servers;
mod questions;

use std::net::SocketAddr;

use mcpcast::auth::StaticTokens;
use mcpcast::client::{Change, ClientError, Event, Interest, Listener};
use mcpcast::{
    Args, Builder, Caller, Limits, Partial, Prompt, Resource, Revision, Server, Tool, Vars,
};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::support::{DEADLINE, client_of, read_text, serve};

const SESSION_AND_SESSIONLESS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

#[derive(serde::Deserialize)]
struct Entry {
    id: u64,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    city: String,
}

fn notebook() -> Builder {
    async fn suggest(partial: Partial) -> Vec<String> {
        vec![format!("{} {} {:?}", partial.name, partial.value, partial.filled)]
    }
    async fn place(Args(place): Args<Place>) -> String {
        place.city
    }

    let entry = |Vars(entry): Vars<Entry>| async move { format!("entry {}", entry.id) };
    let whoami = |caller: Caller| async move { caller.subject().unwrap_or("nobody").to_owned() };
    let city = json!({ "type": "string", "x-mcp-header": "City" });
    let schema = json!({ "type": "object", "properties": { "city": city } });
    Server::builder("notebook", "1.0")
        .limits(Limits { page_size: 2, ..Limits::default() })
        .resource(Resource::new("n://entries/{id}{?view}", entry).complete(suggest))
        .resource(Resource::new("n://café", || async { "open" }))
        .resource(Resource::new("n://cover", || async { vec![0xFB_u8, 0xFF] }))
        .resource(Resource::new("n://me", whoami))
        .resource(Resource::new("n://vault", || async { "gold" }).scopes(["vault"]))
        .tool(Tool::new("locate", place).input_schema(schema))
        .prompt(Prompt::new("visit", place).complete(suggest))
}

/// Forwards connections to `target`. Aborting the task cuts them all.
fn proxy(socket: &std::net::TcpListener, target: SocketAddr) -> JoinHandle<()> {
    socket.set_nonblocking(true).unwrap();
    let socket = TcpListener::from_std(socket.try_clone().unwrap()).unwrap();
    tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut inbound, _)) = socket.accept().await {
            let mut outbound = TcpStream::connect(target).await.unwrap();
            connections.spawn(async move {
                tokio::io::copy_bidirectional(&mut inbound, &mut outbound).await
            });
        }
    })
}

async fn next_event(listener: &mut Listener) -> Event {
    tokio::time::timeout(DEADLINE, listener.next()).await.unwrap().unwrap()
}

#[tokio::test]
async fn every_request_works_on_every_revision_over_a_socket_and_in_process() {
    let server = notebook().build().await.unwrap();
    for client in [client_of(serve(&server).await), server.client()] {
        assert_eq!(client.revision().await.unwrap(), Revision::LATEST);
        for &revision in Revision::ALL {
            let client = client.clone().with_revision(revision);
            assert_eq!(client.revision().await.unwrap(), revision);

            let uris: Vec<_> = client
                .resources()
                .await
                .unwrap()
                .into_iter()
                .map(|resource| resource.uri)
                .collect();
            assert_eq!(uris, ["n://café", "n://cover", "n://me"]);
            assert_eq!(read_text(&client, "n://entries/7").await, "entry 7");
            assert_eq!(read_text(&client, "n://café").await, "open");
            assert_eq!(client.read("n://cover").await.unwrap()[0].as_bytes(), [0xFB, 0xFF]);

            let template = client.templates().await.unwrap().remove(0).uri_template;
            let values = client.complete_template(&template, "view", "s", &[("id", "7")]).await;
            assert_eq!(values.unwrap(), [r#"view s {"id": "7"}"#]);

            let called = client.call_tool("locate", json!({ "city": "Zürich" })).await.unwrap();
            assert_eq!(called.content[0].as_text(), Some("Zürich"));
            assert_eq!(client.tools().await.unwrap()[0].name, "locate");

            assert_eq!(client.prompts().await.unwrap()[0].name, "visit");
            let prompt = client.get_prompt("visit", &[("city", "Oslo")]).await.unwrap();
            assert_eq!(prompt.messages[0].content.as_text(), Some("Oslo"));
            let values = client.complete_prompt("visit", "city", "O", &[]).await;
            assert_eq!(values.unwrap(), ["city O {}"]);
            client.close().await.unwrap();
        }
    }
}

#[tokio::test]
async fn not_found_is_one_error_on_every_revision_and_a_bad_value_is_another() {
    let server = notebook().build().await.unwrap();
    for &revision in Revision::ALL {
        let client = server.client().with_revision(revision);
        let error = client.read("n://nothing").await.unwrap_err();
        assert!(matches!(error, ClientError::NotFound { uri } if uri == "n://nothing"));
        let error = client.read("n://entries/seven").await.unwrap_err();
        assert!(matches!(error, ClientError::Rpc { code: -32602, .. }), "{error:?}");
    }
}

#[tokio::test]
async fn a_token_or_an_in_process_caller_says_who_is_asking() {
    let tokens = StaticTokens::new().token("secret", Caller::new("ada"));
    let server = notebook().authenticator(tokens).build().await.unwrap();
    let address = serve(&server).await;
    for revision in SESSION_AND_SESSIONLESS {
        let stranger = client_of(address).with_revision(revision);
        assert!(matches!(stranger.read("n://me").await, Err(ClientError::Unauthorized { .. })));
        let ada = stranger.with_token("secret\n").unwrap();
        assert_eq!(read_text(&ada, "n://me").await, "ada");
        let error = ada.read("n://vault").await.unwrap_err();
        assert!(matches!(error, ClientError::Forbidden { scopes, .. } if scopes == ["vault"]));
    }
    assert_eq!(read_text(&server.client_as(Caller::new("bob")), "n://me").await, "bob");
}

#[tokio::test]
async fn an_in_process_client_works_whatever_hosts_are_allowed() {
    let server = notebook().allowed_hosts(["mcp.example.com"]).build().await.unwrap();
    assert_eq!(read_text(&server.client(), "n://me").await, "nobody");
}

#[tokio::test]
async fn a_listener_hears_changes_and_learns_what_was_refused() {
    let server = notebook().build().await.unwrap();
    for &revision in Revision::ALL {
        let interest =
            Interest::resources(["n://café", "n://vault", "n://nothing"]).resource_list();
        let mut listener = server.client().with_revision(revision).listen(interest).await.unwrap();
        assert_eq!(listener.refused(), ["n://vault", "n://nothing"]);

        server.notify_resource_updated("n://caf%C3%A9").await.unwrap();
        let event = next_event(&mut listener).await;
        assert!(matches!(event, Event::Changed(Change::Resource(uri)) if uri == "n://café"));
        server.notify_resource_list_changed().await.unwrap();
        assert!(matches!(next_event(&mut listener).await, Event::Changed(Change::ResourceList)));
        listener.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_change_while_the_connection_is_cut_is_reported() {
    for (revision, restarts) in SESSION_AND_SESSIONLESS
        .into_iter()
        .flat_map(|revision| [(revision, false), (revision, true)])
    {
        let mut server = notebook().build().await.unwrap();
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let first = proxy(&socket, serve(&server).await);
        let client = client_of(socket.local_addr().unwrap()).with_revision(revision);
        let mut listener =
            client.listen(Interest::resources(["n://me", "n://cover"])).await.unwrap();
        server.notify_resource_updated("n://cover").await.unwrap();
        assert!(matches!(next_event(&mut listener).await, Event::Changed(_)));

        first.abort();
        assert!(matches!(next_event(&mut listener).await, Event::Disconnected(_)));
        if restarts {
            server = notebook().build().await.unwrap();
        }
        server.notify_resource_updated("n://me").await.unwrap();
        let second = proxy(&socket, serve(&server).await);

        assert!(matches!(next_event(&mut listener).await, Event::Reconnected));
        let resumes = revision.has_sessions() && !restarts;
        match (next_event(&mut listener).await, resumes) {
            (Event::Changed(change), true) | (Event::MayHaveChanged(change), false) => {
                assert_eq!(change, Change::Resource("n://me".into()));
            }
            other => panic!("{revision}: {other:?}"),
        }
        second.abort();
    }
}
