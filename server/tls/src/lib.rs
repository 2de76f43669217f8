//! The one way in which mcpcast configures an outgoing TLS connection.
//!
//! ```
//! use mcpcast_tls::{Roots, client_config};
//!
//! let config = client_config(Roots::System, None)?;
//! assert!(rustls::crypto::CryptoProvider::get_default().is_none());
//! # Ok::<(), mcpcast_tls::Error>(())
//! ```
//!
//! # The cryptography provider
//!
//! rustls picks its default provider from its Cargo features, and panics if both `ring` and
//! `aws_lc_rs` are on. A library that turns on either breaks the applications that use the other.
//! So this crate turns on neither, installs no default, and passes a provider explicitly:
//!
//! 1. The process's default, if one is installed when the configuration is made.
//! 2. Otherwise [Graviola](https://docs.rs/graviola), which needs no C compiler. It runs on x86-64
//!    with AVX2 and ADX (about 2014 on), and on aarch64 with the AES and SHA-2 extensions.
//!
//! On any other processor an application must install a provider, or it gets
//! [`Error::NoProvider`].

mod config;
mod error;
mod provider;
mod roots;

#[cfg(feature = "reqwest")]
pub use config::http_client;
pub use config::{Identity, client_config, http_config};
pub use error::Error;
pub use roots::Roots;
