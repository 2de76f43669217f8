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

/// Contents up to this size are encoded in about a millisecond, into one buffer.
pub(crate) const LARGE_CONTENTS: usize = 2 << 20;

/// Larger ones are encoded this much at a time. It is a multiple of three, so base64 has no
/// padding.
const CHUNK: usize = 3 << 16;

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
    fn reserve_to_encode(&mut self, len: usize) {
        let encoded = len + len / 3;
        self.tail.reserve(encoded + 6 * encoded.min(PIECE) + 256);
    }

    /// Like [`string`](Self::string), for a text of any size.
    pub(crate) fn text_contents(&mut self, text: &str) -> &mut Self {
        if text.len() <= LARGE_CONTENTS {
            self.reserve_to_encode(text.len());
            return self.string(text);
        }
        let mut rest = text;
        let parts = std::iter::from_fn(|| {
            let part;
            (part, rest) = rest.split_at(rest.floor_char_boundary(CHUNK));
            (!part.is_empty()).then_some(part)
        });
        self.in_chunks(parts, Self::string)
    }

    /// Writes `data` as a string of base64.
    pub(crate) fn blob_contents(&mut self, data: &[u8]) -> &mut Self {
        if data.len() <= LARGE_CONTENTS {
            self.reserve_to_encode(data.len());
            return self.base64(data);
        }
        self.in_chunks(data.chunks(CHUNK), Self::base64)
    }

    /// Writes one JSON string from `parts`, each in a buffer of just its size. A single buffer
    /// would need room to spare, for which no caller is charged, and could seldom reuse freed
    /// memory.
    fn in_chunks<P>(
        &mut self,
        parts: impl Iterator<Item = P>,
        encode: impl Fn(&mut Self, P) -> &mut Self,
    ) -> &mut Self {
        self.raw("\"");
        let mut scratch = Self::default();
        for part in parts {
            scratch.tail.clear();
            let quoted = &encode(&mut scratch, part).tail;
            self.push(Bytes::copy_from_slice(&quoted[1..quoted.len() - 1]));
        }
        self.raw("\"")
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

    fn base64(&mut self, data: &[u8]) -> &mut Self {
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
            let tail = std::mem::take(&mut self.tail);
            self.chunks.extend((!tail.is_empty()).then(|| tail.into()));
            self.chunks.push(json);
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

    #[test]
    fn large_contents_are_the_same_in_chunks() {
        let text = "a\"é語\n".repeat(LARGE_CONTENTS / 7);
        let mut json = Writer::default();
        json.raw("[").text_contents(&text).raw(",").blob_contents(text.as_bytes()).raw("]");
        let decoded: [String; 2] = serde_json::from_slice(&json.into_vec()).unwrap();
        assert!(decoded == [text.clone(), BASE64_STANDARD.encode(text)]);
    }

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
