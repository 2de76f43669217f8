//! Turns the bytes that a source has read into a resource's contents.

use std::path::Path;

use encoding_rs::Encoding;
use mcpcast::{Contents, Error};

use super::disk::ReadError;
use super::load::Loaded;
use super::{mime, text};

const ENCODING_ADVICE: &str =
    "set `encoding` on its [[folder]] or [[resource]], for example to \"windows-1252\"";

/// Turns the result of reading the file at `path` into the answer for a client.
///
/// The MIME type is `configured_type` if there is one, and is otherwise guessed. `encoding` is
/// that of text with no byte-order mark.
pub fn of_file(
    read: Result<Loaded, ReadError>,
    path: &Path,
    configured_type: Option<&str>,
    encoding: Option<&'static Encoding>,
) -> mcpcast::Result<Contents> {
    let loaded = read.map_err(|error| match error {
        ReadError::NotFound => Error::not_found(),
        error if error.is_shortage() => Error::message(format!("The file cannot be read: {error}")),
        error => anyhow::Error::new(error).context(format!("{path:?}")).into(),
    })?;
    let contents = match loaded {
        Loaded::Window(contents) => contents,
        Loaded::Whole(bytes) => {
            let encoding = applicable(encoding, path, &bytes);
            match text::decode_owned(bytes, encoding) {
                Ok(text) => Contents::text(text),
                Err(bytes) if mime::is_media(path) => Contents::blob(bytes),
                Err(bytes) => {
                    let mime_type = configured_type.unwrap_or_else(|| mime::of_file(path, false));
                    text::undecoded(bytes, encoding, Some(mime_type), ENCODING_ADVICE)
                }
            }
        }
    };
    let is_text = contents.as_text().is_some();
    Ok(contents.mime_type(configured_type.unwrap_or_else(|| mime::of_file(path, is_text))))
}

/// Returns the configured `encoding`, unless the file that starts with `bytes` seems binary. Any
/// bytes are valid in most legacy encodings.
pub fn applicable(
    encoding: Option<&'static Encoding>,
    path: &Path,
    bytes: &[u8],
) -> Option<&'static Encoding> {
    encoding.filter(|encoding| {
        let has_zero_bytes = encoding.is_ascii_compatible() && bytes.contains(&0);
        !has_zero_bytes && !mime::is_media(path)
    })
}
