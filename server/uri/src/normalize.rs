//! Normalises URIs, so that different spellings of one URI compare equal.

use std::borrow::Cow;

use percent_encoding::percent_encode_byte;

use crate::local_file;

const UNRESERVED: u8 = 1;
const RESERVED: u8 = 2;

/// Maps a byte to its class in RFC 3986, or to 0 if a URI may hold it only as an escape.
static CHARACTER_CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'.' | b'_' | b'~' => UNRESERVED,
            b':' | b'/' | b'?' | b'#' | b'[' | b']' | b'@' | b'!' | b'$' => RESERVED,
            b'&' | b'\'' | b'(' | b')' | b'*' | b'+' | b',' | b';' | b'=' => RESERVED,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// The one spelling shared by all URIs that RFC 3986 holds equivalent.
///
/// The scheme is in lower case, letters, digits and `-._~` are raw, what a URI may not hold
/// (spaces, non-ASCII text) is escaped, and escapes are in upper case. A delimiter stays raw or
/// escaped as it was, since that is a difference of meaning. So does the case of what follows
/// `//`, which in a custom scheme is more often a key than a host. As RFC 8089 has it, `file:/a`
/// and `file://localhost/a` are `file:///a`.
///
/// URIs with one canonical form always reach the same route with the same variables.
///
/// ```
/// assert_eq!(mcpcast_uri::canonical("FILE:///café/%7e%2f"), "file:///caf%C3%A9/~%2F");
/// ```
pub fn canonical(uri: &str) -> Cow<'_, str> {
    canonical_start(canonical_escapes(uri))
}

/// The key under which a change is matched to its subscribers.
///
/// It is coarser than [`canonical`], because a needless notification is harmless and a missed one
/// is not. Escaped delimiters count as raw, except `/`, `?` and `#`, and `&` and `=` in a query.
/// The order of query parameters does not count.
///
/// ```
/// use mcpcast_uri::change_key;
///
/// assert_eq!(change_key("users://a%40x.com?b=2&a=1"), change_key("users://a@x.com?a=1&b=2"));
/// ```
pub fn change_key(uri: &str) -> Cow<'_, str> {
    let uri = canonical(uri);
    if !uri.bytes().any(|byte| matches!(byte, b'%' | b'?')) {
        return uri;
    }
    let (before_fragment, fragment) = uri.split_at(uri.find('#').unwrap_or(uri.len()));
    let (path, query) = before_fragment.split_once('?').unwrap_or((before_fragment, ""));
    let mut parameters: Vec<_> = query
        .split('&')
        .filter(|parameter| !parameter.is_empty())
        .map(|parameter| unescape_except(parameter, b"/?#&="))
        .collect();
    // The sort is stable and by name alone, because the order of a repeated parameter matters.
    parameters.sort_by(|a, b| a.split('=').next().cmp(&b.split('=').next()));

    let mut key = unescape_except(path, b"/?#").into_owned();
    for (index, parameter) in parameters.iter().enumerate() {
        key.push(if index == 0 { '?' } else { '&' });
        key.push_str(parameter);
    }
    key.push_str(&unescape_except(fragment, b"/?#"));
    if key == uri { uri } else { canonical_start(key.into()) }
}

/// Whether `text` begins with a scheme and a colon, as every URI does and a file path does not.
///
/// As in RFC 3986, a scheme is a letter followed by any number of letters, digits and `+-.`. What
/// follows the colon is not checked.
///
/// ```
/// use mcpcast_uri::has_scheme;
///
/// assert!(has_scheme("orders://42") && has_scheme("urn:isbn:1"));
/// assert!(!has_scheme("docs/a.md") && !has_scheme("logs/12:30.txt"));
/// ```
pub fn has_scheme(text: &str) -> bool {
    scheme(text).is_some()
}

/// Does what [`canonical`] does, to a piece of a URI that has no scheme. The result is ASCII.
pub(crate) fn canonical_escapes(text: &str) -> Cow<'_, str> {
    rewrite_escapes(text, is_unreserved)
}

/// Decodes the escapes of all reserved characters except those in `kept`.
fn unescape_except<'a>(text: &'a str, kept: &[u8]) -> Cow<'a, str> {
    rewrite_escapes(text, |byte| is_reserved(byte) && !kept.contains(&byte))
}

/// Escapes what a URI may not hold, decodes the escapes for which `unescape` returns true, and puts
/// the others in upper case. It allocates only if that changes the text.
fn rewrite_escapes(text: &str, unescape: impl Fn(u8) -> bool) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let Some(mut at) = bytes.iter().position(|&byte| !is_allowed(byte)) else {
        return text.into();
    };
    let mut rewritten = Cow::Borrowed(&text[..at]);
    while let Some(&byte) = bytes.get(at) {
        let mut raw = [0; 4];
        // `piece` replaces the next `width` bytes of the text.
        let (piece, width): (&str, _) = match escape_at(bytes, at) {
            Some(byte) if unescape(byte) && !ends_in_partial_escape(&rewritten) => {
                (char::from(byte).encode_utf8(&mut raw), 3)
            }
            Some(byte) => (percent_encode_byte(byte), 3),
            None if byte == b'%' || is_allowed(byte) => {
                let run = 1 + bytes[at + 1..].iter().take_while(|&&byte| is_allowed(byte)).count();
                (&text[at..at + run], run)
            }
            None => (percent_encode_byte(byte), 1),
        };
        match &mut rewritten {
            Cow::Borrowed(unchanged) if piece.as_bytes() == &bytes[at..at + width] => {
                *unchanged = &text[..at + width];
            }
            _ => rewritten.to_mut().push_str(piece),
        }
        at += width;
    }
    rewritten
}

/// Whether `text` ends in the start of an escape. Decoding what follows could then create a new
/// escape: `%%32F` must not turn into `%2F`.
fn ends_in_partial_escape(text: &str) -> bool {
    match text.as_bytes() {
        [.., b'%'] => true,
        [.., b'%', digit] => digit.is_ascii_hexdigit(),
        _ => false,
    }
}

/// Puts the scheme in lower case, and gives a local file its empty host.
fn canonical_start(mut uri: Cow<'_, str>) -> Cow<'_, str> {
    // Most URIs need neither, which one pass over their scheme shows.
    let lowercase_len = uri.bytes().take_while(|&byte| is_in_lowercase_scheme(byte)).count();
    match uri.as_bytes().split_at(lowercase_len) {
        (b"file", rest) if !rest.starts_with(b":///") => {}
        (_, [b':', ..]) => return uri,
        _ => {}
    }
    let length = scheme(&uri).map_or(0, str::len);
    if uri.as_bytes()[..length].iter().any(u8::is_ascii_uppercase) {
        uri.to_mut()[..length].make_ascii_lowercase();
    }
    local_file::with_empty_host(&uri).map_or(uri, Cow::Owned)
}

/// The scheme that `uri` begins with, without its colon.
fn scheme(uri: &str) -> Option<&str> {
    let bytes = uri.as_bytes();
    let in_scheme = |byte: &u8| is_in_lowercase_scheme(byte.to_ascii_lowercase());
    let length = bytes.iter().position(|byte| !in_scheme(byte))?;
    (bytes[length] == b':' && bytes[0].is_ascii_alphabetic()).then(|| &uri[..length])
}

fn is_in_lowercase_scheme(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'+' | b'-' | b'.')
}

/// The byte that the escape beginning at `at` stands for, if one begins there.
pub(crate) fn escape_at(bytes: &[u8], at: usize) -> Option<u8> {
    let &[b'%', high, low] = bytes.get(at..)?.first_chunk()? else { return None };
    let digit = |byte| char::from(byte).to_digit(16);
    u8::try_from(digit(high)? * 16 + digit(low)?).ok()
}

pub(crate) fn has_stray_percent(text: &str) -> bool {
    let bytes = text.as_bytes();
    (0..bytes.len()).any(|at| bytes[at] == b'%' && escape_at(bytes, at).is_none())
}

pub(crate) fn is_unreserved(byte: u8) -> bool {
    CHARACTER_CLASSES[usize::from(byte)] == UNRESERVED
}

pub(crate) fn is_reserved(byte: u8) -> bool {
    CHARACTER_CLASSES[usize::from(byte)] == RESERVED
}

fn is_allowed(byte: u8) -> bool {
    CHARACTER_CLASSES[usize::from(byte)] != 0
}
