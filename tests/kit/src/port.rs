use std::{collections::BTreeSet, net::TcpListener};

use parking_lot::Mutex;

/// Returns a loopback port that is free now, and that this process has not been given before.
///
/// The port is below the kernel's ephemeral range, so no outgoing connection takes it while its
/// server restarts.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    for _ in 0..10_000 {
        let port = fastrand::u16(10_000..32_000);
        if GIVEN.lock().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
    panic!("no loopback port is free")
}
