//! Chooses the cryptography. The crate's documentation gives the rule and its reason.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

use crate::Error;

/// Returns the application's provider, or else the built-in one if this processor can run it.
pub(crate) fn for_handshakes() -> Result<Arc<CryptoProvider>, Error> {
    if CryptoProvider::get_default().is_none() && !processor_runs_built_in() {
        return Err(Error::NoProvider);
    }
    unchecked()
}

/// Returns a provider without checking the processor, for a client that will not use TLS.
pub(crate) fn unchecked() -> Result<Arc<CryptoProvider>, Error> {
    CryptoProvider::get_default().cloned().or_else(built_in).ok_or(Error::NoProvider)
}

fn built_in() -> Option<Arc<CryptoProvider>> {
    cfg_select! {
        any(target_arch = "x86_64", target_arch = "aarch64") => {
            Some(Arc::new(rustls_graviola::default_provider()))
        }
        _ => None,
    }
}

/// Graviola panics on a processor that lacks any of these features.
fn processor_runs_built_in() -> bool {
    cfg_select! {
        target_arch = "x86_64" => {
            is_x86_feature_detected!("aes")
                && is_x86_feature_detected!("pclmulqdq")
                && is_x86_feature_detected!("ssse3")
                && is_x86_feature_detected!("avx")
                && is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("adx")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
        }
        target_arch = "aarch64" => {
            std::arch::is_aarch64_feature_detected!("neon")
                && std::arch::is_aarch64_feature_detected!("aes")
                && std::arch::is_aarch64_feature_detected!("pmull")
                && std::arch::is_aarch64_feature_detected!("sha2")
        }
        _ => false,
    }
}
