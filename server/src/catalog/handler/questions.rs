//! The questions that the handlers of one request put to the client.
//!
//! In a session, a handler waits for the answer. Without one, the request ends with its questions,
//! and the client repeats it with the answers. Each such attempt is a round.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::RequestState;
use crate::protocol::{Failure, FailureKind, Meta};

#[derive(Debug, Default)]
pub(crate) struct Questions {
    /// False for the methods whose requests the protocol does not let a server answer with
    /// questions.
    are_allowed: AtomicBool,
    state: Mutex<State>,
    /// Signalled when a question is added to `unanswered`.
    asked: Notify,
}

#[derive(Debug, Default)]
struct State {
    /// The answers that came with this round, by the question's name.
    answers: Meta,
    /// The answers that the handler has used, and will need again in the next round.
    used_answers: Meta,
    /// The questions that this round has no answer to.
    unanswered: Meta,
    /// How many questions a session's client is thinking about now.
    waiting: usize,
    has_waited_lately: bool,
}

/// What a round that could not finish leaves for the next one.
pub(crate) struct UnfinishedRound {
    pub(crate) questions: Meta,
    pub(crate) used_answers: Meta,
}

impl Questions {
    pub(crate) fn allow(&self) {
        self.are_allowed.store(true, Ordering::Relaxed);
    }

    /// Gives the handlers the answers that came with the request.
    pub(crate) fn set_answers(&self, answers: Meta) {
        self.state.lock().answers = answers;
    }

    pub(crate) fn take_round(&self) -> UnfinishedRound {
        let mut state = self.state.lock();
        UnfinishedRound {
            questions: std::mem::take(&mut state.unanswered),
            used_answers: std::mem::take(&mut state.used_answers),
        }
    }

    /// Gives this round's answer to `name`. If there is none, the question is kept for the client.
    fn answer_or_keep(&self, name: &str, question: Value) -> Option<Value> {
        let mut state = self.state.lock();
        let Some(answer) = state.answers.get(name).cloned() else {
            state.unanswered.insert(name.to_owned(), question);
            self.asked.notify_waiters();
            return None;
        };
        state.used_answers.insert(name.to_owned(), answer.clone());
        Some(answer)
    }
}

/// Counts as a wait for the client until it is dropped.
struct Waiting<'a>(&'a Questions);

impl<'a> Waiting<'a> {
    fn begin(questions: &'a Questions) -> Self {
        questions.state.lock().waiting += 1;
        Self(questions)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.waiting -= 1;
        state.has_waited_lately = true;
    }
}

impl RequestState {
    /// Resolves once a handler of this request has a question that only another round can answer.
    /// A nested operation that asked nothing runs on, since other callers may share its result.
    pub(super) async fn needs_another_round(&self) {
        let questions = self.questions();
        loop {
            let asked = questions.asked.notified();
            if self.has_asked() && !questions.state.lock().unanswered.is_empty() {
                return;
            }
            asked.await;
        }
    }

    /// Whether this request spent any of the time since the last call waiting for the client.
    pub(super) fn take_waited_for_client(&self) -> bool {
        let mut state = self.questions().state.lock();
        self.has_asked() && (std::mem::take(&mut state.has_waited_lately) || state.waiting > 0)
    }

    /// Puts a question to the client, and gives the `result` that it answers with.
    pub(super) async fn ask(
        &self,
        name: &str,
        method: &str,
        params: Value,
    ) -> Result<Value, Failure> {
        let questions = self.questions();
        self.mark_personal();
        if !questions.are_allowed.load(Ordering::Relaxed) {
            let message = "Only a read, a tool call or a prompt can ask the client";
            return Err(FailureKind::Internal.because(message));
        }
        self.mark_asked();
        if self.peer.session.is_none() {
            let question = json!({ "method": method, "params": params });
            return match questions.answer_or_keep(name, question) {
                Some(answer) => Ok(answer),
                // The handler stops here. Whoever runs it sends all that it has asked so far.
                None => std::future::pending().await,
            };
        }
        let _waiting = Waiting::begin(questions);
        let mut response = self.services.ask_in_session(self, method, params).await?;
        if let Some(reason) = response["error"]["message"].as_str() {
            let message = format!("The client refused {method}: {reason}");
            return Err(FailureKind::Internal.because(message));
        }
        Ok(response["result"].take())
    }
}
