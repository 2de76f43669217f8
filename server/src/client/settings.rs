//! How a client is configured.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::questions::{QuestionHandlers, Refusal};
use super::transport::Transport;
use super::{Client, Result};
use crate::protocol::Revision;
use crate::protocol::{Elicited, Form, Meta, Root, Sampled, Sampling};

#[derive(Clone)]
pub(super) struct Settings {
    pub transport: Transport,
    /// The only revision to speak. Without one, the newest that the server has is negotiated.
    pub revision: Option<Revision>,
    pub handlers: QuestionHandlers,
    /// The settings of each declared extension, by its id.
    extensions: Meta,
    /// The application's entries for the `_meta` of every request.
    pub meta: Meta,
}

impl Settings {
    pub fn new(transport: Transport) -> Self {
        Self {
            transport,
            revision: None,
            handlers: QuestionHandlers::default(),
            extensions: Meta::new(),
            meta: Meta::new(),
        }
    }

    /// Returns the capabilities that the client declares on `revision`.
    pub fn capabilities(&self, revision: Revision) -> Value {
        let mut capabilities = self.handlers.capabilities(revision);
        if !self.extensions.is_empty() {
            capabilities.insert("extensions".to_owned(), self.extensions.clone().into());
        }
        capabilities.into()
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The application's values are left out, since they may hold a secret.
        f.debug_struct("Settings")
            .field("transport", &self.transport)
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}

impl Client {
    /// Speaks `revision` and no other, rather than the newest that the server has.
    pub fn with_revision(mut self, revision: Revision) -> Self {
        self.settings.revision = Some(revision);
        Self::from_settings(self.settings)
    }

    /// Sends a bearer token with every request.
    pub fn with_token(mut self, token: impl AsRef<str>) -> Result<Self> {
        self.settings.transport.set_token(token.as_ref())?;
        Ok(Self::from_settings(self.settings))
    }

    /// Sends a header with every request, such as an API key. It replaces an earlier one of the
    /// same name, but none that the protocol sets.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        self.settings.transport.set_header(name, value)?;
        Ok(Self::from_settings(self.settings))
    }

    /// Sets how long a request may take. The default is 60 s.
    ///
    /// The time does not run while the client answers a question, and starts again afterwards.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.settings.transport.timeout = timeout;
        Self::from_settings(self.settings)
    }

    /// Sets how long a stream may carry nothing, not even a keep-alive comment. After that a
    /// [`Listener`](super::Listener) opens another, and a [`ResponseStream`](super::ResponseStream)
    /// fails. The default is 45 s.
    ///
    /// A server need not send keep-alives. Until it has sent one, a listener pings it instead, and
    /// keeps the stream if it answers.
    pub fn with_silence_limit(mut self, limit: Duration) -> Self {
        self.settings.transport.silence_limit = limit;
        self
    }

    /// Answers the server's forms, on the revisions that have them: 2025-06-18 and later.
    ///
    /// An accepted form holds a JSON object that fits [`Form::schema`]. See
    /// [the example](Self#answering-questions).
    pub fn with_elicitation<F, Fut>(mut self, handler: F) -> Self
    where
        F: Fn(Form) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Elicited<Value>, Refusal>> + Send + 'static,
    {
        self.settings.handlers.set_elicitation(handler);
        Self::from_settings(self.settings)
    }

    /// Answers the server's requests for a model's reply.
    ///
    /// ```
    /// use mcpcast::client::Refusal;
    /// use mcpcast::{Client, Sampled};
    ///
    /// let client = Client::new("http://127.0.0.1:8080")?.with_sampling(|request| async move {
    ///     if request.max_tokens > 1000 {
    ///         return Err(Refusal::new("that is too many tokens"));
    ///     }
    ///     Ok(Sampled::new("test-model", "Paris"))
    /// });
    /// # Ok::<(), mcpcast::client::ClientError>(())
    /// ```
    pub fn with_sampling<F, Fut>(mut self, handler: F) -> Self
    where
        F: Fn(Sampling) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Sampled, Refusal>> + Send + 'static,
    {
        self.settings.handlers.set_sampling(handler);
        Self::from_settings(self.settings)
    }

    /// Answers the server's requests for the folders that the client works in.
    ///
    /// ```
    /// use mcpcast::{Client, Root};
    ///
    /// let client = Client::new("http://127.0.0.1:8080")?
    ///     .with_roots(|| async { Ok(vec![Root::new("file:///src").name("Sources")]) });
    /// # Ok::<(), mcpcast::client::ClientError>(())
    /// ```
    pub fn with_roots<F, Fut>(mut self, handler: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Vec<Root>, Refusal>> + Send + 'static,
    {
        self.settings.handlers.set_roots(handler);
        Self::from_settings(self.settings)
    }

    /// Declares support for the extension `id`. Its `settings` are a JSON object, often empty.
    ///
    /// ```
    /// let client = mcpcast::Client::new("http://127.0.0.1:8080")?
    ///     .with_extension("com.example/audit", serde_json::json!({ "level": "full" }));
    /// # Ok::<(), mcpcast::client::ClientError>(())
    /// ```
    pub fn with_extension(mut self, id: impl Into<String>, settings: Value) -> Self {
        self.settings.extensions.insert(id.into(), settings);
        Self::from_settings(self.settings)
    }

    /// Adds an entry to the `_meta` of every request.
    ///
    /// ```
    /// let client =
    ///     mcpcast::Client::new("http://127.0.0.1:8080")?.with_meta("com.example/locale", "nb-NO");
    /// # Ok::<(), mcpcast::client::ClientError>(())
    /// ```
    pub fn with_meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.meta.insert(key.into(), value.into());
        Self::from_settings(self.settings)
    }
}
