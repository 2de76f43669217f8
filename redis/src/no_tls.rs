//! Stands in for `tls.rs` when the `tls` feature is off.

use std::io;

use tokio::net::TcpStream;

use crate::{Error, settings::TlsFiles};

/// This type has no values, since `new` always fails.
#[derive(Clone)]
pub(crate) enum Tls {}

impl Tls {
    pub fn new(_files: &TlsFiles) -> Result<Self, Error> {
        let reason = "a rediss:// URL needs the `tls` Cargo feature, which this build lacks";
        Err(Error::Setting(reason.into()))
    }

    pub fn is_wrong_name(_error: &io::Error) -> bool {
        false
    }

    pub async fn connect(&self, _host: &str, _stream: TcpStream) -> io::Result<TcpStream> {
        match *self {}
    }
}
