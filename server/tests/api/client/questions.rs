//! The client's answers to a server's questions.

use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use http::StatusCode;
use mcpcast::client::{ClientError, Refusal};
use mcpcast::{
    Capability, Client, Context, Elicited, PromptMessage, Result, Revision, Root, Sampled,
    Sampling, Server, State, prompt, resource, tool,
};
use serde_json::{Value, json};
use tokio::sync::{Barrier, Notify, mpsc};

use super::SESSION_AND_SESSIONLESS;
use super::mock::{MockServer, sse_response};
use crate::support::{DEADLINE, call_text, client_of, read_text, serve};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
}

#[tool]
async fn ask_name(cx: Context) -> Result<String> {
    Ok(match cx.elicit::<Person>("who", "Who are you?").await? {
        Elicited::Accepted(person) => person.name,
        Elicited::Declined => "declined".to_owned(),
        Elicited::Cancelled => "cancelled".to_owned(),
    })
}

/// Asks two questions in turn, so that the first answer must survive a round.
async fn describe_root(cx: &Context) -> Result<String> {
    let root = cx.roots("where").await?.remove(0);
    let question = format!("{} at {}", root.name.unwrap_or_default(), root.uri);
    Ok(cx.sample("what", Sampling::new(question, 10)).await?.text())
}

#[tool(name = "describe")]
async fn describe_as_tool(cx: Context) -> Result<String> {
    describe_root(&cx).await
}

#[prompt(name = "describe")]
async fn describe_as_prompt(cx: Context) -> Result<String> {
    describe_root(&cx).await
}

#[resource("x://description")]
async fn describe_as_resource(cx: Context) -> Result<String> {
    describe_root(&cx).await
}

#[tool]
async fn ask_twice_at_once(cx: Context) -> Result<String> {
    let (first, second) = tokio::try_join!(
        cx.sample("first", Sampling::new("a", 10)),
        cx.sample("second", Sampling::new("b", 10)),
    )?;
    Ok(first.text() + &second.text())
}

#[tool]
fn capabilities(cx: Context) -> String {
    let mut supported = vec![Capability::Elicitation, Capability::Sampling, Capability::Roots];
    supported.retain(|&capability| cx.supports(capability));
    format!("{supported:?}")
}

async fn server() -> Server {
    Server::builder("curious", "1.0")
        .tool(ask_name)
        .tool(describe_as_tool)
        .tool(ask_twice_at_once)
        .tool(capabilities)
        .prompt(describe_as_prompt)
        .resource(describe_as_resource)
        .build()
        .await
        .unwrap()
}

fn in_upper_case(request: &Sampling) -> Sampled {
    Sampled::new("test", request.messages[0].content.as_text().unwrap().to_uppercase())
}

#[tokio::test]
async fn reads_tools_and_prompts_get_answers_on_every_revision_over_a_socket_and_in_process() {
    const EXPECTED: &str = "SOURCES AT FILE:///SRC";
    let server = server().await;
    for client in [client_of(serve(&server).await), server.client()] {
        let client = client
            .with_roots(|| async { Ok(vec![Root::new("file:///src").name("Sources")]) })
            .with_sampling(|request| async move { Ok(in_upper_case(&request)) });
        for &revision in Revision::ALL {
            let client = client.clone().with_revision(revision);
            assert_eq!(call_text(&client, "describe", json!({})).await, EXPECTED);
            assert_eq!(read_text(&client, "x://description").await, EXPECTED);
            let prompt = client.get_prompt("describe", &[]).await.unwrap();
            assert_eq!(prompt.messages[0].content.as_text(), Some(EXPECTED));
        }
    }
}

#[tokio::test]
async fn a_form_can_be_accepted_declined_or_cancelled() {
    let server = server().await;
    for revision in [Revision::V2025_06_18, Revision::V2025_11_25, Revision::V2026_07_28] {
        for (answer, expected) in [
            (Elicited::Accepted(json!({ "name": "Ada" })), "Ada"),
            (Elicited::Declined, "declined"),
            (Elicited::Cancelled, "cancelled"),
        ] {
            let client = server.client().with_revision(revision).with_elicitation(move |form| {
                assert_eq!(form.message, "Who are you?");
                assert_eq!(form.schema["required"], json!(["name"]));
                std::future::ready(Ok(answer.clone()))
            });
            assert_eq!(call_text(&client, "ask_name", json!({})).await, expected);
        }
    }
}

#[tokio::test]
async fn only_the_capabilities_that_have_handlers_are_declared() {
    let server = server().await;
    let declared = async |client: &Client| call_text(client, "capabilities", json!({})).await;
    for revision in SESSION_AND_SESSIONLESS {
        let client = server.client().with_revision(revision);
        assert_eq!(declared(&client).await, "[]");
        let client = client.with_roots(|| async { Ok(Vec::new()) });
        assert_eq!(declared(&client).await, "[Roots]");
        let client = client.with_elicitation(|_| async { Ok(Elicited::Declined) });
        assert_eq!(declared(&client).await, "[Elicitation, Roots]");
    }
}

#[tokio::test]
async fn a_refusal_reaches_the_tool_in_a_session_and_fails_the_request_without_one() {
    let client = server().await.client().with_roots(|| async { Err(Refusal::new("private")) });

    let in_session = client.clone().with_revision(Revision::V2025_11_25);
    let result = in_session.call_tool("describe", json!({})).await.unwrap();
    assert!(result.is_error);
    assert_eq!(result.content[0].as_text(), Some("The client refused roots/list: private"));

    let error = client.call_tool("describe", json!({})).await.unwrap_err();
    assert!(matches!(error, ClientError::QuestionRefused { reason, .. } if reason == "private"));
}

#[tokio::test]
async fn questions_that_are_asked_together_are_answered_concurrently() {
    let server = server().await;
    for revision in SESSION_AND_SESSIONLESS {
        let both_asked = Arc::new(Barrier::new(2));
        let client = server.client().with_revision(revision).with_sampling(move |request| {
            let both_asked = both_asked.clone();
            async move {
                both_asked.wait().await;
                Ok(in_upper_case(&request))
            }
        });
        let call = call_text(&client, "ask_twice_at_once", json!({}));
        assert_eq!(tokio::time::timeout(DEADLINE, call).await.unwrap(), "AB");
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_spent_answering_does_not_count_towards_the_timeout() {
    let server = server().await;
    for revision in SESSION_AND_SESSIONLESS {
        let client = server.client().with_revision(revision).with_timeout(Duration::from_secs(1));
        let client = client.with_elicitation(|_| async {
            // The clock is paused, so this takes no real time.
            tokio::time::sleep(Duration::from_secs(10)).await;
            Ok(Elicited::Declined)
        });
        assert_eq!(call_text(&client, "ask_name", json!({})).await, "declined");
    }
}

#[tokio::test]
async fn a_handler_is_dropped_when_the_server_withdraws_its_question() {
    #[derive(Default)]
    struct Steps {
        asked: Notify,
        handler_dropped: Notify,
    }

    #[tool]
    async fn withdraw(cx: Context, State(steps): State<Arc<Steps>>) -> &'static str {
        tokio::select! {
            _ = cx.roots("where") => return "answered",
            () = steps.asked.notified() => {}
        }
        steps.handler_dropped.notified().await;
        "withdrawn"
    }

    let steps = Arc::new(Steps::default());
    let server = Server::builder("fickle", "1.0").tool(withdraw).state(steps.clone());
    let client = server.build().await.unwrap().client().with_revision(Revision::V2025_11_25);
    let client = client.with_roots(move || {
        let steps = steps.clone();
        async move {
            let (_held_until_dropped, mut receiver) = mpsc::channel::<()>(1);
            steps.asked.notify_one();
            tokio::spawn(async move {
                receiver.recv().await;
                steps.handler_dropped.notify_one();
            });
            std::future::pending().await
        }
    });
    let call = call_text(&client, "withdraw", json!({}));
    assert_eq!(tokio::time::timeout(DEADLINE, call).await.unwrap(), "withdrawn");
}

#[tokio::test]
async fn a_server_that_never_stops_asking_is_given_up_on() {
    let server = MockServer::start(|request| {
        let state = request.index.to_string();
        request.result(json!({ "resultType": "input_required", "requestState": state }))
    })
    .await;
    let error = server.sessionless_client().read("x://a").await.unwrap_err();
    assert!(matches!(error, ClientError::TooManyRounds(64)), "{error:?}");
    let reads = server.requests("resources/read");
    assert_eq!(reads.len(), 64);
    assert_eq!(reads[63].body["params"]["requestState"], "62");
}

#[tokio::test]
async fn each_round_carries_only_its_own_answers_and_state() {
    let server = MockServer::start(|request| {
        let questions = json!({ "where": { "method": "roots/list" } });
        request.result(match request.index {
            0 => json!({ "resultType": "input_required", "requestState": "s" }),
            1 => json!({ "resultType": "input_required", "inputRequests": questions }),
            _ => json!({ "contents": [] }),
        })
    })
    .await;
    let client = server.sessionless_client().with_roots(|| async { Ok(Vec::new()) });
    client.read("x://a").await.unwrap();
    let last = &server.requests("resources/read")[2].body["params"];
    assert_eq!(last["inputResponses"], json!({ "where": { "roots": [] } }));
    assert_eq!(last["requestState"], Value::Null);
}

#[tokio::test]
async fn a_sampling_message_with_several_parts_becomes_a_message_for_each() {
    let server = MockServer::start(|request| {
        let text = |text| json!({ "type": "text", "text": text });
        let messages = json!([
            { "role": "user", "content": [text("a"), text("b")] },
            { "role": "assistant", "content": text("c") },
        ]);
        let params = json!({ "messages": messages, "maxTokens": 9 });
        let questions = json!({ "ask": { "method": "sampling/createMessage", "params": params } });
        request.result(match request.index {
            0 => json!({ "resultType": "input_required", "inputRequests": questions }),
            _ => json!({ "contents": [] }),
        })
    })
    .await;
    let client = server.sessionless_client().with_sampling(|sampling| async move {
        let expected =
            [PromptMessage::user("a"), PromptMessage::user("b"), PromptMessage::assistant("c")];
        assert_eq!(sampling.messages, expected);
        Ok(Sampled::new("model", "d"))
    });
    client.read("x://a").await.unwrap();
    assert_eq!(server.requests("resources/read").len(), 2);
}

#[tokio::test]
async fn a_question_with_no_handler_is_a_protocol_error_without_a_session() {
    let server = MockServer::start(|request| {
        let questions = json!({ "where": { "method": "roots/list" } });
        request.result(json!({ "resultType": "input_required", "inputRequests": questions }))
    })
    .await;
    let error = server.sessionless_client().read("x://a").await.unwrap_err();
    assert!(matches!(error, ClientError::Protocol(reason) if reason.contains("roots/list")));
}

#[tokio::test]
async fn a_tool_call_is_not_repeated_when_its_session_is_lost_during_a_question() {
    let server = MockServer::start(|request| match &*request.method {
        "tools/call" => {
            let ping = json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" });
            sse_response(format!("data: {ping}\n\n"))
        }
        "POST" => StatusCode::NOT_FOUND.into_response(),
        _ => request.respond_as_older_server(),
    })
    .await;
    let outcome = server.client.call_tool("pay", json!({})).await;
    assert!(matches!(outcome, Err(ClientError::SessionLost)));
    assert_eq!(server.requests("tools/call").len(), 1);
}
