//! Calls tools through any of the official clients.
//!
//! A script writes `speaks REVISION` once it has connected. It then reads the params of a
//! `tools/call` from each line of its input, and writes the result as a line of JSON.

use mcpcast::{Revision, ToolResult};
use mcpcast_testkit::within;
use rmcp::RoleClient;
use rmcp::service::RunningService;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::clients::Sdk;
use crate::programs::{follow_log, start_client};
use crate::rust_client;

pub enum ToolCaller {
    Script(Box<Script>),
    Rust(RunningService<RoleClient, ()>),
}

impl ToolCaller {
    /// Connects over Streamable HTTP, and checks that the client speaks `revision`.
    pub async fn connect(sdk: Sdk, revision: Revision, url: String) -> Self {
        let (interpreter, path) = match sdk {
            Sdk::TypeScript => ("node", "clients/typescript_tools.js"),
            Sdk::Python => ("python3", "clients/python_tools.py"),
            Sdk::Rust => {
                let client = within("a connection", rust_client::connect((), revision, url)).await;
                assert_eq!(
                    client.peer_info().unwrap().protocol_version.as_str(),
                    revision.as_str()
                );
                return Self::Rust(client);
            }
        };
        let mut script = Script::new(start_client(interpreter, path, revision, &["http", &url]));
        assert_eq!(within("a connection", script.next_line()).await, format!("speaks {revision}"));
        Self::Script(Box::new(script))
    }

    /// Calls a tool that must succeed, and returns its text.
    pub async fn call(&mut self, name: &str, arguments: Value) -> String {
        let params = json!({ "name": name, "arguments": arguments });
        let result = within(name, self.send(params)).await;
        let result: ToolResult = serde_json::from_value(result).unwrap();
        assert!(!result.is_error, "{result:?}");
        let texts: Vec<_> = result.content.iter().map(|part| part.as_text().unwrap()).collect();
        texts.join("\n")
    }

    async fn send(&mut self, params: Value) -> Value {
        match self {
            Self::Script(script) => {
                let input = script.process.stdin.as_mut().unwrap();
                input.write_all(format!("{params}\n").as_bytes()).await.unwrap();
                serde_json::from_str(&script.next_line().await).unwrap()
            }
            Self::Rust(client) => {
                json!(client.call_tool(serde_json::from_value(params).unwrap()).await.unwrap())
            }
        }
    }
}

pub struct Script {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Script {
    fn new(mut process: Child) -> Self {
        follow_log(&mut process);
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, output }
    }

    async fn next_line(&mut self) -> String {
        self.output.next_line().await.unwrap().expect("the client ended early")
    }
}
