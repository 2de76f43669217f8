//! Decodes bytes as text.

use std::string::FromUtf8Error;

use encoding_rs::{Encoding, UTF_8};
use mcpcast::Contents;

/// Decodes `bytes` by their byte-order mark, else as `declared`, else as UTF-8.
///
/// The mark is not part of the text. Returns `None` if the bytes are not valid in that encoding.
pub fn decode(bytes: &[u8], declared: Option<&'static Encoding>) -> Option<String> {
    let (encoding, mark_length) = encoding_of(bytes, declared);
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_length..]);
    text.map(String::from)
}

/// Does what [`decode`] does, with no second copy of plain UTF-8. A failure gives the bytes back.
pub fn decode_owned(
    bytes: Vec<u8>,
    declared: Option<&'static Encoding>,
) -> Result<String, Vec<u8>> {
    if declared.unwrap_or(UTF_8) == UTF_8 && Encoding::for_bom(&bytes).is_none() {
        return String::from_utf8(bytes).map_err(FromUtf8Error::into_bytes);
    }
    decode(&bytes, declared).ok_or(bytes)
}

/// Returns the encoding that [`decode`] uses, and the length of the byte-order mark.
pub fn encoding_of(
    bytes: &[u8],
    declared: Option<&'static Encoding>,
) -> (&'static Encoding, usize) {
    Encoding::for_bom(bytes).unwrap_or((declared.unwrap_or(UTF_8), 0))
}

/// Like [`decode`], but leaves out a character that is cut off at the end of `bytes`.
pub fn decode_start(bytes: &[u8], declared: Option<&'static Encoding>) -> Option<String> {
    const LONGEST_CHARACTER: usize = 4;
    let shortened = |cut_off| &bytes[..bytes.len().saturating_sub(cut_off)];
    (0..LONGEST_CHARACTER).find_map(|cut_off| decode(shortened(cut_off), declared))
}

/// Returns the blob for `bytes` that [`decode`] refused. If they seem meant as text, it says why,
/// and ends with `advice` on how to declare their encoding.
pub fn undecoded(
    bytes: Vec<u8>,
    declared: Option<&'static Encoding>,
    mime_type: Option<&str>,
    advice: &str,
) -> Contents {
    let is_called_text = mime_type.is_some_and(|mime_type| mime_type.starts_with("text/"));
    let reason = match Encoding::for_bom(&bytes) {
        Some((marked, _)) => format!("{}, which its byte-order mark names", marked.name()),
        None if bytes.contains(&0) && !is_called_text => return Contents::blob(bytes),
        None => {
            format!("{}. If it is in another encoding, {advice}", declared.unwrap_or(UTF_8).name())
        }
    };
    Contents::undecoded(bytes, format!("This is a blob because it is not valid {reason}."))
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
