//! Several messages in one, as 2025-03-26 allows.

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::{Dispatcher, Outgoing, RpcResponse};
use crate::catalog::{Outbox, Peer};
use crate::protocol::{FailureKind, Message, Writer};

/// How many of a batch's messages are served at a time. A response is counted against the caller
/// only once it is finished, so this bounds how many are uncounted.
const AT_ONCE: usize = 8;

impl Dispatcher {
    pub(super) async fn serve_batch(
        self: Arc<Self>,
        mut peer: Peer,
        messages: Vec<Message>,
        outbox: Option<Outbox>,
    ) -> Outgoing {
        let revision = peer.revision;
        if !revision.allows_batches() {
            let failure =
                FailureKind::InvalidRequest.because(format!("Revision {revision} has no batches"));
            return Outgoing::Response(RpcResponse::error(None, revision, &failure));
        }
        // The responses go back as one array, in which a stream has no place.
        peer.accepts_streams = false;
        let serve = |message: Message| async {
            match self.parts.admission.admit_request(peer.caller.principal()) {
                Ok(_permit) => {
                    self.clone().serve_message(peer.clone(), message, outbox.clone()).await
                }
                Err(failure) => {
                    Outgoing::Response(RpcResponse::error(message.id(), revision, &failure))
                }
            }
        };
        let mut served = stream::iter(messages).map(serve).buffer_unordered(AT_ONCE);
        let mut all = RpcResponse::new(Writer::default());
        while let Some(outgoing) = served.next().await {
            if let Outgoing::Response(response) = outgoing
                && !response.is_cancelled()
            {
                all.json.raw(if all.json.len() == 0 { "[" } else { "," }).append(response.json);
                all.permit.merge(response.permit);
            }
        }
        if all.json.len() == 0 {
            return Outgoing::Accepted;
        }
        all.json.raw("]");
        Outgoing::Response(all)
    }
}
