//! A client that speaks plain JSON and records all that it receives.

use std::collections::{BTreeSet, HashMap};

use mcpcast::{Caller, Revision, Server};
use mcpcast_testkit::within;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};

#[derive(Default)]
pub struct Recording {
    pub received: Vec<Received>,
    /// The methods that were used, such as `client ping` for a request of the client's that
    /// succeeded, or `server roots/list` for a message from the server.
    pub methods: BTreeSet<String>,
}

/// A message from the server.
pub struct Received {
    pub message: Value,
    /// The method of the request that it answers, or empty if it answers none.
    pub request: String,
}

pub struct Recorder {
    pub recording: Recording,
    /// The `_meta` of each request.
    pub meta: Value,
    requests: HashMap<u64, String>,
    to_server: DuplexStream,
    from_server: Lines<BufReader<DuplexStream>>,
}

impl Recorder {
    pub async fn connect(server: Server, revision: Revision) -> Self {
        let (to_server, input) = duplex(1 << 16);
        let (output, from_server) = duplex(1 << 16);
        tokio::spawn(async move { server.serve_lines(input, output, Caller::anonymous()).await });
        let mut client = Self {
            recording: Recording::default(),
            meta: json!({ "progressToken": "token" }),
            requests: HashMap::new(),
            to_server,
            from_server: BufReader::new(from_server).lines(),
        };
        let capabilities = json!({ "elicitation": {}, "sampling": {}, "roots": {} });
        if revision.has_sessions() {
            let info = json!({ "name": "recorder", "version": "1" });
            let params = json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": info });
            assert_eq!(
                client.result("initialize", params).await["protocolVersion"],
                json!(revision)
            );
            client.send(json!({ "method": "notifications/initialized" })).await;
        } else {
            client.meta["io.modelcontextprotocol/protocolVersion"] = json!(revision);
            client.meta["io.modelcontextprotocol/clientCapabilities"] = capabilities;
            client.meta["io.modelcontextprotocol/logLevel"] = json!("debug");
            client.result("server/discover", json!({})).await;
        }
        client
    }

    /// Makes a request that must succeed, and answers the questions that it raises.
    pub async fn result(&mut self, method: &str, mut params: Value) -> Value {
        loop {
            let mut response = self.response(method, params.clone()).await;
            assert!(response.get("result").is_some(), "{method} {params}: {response}");
            let result = response["result"].take();
            let Some(questions) = result["inputRequests"].as_object() else { return result };
            let answers =
                questions.iter().map(|(name, question)| (name.clone(), self.answer(question)));
            params["inputResponses"] = answers.collect::<Map<_, _>>().into();
            params["requestState"] = result["requestState"].clone();
        }
    }

    /// Makes a request that must fail, and returns the error code.
    pub async fn error(&mut self, method: &str, params: Value) -> i64 {
        let response = self.response(method, params).await;
        response["error"]["code"].as_i64().unwrap_or_else(|| panic!("{method}: {response}"))
    }

    pub async fn response(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params).await;
        self.response_to(id).await
    }

    pub async fn start(&mut self, method: &str, mut params: Value) -> u64 {
        let id = self.requests.len() as u64;
        self.requests.insert(id, method.to_owned());
        params["_meta"] = self.meta.clone();
        self.send(json!({ "id": id, "method": method, "params": params })).await;
        id
    }

    pub async fn response_to(&mut self, id: u64) -> Value {
        loop {
            let message = self.receive().await;
            if message["id"] == id && message.get("method").is_none() {
                return message;
            }
        }
    }

    pub async fn wait_for(&mut self, notification: &str) {
        while !self.recording.methods.contains(&format!("server {notification}")) {
            self.receive().await;
        }
    }

    /// Cancels a request in place of answering its first question.
    pub async fn cancel_when_asked(&mut self, id: u64) {
        while !is_question(&self.record().await) {}
        let params = json!({ "requestId": id });
        self.send(json!({ "method": "notifications/cancelled", "params": params })).await;
    }

    async fn receive(&mut self) -> Value {
        let message = self.record().await;
        if is_question(&message) {
            let result = self.answer(&message);
            self.send(json!({ "id": message["id"], "result": result })).await;
        }
        message
    }

    async fn record(&mut self) -> Value {
        let line = within("a message", self.from_server.next_line()).await.unwrap().unwrap();
        let message: Value = serde_json::from_str(&line).unwrap();
        let request = message["id"].as_u64().map(|id| self.requests[&id].clone());
        let request = request.unwrap_or_default();
        if let Some(method) = message["method"].as_str() {
            self.recording.methods.insert(format!("server {method}"));
        } else if message.get("result").is_some() {
            self.recording.methods.insert(format!("client {request}"));
        }
        self.recording.received.push(Received { message: message.clone(), request });
        message
    }

    fn answer(&mut self, question: &Value) -> Value {
        let method = question["method"].as_str().unwrap();
        self.recording.methods.insert(format!("server {method}"));
        match method {
            "roots/list" => json!({ "roots": [{ "uri": "file:///project" }] }),
            "elicitation/create" => json!({ "action": "decline" }),
            _ => {
                json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "" } })
            }
        }
    }

    async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.to_server.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }
}

fn is_question(message: &Value) -> bool {
    message.get("method").is_some() && message.get("id").is_some()
}
