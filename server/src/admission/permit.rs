//! Proof that something was admitted. Dropping a permit frees its place.

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;

use super::quotas::QuotaPermit;

/// What a permit is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Usage {
    Request,
    Stream,
    Bytes(usize),
}

impl Usage {
    pub(super) fn amount(self) -> usize {
        match self {
            Self::Request | Self::Stream => 1,
            Self::Bytes(len) => len,
        }
    }

    /// The name of the limit, which is the same for the node and in a quota.
    pub(super) fn limit_name(self) -> &'static str {
        match self {
            Self::Request => "requests",
            Self::Stream => "streams",
            Self::Bytes(_) => "buffered_bytes",
        }
    }
}

/// A place on the node, and in the caller's quota if it has one.
#[derive(Debug)]
pub(crate) struct Permit {
    on_node: OwnedSemaphorePermit,
    in_quota: Option<QuotaPermit>,
}

impl Permit {
    pub(super) fn new(on_node: OwnedSemaphorePermit, in_quota: Option<QuotaPermit>) -> Self {
        Self { on_node, in_quota }
    }
}

/// The permit of a request in flight, together with that of its body.
#[derive(Debug)]
pub(crate) struct RequestPermit {
    request: Permit,
    pub(crate) body: BytesPermit,
}

impl RequestPermit {
    pub(super) fn new(request: Permit) -> Self {
        Self { request, body: BytesPermit::default() }
    }

    pub(super) fn is_in_quota(&self) -> bool {
        self.request.in_quota.is_some()
    }
}

/// The permit of a caller's buffers. The default one reserves nothing, and suits a small buffer.
#[derive(Debug, Default)]
pub(crate) struct BytesPermit(Option<Box<Permit>>);

impl BytesPermit {
    pub(super) fn new(permit: Permit) -> Self {
        Self(Some(Box::new(permit)))
    }

    /// How many bytes it has reserved.
    pub(crate) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |permit| permit.on_node.num_permits())
    }

    /// Takes over another permit of the same caller.
    pub(crate) fn merge(&mut self, other: Self) {
        let Some(theirs) = other.0 else { return };
        let Some(ours) = &mut self.0 else {
            self.0 = Some(theirs);
            return;
        };
        ours.on_node.merge(theirs.on_node);
        if let (Some(ours), Some(theirs)) = (&mut ours.in_quota, theirs.in_quota) {
            ours.merge(theirs);
        }
    }

    /// Gives back `len` of its bytes.
    pub(super) fn release(&mut self, len: usize) {
        let Some(permit) = &mut self.0 else { return };
        drop(permit.on_node.split(len));
        if let Some(in_quota) = &mut permit.in_quota {
            in_quota.release(len);
        }
    }

    /// Gives the same bytes, which now hold this permit until their last copy is dropped.
    pub(crate) fn attach_to(self, bytes: Bytes) -> Bytes {
        if self.0.is_none() {
            return bytes;
        }
        Bytes::from_owner(PermittedBytes { bytes, _permit: self })
    }
}

struct PermittedBytes {
    bytes: Bytes,
    _permit: BytesPermit,
}

impl AsRef<[u8]> for PermittedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
