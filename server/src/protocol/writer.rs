//! JSON written straight into the buffers that go to the socket.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::PAD;
use bytes::Bytes;
use serde::Serialize;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(PAD));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static BASE64: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, PAD));

/// Large values are encoded a piece at a time. The escaper reserves six times its input, and
/// base64 needs its output zeroed first, which is cheap only while it stays in the CPU's cache.
const PIECE: usize = 12 * 1024;

/// Below this, copying shared bytes costs less than sending one more buffer.
const WORTH_SHARING: usize = 4 * 1024;

/// JSON text that is being written: the chunks that are finished, and the `tail` that is not.
#[derive(Debug, Default)]
pub(crate) struct Writer {
    chunks: Vec<Bytes>,
    tail: Vec<u8>,
    /// How many of the bytes are shared with the read cache.
    shared_len: usize,
}

impl Writer {
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        Self { tail: Vec::with_capacity(bytes), ..Self::default() }
    }

    /// Makes room for `len` bytes of text or data, for what encoding adds to them, and for the
    /// space that the escaper asks for while it works.
    pub(crate) fn reserve_to_encode(&mut self, len: usize) {
        let encoded = len + len / 3;
        self.tail.reserve(encoded + 6 * encoded.min(PIECE) + 256);
    }

    pub(crate) fn raw(&mut self, json: &str) -> &mut Self {
        self.tail.extend_from_slice(json.as_bytes());
        self
    }

    pub(crate) fn string(&mut self, text: &str) -> &mut Self {
        let (first, mut rest) = text.split_at(text.floor_char_boundary(PIECE));
        json_escape_simd::escape_into(first, &mut self.tail);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE));
            // The escaper puts quotes around every piece. To join two pieces without moving any
            // bytes, remove the last byte and the closing quote of the first. The opening quote of
            // the second then lands where that byte was, and is overwritten with it.
            let seam = self.tail.len() - 2;
            let overwritten = self.tail[seam];
            self.tail.truncate(seam);
            json_escape_simd::escape_into(piece, &mut self.tail);
            self.tail[seam] = overwritten;
        }
        self
    }

    pub(crate) fn base64(&mut self, data: &[u8]) -> &mut Self {
        self.tail.push(b'"');
        for piece in data.chunks(PIECE) {
            let start = self.tail.len();
            self.tail.resize(start + piece.len().div_ceil(3) * 4, 0);
            BASE64.encode_slice(piece, &mut self.tail[start..]).expect("sized just above");
        }
        self.raw("\"")
    }

    pub(crate) fn value(&mut self, value: &impl Serialize) -> &mut Self {
        serde_json::to_writer(&mut self.tail, value).expect("protocol types have string keys");
        self
    }

    /// Writes the fields of `object`, which must have at least one, without its braces.
    pub(crate) fn fields(&mut self, object: &impl Serialize) -> &mut Self {
        let brace = self.tail.len();
        self.value(object);
        self.tail.pop();
        self.tail.remove(brace);
        self
    }

    /// Adds JSON from the read cache, without copying it if it is large.
    pub(crate) fn shared(&mut self, json: Bytes) -> &mut Self {
        self.shared_len += json.len();
        self.push(json)
    }

    pub(crate) fn append(&mut self, other: Self) -> &mut Self {
        self.shared_len += other.shared_len;
        for chunk in other.into_chunks() {
            self.push(chunk);
        }
        self
    }

    fn push(&mut self, json: Bytes) -> &mut Self {
        if json.len() < WORTH_SHARING {
            self.tail.extend_from_slice(&json);
        } else {
            self.chunks.extend([std::mem::take(&mut self.tail).into(), json]);
        }
        self
    }

    /// The bytes that this writer alone keeps alive.
    pub(crate) fn owned_len(&self) -> usize {
        self.len() - self.shared_len
    }

    pub(crate) fn len(&self) -> usize {
        self.chunks.iter().map(Bytes::len).sum::<usize>() + self.tail.len()
    }

    pub(crate) fn into_chunks(self) -> impl Iterator<Item = Bytes> + Send + Unpin {
        self.chunks.into_iter().chain([self.tail.into()])
    }

    pub(crate) fn into_vec(mut self) -> Vec<u8> {
        if self.chunks.is_empty() {
            return self.tail;
        }
        self.chunks.push(self.tail.into());
        self.chunks.concat()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_of_many_pieces_reads_back_whole(unit in "(?s).{1,40}", copies in 0..1_500_usize) {
            let text = unit.repeat(copies);
            let mut json = Writer::default();
            json.string(&text);
            prop_assert_eq!(serde_json::from_slice::<String>(&json.into_vec()).unwrap(), text);
        }

        #[test]
        fn a_blob_of_many_pieces_reads_back_whole(data in prop::collection::vec(any::<u8>(), 0..30_000)) {
            let mut json = Writer::default();
            json.base64(&data);
            let text: String = serde_json::from_slice(&json.into_vec()).unwrap();
            prop_assert_eq!(BASE64_STANDARD.decode(text).unwrap(), data);
        }
    }
}
