use std::process::Command;

use tempfile::TempDir;

use crate::{Redis, free_port};

/// A private CA, and a certificate from it for `127.0.0.1` and `localhost`, made by `openssl`.
#[derive(Debug)]
pub struct Certificates {
    folder: TempDir,
}

impl Certificates {
    /// Makes `ca.pem`, `cert.pem` and `key.pem`. The certificate suits a server and a client.
    pub fn generate() -> Self {
        Self::generate_for("IP:127.0.0.1,DNS:localhost")
    }

    /// Like [`generate`](Self::generate), for other names, such as `DNS:localhost` alone.
    pub fn generate_for(names: &str) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let ca = "-subj /CN=test-ca -keyout ca-key.pem -out ca.pem";
        let leaf = format!(
            "-subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
            -addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
        );
        for arguments in [ca, &leaf] {
            let output = Command::new("openssl")
                .current_dir(folder.path())
                .args("req -x509 -nodes -days 2 -newkey ec".split(' '))
                .args(["-pkeyopt", "ec_paramgen_curve:P-256"])
                .args(arguments.split_whitespace())
                .output()
                .expect("install openssl");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Self { folder }
    }

    /// Returns the full path of one of the files.
    pub fn path(&self, file: &str) -> String {
        self.folder.path().join(file).display().to_string()
    }

    /// Starts a Cluster of one server that announces `127.0.0.1`, and returns it with its TLS port.
    pub async fn start_cluster(&self) -> (Redis, u16) {
        let port = free_port();
        let port_text = port.to_string();
        let [ca, cert, key] = ["ca.pem", "cert.pem", "key.pem"].map(|file| self.path(file));
        let arguments = [
            ["--tls-port", &port_text],
            ["--tls-ca-cert-file", &ca],
            ["--tls-cert-file", &cert],
            ["--tls-key-file", &key],
            ["--tls-auth-clients", "no"],
            ["--tls-cluster", "yes"],
            ["--cluster-announce-ip", "127.0.0.1"],
        ];
        (Redis::start_sharded(arguments.as_flattened()).await, port)
    }

    /// Starts a Redis that also listens with TLS, and returns it with that `rediss://` URL.
    pub async fn start_redis(&self, require_client_certificate: bool) -> (Redis, String) {
        let port = free_port().to_string();
        let [ca, cert, key] = ["ca.pem", "cert.pem", "key.pem"].map(|file| self.path(file));
        let arguments = [
            ["--tls-port", &port],
            ["--tls-ca-cert-file", &ca],
            ["--tls-cert-file", &cert],
            ["--tls-key-file", &key],
            ["--tls-auth-clients", if require_client_certificate { "yes" } else { "no" }],
        ];
        (Redis::start_with(arguments.as_flattened()).await, format!("rediss://127.0.0.1:{port}"))
    }
}
