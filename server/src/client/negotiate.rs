//! Finding the revision to speak, and saying why if there is none.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method};
use tokio::time::timeout;

use super::reader::begins_with_endpoint_event;
use super::rpc::RpcClient;
use super::settings::Settings;
use super::{ClientError, Result};
use crate::protocol::Revision;

/// How long to wait for an answer that a server need not give.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// Connects on the configured revision, or else on the newest that the server has.
pub(super) async fn connect(settings: &Settings) -> Result<Arc<RpcClient>> {
    match settings.revision {
        Some(revision) if revision.has_sessions() => begin_session(settings, revision).await,
        Some(revision) => Ok(RpcClient::new(settings, revision)),
        None => negotiate(settings).await,
    }
}

async fn negotiate(settings: &Settings) -> Result<Arc<RpcClient>> {
    let mut discovery = pin!(discover(settings));
    let mut session = pin!(begin_session(settings, Revision::LATEST_WITH_SESSIONS));
    let patience = PROBE_TIMEOUT.min(settings.transport.timeout / 2);
    let discovered = match timeout(patience, &mut discovery).await {
        Ok(discovered) => discovered,
        // The server may ignore methods that it does not know, or only be slow, so both are tried.
        Err(_) => tokio::select! {
            biased;
            discovered = &mut discovery => discovered,
            begun = &mut session => return match begun {
                Err(refusal @ (ClientError::Rpc { .. } | ClientError::Http { .. })) => {
                    discovery.await?.ok_or(refusal)
                }
                outcome => outcome,
            },
        },
    };
    match discovered? {
        Some(rpc) => Ok(rpc),
        None => session.await,
    }
}

/// Returns `None` if the server does not have the latest revision.
async fn discover(settings: &Settings) -> Result<Option<Arc<RpcClient>>> {
    let rpc = RpcClient::new(settings, Revision::LATEST);
    match rpc.discover().await {
        Ok(is_supported) => Ok(is_supported.then_some(rpc)),
        // Older servers differ in how they refuse or ignore a request that has no session.
        Err(
            ClientError::Rpc { .. }
            | ClientError::Http { .. }
            | ClientError::Protocol(_)
            | ClientError::StreamEnded,
        ) => Ok(None),
        Err(error) => Err(error),
    }
}

async fn begin_session(settings: &Settings, revision: Revision) -> Result<Arc<RpcClient>> {
    let rpc = RpcClient::new(settings, revision);
    let Err(error) = rpc.initialize().await else { return Ok(rpc) };
    if matches!(error, ClientError::Http { status: 400 | 404 | 405, .. })
        && speaks_http_sse(settings).await
    {
        return Err(ClientError::Unsupported(
            "Streamable HTTP at this URL, only the older HTTP+SSE",
        ));
    }
    Err(error)
}

async fn speaks_http_sse(settings: &Settings) -> bool {
    let probe = async {
        match settings.transport.send(Method::GET, HeaderMap::new(), Bytes::new()).await {
            Ok(response) => begins_with_endpoint_event(response).await,
            Err(_) => false,
        }
    };
    timeout(PROBE_TIMEOUT, probe).await.unwrap_or(false)
}
