//! One client over a pair of byte streams, with one message on each line, in any revision.

use std::collections::HashMap;
use std::io;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use mcpcast_session::SessionId;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    BufWriter,
};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::McpService;
use super::framing::Framing;
use super::notifications::NotificationFrames;
use crate::auth::Caller;
use crate::catalog::Peer;
use crate::dispatch::{Exchange, Outgoing, RpcResponse};
use crate::protocol::{Call, Failure, FailureKind, Incoming, Message, RequestId, Revision, decode};
use crate::sessions::{Belonging, SessionGuard, SessionStream, sessionless_peer};

const BUFFER: usize = 64 * 1024;

/// How many lines may wait for a slow reader before the server stops reading requests.
const OUTPUT_QUEUE: usize = 64;

/// Serves `caller` until `input` ends.
pub(crate) async fn serve_lines(
    service: McpService,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
    caller: Caller,
) -> io::Result<()> {
    let (lines, lines_to_write) = mpsc::channel(OUTPUT_QUEUE);
    let connection = StdioConnection {
        service,
        caller,
        output: Output { lines, input_ended: CancellationToken::new() },
        session: None,
        session_stream_ended: CancellationToken::new(),
        tasks: JoinSet::new(),
        cancellable: HashMap::new(),
    };
    tokio::try_join!(connection.run(input), write_lines(lines_to_write, output))?;
    Ok(())
}

async fn write_lines(
    mut lines: mpsc::Receiver<Bytes>,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER, output);
    while let Some(line) = lines.recv().await {
        output.write_all(&line).await?;
        if lines.is_empty() {
            output.flush().await?;
        }
    }
    Ok(())
}

/// Reads up to and including the next line feed, but no more than one byte past `limit`.
async fn read_line(input: &mut (impl AsyncBufRead + Unpin), limit: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take((limit as u64).saturating_add(1)).read_until(b'\n', &mut line).await?;
    Ok(line)
}

#[derive(Clone)]
struct Output {
    lines: mpsc::Sender<Bytes>,
    input_ended: CancellationToken,
}

impl Output {
    async fn send(&self, outgoing: Outgoing) {
        self.send_frames(Framing::Lines.frames(outgoing)).await;
    }

    /// Writes all of `frames`. Once the input has ended, it writes only those that are ready.
    async fn send_frames(&self, mut frames: impl Stream<Item = Bytes> + Unpin) {
        while let Some(frame) = tokio::select! {
            biased;
            frame = frames.next() => frame,
            () = self.input_ended.cancelled() => None,
        } {
            if self.lines.send(frame).await.is_err() {
                return;
            }
        }
    }
}

struct StdioConnection {
    service: McpService,
    caller: Caller,
    output: Output,
    session: Option<SessionGuard>,
    session_stream_ended: CancellationToken,
    /// Each task gives the id under which it was in `cancellable`.
    tasks: JoinSet<Option<RequestId>>,
    /// The sessionless requests. Those of a session are cancelled through the hub, as on HTTP.
    cancellable: HashMap<RequestId, AbortHandle>,
}

impl StdioConnection {
    async fn run(mut self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        // A session that has lost its stream would go stale, and only a new connection mends that.
        let stream_ended = self.session_stream_ended.clone();
        let result = stream_ended.run_until_cancelled(self.read_all(input)).await;
        self.output.input_ended.cancel();
        // `join_all` would panic at a request that was cancelled.
        let finished = async { while self.tasks.join_next().await.is_some() {} };
        tokio::time::timeout(self.service.limits.drain, finished).await.ok();
        result
            .unwrap_or_else(|| Err(io::Error::other("the session's notification stream has ended")))
    }

    async fn read_all(&mut self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let limit = self.service.limits.body_bytes;
        let is_cut_short = |line: &[u8]| line.len() > limit && !line.ends_with(b"\n");
        let mut input = BufReader::with_capacity(BUFFER, input);
        loop {
            let line = read_line(&mut input, limit).await?;
            if line.is_empty() {
                return Ok(());
            }
            if is_cut_short(&line) {
                let kind = FailureKind::TooLarge;
                self.refuse(
                    None,
                    &Failure::over_limit(kind, "The line is too long", "body_bytes", limit),
                )
                .await;
                while is_cut_short(&read_line(&mut input, limit).await?) {}
            } else if !line.trim_ascii().is_empty() {
                self.receive(decode(&line.into(), self.service.limits.batch_size)).await;
            }
            self.forget_finished_tasks();
            // Waiting for room in the output keeps a client that does not read from sending more.
            self.output.lines.reserve().await.ok();
        }
    }

    fn forget_finished_tasks(&mut self) {
        while let Some(finished) = self.tasks.try_join_next_with_id() {
            // A newer request may have the same id by now.
            if let Ok((task, Some(id))) = finished
                && self.cancellable.get(&id).is_some_and(|current| current.id() == task)
            {
                self.cancellable.remove(&id);
            }
        }
    }

    async fn receive(&mut self, incoming: Incoming) {
        if let Incoming::One(Message::Cancel(id)) = &incoming
            && let Some(task) = self.cancellable.remove(id)
        {
            return task.abort();
        }
        let id = incoming.id().cloned();
        if let Err(failure) = self.serve(incoming, id.clone()).await {
            self.refuse(id.as_ref(), &failure).await;
        }
    }

    async fn serve(&mut self, incoming: Incoming, id: Option<RequestId>) -> Result<(), Failure> {
        let belonging = Belonging::of(&incoming, || Ok(self.assumed_revision(&incoming)))?;
        let caller = self.caller.clone();
        let mut peer = match (belonging, &self.session) {
            (Belonging::Sessionless, _) => sessionless_peer(&incoming, caller)?,
            (_, Some(session)) => self.service.sessions.peer(session.id(), caller).await?,
            (_, None) => Peer::new(Revision::LATEST_WITH_SESSIONS, caller),
        };
        peer.accepts_streams = true;
        peer.duplex = true;
        let is_in_session = peer.session.is_some();
        let permit = self.service.admission.admit_request(self.caller.principal())?;
        let mut exchange = Exchange::new(self.service.dispatcher.clone(), peer, incoming, permit);
        if belonging == Belonging::BeginsSession && !is_in_session {
            // The lines after this one need the session, so they wait for it.
            return self
                .answer_initialize(exchange.next().await.unwrap_or(Outgoing::Accepted))
                .await;
        }
        let output = self.output.clone();
        let cancellable_id = id.filter(|_| !is_in_session);
        let id = cancellable_id.clone();
        let task = self.tasks.spawn(async move {
            while let Some(outgoing) = exchange.next().await {
                output.send(outgoing).await;
            }
            id
        });
        if let Some(id) = cancellable_id {
            self.cancellable.insert(id, task);
        }
        Ok(())
    }

    /// Stdio has no header for the revision. Before a session has begun, a request is taken to be
    /// sessionless, apart from `ping`, which the session revisions allow at any time.
    fn assumed_revision(&self, incoming: &Incoming) -> Option<Revision> {
        let request = incoming.request()?;
        let is_sessionless = self.session.is_none() && !matches!(request.call, Ok(Call::Ping));
        is_sessionless.then_some(Revision::LATEST)
    }

    /// Sends the response to `initialize`, and from then on the new session's notifications.
    async fn answer_initialize(&mut self, response: Outgoing) -> Result<(), Failure> {
        let Outgoing::Response(RpcResponse { new_session: Some(id), .. }) = response else {
            self.output.send(response).await;
            return Ok(());
        };
        let session = SessionGuard::new(self.service.sessions.clone(), id, self.caller.clone());
        let notifications = NotificationFrames::duplex(Framing::Lines, self.open_stream(id).await?);
        self.session = Some(session);
        self.output.send(response).await;
        let output = self.output.clone();
        let stream_ended = self.session_stream_ended.clone();
        self.tasks.spawn(async move {
            output.send_frames(notifications).await;
            stream_ended.cancel();
            None
        });
        Ok(())
    }

    async fn open_stream(&self, session: SessionId) -> Result<SessionStream, Failure> {
        let peer = self.service.sessions.peer(session, self.caller.clone()).await?;
        self.service.dispatcher.open_session_stream(peer, None).await
    }

    async fn refuse(&self, id: Option<&RequestId>, failure: &Failure) {
        self.output
            .send(Outgoing::Response(RpcResponse::error(id, Revision::LATEST, failure)))
            .await;
    }
}
