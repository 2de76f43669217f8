//! The signature algorithms, and the public keys that verify them (RFC 7518 and RFC 8037).

use aws_lc_rs::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Algorithm {
    Rs256,
    Rs384,
    Rs512,
    Ps256,
    Ps384,
    Ps512,
    Es256,
    Es384,
    Es512,
    Ed25519,
}

impl Algorithm {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "RS256" => Self::Rs256,
            "RS384" => Self::Rs384,
            "RS512" => Self::Rs512,
            "PS256" => Self::Ps256,
            "PS384" => Self::Ps384,
            "PS512" => Self::Ps512,
            "ES256" => Self::Es256,
            "ES384" => Self::Es384,
            "ES512" => Self::Es512,
            // RFC 9864 renamed `EdDSA`, and issuers use both names.
            "EdDSA" | "Ed25519" => Self::Ed25519,
            _ => return None,
        })
    }
}

/// A key that an issuer publishes for checking its signatures.
#[derive(PartialEq)]
pub(super) struct PublicKey {
    pub id: Option<String>,
    /// The only algorithm that the key may be used with. A curve always implies one.
    algorithm: Option<Algorithm>,
    material: KeyMaterial,
}

#[derive(PartialEq)]
enum KeyMaterial {
    Rsa { modulus: Vec<u8>, exponent: Vec<u8> },
    CurvePoint(Vec<u8>),
}

/// The members that any kind of JSON Web Key may have.
#[derive(Deserialize)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    crv: Option<String>,
    #[serde(rename = "use")]
    purpose: Option<String>,
    key_ops: Option<Vec<String>>,
}

impl PublicKey {
    /// Returns `None` for a key that is symmetric, of an unknown kind, or not for signatures.
    pub fn from_jwk(published: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(published).ok().filter(Jwk::is_for_signatures)?;
        let bytes = |member: &str| {
            BASE64_URL_SAFE_NO_PAD.decode(published[member].as_str()?.trim_end_matches('=')).ok()
        };
        let integer = |member| Some(without_leading_zeros(&bytes(member)?).to_vec());
        let point = |width| uncompressed_point(&bytes("x")?, &bytes("y")?, width);
        let (implied, material) = match (jwk.kty.as_str(), jwk.crv.as_deref()) {
            ("RSA", _) => {
                (None, KeyMaterial::Rsa { modulus: integer("n")?, exponent: integer("e")? })
            }
            ("EC", Some("P-256")) => (Some(Algorithm::Es256), point(32)?),
            ("EC", Some("P-384")) => (Some(Algorithm::Es384), point(48)?),
            ("EC", Some("P-521")) => (Some(Algorithm::Es512), point(66)?),
            ("OKP", Some("Ed25519")) => {
                (Some(Algorithm::Ed25519), KeyMaterial::CurvePoint(bytes("x")?))
            }
            _ => return None,
        };
        let declared = match &jwk.alg {
            Some(name) => Some(Algorithm::from_name(name)?),
            None => None,
        };
        if implied.is_some() && declared.is_some() && implied != declared {
            return None;
        }
        Some(Self { id: jwk.kid, algorithm: implied.or(declared), material })
    }

    /// Whether `signature` is this key's signature of `message`.
    pub fn verifies(&self, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
        if self.algorithm.is_some_and(|only| only != algorithm) {
            return false;
        }
        match &self.material {
            KeyMaterial::Rsa { modulus, exponent } => {
                let parameters = match algorithm {
                    Algorithm::Rs256 => &signature::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::Rs384 => &signature::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::Rs512 => &signature::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::Ps256 => &signature::RSA_PSS_2048_8192_SHA256,
                    Algorithm::Ps384 => &signature::RSA_PSS_2048_8192_SHA384,
                    Algorithm::Ps512 => &signature::RSA_PSS_2048_8192_SHA512,
                    _ => return false,
                };
                let key = RsaPublicKeyComponents { n: modulus, e: exponent };
                key.verify(parameters, message, signature).is_ok()
            }
            KeyMaterial::CurvePoint(point) => {
                let parameters: &dyn signature::VerificationAlgorithm = match algorithm {
                    Algorithm::Es256 => &signature::ECDSA_P256_SHA256_FIXED,
                    Algorithm::Es384 => &signature::ECDSA_P384_SHA384_FIXED,
                    Algorithm::Es512 => &signature::ECDSA_P521_SHA512_FIXED,
                    Algorithm::Ed25519 => &signature::ED25519,
                    _ => return false,
                };
                UnparsedPublicKey::new(parameters, point).verify(message, signature).is_ok()
            }
        }
    }
}

impl Jwk {
    fn is_for_signatures(&self) -> bool {
        let may_verify = |operations: &Vec<String>| operations.iter().any(|name| name == "verify");
        self.purpose.as_deref().is_none_or(|purpose| purpose == "sig")
            && self.key_ops.as_ref().is_none_or(may_verify)
    }
}

/// Encodes a point as SEC 1 does. Some issuers add or drop leading zeros, so each coordinate is
/// brought to `width` bytes.
fn uncompressed_point(x: &[u8], y: &[u8], width: usize) -> Option<KeyMaterial> {
    const UNCOMPRESSED: u8 = 4;
    let mut point = vec![UNCOMPRESSED];
    for coordinate in [x, y].map(without_leading_zeros) {
        point.extend(std::iter::repeat_n(0, width.checked_sub(coordinate.len())?));
        point.extend(coordinate);
    }
    Some(KeyMaterial::CurvePoint(point))
}

fn without_leading_zeros(integer: &[u8]) -> &[u8] {
    &integer[integer.iter().take_while(|byte| **byte == 0).count()..]
}
