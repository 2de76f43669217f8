//! Decodes bytes as text.

use encoding_rs::{Encoding, UTF_8};

/// Decodes `bytes` by their byte-order mark, else as `declared`, else as UTF-8.
///
/// The mark is not part of the text. Returns `None` if the bytes are not valid in that encoding.
pub fn decode(bytes: &[u8], declared: Option<&'static Encoding>) -> Option<String> {
    let (encoding, mark_length) =
        Encoding::for_bom(bytes).unwrap_or((declared.unwrap_or(UTF_8), 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_length..]);
    text.map(String::from)
}

#[cfg(test)]
mod tests {
    use encoding_rs::WINDOWS_1252;

    use super::*;

    #[test]
    fn the_mark_decides_and_then_the_declared_encoding() {
        for (bytes, declared, expected) in [
            (&b"caf\xC3\xA9"[..], None, Some("café")),
            (b"\xEF\xBB\xBFcaf\xC3\xA9", Some(WINDOWS_1252), Some("café")),
            (b"\xFF\xFEa\0\xE9\0", None, Some("aé")),
            (b"\xFE\xFF\0a\0\xE9", Some(WINDOWS_1252), Some("aé")),
            (b"caf\xE9", Some(WINDOWS_1252), Some("café")),
            (b"caf\xE9", None, None),
            (b"\xFF\xFEa", None, None),
        ] {
            assert_eq!(decode(bytes, declared).as_deref(), expected, "{bytes:?}");
        }
    }
}
