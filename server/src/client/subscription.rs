//! One stream of changes, opened as its revision prescribes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderValue;
use mcpcast_hub::Position;
use serde_json::json;

use super::call::Request;
use super::error::METHOD_NOT_FOUND;
use super::incoming::{IncomingMessages, ServerMessage};
use super::resume::{ResumingReader, open_stream};
use super::rpc::RpcClient;
use super::settings::Settings;
use super::{Change, ClientError, Interest, Result, ServerNotification, negotiate};
use crate::protocol::names::method;

/// How many `resources/subscribe` requests are in flight at once.
const CONCURRENT_SUBSCRIBES: usize = 16;
const NO_SUBSCRIPTIONS: ClientError = ClientError::Unsupported("subscriptions");

/// Whether a resumed stream will carry the changes that were missed.
#[derive(PartialEq)]
pub(super) enum Replay {
    Certain,
    /// The server gave an event id, which does not oblige it to replay anything.
    Possible,
    Impossible,
}

pub(super) struct Subscription {
    pub rpc: Arc<RpcClient>,
    /// The part of the interest that the server accepted.
    pub accepted: Interest,
    incoming: IncomingMessages,
}

impl Subscription {
    pub async fn open(settings: &Settings, wanted: &Interest) -> Result<Self> {
        let subscription = match Self::subscribe(settings, wanted).await {
            Err(ClientError::Rpc { code: METHOD_NOT_FOUND, .. }) => return Err(NO_SUBSCRIPTIONS),
            outcome => outcome?,
        };
        let resources = &subscription.rpc.server_capabilities()["resources"];
        let lacks_capability = resources.is_object() && resources["subscribe"] != true;
        if lacks_capability && !wanted.uris.is_empty() && subscription.accepted.is_empty() {
            return Err(NO_SUBSCRIPTIONS);
        }
        Ok(subscription)
    }

    async fn subscribe(settings: &Settings, wanted: &Interest) -> Result<Self> {
        let transport = &settings.transport;
        let rpc = transport.within_timeout(negotiate::connect(settings)).await?;
        if !rpc.revision().has_sessions() {
            return transport.within_timeout(Self::listen(rpc, wanted)).await;
        }
        // The stream is opened first, since some servers drop what they cannot send at once.
        let incoming = open_session_stream(&rpc, None).await?;
        let accepted = subscribe_in_session(&rpc, wanted).await?;
        Ok(Self { rpc, accepted, incoming })
    }

    /// Sends `subscriptions/listen`, and waits for the server to acknowledge it.
    async fn listen(rpc: Arc<RpcClient>, wanted: &Interest) -> Result<Self> {
        let mut filter = json!({ "resourceSubscriptions": wanted.uris });
        for list in &wanted.lists {
            filter[list.filter] = true.into();
        }
        let params = json!({ "notifications": filter });
        let mut request = Request::new(method::SUBSCRIPTIONS_LISTEN, params)?;
        request.silence_limit = Some(rpc.settings.transport.silence_limit);
        let mut incoming = request.send(&rpc).await?;

        let first = next_notification(&mut incoming).await?;
        if first.method != method::SUBSCRIPTIONS_ACKNOWLEDGED {
            return Err(ClientError::Protocol(format!("`{}` came unacknowledged", first.method)));
        }
        let granted = &first.params["notifications"];
        let granted_uris = granted["resourceSubscriptions"].as_array().into_iter().flatten();
        let granted_uris: HashSet<_> = granted_uris.filter_map(|uri| uri.as_str()).collect();
        let mut accepted = wanted.clone();
        accepted.uris.retain(|uri| granted_uris.contains(uri.as_str()));
        accepted.lists.retain(|list| granted[list.filter] == true);
        Ok(Self { rpc, accepted, incoming })
    }

    /// Opens another stream in the same session.
    pub async fn resume(&mut self) -> Result<Replay> {
        let last_event_id = self.incoming.reader.stream.last_event_id.clone();
        self.incoming = open_session_stream(&self.rpc, last_event_id).await?;
        Ok(match self.incoming.reader.stream.last_event_id {
            Some(_) if self.has_mcpcast_event_id() => Replay::Certain,
            Some(_) => Replay::Possible,
            None => Replay::Impossible,
        })
    }

    /// Whether the last event's id is in mcpcast's form, `SESSION-TAG/POSITION/COUNTS`. mcpcast
    /// promises replay and keep-alives, which the protocol leaves optional and never declares.
    fn has_mcpcast_event_id(&self) -> bool {
        let id = self.incoming.reader.stream.last_event_id.as_ref();
        let id = id.and_then(|id| id.to_str().ok()).unwrap_or_default();
        let [tag, position, _counts] = Vec::from_iter(id.split('/'))[..] else { return false };
        self.rpc.session_id().is_some_and(|session| session.starts_with(tag))
            && position.parse::<Position>().is_ok()
    }

    pub fn has_live_session(&self) -> bool {
        self.rpc.has_session() && !self.rpc.has_ended()
    }

    /// How long the server asked the client to wait before it replaces this stream.
    pub fn retry_delay(&self) -> Option<Duration> {
        self.incoming.reader.stream.retry_delay
    }

    /// Waits for the next change. An error means that the stream is over.
    pub async fn next(&mut self) -> Result<Change> {
        loop {
            let notification = match next_notification(&mut self.incoming).await {
                Err(silence @ ClientError::Timeout(_)) => {
                    if self.expects_keep_alives() || !server_answers(&self.rpc).await {
                        return Err(silence);
                    }
                    continue;
                }
                outcome => outcome?,
            };
            if notification.method == Change::Resource(String::new()).method()
                && let Some(uri) = notification.params["uri"].as_str()
            {
                return Ok(Change::Resource(uri.to_owned()));
            }
            for list in &self.accepted.lists {
                if list.change.method() == notification.method {
                    return Ok(list.change.clone());
                }
            }
        }
    }

    fn expects_keep_alives(&self) -> bool {
        self.incoming.reader.stream.has_keep_alives() || self.has_mcpcast_event_id()
    }
}

/// Whether the server is still there, and still has the session if there is one.
async fn server_answers(rpc: &Arc<RpcClient>) -> bool {
    let probe = if rpc.revision().has_sessions() { method::PING } else { method::SERVER_DISCOVER };
    let limit = rpc.settings.transport.silence_limit;
    let answer = tokio::time::timeout(limit, rpc.call(probe, json!({}))).await;
    matches!(answer, Ok(Ok(_) | Err(ClientError::Rpc { code: METHOD_NOT_FOUND, .. })))
}

async fn next_notification(incoming: &mut IncomingMessages) -> Result<ServerNotification> {
    match incoming.next().await? {
        ServerMessage::Notification(notification) => Ok(notification),
        // A server ends a subscription gracefully by sending its result.
        ServerMessage::Result(_) => Err(ClientError::StreamEnded),
    }
}

/// Opens the `GET` stream on which a session receives notifications.
async fn open_session_stream(
    rpc: &Arc<RpcClient>,
    last_event_id: Option<HeaderValue>,
) -> Result<IncomingMessages> {
    let silence_limit = Some(rpc.settings.transport.silence_limit);
    let stream = open_stream(rpc, last_event_id, silence_limit).await?;
    // The listener resumes this stream itself, since it has to report what may have been missed.
    Ok(IncomingMessages::new(rpc.clone(), ResumingReader::new(stream, None), None))
}

/// Subscribes to each URI, and returns the part of `wanted` that the server will report.
async fn subscribe_in_session(rpc: &Arc<RpcClient>, wanted: &Interest) -> Result<Interest> {
    let subscribe = |uri: String| async move {
        match rpc.call(method::RESOURCES_SUBSCRIBE, json!({ "uri": uri })).await {
            Ok(_) => Ok(Some(uri)),
            Err(error) if error.is_transient() => Err(error),
            Err(ClientError::Rpc { code: METHOD_NOT_FOUND, .. }) if wanted.lists.is_empty() => {
                Err(NO_SUBSCRIPTIONS)
            }
            Err(ClientError::Rpc { .. } | ClientError::Forbidden { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    };
    let outcomes = stream::iter(wanted.uris.clone()).map(subscribe).buffered(CONCURRENT_SUBSCRIBES);
    let uris = outcomes.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    let mut lists = wanted.lists.clone();
    lists.retain(|list| rpc.server_capabilities()[list.capability]["listChanged"] == true);
    Ok(Interest { uris, lists })
}
