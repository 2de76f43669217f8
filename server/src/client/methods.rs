//! The requests that a client can make.

use std::collections::{HashMap, HashSet};

use http::HeaderMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::HEADER_MISMATCH;
use super::{Client, ClientError, ResponseStream, Result};
use crate::protocol::MirroredArgument;
use crate::protocol::names::{header, method};
use crate::protocol::{
    Contents, PromptInfo, PromptResult, ResourceInfo, TemplateInfo, ToolInfo, ToolResult,
};

/// A listing fails after this many pages, in case the server never stops giving new cursors.
const MAX_PAGES: usize = 100_000;

/// The arguments that must be repeated in headers, for each tool in the latest listing.
pub(super) type MirroredArguments = HashMap<String, Vec<MirroredArgument>>;

impl Client {
    /// Every resource that the server lists.
    pub async fn resources(&self) -> Result<Vec<ResourceInfo>> {
        self.list(method::RESOURCES_LIST, "resources").await
    }

    /// Every resource template.
    pub async fn templates(&self) -> Result<Vec<TemplateInfo>> {
        self.list(method::RESOURCES_TEMPLATES_LIST, "resourceTemplates").await
    }

    /// Every prompt.
    pub async fn prompts(&self) -> Result<Vec<PromptInfo>> {
        self.list(method::PROMPTS_LIST, "prompts").await
    }

    /// Every tool, except one whose `x-mcp-header` marks are invalid on a revision that has them.
    pub async fn tools(&self) -> Result<Vec<ToolInfo>> {
        let listed: Vec<ToolInfo> = self.list(method::TOOLS_LIST, "tools").await?;
        if self.revision().await?.has_sessions() {
            return Ok(listed);
        }
        let mut usable = Vec::new();
        let mut mirrored = MirroredArguments::new();
        for tool in listed {
            match MirroredArgument::find(&tool.input_schema) {
                Ok(arguments) => {
                    mirrored.insert(tool.name.clone(), arguments);
                    usable.push(tool);
                }
                Err(reason) => tracing::warn!(tool.name, %reason, "a tool is left out"),
            }
        }
        *self.shared.mirrored_arguments.lock() = mirrored;
        Ok(usable)
    }

    /// The contents of the resource at `uri`.
    pub async fn read(&self, uri: &str) -> Result<Vec<Contents>> {
        #[derive(Deserialize)]
        struct ReadResult {
            contents: Vec<Contents>,
        }

        match self.call(method::RESOURCES_READ, json!({ "uri": uri }), HeaderMap::new()).await {
            Ok(ReadResult { contents }) => Ok(contents),
            Err(error) => Err(error.for_read(uri)),
        }
    }

    /// Calls a tool. The tool's own failure is a result with `is_error` set.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<ToolResult> {
        let arguments = if arguments.is_null() { json!({}) } else { arguments };
        let params = json!({ "name": name, "arguments": arguments });
        let was_listed = self.shared.mirrored_arguments.lock().contains_key(name);
        let attempt = async || {
            let headers = self.argument_headers(method::TOOLS_CALL, &params).await?;
            self.call(method::TOOLS_CALL, params.clone(), headers).await
        };
        match attempt().await {
            // The tool's schema has changed since it was listed, and the call was not made.
            Err(ClientError::Rpc { code: HEADER_MISMATCH, .. }) if was_listed => {
                self.tools().await?;
                attempt().await
            }
            outcome => outcome,
        }
    }

    /// Fills in a prompt.
    pub async fn get_prompt(&self, name: &str, arguments: &[(&str, &str)]) -> Result<PromptResult> {
        let params = json!({ "name": name, "arguments": json_object(arguments) });
        self.call(method::PROMPTS_GET, params, HeaderMap::new()).await
    }

    /// Sends a request for any method, such as an extension's, and returns its whole result.
    ///
    /// `params` is an object, or null for none. Entries in its `_meta` win over the client's own.
    /// Questions are answered as for any other request.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let client = mcpcast::Server::builder("empty", "1.0").build().await?.client();
    /// let result = client.request("server/discover", serde_json::json!({})).await?;
    /// assert_eq!(result["supportedVersions"][0], "2026-07-28");
    /// # Ok(()) }
    /// ```
    pub async fn request(&self, method: &str, params: Value) -> Result<Value> {
        let headers = self.argument_headers(method, &params).await?;
        self.start(method, params, headers, None).await?.result().await
    }

    /// Like [`request`](Self::request), but also gives the notifications that precede the result.
    ///
    /// It returns once the response has begun. From then on the client's timeout does not apply,
    /// and its [silence limit](Self::with_silence_limit) does. See [`ResponseStream`] for an
    /// example.
    pub async fn request_stream(&self, method: &str, params: Value) -> Result<ResponseStream> {
        let headers = self.argument_headers(method, &params).await?;
        let silence_limit = Some(self.settings.transport.silence_limit);
        Ok(ResponseStream::new(self.start(method, params, headers, silence_limit).await?))
    }

    /// Completions of `typed` for a template's `variable`, given the `earlier` variables.
    pub async fn complete_template(
        &self,
        template: &str,
        variable: &str,
        typed: &str,
        earlier: &[(&str, &str)],
    ) -> Result<Vec<String>> {
        let reference = json!({ "type": "ref/resource", "uri": template });
        self.complete(reference, variable, typed, earlier).await
    }

    /// Completions of `typed` for a prompt's `argument`, given the `earlier` arguments.
    pub async fn complete_prompt(
        &self,
        prompt: &str,
        argument: &str,
        typed: &str,
        earlier: &[(&str, &str)],
    ) -> Result<Vec<String>> {
        let reference = json!({ "type": "ref/prompt", "name": prompt });
        self.complete(reference, argument, typed, earlier).await
    }

    async fn complete(
        &self,
        reference: Value,
        name: &str,
        typed: &str,
        earlier: &[(&str, &str)],
    ) -> Result<Vec<String>> {
        let mut params = json!({ "ref": reference, "argument": { "name": name, "value": typed } });
        if !earlier.is_empty() {
            params["context"] = json!({ "arguments": json_object(earlier) });
        }
        let result: Value =
            self.call(method::COMPLETION_COMPLETE, params, HeaderMap::new()).await?;
        Vec::deserialize(&result["completion"]["values"]).map_err(ClientError::malformed)
    }

    /// Fetches every page of a list, whose entries are under `key` in each result.
    async fn list<T: DeserializeOwned>(&self, method: &str, key: &str) -> Result<Vec<T>> {
        let mut entries = Vec::new();
        let mut seen_cursors = HashSet::new();
        let mut params = json!({});
        loop {
            let page: Value = self.call(method, params, HeaderMap::new()).await?;
            entries.append(&mut Vec::deserialize(&page[key]).map_err(ClientError::malformed)?);
            let Some(cursor) = page["nextCursor"].as_str() else { return Ok(entries) };
            if !seen_cursors.insert(cursor.to_owned()) || seen_cursors.len() == MAX_PAGES {
                return Err(ClientError::Protocol(format!("the pages of {method} never end")));
            }
            params = json!({ "cursor": cursor });
        }
    }

    /// Returns the `Mcp-Param-*` headers that a request needs. Only a tool call without a session
    /// has any, and the tools are listed first if this one is not known yet.
    async fn argument_headers(&self, method: &str, params: &Value) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let (method::TOOLS_CALL, Some(tool)) = (method, params["name"].as_str()) else {
            return Ok(headers);
        };
        let is_known = self.shared.mirrored_arguments.lock().contains_key(tool);
        if !is_known && !self.revision().await?.has_sessions() {
            self.tools().await?;
        }
        for argument in self.shared.mirrored_arguments.lock().get(tool).into_iter().flatten() {
            let value = match argument.value(&params["arguments"]) {
                Some(Value::String(text)) => header::encode(text),
                Some(other) => header::encode(&other.to_string()),
                None => continue,
            };
            headers.insert(argument.header.clone(), value);
        }
        Ok(headers)
    }
}

fn json_object(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().copied().collect()
}
