//! Reads, decompresses and decodes the body of an upstream's answer.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use mcpcast::{Contents, Context};
use mime::Mime;
use reqwest::Response;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};

use super::failure::Failure;
use crate::sources::budget::{Attempt, Reservation};
use crate::sources::disk::ReadError;
use crate::sources::text;

const CHARSET_ADVICE: &str = "have the upstream declare its charset, or give the [[upstream]] a \
                              `mime_type` such as \"text/csv; charset=windows-1252\"";

/// A body that has been read whole, and is no longer compressed.
pub struct Body {
    bytes: Vec<u8>,
    content_type: Option<String>,
}

impl Body {
    /// Reads the body, which may have at most `max_bytes` both before and after decompression.
    /// The caller is charged for both as they grow.
    pub async fn read(
        mut response: Response,
        cx: &Context,
        max_bytes: usize,
    ) -> Result<Self, Failure> {
        let expected =
            usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
        let mut room = Reservation::new(cx, max_bytes);
        room.grow_to(expected).await?;
        let mut bytes = Vec::with_capacity(expected);
        while let Some(chunk) = response.chunk().await? {
            room.grow_to(bytes.len() + chunk.len()).await?;
            bytes.extend_from_slice(&chunk);
        }
        if !bytes.is_empty() {
            for compression in Compression::of(&response)?.into_iter().rev() {
                let undo = move |room: &mut Reservation| compression.undo(&bytes, room);
                bytes = Reservation::new(cx, max_bytes).run_blocking(undo).await??;
            }
        }
        let content_type = response.headers().get(CONTENT_TYPE);
        let content_type = content_type.and_then(|value| value.to_str().ok()).map(str::to_owned);
        Ok(Self { bytes, content_type })
    }

    /// Returns the body as text, if it is text.
    pub fn plain_text(&self) -> Option<String> {
        let content_type = self.content_type.as_deref().unwrap_or_default();
        if is_binary(content_type) {
            return None;
        }
        text::decode(&self.bytes, charset(content_type))
    }

    /// Returns text if the body decodes, or else a blob. `configured_type` overrides the upstream's
    /// type, and also its charset if it names one.
    pub fn into_contents(self, configured_type: Option<&str>) -> Contents {
        let Self { bytes, content_type } = self;
        let types = [configured_type, content_type.as_deref()];
        let mime_type = configured_type.or(content_type.as_deref());
        let declared = types.into_iter().flatten().find_map(charset);
        let mut contents = if mime_type.is_some_and(is_binary) {
            Contents::blob(bytes)
        } else {
            match text::decode_owned(bytes, declared) {
                Ok(text) => Contents::text(text),
                Err(bytes) => text::undecoded(bytes, declared, mime_type, CHARSET_ADVICE),
            }
        };
        let is_text = contents.as_text().is_some();
        contents.mime_type = mime_type.map(if is_text { as_decoded } else { str::to_owned });
        contents
    }
}

/// Whether the upstream answered with a page for a browser.
pub fn is_web_page(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|value| value.to_ascii_lowercase().contains("html"))
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Deflate,
}

impl Compression {
    /// Returns the compressions that the upstream applied, in their order.
    fn of(response: &Response) -> Result<Vec<Self>, Failure> {
        let mut applied = Vec::new();
        for header in response.headers().get_all(CONTENT_ENCODING) {
            for name in header.to_str().map_err(|_| Failure::UnknownEncoding)?.split(',') {
                match name.trim().to_ascii_lowercase().as_str() {
                    "gzip" | "x-gzip" => applied.push(Self::Gzip),
                    "deflate" => applied.push(Self::Deflate),
                    "br" | "zstd" | "compress" | "x-compress" => {
                        return Err(Failure::UnknownEncoding);
                    }
                    // Browsers also pass over the rest, since servers put `utf-8` or `none` here.
                    _ => {}
                }
            }
        }
        Ok(applied)
    }

    fn undo(self, compressed: &[u8], room: &mut Reservation) -> Attempt<Result<Vec<u8>, Failure>> {
        let decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Self::Deflate => Box::new(ZlibDecoder::new(compressed)),
        };
        match room.read(decoder, 0) {
            Err(ReadError::TooLarge { size, .. }) => Attempt::TooLarge(size),
            read => Attempt::Done(read.map_err(|error| Failure::Corrupt(error.into()))),
        }
    }
}

/// Returns the encoding that a textual `mime_type` declares, if it is a known one.
///
/// Some servers add a charset to every type, and any bytes at all would decode as ISO-8859-1.
fn charset(mime_type: &str) -> Option<&'static Encoding> {
    const TEXTUAL: [&str; 8] =
        ["json", "jsonl", "ndjson", "xml", "yaml", "csv", "javascript", "sql"];
    let parsed: Mime = mime_type.parse().ok()?;
    let format = parsed.suffix().unwrap_or(parsed.subtype()).as_str().trim_start_matches("x-");
    if parsed.type_() != mime::TEXT && !TEXTUAL.contains(&format) {
        return None;
    }
    let label = parsed.get_param(mime::CHARSET)?;
    // Text that claims to be ASCII and is not is most often UTF-8.
    if label == "us-ascii" {
        return Some(UTF_8);
    }
    Encoding::for_label_no_replacement(label.as_str().as_bytes())
}

/// Returns `mime_type` without a charset that stopped being true when the text was decoded.
fn as_decoded(mime_type: &str) -> String {
    if charset(mime_type).is_none_or(|encoding| encoding == UTF_8) {
        return mime_type.to_owned();
    }
    let is_charset = |part: &&str| part.trim().to_ascii_lowercase().starts_with("charset=");
    mime_type.split(';').filter(|part| !is_charset(part)).collect::<Vec<_>>().join(";")
}

/// Whether data of this type is not text, even where its bytes happen to decode.
fn is_binary(mime_type: &str) -> bool {
    const BINARY: [&str; 6] =
        ["image/", "audio/", "video/", "font/", "application/octet-stream", "application/pdf"];
    let mime_type = mime_type.to_ascii_lowercase();
    BINARY.iter().any(|kind| mime_type.starts_with(kind)) && !mime_type.contains("+xml")
}
