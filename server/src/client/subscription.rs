//! One stream of changes, opened as its revision prescribes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderValue, Method};
use serde_json::json;

use super::call::Request;
use super::incoming::{IncomingMessages, ServerMessage};
use super::reader::MessageReader;
use super::rpc::RpcClient;
use super::settings::Settings;
use super::{Change, ClientError, Interest, Result, ServerNotification};
use crate::protocol::names::{header, method};

/// How many `resources/subscribe` requests are in flight at once.
const CONCURRENT_SUBSCRIBES: usize = 16;

pub(super) struct Subscription {
    pub rpc: Arc<RpcClient>,
    /// The part of the interest that the server accepted.
    pub accepted: Interest,
    incoming: IncomingMessages,
}

impl Subscription {
    pub async fn open(settings: &Settings, wanted: &Interest) -> Result<Self> {
        let transport = &settings.transport;
        let rpc = transport.within_timeout(RpcClient::connect(settings)).await?;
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

    /// Opens another stream in the same session. Returns whether the server will replay the
    /// changes that were missed, which it can only if the old stream gave an event id.
    pub async fn resume(&mut self) -> Result<bool> {
        let last_event_id = self.incoming.reader.last_event_id.clone();
        let will_replay = last_event_id.is_some();
        self.incoming = open_session_stream(&self.rpc, last_event_id).await?;
        Ok(will_replay)
    }

    pub fn has_live_session(&self) -> bool {
        self.rpc.has_session() && !self.rpc.has_ended()
    }

    /// How long the server asked the client to wait before it replaces this stream.
    pub fn retry_delay(&self) -> Option<Duration> {
        self.incoming.reader.retry_delay
    }

    /// Waits for the next change. An error means that the stream is over.
    pub async fn next(&mut self) -> Result<Change> {
        loop {
            let notification = next_notification(&mut self.incoming).await?;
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
    let transport = &rpc.settings.transport;
    let mut headers = HeaderMap::new();
    if let Some(id) = &last_event_id {
        headers.insert(header::LAST_EVENT_ID, id.clone());
    }
    let response =
        transport.within_timeout(rpc.send_http(Method::GET, headers, Bytes::new())).await?;
    let mut reader = MessageReader::new(response, Some(transport.silence_limit));
    reader.last_event_id = last_event_id;
    Ok(IncomingMessages::new(rpc.clone(), reader, None))
}

/// Subscribes to each URI, and returns the part of `wanted` that the server will report.
async fn subscribe_in_session(rpc: &Arc<RpcClient>, wanted: &Interest) -> Result<Interest> {
    let subscribe = |uri: String| async move {
        match rpc.call(method::RESOURCES_SUBSCRIBE, json!({ "uri": uri })).await {
            Ok(_) => Ok(Some(uri)),
            Err(error) if error.is_transient() => Err(error),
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
