use std::path::PathBuf;

/// Finds a program that Cargo built beside this test, such as `mcpcast` or `examples/notebook`.
pub fn built_program(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("the test's own path");
    existing(test.ancestors().nth(2).expect("Cargo's output folder").join(name))
}

/// Finds the `mcpcast` of the last release, which `tests/setup.sh` builds.
pub fn released_program() -> PathBuf {
    existing(concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/bin/mcpcast-0.1.0").into())
}

fn existing(program: PathBuf) -> PathBuf {
    assert!(program.exists(), "{} is missing: `tests/run` builds it", program.display());
    program
}
