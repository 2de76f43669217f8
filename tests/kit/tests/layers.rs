//! The check of layers must be able to fail.

use std::fs;

use mcpcast_testkit::imports_against_layers;

#[test]
fn every_way_of_importing_a_later_layer_is_found() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("first")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod first; mod second; pub use second::{Exported, Other};"),
        ("second.rs", "use crate::first::Fine; mod tests { use super::*; }"),
        ("first/mod.rs", "/// See [`crate::second`].\nuse super::second::A;"),
        ("first/list.rs", "use crate::{first::B, second::{C, D}};"),
        ("first/inline.rs", "use super::Fine; fn f() { super::super::second::g() }"),
        ("first/reexport.rs", "use crate::Exported;"),
        ("stray.rs", ""),
    ] {
        fs::write(source.path().join(file), text).unwrap();
    }
    let found = imports_against_layers(&source.path().join("lib.rs"), &["first", "second"]);
    let expected = [
        "first/inline imports second",
        "first/list imports second",
        "first/mod imports second",
        "first/reexport imports Exported",
        "stray belongs to no layer",
    ];
    assert_eq!(found, expected);
}
