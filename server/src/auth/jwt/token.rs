//! Taking a signed token apart (RFC 7515). Nothing in it is trusted yet.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::invalid;
use super::signature::Algorithm;
use crate::auth::AuthError;

pub(super) struct SignedToken<'a> {
    pub algorithm: Algorithm,
    pub key_id: Option<String>,
    /// The header's `typ`.
    pub media_type: Option<String>,
    /// The encoded header and claims, which the signature covers.
    pub signed_text: &'a str,
    pub signature: Vec<u8>,
    encoded_claims: &'a str,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    typ: Option<String>,
    crit: Option<Value>,
}

impl<'a> SignedToken<'a> {
    pub fn parse(token: &'a str) -> Result<Self, AuthError> {
        let not_signed = || invalid("the token is not a signed JWT");
        let (signed_text, signature) = token.rsplit_once('.').ok_or_else(not_signed)?;
        let (header, encoded_claims) = signed_text.split_once('.').ok_or_else(not_signed)?;
        let header = decode(header).ok_or_else(not_signed)?;
        let header: Header = serde_json::from_slice(&header).map_err(|_| not_signed())?;
        let signature = decode(signature).ok_or_else(not_signed)?;
        if signature.is_empty() || encoded_claims.contains('.') {
            return Err(not_signed());
        }
        if header.alg.starts_with("HS") {
            return Err(invalid("the token must be signed with an asymmetric key"));
        }
        let Some(algorithm) = Algorithm::from_name(&header.alg) else {
            return Err(invalid("the token is signed with an algorithm that is not supported"));
        };
        if header.crit.is_some() {
            return Err(invalid("the token depends on an extension that is not supported"));
        }
        Ok(Self {
            algorithm,
            key_id: header.kid,
            media_type: header.typ,
            signed_text,
            signature,
            encoded_claims,
        })
    }

    /// Decodes the claims. They mean something only once the signature has been verified.
    pub fn claims(&self) -> Result<Value, AuthError> {
        let claims =
            decode(self.encoded_claims).and_then(|json| serde_json::from_slice(&json).ok());
        claims.filter(Value::is_object).ok_or_else(|| invalid("the token is malformed"))
    }
}

fn decode(part: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(part).ok()
}
