//! Turns the bytes that a source has read into a resource's contents.

use std::path::Path;

use encoding_rs::Encoding;
use mcpcast::{Contents, Error};

use super::disk::ReadError;
use super::{mime, text};

const ENCODING_ADVICE: &str =
    "set `encoding` on its [[folder]] or [[resource]], for example to \"windows-1252\"";

/// Turns the result of reading the file at `path` into the answer for a client.
///
/// The MIME type is `configured_type` if there is one, and is otherwise guessed. `encoding` is
/// that of text with no byte-order mark.
pub fn of_file(
    read: Result<Vec<u8>, ReadError>,
    path: &Path,
    configured_type: Option<&str>,
    encoding: Option<&'static Encoding>,
) -> mcpcast::Result<Contents> {
    let bytes = read.map_err(|error| match error {
        ReadError::NotFound => Error::not_found(),
        error if error.is_shortage() => Error::message(format!("The file cannot be read: {error}")),
        error => anyhow::Error::new(error).context(format!("{path:?}")).into(),
    })?;
    // Any bytes are valid in most legacy encodings, so those must not be applied to binary files.
    let encoding = encoding.filter(|encoding| {
        let has_zero_bytes = encoding.is_ascii_compatible() && bytes.contains(&0);
        !has_zero_bytes && !mime::is_media(path)
    });
    let contents = match text::decode(&bytes, encoding) {
        Some(text) => Contents::text(text),
        None if mime::is_media(path) => Contents::blob(bytes),
        None => {
            let mime_type = configured_type.unwrap_or_else(|| mime::of_file(path, false));
            text::undecoded(bytes, encoding, Some(mime_type), ENCODING_ADVICE)
        }
    };
    let is_text = contents.as_text().is_some();
    Ok(contents.mime_type(configured_type.unwrap_or_else(|| mime::of_file(path, is_text))))
}
