//! The compiler errors that typical mistakes give.
//!
//! After changing a message or the toolchain, run this with `TRYBUILD=overwrite` and read the diff.

#[test]
fn a_typical_mistake_gives_an_error_that_names_it() {
    trybuild::TestCases::new().compile_fail("tests/compile_errors/*.rs");
}
