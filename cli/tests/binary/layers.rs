//! The binary's modules depend on one another in one direction.

use std::path::Path;

use mcpcast_testkit::imports_against_layers;

#[test]
fn each_module_imports_only_those_before_it() {
    let layers = ["output", "exit", "http", "config", "args", "telemetry", "sources", "commands"];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/main.rs");
    assert_eq!(imports_against_layers(&root, &layers), [""; 0]);
}
